"""The options and output of `readair dialog train` and `distil`."""

import json

import polars as pl
import pytest
from helpers.conversations import make_labeled_frame

from readair.dialog import Tagger


@pytest.fixture
def integer_labels_path(tmp_path):
    """Provide a CSV file whose `act` labels are 0 and 1."""
    frame = make_labeled_frame(20).select("conversation", "text", act=(pl.col("act") == "question").cast(int))
    frame.write_csv(tmp_path / "data.csv")
    return tmp_path / "data.csv"


@pytest.mark.slow
def test_label_names_apply_to_train_evaluate_and_distil(cli, integer_labels_path, tiny_encoder, tmp_path):
    options = ("--encoder", tiny_encoder, "--epochs", 1)
    names = ("--label-names", "act=1=ask, 0=tell")
    result = cli("dialog", "train", integer_labels_path, "-o", tmp_path / "model", *names, "--folds", 2, *options)
    assert "Cross-validation in 2 folds" in result.stdout
    assert sorted(Tagger(tmp_path / "model").tasks["act"]) == ["ask", "tell"]

    result = cli("dialog", "distil", tmp_path / "model", integer_labels_path, "-o", tmp_path / "student", *options)
    assert "The teacher was trained on all of its data" in result.stderr
    for name in ("model", "student"):
        report = json.loads(cli("dialog", "evaluate", integer_labels_path, "--model", tmp_path / name, "--json").stdout)
        assert sorted(report["tasks"]["act"]["labels"]) == ["ask", "tell"]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        pytest.param("no,yes", "--label-names must be", id="no-column"),
        pytest.param("act=no,1=yes", "--label-names must be", id="list-and-table"),
        pytest.param("act=no,,yes", "label_names.act.1 is ''", id="empty-name"),
    ],
)
def test_train_malformed_label_names_is_input_error(cli, integer_labels_path, tmp_path, value, message):
    result = cli("dialog", "train", integer_labels_path, "-o", tmp_path / "model", "--label-names", value)
    result.assert_input_error(message)
