"""Resolution of the defaults that depend on the data."""

import pytest

from readair.dialog.config import Settings
from readair.dialog.training.dataset import TrainingData
from readair.dialog.training.defaults import resolve_settings
from readair.dialog.training.modeling.loading import load_pretrained_encoder
from readair.dialog.types import Turn


@pytest.fixture(scope="module")
def builtin_encoder():
    """Provide the encoder and the heads of the built-in model."""
    return load_pretrained_encoder(Settings(encoder="builtin"))


@pytest.fixture(scope="module")
def resolve(tiny_encoder):
    """Provide a function that resolves settings for one conversation with the given speakers."""
    pretrained = load_pretrained_encoder(Settings(encoder=tiny_encoder))

    def resolve_for_speakers(speakers="ABA", teacher=None, **values):
        conversations = [[Turn(speaker, "plain", {"task": "a"}) for speaker in speakers]]
        data = TrainingData([], conversations, conversations, {"task": ["a", "b"]})
        return resolve_settings(Settings(encoder=tiny_encoder, **values), data, pretrained, teacher=teacher)

    return resolve_for_speakers


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        pytest.param({}, {"epochs": 16, "patience": 4, "batch_tokens": 256, "architecture": "window"}, id="unset"),
        pytest.param({"max_steps": 5}, {"epochs": None, "patience": None}, id="max-steps"),
        pytest.param({"batch_dialogues": 4}, {"batch_tokens": None}, id="batch-dialogues"),
        pytest.param({"learning_rate": None}, {"learning_rate": 2e-4}, id="explicit-none"),
        pytest.param({"window_tokens": 9999}, {"window_tokens": 512}, id="window-over-positions"),
        pytest.param({}, {"balance_labels": True, "folds": 0}, id="balanced-by-default"),
        pytest.param({"tune_neutral": False}, {"balance_labels": False}, id="no-bias"),
        pytest.param({"speakers": "A" * 50_001}, {"balance_labels": False}, id="large-data"),
        pytest.param({"speakers": "ABA"}, {"vary_speakers": 0.4}, id="alternating-speakers"),
        pytest.param({"speakers": "ABC"}, {"vary_speakers": 0.1}, id="varied-speakers"),
        pytest.param({"speakers": "ABC", "vary_speakers": 0.4}, {"vary_speakers": 0.4}, id="explicit-default"),
    ],
)
def test_resolve_settings_fills_only_unset_fields(resolve, arguments, expected):
    assert resolve(**arguments).model_dump(include=set(expected)) == expected


@pytest.mark.parametrize(("validation_size", "expected"), [(10, 10), (200, 4), (5000, 2)])
def test_resolve_settings_large_validation_split_is_scored_less_often(tiny_encoder, validation_size, expected):
    settings = Settings(encoder=tiny_encoder)
    turn = Turn("A", "plain", {"task": "a"})
    data = TrainingData([], [[turn] * 100], [[turn] * validation_size], {"task": ["a", "b"]})
    assert resolve_settings(settings, data, load_pretrained_encoder(settings)).validation_count == expected


@pytest.mark.parametrize(
    ("task", "overrides", "expected"),
    [
        pytest.param("sentiment", {}, ("cls", 0, True), id="saved-head"),
        pytest.param("topic", {}, ("mean", 0.1, False), id="new-task"),
        pytest.param("topic", {"epochs": 1}, ("mean", 0.1, True), id="short-run"),
        pytest.param("topic", {"tuning": "frozen"}, ("cls", 0, True), id="frozen-encoder"),
    ],
)
def test_resolve_settings_bundled_model_adapts_more_to_new_tasks(builtin_encoder, task, overrides, expected):
    conversations = [[Turn("A", "plain", {task: "negative"})]]
    data = TrainingData([], conversations, conversations, {task: ["negative", "positive"]})
    settings = resolve_settings(Settings(encoder="builtin", **overrides), data, builtin_encoder)
    assert (settings.pooling, settings.label_smoothing, settings.initializes_heads) == expected


def test_resolve_settings_with_teacher_uses_student_defaults(resolve, window_tagger):
    settings = resolve(teacher=window_tagger.model.manifest, vary_typing=0)
    assert (settings.epochs, settings.copies, settings.select, settings.vary_typing) == (30, 30, "accuracy", 0)


def test_resolved_settings_serialize_to_the_keys_of_settings(resolve):
    assert list(resolve().model_dump()) == list(Settings.model_fields)
