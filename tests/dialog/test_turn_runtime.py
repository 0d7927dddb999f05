"""The runtime of the `turn` architecture encodes a repeated text once, with a bounded cache."""

import time

import numpy as np
import pytest

from readair.dialog import Tagger
from readair.dialog.loaded_model import LoadedModel
from readair.dialog.model_io import SavedModel
from readair.dialog.runtime import turn_runtime
from readair.dialog.runtime.turn_encoder import TurnEncoder
from readair.dialog.types import Turn


@pytest.fixture
def encoded_texts(monkeypatch):
    """Provide the list of all texts that reach an encoder."""
    recorded_texts = []
    encode_texts = TurnEncoder.encode_texts

    def record_texts(encoder, texts):
        recorded_texts.extend(texts)
        return encode_texts(encoder, texts)

    monkeypatch.setattr(TurnEncoder, "encode_texts", record_texts)
    return recorded_texts


def test_tag_many_repeated_text_is_encoded_once(encoded_texts):
    Tagger().tag_many([[("A", "plain"), ("B", "awful")]] * 50)
    assert sorted(encoded_texts) == ["awful", "plain"]


def test_tag_text_of_an_earlier_call_is_not_encoded_again(encoded_texts):
    tagger = Tagger()
    tagger.tag(["Where is it?"])
    tagger.session().tag("Where is it?")
    tagger.tag(["Where is it?", "It left today."])
    assert encoded_texts == ["Where is it?", "It left today."]


def test_tag_full_cache_evicts_the_oldest_text(encoded_texts, monkeypatch):
    monkeypatch.setattr(turn_runtime, "_MAX_CACHED_TEXT_COUNT", 2)
    tagger = Tagger()
    for text in ("one", "two", "one", "three", "one", "two"):
        tagger.tag([text])
    assert encoded_texts == ["one", "two", "three", "two"]


def test_tag_long_text_is_not_cached(encoded_texts):
    tagger = Tagger()
    for _ in range(2):
        tagger.tag(["Where is it? " * 50])
    assert len(encoded_texts) == 2


def test_predict_probabilities_cached_texts_equal_new_texts():
    conversations = [[Turn("A", "Where is it?"), Turn("B", "a " * 200), Turn("A", "Thanks!")]]
    tagger = Tagger()
    tagger.tag(["Thanks!", "Something else.", "a " * 200])
    expected = Tagger().predict_probabilities(conversations)
    np.testing.assert_equal(tagger.predict_probabilities(conversations), expected)


def test_prefetch_encoded_texts_are_not_encoded_again(encoded_texts, monkeypatch):
    monkeypatch.setattr(turn_runtime, "_MIN_PREFETCH_TURN_COUNT", 2)
    runtime = LoadedModel(SavedModel.load("builtin"), threads=2).runtime
    conversations = [[Turn("A", "Where is it?"), Turn("B", " "), Turn("B", "Here.")]]
    deadline = time.monotonic() + 30
    with runtime.prefetch(conversations):
        while not encoded_texts and time.monotonic() < deadline:
            time.sleep(0.001)
    assert encoded_texts == ["Where is it?", "Here."]
    runtime.predict_logits(conversations, "full")
    assert len(encoded_texts) == 2
