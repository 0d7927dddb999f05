"""Automatic selection of the encoder."""

import polars as pl
import pytest
from helpers.conversations import make_labeled_frame
from helpers.languages import CHINESE_TEXT, GEORGIAN_TEXT

from readair.dialog.training import Settings, model_selection, train
from readair.dialog.training.api import fit_model
from readair.dialog.training.dataset import TrainingData
from readair.dialog.training.device import DeviceConfig

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("fixed_builtin_model")]

FRAME = make_labeled_frame(40)


@pytest.fixture(autouse=True)
def replace_small_encoder(monkeypatch, tiny_encoder):
    monkeypatch.setattr(model_selection, "SMALL_ENCODER", tiny_encoder)


def select_encoder(frame):
    settings = Settings(device="cpu")
    data = TrainingData.load(frame, None, settings, None)
    return model_selection.select_model(data, settings, DeviceConfig.from_settings(settings))[1].encoder


def test_train_sixty_custom_labels_with_defaults_generalizes(tmp_path, caplog):
    caplog.set_level("INFO", "readair")
    templates = {"Billing": "I was charged {} times.", "delivery": "My parcel is {} days late.", None: "Hello, {}."}
    rows = [(template.format(number), label) for number in range(30) for label, template in templates.items()]
    frame = pl.DataFrame([*rows, (rows[0][0], " billing ")], ["text", "Topic"], orient="row")
    tagger = train(frame, tmp_path / "model", Settings(labels="Topic")).tagger()
    for context in ("full", "past"):
        tagged_turns = tagger.tag(["You charged me twice.", "The parcel is very late."], context=context)
        assert [turn.labels for turn in tagged_turns] == [{"Topic": "Billing"}, {"Topic": "delivery"}]
    assert "Estimated time" in caplog.text
    assert "no better" not in caplog.text


@pytest.mark.parametrize("max_comparison_turns", [1000, 30], ids=["all-turns", "sample"])
def test_probe_selects_encoder_that_separates_labels_and_initializes_heads(monkeypatch, max_comparison_turns):
    monkeypatch.setattr(model_selection, "_MAX_COMPARISON_TURNS", max_comparison_turns)
    # Both words are unknown to the tiny encoder.
    frame = pl.DataFrame({"conversation": range(80), "text": ["cat", "car"] * 40, "act": ["pet", "ride"] * 40})
    settings = Settings(max_steps=1)
    output = fit_model(TrainingData.load(frame, None, settings, None), settings)
    assert output.settings.encoder == "builtin"
    assert output.state.curves[-1]["validation.allacc"] == 1


@pytest.mark.parametrize(
    ("text", "overrides", "has_bundled_candidate"),
    [
        pytest.param(CHINESE_TEXT, {}, True, id="supported-language"),
        pytest.param(GEORGIAN_TEXT, {}, False, id="unsupported-language"),
        pytest.param(CHINESE_TEXT, {"frozen_layers": 2}, False, id="frozen-layers"),
    ],
)
def test_list_encoder_candidates_non_english_data_lists_multilingual_encoders(text, overrides, has_bundled_candidate):
    settings = Settings(device="cpu", **overrides)
    data = TrainingData.load(FRAME.with_columns(text=pl.lit(text)), None, settings, None)
    candidates = model_selection.list_encoder_candidates(data, settings, DeviceConfig.from_settings(settings))
    assert candidates == ["multilingual"] * has_bundled_candidate + [model_selection.MULTILINGUAL_ENCODER]


def test_select_model_unsupported_language_uses_multilingual_encoder(monkeypatch, tiny_encoder):
    monkeypatch.setattr(model_selection, "MULTILINGUAL_ENCODER", tiny_encoder)
    monkeypatch.setattr(model_selection, "SMALL_ENCODER", None)
    assert select_encoder(FRAME.with_columns(text=pl.lit(GEORGIAN_TEXT))) == tiny_encoder


def test_select_model_probe_prefers_bundled_multilingual_model_that_separates_labels(monkeypatch, tiny_encoder):
    monkeypatch.setattr(model_selection, "MULTILINGUAL_ENCODER", tiny_encoder)
    # Both texts are two unknown words to the tiny encoder.
    texts = ["muchas gracias", "necesito ayuda"] * 20
    assert (
        select_encoder(pl.DataFrame({"conversation": range(40), "text": texts, "act": ["a", "b"] * 20}))
        == "multilingual"
    )


def test_select_model_unavailable_encoder_falls_back_to_bundled_multilingual_model(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(model_selection, "MULTILINGUAL_ENCODER", str(tmp_path / "missing"))
    assert select_encoder(FRAME.with_columns(text=pl.lit(CHINESE_TEXT), act=pl.col("act") + "s")) == "multilingual"
    assert "starts from the multilingual model" in caplog.text


def test_select_model_unavailable_encoder_falls_back_to_builtin(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(model_selection, "SMALL_ENCODER", str(tmp_path / "missing"))
    assert select_encoder(FRAME.with_columns(act=pl.col("act") + "s")) == "builtin"
    assert "cannot be downloaded" in caplog.text
