"""Cross-validated scores of small data."""

from random import Random

import polars as pl
import pytest
from helpers.conversations import FILLER_WORDS, make_labeled_frame

from readair.dialog import evaluate
from readair.dialog.training import train

pytestmark = pytest.mark.slow


def test_train_small_data_scores_every_turn_with_continuous_progress(make_settings, tmp_path):
    frame = make_labeled_frame(30).head(37)
    calls = []
    result = train(
        frame, tmp_path / "model", make_settings(validate_every=None), progress=lambda *call: calls.append(call)
    )
    assert (result.validation["folds"], result.validation["tasks"]["act"]["turns"]) == (5, 37)
    assert sorted(set(calls)) == [(step, 36) for step in range(37)]
    assert result.curves["validation.loss"].is_not_null().to_list() == [False] * 5 + [True]
    assert "cross-validated in 5 folds" in (result.folder / "README.md").read_text()


def test_train_memorized_conversation_labels_score_near_chance(make_settings, tmp_path):
    # Each conversation repeats one text with one random label, so any leak between the folds gives a perfect score.
    rng = Random(0)
    rows = [(index, " ".join(rng.choices(FILLER_WORDS, k=3)), rng.choice("wxyz")) for index in range(30)]
    frame = pl.DataFrame([row for row in rows for _ in range(3)], ["conversation", "text", "act"], orient="row")
    settings = make_settings(folds=2, max_steps=200, context="none", validate_every=200, export="fp32")
    result = train(frame, tmp_path / "model", settings)
    assert evaluate(frame, result.folder)["allacc"] > 0.8
    assert result.validation["allacc"] < 0.5
