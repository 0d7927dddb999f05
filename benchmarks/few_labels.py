"""Compare training on few labels with TF-IDF and SetFit: python benchmarks/few_labels.py CORPUS TASK SIZE...

Scores are weighted F1 and accuracy on the test split. Each time is the CPU time of a whole process, from its start to
a trained model. The environment variable ONLY is a regular expression that selects methods by name.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from random import Random
from typing import NamedTuple

import polars as pl
from measure import READAIR_EXECUTABLE, measure_command
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from readair.dialog import evaluate
from readair.dialog.formats import load_transcripts
from readair.dialog.language_detection import ENGLISH, detect_turn_languages
from readair.dialog.splits import list_splits, select_split
from readair.dialog.types import Conversation

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SETFIT_SCRIPT_PATH = Path(__file__).with_name("few_labels_setfit.py")
MAX_CHUNK_TURNS = 25
HOLDOUT_TURN_COUNT = 3000


class Corpus(NamedTuple):
    """The labeled turns of one task, with the columns `conversation`, `speaker`, `text` and `label`.

    Attributes:
        train: The training turns in shuffled chunks, so that any prefix is a sample of the corpus.
        test: The test turns.
        is_english: Whether the first test conversation is in English.
    """

    train: pl.DataFrame
    test: pl.DataFrame
    is_english: bool


class MethodResult(NamedTuple):
    """A method's test scores, and its CPU time for training if that is measured."""

    weighted_f1: float
    accuracy: float
    seconds: float | None = None


def build_labeled_frame(conversations: Sequence[Conversation], task: str) -> pl.DataFrame:
    """Build a table of the turns that have a label for `task`."""
    rows = [
        (index, turn.speaker, turn.text, turn.labels.get(task))
        for index, conversation in enumerate(conversations)
        for turn in conversation
    ]
    schema = {"conversation": int, "speaker": str, "text": str, "label": str}
    return pl.DataFrame(rows, schema, orient="row").drop_nulls("label")


def load_corpus(source: str, task: str, test_split: str = "test") -> Corpus:
    """Load a corpus. If it has no splits, hold out random conversations with about `HOLDOUT_TURN_COUNT` turns."""
    transcripts = load_transcripts(source, tasks=[task])
    train = select_split(transcripts, "train")
    test = select_split(transcripts, test_split)
    if not list_splits(transcripts):
        Random(0).shuffle(train)
        holdout_count = HOLDOUT_TURN_COUNT * len(train) // sum(map(len, train))
        test = train[:holdout_count]
        train = train[holdout_count:]
    chunks = [chunk for conversation in train for chunk in batched(conversation, MAX_CHUNK_TURNS, strict=False)]
    Random(0).shuffle(chunks)
    is_english = set(detect_turn_languages(test[0])) == {ENGLISH}
    return Corpus(build_labeled_frame(chunks, task), build_labeled_frame(test, task), is_english)


def score_predictions(test: pl.DataFrame, predictions: Sequence[str], seconds: float | None = None) -> MethodResult:
    """Score one predicted label for each row of `test`."""
    labels = test["label"]
    return MethodResult(f1_score(labels, predictions, average="weighted"), accuracy_score(labels, predictions), seconds)


def evaluate_tfidf(corpus: Corpus) -> MethodResult:
    """Score a logistic regression with a cross-validated penalty, on unigrams and bigrams.

    The tokens are words, `?` and `!` for English, and characters otherwise.
    """
    token_options = {"token_pattern": r"\w+|[?!]"} if corpus.is_english else {"analyzer": "char"}
    pipeline = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, **token_options), LogisticRegression(max_iter=1000)
    )
    search = GridSearchCV(pipeline, {"logisticregression__C": [1, 10, 100]}, scoring="f1_weighted", cv=KFold(3))
    search.fit(corpus.train["text"].to_list(), corpus.train["label"].to_list())
    return score_predictions(corpus.test, search.predict(corpus.test["text"].to_list()))


def evaluate_readair(corpus: Corpus, work_directory: Path, *flags: str) -> MethodResult:
    """Score the model of `readair dialog train` with `flags`."""
    train_path = work_directory / "train.csv"
    model_directory = work_directory / "model"
    corpus.train.write_csv(train_path)
    options = ("--labels", "label", "-o", model_directory, "--overwrite", *flags)
    result = measure_command(READAIR_EXECUTABLE, "dialog", "train", train_path, *options)
    scores = evaluate(corpus.test, model_directory)["tasks"]["label"]
    return MethodResult(scores["weighted_f1"], scores["accuracy"], result.cpu_seconds)


def evaluate_setfit(corpus: Corpus, work_directory: Path) -> MethodResult:
    """Score SetFit. Its time excludes prediction."""
    corpus.train.write_csv(work_directory / "train.csv")
    corpus.test.write_csv(work_directory / "test.csv")
    result = measure_command(sys.executable, SETFIT_SCRIPT_PATH, ENCODER, work_directory)
    predictions, prediction_seconds = json.loads(result.stdout.splitlines()[-1])
    return score_predictions(corpus.test, predictions, result.cpu_seconds - prediction_seconds)


def compare_methods(corpus: Corpus, work_directory: Path) -> None:
    """Print one line for each selected method."""
    methods = {
        "TF-IDF": partial(evaluate_tfidf, corpus),
        "readair": partial(evaluate_readair, corpus, work_directory),
    }
    if corpus.is_english:
        methods["readair, MiniLM-L6"] = partial(evaluate_readair, corpus, work_directory, "--encoder", ENCODER)
        methods["SetFit, MiniLM-L6"] = partial(evaluate_setfit, corpus, work_directory)
    for name, evaluate_method in methods.items():
        if not re.search(os.environ.get("ONLY", ""), name):
            continue
        result = evaluate_method()
        scores = f"{100 * result.weighted_f1:.1f} / {100 * result.accuracy:.1f}"
        duration = "" if result.seconds is None else f", {result.seconds:.0f} s"
        print(f"{corpus.train.height:,} turns, {name}: {scores}{duration}", flush=True)


def main() -> None:
    """Compare the methods at each training set size."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a path, or a name such as meld after `readair data get`")
    parser.add_argument("task", help="the label column, such as emotion")
    parser.add_argument("sizes", type=int, nargs="+", help="the numbers of training turns")
    arguments = parser.parse_args()

    corpus = load_corpus(arguments.corpus, arguments.task)
    with tempfile.TemporaryDirectory() as work_directory:
        for size in arguments.sizes:
            compare_methods(corpus._replace(train=corpus.train.head(size)), Path(work_directory))


if __name__ == "__main__":
    main()
