"""The figures of the built-in model's card: python benchmarks/builtin_scores.py DAILYDIALOG MELD

The chat corpora come from the `data` stage of recipes/builtin/build.py. behaviour.csv is model-labelled, and no model
is trained on it.
"""

import argparse
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl
from sklearn.metrics import f1_score

from readair.dialog import Tagger, evaluate

BEHAVIOR_SUITE_PATH = Path(__file__).with_name("behaviour.csv")
PIPELINE_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"  # The default of transformers.
VADER_NEGATIVE_THRESHOLD = -0.05  # Its authors' recommendation.
NEGATIVE_EMOTIONS = ["anger", "disgust", "fear", "sadness"]
REPORTED_METRICS = ("accuracy", "macro_f1", "weighted_f1", "micro_f1")


def load_chat(turns_path: Path, split: str) -> pl.DataFrame:
    """Load the public corpora's conversations of `split` that have a labelled turn."""
    turns = pl.read_parquet(turns_path).filter(pl.col("source") != "made-up", split=split)
    turns = turns.with_columns(conversation=pl.format("{}/{}", "source", "conversation")).drop("split", "source")
    return turns.filter(pl.col("emotion").is_not_null().any().over("conversation"))


def print_scores(name: str, data: Path | pl.DataFrame, tagger: Tagger, **options: str) -> None:
    """Print each task's scores with 95% intervals, its calibration error and the F1 of each label."""
    for task, scores in evaluate(data, tagger, **options)["tasks"].items():
        metrics = []
        for metric in REPORTED_METRICS:
            low, high = scores["intervals"][metric]
            metrics.append(f"{metric} {scores[metric]:.1%} ({low:.1%} to {high:.1%})")
        label_scores = [f"{label} {values['f1']:.1%}" for label, values in scores["labels"].items()]
        print(f"{name}, {task}: {', '.join(metrics)}, calibration error {scores['calibration_error']:.3f}")
        print(f"    F1: {', '.join(label_scores)}", flush=True)


def predict_negative_with_vader(texts: Sequence[str]) -> list[bool]:
    """Return whether VADER's compound score of each text is negative."""
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    analyzer = SentimentIntensityAnalyzer()
    return [analyzer.polarity_scores(text)["compound"] <= VADER_NEGATIVE_THRESHOLD for text in texts]


def predict_negative_with_pipeline(texts: Sequence[str]) -> list[bool]:
    """Return whether the default sentiment pipeline of transformers labels each text negative."""
    from transformers import pipeline

    classifier = pipeline("text-classification", PIPELINE_MODEL)
    return [result["label"] == "NEGATIVE" for result in classifier(list(texts), batch_size=32, truncation=True)]


def print_negative_f1(name: str, turns: pl.DataFrame, tagger: Tagger, *, with_peers: bool) -> None:
    """Print the F1 of negative sentiment. For a model without that task, its negative emotions are summed."""
    tagged = tagger.tag_table(turns, probabilities=True).drop_nulls("sentiment")
    tagged = tagged.sort(pl.col("text").str.len_chars())  # Texts of similar length need less padding in the pipeline.
    if "sentiment" in tagger.tasks:
        is_negative = pl.col("pred_sentiment") == "negative"
    else:
        is_negative = pl.sum_horizontal(f"prob_emotion_{emotion}" for emotion in NEGATIVE_EMOTIONS) > 0.5
    predictors: dict[str, Callable[[Sequence[str]], list[bool]]] = {
        "readair": lambda _: tagged.select(is_negative.fill_null(False)).to_series().to_list(),
        "always negative": lambda texts: [True] * len(texts),
    }
    if with_peers:
        predictors |= {"VADER": predict_negative_with_vader, "transformers pipeline": predict_negative_with_pipeline}
    for predictor_name, predict in predictors.items():
        score = f1_score(tagged["sentiment"] == "negative", predict(tagged["text"].to_list()))
        print(f"{name}, negative F1 of {predictor_name}: {score:.1%}", flush=True)


def print_behavior_suite(tagger: Tagger) -> None:
    """Print the accuracy for each kind of turn in the behavior suite."""
    tagged = tagger.tag_table(BEHAVIOR_SUITE_PATH)
    accuracies = [(pl.col(task) == pl.col(f"pred_{task}")).mean() for task in tagger.tasks if task in tagged.columns]
    with_total = pl.concat([tagged, tagged.with_columns(kind=pl.lit("all"))])
    with pl.Config(tbl_rows=-1, float_precision=2, fmt_str_lengths=50):
        print(with_total.group_by("kind", maintain_order=True).agg(pl.len(), *accuracies))


def main() -> None:
    """Print every figure of the model card."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "dailydialog", type=Path, help="its directory, or the name dailydialog after `readair data get`"
    )
    parser.add_argument("meld", type=Path, help="the directory that holds dev_sent_emo.csv and test_sent_emo.csv")
    parser.add_argument("--turns", type=Path, default=Path("build/builtin/turns.parquet"))
    parser.add_argument("--model", default="builtin")
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--peers", action="store_true", help="also score VADER and the transformers pipeline")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    tagger = Tagger(arguments.model, any_language=True)
    chat = load_chat(arguments.turns, arguments.split)
    for context in tagger.model.manifest.contexts:
        print_scores(f"Chat, {context}", chat, tagger, context=context)
    unpunctuated_text = pl.col("text").str.to_lowercase().str.replace_all(r"[[:punct:]‘’“”]", "")
    print_scores("Chat, lower case and no punctuation", chat.with_columns(unpunctuated_text), tagger)
    print_scores("DailyDialog", arguments.dailydialog, tagger, split=arguments.split)
    meld_path = arguments.meld / ("test_sent_emo.csv" if arguments.split == "test" else "dev_sent_emo.csv")
    print_scores("MELD", meld_path, tagger)
    meld = pl.read_csv(meld_path).select(
        conversation="Dialogue_ID", speaker="Speaker", text="Utterance", sentiment="Sentiment"
    )
    print_negative_f1("Chat", chat, tagger, with_peers=arguments.peers)
    print_negative_f1("MELD", meld, tagger, with_peers=arguments.peers)
    if arguments.split == "test":
        print_behavior_suite(tagger)


if __name__ == "__main__":
    main()
