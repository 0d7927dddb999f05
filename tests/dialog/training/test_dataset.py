"""The splits and tasks of a run."""

import polars as pl
import pytest
from helpers.conversations import make_labeled_frame

from readair import InputError
from readair.dialog.config import Settings
from readair.dialog.labels import count_labels
from readair.dialog.training.dataset import TrainingData, count_turns

FRAME = make_labeled_frame(40)


def load_data(frame, allow_folds=False, **settings):
    return TrainingData.load(frame, None, Settings(**settings), None, allow_folds=allow_folds)


def make_imbalanced_frame(rare_indices, turn_count=60):
    """Build single-turn conversations with the label 0 at `rare_indices`, and otherwise 1."""
    labels = [int(index not in rare_indices) for index in range(turn_count)]
    return pl.DataFrame({"conversation": range(turn_count), "text": "plain", "act": labels})


def test_load_single_conversation_is_split_into_runs_of_turns():
    data = load_data(FRAME.drop("conversation"))
    assert min(map(len, data.validation)) > 1
    assert count_turns(data.train) + count_turns(data.validation) == FRAME.height


def test_load_rare_label_stays_in_training_with_warning(caplog):
    labels = pl.when(pl.int_range(pl.len()) == 50).then(pl.lit("odd")).otherwise("act")
    data = load_data(FRAME.drop("conversation").with_columns(act=labels))
    assert "odd" in {turn.labels["act"] for conversation in data.train for turn in conversation}
    assert "'odd' (1)" in caplog.text


def test_load_test_split_is_ignored():
    test_frame = FRAME.with_columns(act=pl.lit("x"), split=pl.lit("test"))
    data = load_data(pl.concat([FRAME.with_columns(split=pl.lit("train")), test_frame]))
    assert "x" not in data.tasks["act"]
    assert count_turns(data.train) + count_turns(data.validation) == FRAME.height


@pytest.mark.parametrize(
    ("label", "message"),
    [("Same", "only one class, 'Same'"), (None, "no turn has a label")],
    ids=["one-label", "no-labels"],
)
def test_load_untrainable_task_raises(label, message):
    with pytest.raises(InputError, match=message):
        load_data(FRAME.with_columns(act=pl.lit(label)), labels="act")


def test_load_for_distillation_too_few_turns_raises():
    with pytest.raises(InputError, match="too few"):
        TrainingData.load_for_distillation(make_labeled_frame(1), None, {"act": ["inform", "question"]}, None)


@pytest.mark.parametrize("first_index", range(0, 60, 10))
def test_load_rare_label_is_in_both_splits(first_index):
    data = load_data(make_imbalanced_frame(range(first_index, first_index + 5)))
    assert set(count_labels(data.validation, "act")) == set(count_labels(data.train, "act")) == {"0", "1"}


def test_load_many_rare_labels_keep_validation_split_small():
    labels = [f"rare-{index // 40}" if index % 20 == 0 else "common" for index in range(2000)]
    frame = pl.DataFrame({"conversation": [index // 20 for index in range(2000)], "text": "plain", "act": labels})
    assert 200 < count_turns(load_data(frame).validation) <= 250


def test_load_label_missing_from_validation_warns(caplog):
    load_data(make_imbalanced_frame([7]))
    assert "act: no validation turn has the label '0'" in caplog.text


def test_load_folds_share_rare_label_equally():
    data = load_data(make_imbalanced_frame(range(5)), allow_folds=True, folds=5)
    assert [count_labels(fold, "act") for fold in data.folds] == [{"1": 11, "0": 1}] * 5


@pytest.mark.parametrize("conversation_count", [4, 40])
def test_load_folds_keep_conversations_whole(conversation_count):
    frame = make_labeled_frame(conversation_count)
    data = load_data(frame, allow_folds=True)
    lengths = sorted(len(conversation) for fold in data.folds for conversation in fold)
    assert lengths == sorted(frame["conversation"].value_counts()["count"])
    assert all(data.folds)


@pytest.mark.parametrize(
    ("turn_count", "settings", "expected"),
    [
        pytest.param(50, {}, 5, id="50-turns"),
        pytest.param(500, {}, 3, id="500-turns"),
        pytest.param(501, {}, 0, id="501-turns"),
        pytest.param(501, {"folds": 4}, 4, id="requested"),
        pytest.param(100, {"folds": 0}, 0, id="disabled"),
        pytest.param(100, {"select": "loss"}, 0, id="checkpoint-selection"),
        pytest.param(4, {}, 4, id="fewer-turns-than-folds"),
    ],
)
def test_load_fold_count_follows_size_and_settings(turn_count, settings, expected):
    assert len(load_data(make_imbalanced_frame([0, 1], turn_count), allow_folds=True, **settings).folds) == expected


def test_load_folds_with_validation_data_raises():
    with pytest.raises(InputError, match="folds must be 0 for data that has validation turns, got 3"):
        TrainingData.load(FRAME, FRAME, Settings(folds=3), None, allow_folds=True)


@pytest.mark.parametrize("names", [["no", "yes"], {1: "yes", 0: "no"}], ids=["list", "table"])
def test_load_label_names_replace_integers(names):
    assert load_data(make_imbalanced_frame(range(5)), label_names={"act": names}).tasks == {"act": ["yes", "no"]}


@pytest.mark.parametrize(
    ("label_names", "message"),
    [({"act": {1: "a", 2: "b"}}, "names '1', '2' of 'act', but not '0'"), ({"topic": ["a"]}, "unknown tasks 'topic'")],
    ids=["unnamed-label", "unknown-task"],
)
def test_load_mismatched_label_names_raise(label_names, message):
    with pytest.raises(InputError, match=message):
        load_data(make_imbalanced_frame(range(5)), label_names=label_names)


def test_load_sentiment_column_is_a_default_task():
    assert list(load_data(FRAME.with_columns(sentiment="emotion")).tasks) == ["emotion", "act", "sentiment"]


def test_load_sentiment_scores_are_skipped_with_warning(caplog):
    assert list(load_data(FRAME.with_columns(sentiment=pl.int_range(pl.len()) / 1000)).tasks) == ["emotion", "act"]
    assert "sentiment: skipped, because it holds decimal numbers" in caplog.text
