"""A session that is restored from JSON continues exactly, and an invalid state gives a clear error."""

import base64
import json
import shutil
from pathlib import Path

import pytest
from helpers.languages import ENGLISH_TEXT, GEORGIAN_TEXT, SPANISH_TEXT, make_mixed_conversation

from readair import InputError
from readair.dialog import Tagger

TAGGER_NAMES = ["tagger", "window_tagger", "keyword_tagger"]


def save_state(tagger, *texts):
    """Return the parsed state of a session after `texts`."""
    session = tagger.session()
    for text in texts:
        session.tag("Ann", text)
    return json.loads(session.to_json())


@pytest.mark.slow
@pytest.mark.parametrize("tagger_name", TAGGER_NAMES)
@pytest.mark.parametrize("seed", range(3))
def test_session_restored_before_each_turn_equals_uninterrupted_session(request, tagger_name, seed):
    tagger = request.getfixturevalue(tagger_name)
    uninterrupted = tagger.session()
    state = tagger.session().to_json()
    for turn in make_mixed_conversation(seed):
        restored = tagger.session(state)
        assert restored.tag(turn) == uninterrupted.tag(turn)
        assert (restored.priority, restored.turn_count) == (uninterrupted.priority, uninterrupted.turn_count)
        state = restored.to_json()


@pytest.mark.parametrize("first_text", [ENGLISH_TEXT, SPANISH_TEXT], ids=["before-switch", "after-switch"])
def test_session_restored_by_other_tagger_continues_across_language_switch(tagger, first_text):
    session = tagger.session()
    session.tag("Ann", first_text)
    restored = Tagger().session(session.to_json().encode())
    assert restored.tag("Bo", SPANISH_TEXT) == session.tag("Bo", SPANISH_TEXT)


def test_session_stored_format_1_state_continues(keyword_tagger):
    restored = keyword_tagger.session((Path(__file__).parent / "stored" / "session-1.json").read_bytes())
    uninterrupted = keyword_tagger.session()
    uninterrupted.tag("customer", ENGLISH_TEXT)
    expected = uninterrupted.tag("agent", "Sorry")
    assert restored.tag("agent", "Sorry").confidence == pytest.approx(expected.confidence, abs=0.005)
    assert restored.priority == pytest.approx(uninterrupted.priority, abs=1e-2)


def test_session_restored_with_copy_of_model_continues(keyword_tagger, tmp_path):
    copy = Tagger(shutil.copytree(keyword_tagger.model.directory, tmp_path / "copy"))
    assert copy.session(json.dumps(save_state(keyword_tagger, "Hello"), indent=2)).turn_count == 1


@pytest.mark.slow
@pytest.mark.parametrize("tagger_name", TAGGER_NAMES)
def test_to_json_many_speakers_with_long_names_is_bounded_and_has_no_names(request, tagger_name):
    session = request.getfixturevalue(tagger_name).session()
    for index in range(100):
        session.tag(f"Annabel {index:10000}", "and then what happened " * (30 if index > 90 else 1))
    state = session.to_json()
    assert len(state) < 10_000
    assert "Annabel" not in state


def test_session_restored_after_language_warning_does_not_repeat_it(tagger, caplog):
    tagger.session(json.dumps(save_state(tagger, GEORGIAN_TEXT))).tag(GEORGIAN_TEXT)
    assert caplog.text.count("Georgian") == 1


@pytest.mark.parametrize(
    ("model", "any_language", "negative"),
    [("builtin", False, None), ("multilingual", False, None), (None, True, None), (None, False, "anger")],
    ids=["without-routing", "model", "any-language", "negative"],
)
def test_session_state_of_other_settings_raises_input_error(tagger, model, any_language, negative):
    with pytest.raises(InputError, match="session state: the state was saved with another model"):
        Tagger(model, any_language=any_language).session(tagger.session().to_json(), negative=negative)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        pytest.param("", "invalid JSON", id="empty"),
        pytest.param('{"format_version": 1, "mo', "invalid JSON", id="truncated"),
        pytest.param(b"\xff", "invalid JSON", id="bytes"),
        pytest.param("[]", "integer format_version", id="array"),
        pytest.param('{"format_version": 1}', "model: Field required", id="missing-key"),
        pytest.param('{"format_version": 1, "model": "\ud83d"}', "the state is corrupt", id="lone-surrogate"),
        pytest.param('{"format_version": 2}', "newer release", id="newer"),
        pytest.param(" " * 1_000_001, "at most 1,000,000", id="long"),
        pytest.param({"format_version": 1}, "str or bytes, got dict", id="dict"),
    ],
)
def test_session_malformed_state_raises_input_error(tagger, state, message):
    with pytest.raises(InputError, match=message):
        tagger.session(state)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        pytest.param({"turn_count": -1}, "turn_count", id="turn-count"),
        pytest.param({"extra": 1}, "extra", id="unknown-key"),
        pytest.param({"fallback_model": "0"}, "another version of the multilingual model", id="fallback-model"),
        pytest.param({"history": [[None, "Hi"]] * 9}, "history", id="history"),
        pytest.param({"history": [["\ud83d", "Hi"]]}, "history", id="lone-surrogate"),
        pytest.param({"languages": {"language": "xx", "speakers": []}}, "language code", id="language"),
        pytest.param({"languages": {"language": None, "speakers": [[None, ["xx", []]]]}}, "speakers", id="speaker"),
        pytest.param({"priority": {}}, "session state: the priority", id="priority"),
        pytest.param({"stream": {"architecture": "window", "segments": []}}, "must be 'turn'", id="architecture"),
    ],
)
def test_session_state_with_invalid_field_raises_input_error(tagger, changes, message):
    with pytest.raises(InputError, match=message):
        tagger.session(json.dumps(save_state(tagger, ENGLISH_TEXT) | changes))


@pytest.mark.parametrize(
    ("edit_bytes", "message"),
    [(lambda content: content[4:], "bytes, got"), (lambda content: b"\xff" * len(content), "finite")],
    ids=["short", "nan"],
)
def test_session_invalid_hidden_state_raises_input_error(keyword_tagger, edit_bytes, message):
    state = save_state(keyword_tagger, ENGLISH_TEXT)
    content = edit_bytes(base64.urlsafe_b64decode(state["stream"]["hidden_state"]))
    state["stream"]["hidden_state"] = base64.urlsafe_b64encode(content).decode()
    with pytest.raises(InputError, match=message):
        keyword_tagger.session(json.dumps(state))


@pytest.mark.parametrize(
    ("segments", "message"),
    [
        pytest.param([[0, None, [10**9]]], "token ids must be less", id="token-id"),
        pytest.param([[0, None, [5] * 1000]], "a segment must have at most", id="long-segment"),
        pytest.param([[0, None, [5]]] * 1000, "segments must have at most", id="long-window"),
    ],
)
def test_session_invalid_window_raises_input_error(window_tagger, segments, message):
    state = save_state(window_tagger) | {"stream": {"architecture": "window", "segments": segments}}
    with pytest.raises(InputError, match=message):
        window_tagger.session(json.dumps(state))
