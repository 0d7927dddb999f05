"""Compare `priority` with ratings of dissatisfaction, beside simpler scores: python benchmarks/priority.py

priority_ratings.csv rates made-up conversations from the built-in model's validation split, from 0 (pleased) to 4 (very
dissatisfied). The ratings are model-labelled, and the constants of `readair.dialog.priority` were chosen with them. The
satisfaction scores of examples/support-team.csv are model-written, and only the threshold was chosen with them.
"""

import logging
from pathlib import Path

import polars as pl
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from readair.dialog import Tagger, summarize
from readair.dialog.reporting.conversation_table import HIGH_PRIORITY

PROJECT_DIRECTORY = Path(__file__).parents[1]
MIN_DISSATISFIED_RATING = 3
SIGN_OFF = [("agent", "Is there anything else?"), ("customer", "ok thanks"), ("agent", "Bye!"), ("customer", "bye")]


def load_rated_chat() -> pl.DataFrame:
    """Load the turns of the rated conversations, in which speaker A is the customer."""
    ratings = pl.read_csv(Path(__file__).with_name("priority_ratings.csv"))
    frames = [
        pl.read_csv(PROJECT_DIRECTORY / "recipes/builtin/chat" / f"{name}.csv").with_columns(file=pl.lit(name))
        for name in ratings["file"].unique(maintain_order=True)
    ]
    turns = pl.concat(frames).join(ratings, on=["file", "conversation"], maintain_order="left")
    role = pl.when(speaker="A").then(pl.lit("customer")).otherwise(pl.lit("agent"))
    return turns.select("text", "rating", conversation=pl.format("{}/{}", "file", "conversation"), speaker=role)


def append_sign_offs(turns: pl.DataFrame) -> pl.DataFrame:
    """End every second conversation with `SIGN_OFF`, which does not change its rating."""
    conversations = turns.select("conversation", "rating").unique(maintain_order=True).gather_every(2)
    endings = conversations.join(pl.DataFrame(SIGN_OFF, ["speaker", "text"], orient="row"), how="cross")
    return pl.concat([turns, endings], how="diagonal")


def load_example() -> pl.DataFrame:
    """Load the example's conversations that have a satisfaction score, which is converted to a rating."""
    turns = pl.read_csv(PROJECT_DIRECTORY / "examples/support-team.csv").drop_nulls("csat")
    return turns.select("conversation", "text", speaker="role", rating=5 - pl.col("csat"))


def print_scores(title: str, turns: pl.DataFrame, tagger: Tagger) -> None:
    """Print each score's rank correlation with the ratings, and its AUC for dissatisfaction."""
    tagged_turns = tagger.tag_table(turns, probabilities=True)
    negative = pl.col("prob_sentiment_negative")
    is_customer = pl.col("speaker") == "customer"
    conversations = tagged_turns.group_by("conversation", maintain_order=True).agg(
        pl.col("rating").first(),
        negative.mean().alias("mean negative sentiment, all speakers"),
        negative.filter(is_customer).mean().alias("mean negative sentiment, customer"),
        negative.filter(is_customer).drop_nulls().last().alias("last negative sentiment, customer"),
        pl.col("prob_emotion_anger").filter(is_customer).max().alias("peak anger, customer"),
    )
    scores = conversations.drop("conversation", "rating").to_dict()
    scores["priority, without --probabilities"] = summarize(tagged_turns.drop("^prob_.+_.+$")).frame["priority"]
    scores["priority"] = summarize(tagged_turns).frame["priority"]
    is_dissatisfied = conversations["rating"] >= MIN_DISSATISFIED_RATING
    print(f"{title}: {conversations.height} conversations, {is_dissatisfied.sum()} dissatisfied")
    for name, column in scores.items():
        values = column.fill_null(0)
        correlation = spearmanr(values, conversations["rating"]).statistic
        print(f"  {name:40} Spearman {correlation:.2f}  AUC {roc_auc_score(is_dissatisfied, values):.2f}")
    is_high = scores["priority"].fill_null(0) >= HIGH_PRIORITY
    precision, recall = is_dissatisfied.filter(is_high).mean(), is_high.filter(is_dissatisfied).mean()
    print(f"  priority from {HIGH_PRIORITY}: precision {precision:.0%}, recall {recall:.0%}")


def main() -> None:
    """Print the scores for the three sets of conversations."""
    logging.disable(logging.WARNING)
    tagger = Tagger()
    rated_chat = load_rated_chat()
    print_scores("Rated chat", rated_chat, tagger)
    print_scores("Rated chat, half with a sign-off", append_sign_offs(rated_chat), tagger)
    print_scores("examples/support-team.csv", load_example(), tagger)


if __name__ == "__main__":
    main()
