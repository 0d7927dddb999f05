"""The built-in model's package contents, licence and behavior on support chat."""

import polars as pl
import pytest
from helpers.paths import PROJECT_DIRECTORY

from readair.dialog import Tagger, evaluate
from readair.dialog.model_io import BUILTIN_DIRECTORY


def test_builtin_model_files_fit_in_15_megabytes():
    assert sum(path.stat().st_size for path in BUILTIN_DIRECTORY.iterdir()) <= 15e6


def test_builtin_model_has_three_tasks_and_no_inherited_licence(tagger):
    assert list(tagger.tasks) == ["emotion", "act", "sentiment"]
    assert tagger.tasks["sentiment"] == ["neutral", "negative", "positive"]
    assert tagger.model.manifest.inherited_licence is None


def test_dailydialog_model_passes_on_its_licence():
    assert Tagger(PROJECT_DIRECTORY / "models" / "dailydialog").model.manifest.inherited_licence == "CC BY-NC-SA 4.0"


@pytest.mark.parametrize("context", ["full", "past", "none"])
@pytest.mark.parametrize(
    ("text", "task", "expected_label"),
    [
        ("I was charged twice.", "sentiment", "negative"),
        ("you keep repeating yourself", "sentiment", "negative"),
        ("If this is not fixed today I am cancelling.", "sentiment", "negative"),
        ("Sorry for the inconvenience. Let me look into that.", "sentiment", "neutral"),
        ("That fixed it, thanks.", "sentiment", "positive"),
        ("An engineer will be with you tomorrow.", "act", "commissive"),
    ],
)
def test_builtin_model_support_turn_gets_expected_label(tagger, text, task, expected_label, context):
    assert tagger.tag([text], context=context)[0].labels[task] == expected_label


@pytest.mark.real_data
def test_builtin_model_chat_test_split_matches_its_card(tagger, real_data_directory):
    frames = [
        pl.read_csv(path, infer_schema=False).with_columns(conversation=pl.lit(path.name) + pl.col("conversation"))
        for path in sorted((real_data_directory / "dialog" / "chat").glob("*.csv.gz"))
        if path.name != "recipe-chat.csv.gz"
    ]
    turns = pl.concat(frames).filter(pl.col("split") == "test", pl.col("act").is_not_null().any().over("conversation"))
    scores = evaluate(turns, tagger)["tasks"]
    assert scores["emotion"]["macro_f1"] == pytest.approx(0.705, abs=0.005)
    assert scores["act"]["accuracy"] == pytest.approx(0.926, abs=0.005)
    assert scores["sentiment"]["labels"]["negative"]["f1"] == pytest.approx(0.794, abs=0.005)
    assert all(task_scores["calibration_error"] < 0.05 for task_scores in scores.values())
