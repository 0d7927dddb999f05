"""The bundled models' conversations: the public corpora and the made-up chat, with their splits."""

import zlib
from pathlib import Path

import polars as pl
from corpora import load_corpora

from readair.dialog.training.dataset import TrainingData
from readair.dialog.types import Conversation, Turn

CHAT_DIRECTORY = Path(__file__).with_name("chat")
MULTILINGUAL_CHAT_DIRECTORY = Path(__file__).with_name("multilingual-chat")
MADE_UP_SOURCE = "made-up"
TASKS = {
    "emotion": ["neutral", "happiness", "anger", "surprise", "sadness", "disgust", "fear"],
    "act": ["inform", "question", "directive", "commissive"],
    "sentiment": ["neutral", "negative", "positive"],
}

# Neighboring made-up conversations are often variants of each other, so they are held out in blocks.
_HOLDOUT_BLOCK_SIZE = 8
_HOLDOUT_BLOCK_PERIOD = 12
# The percentage of unlabelled conversations to distil on, for corpora that are repetitive and almost all neutral.
_UNLABELED_PERCENT = {"multidogo": 12, "star": 20, "ami": 15, "abcd": 40}
# These have most of the rare emotions, so distillation uses each of their conversations twice.
_REPEATED_SOURCES = ("goemotions", MADE_UP_SOURCE)


def load_turns(cache_directory: Path) -> pl.DataFrame:
    """Load all turns, with the columns `source`, `conversation`, `speaker`, `text`, `split` and one for each task."""
    block_index = pl.col("conversation").cast(pl.Int64) // _HOLDOUT_BLOCK_SIZE
    split = pl.when(block_index % _HOLDOUT_BLOCK_PERIOD == 1).then(pl.lit("validation")).otherwise(pl.lit("train"))
    frames = [load_corpora(cache_directory)]
    for path in sorted(CHAT_DIRECTORY.glob("*.csv")):
        frames.append(
            pl.read_csv(path, infer_schema=False).with_columns(
                source=pl.lit(MADE_UP_SOURCE),
                conversation=pl.format("{}/{}", pl.lit(path.stem), "conversation"),
                split=split,
            )
        )
    return pl.concat(frame.select("source", "conversation", "speaker", "text", "split", *TASKS) for frame in frames)


def load_multilingual_turns() -> pl.DataFrame:
    """Load the made-up chat in other languages, with the columns of `load_turns`. `source` names the language."""
    paths = sorted(MULTILINGUAL_CHAT_DIRECTORY.glob("*.csv"))
    return pl.concat(pl.read_csv(path, infer_schema=False).with_columns(source=pl.lit(path.stem)) for path in paths)


def select_training_turns(turns: pl.DataFrame) -> pl.DataFrame:
    """Select the labelled turns of the training split. Each excerpt was labelled without the turns around it."""
    return turns.filter(pl.col("split") == "train", pl.col("emotion").is_not_null())


def build_training_data(turns: pl.DataFrame) -> TrainingData:
    """Group the labelled turns of the training and validation splits into conversations."""
    validation = turns.filter(pl.col("split") == "validation", pl.col("emotion").is_not_null())
    return TrainingData(["turns"], to_conversations(select_training_turns(turns)), to_conversations(validation), TASKS)


def select_labeled(turns: pl.DataFrame, split: str) -> pl.DataFrame:
    """Select the conversations of `split` that have a labelled turn."""
    return turns.filter(pl.col("split") == split, _has_labeled_turn())


def select_for_distillation(turns: pl.DataFrame) -> list[Conversation]:
    """Return the training conversations that the teachers label for the student."""
    training_turns = turns.filter(split="train")
    buckets = pl.Series([zlib.crc32(name.encode()) % 100 for name in training_turns["conversation"]])
    percent = pl.col("source").replace_strict(_UNLABELED_PERCENT, default=100)
    sample = training_turns.filter(_has_labeled_turn() | (percent > buckets))
    return to_conversations(sample) + to_conversations(sample.filter(pl.col("source").is_in(_REPEATED_SOURCES)))


def to_conversations(turns: pl.DataFrame) -> list[Conversation]:
    """Group the rows of `load_turns` into conversations, in order."""
    conversations: dict[tuple[str, str], list[Turn]] = {}
    for source, name, speaker, text, *labels in turns.select(
        "source", "conversation", "speaker", "text", *TASKS
    ).rows():
        task_labels = {task: label for task, label in zip(TASKS, labels, strict=True) if label}
        conversations.setdefault((source, name), []).append(Turn(speaker, text, task_labels))
    return list(conversations.values())


def _has_labeled_turn() -> pl.Expr:
    """Build the expression that is true for every row of a conversation with a labelled turn."""
    return pl.col("emotion").is_not_null().any().over("source", "conversation")
