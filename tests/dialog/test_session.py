"""A session, and `dialog tag --follow`, give the labels of batch tagging without later turns."""

import csv
import gc
import io
import json
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from random import Random

import polars as pl
import pytest
from helpers.conversations import make_labeled_frame
from helpers.languages import GEORGIAN_TEXT, SPANISH_TEXT, assert_predictions_equal, make_mixed_conversation

from readair import InputError
from readair.dialog import Tagger, summarize

TEXTS = ["where is my parcel", "I'm so sorry!", "ok", "", "This is disgusting 🤢", "Could you send the number?"]


def make_conversation(seed, turn_count):
    """Generate (speaker, text) pairs that include empty turns and turns of several segments."""
    rng = Random(seed)
    turns = []
    for _ in range(turn_count):
        text = " ".join(rng.choices(TEXTS, k=rng.choice((1, 1, 2, 5, 90))))
        turns.append((rng.choice(["Ann", "Bo", "Cy", None]), text))
    return turns


def tag_in_session(tagger, turns):
    """Tag `turns` one at a time in a new session."""
    return list(map(tagger.session().tag, turns))


@pytest.fixture(scope="module")
def past_tagger():
    """Provide the default tagger with context `past`."""
    return Tagger(context="past")


@pytest.fixture
def train_tagger(make_settings, tmp_path):
    """Provide a function that trains a tiny model with some settings overridden, and returns its tagger."""
    from readair.dialog.training import train

    return lambda **overrides: train(make_labeled_frame(20), tmp_path / "model", make_settings(**overrides)).tagger()


@pytest.mark.slow
@pytest.mark.parametrize("tagger_name", ["tagger", "window_tagger", "keyword_tagger"])
def test_session_in_threads_matches_context_past(request, tagger_name):
    tagger = request.getfixturevalue(tagger_name)
    conversations = [make_conversation(seed, 40) for seed in range(4)]
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(lambda turns: tag_in_session(tagger, turns), conversations))
    for actual, expected in zip(results, tagger.tag_many(conversations, context="past"), strict=True):
        assert_predictions_equal(actual, expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        pytest.param({"context": "none"}, id="no-context"),
        pytest.param({"recurrent": "gru", "pooling": "cls", "window_tokens": 48}, id="recurrent"),
    ],
)
def test_session_custom_window_model_matches_batch_tagging(train_tagger, overrides):
    tagger = train_tagger(architecture="window", **overrides)
    turns = make_conversation(0, 30)
    expected = tagger.tag(turns, context=overrides.get("context", "past"))
    assert_predictions_equal(tag_in_session(tagger, turns), expected)
    session = tagger.session()
    for turn, expected_turn in zip(turns, expected, strict=True):
        session = tagger.session(session.to_json())
        assert_predictions_equal([session.tag(turn)], [expected_turn])


@pytest.mark.slow
def test_session_model_that_needs_later_turns_raises_input_error(train_tagger):
    tagger = train_tagger(architecture="window", context="full")
    with pytest.raises(InputError, match="not 'past'"):
        tagger.session()


@pytest.mark.slow
@pytest.mark.parametrize("tagger_name", ["window_tagger", "keyword_tagger"])
def test_session_long_conversation_has_bounded_memory(request, tagger_name):
    session = request.getfixturevalue(tagger_name).session()
    tracemalloc.start()
    try:
        allocated_bytes = []
        for _ in range(2):
            for _ in range(100):
                # Retaining either the speakers or the token ids of 100 such turns would take over 50 kB.
                session.tag(f"speaker {session.turn_count:1000}", "and then what happened " * 20)
            gc.collect()  # It also empties the free lists of the interpreter, which count as allocated.
            allocated_bytes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert allocated_bytes[1] - allocated_bytes[0] < 25_000


def test_session_unsupported_language_gives_no_labels_and_one_warning(tagger, caplog):
    session = tagger.session()
    assert [session.tag(GEORGIAN_TEXT).labels for _ in range(2)] == [{}, {}]
    assert caplog.text.count("Georgian") == 1


def test_tagged_turn_to_dict_has_every_attribute_as_json(tagger):
    turn = tagger.session().tag("Ann", SPANISH_TEXT)
    assert json.loads(json.dumps(turn.to_dict())) == {
        "speaker": "Ann",
        "text": SPANISH_TEXT,
        "labels": turn.labels,
        "confidence": turn.confidence,
        "probabilities": turn.probabilities,
        "language": "es",
    }


@pytest.mark.parametrize(
    ("options", "customer_turn", "agent_turn"),
    [
        pytest.param({}, {"speaker": "customer"}, {"speaker": "Dana (Support)"}, id="usual-names"),
        pytest.param({}, {"speaker": "Ann", "role": "user"}, {"speaker": "Bo", "role": "assistant"}, id="role-field"),
        pytest.param({"customer": "ann"}, {"speaker": "Ann"}, {"speaker": "Bo"}, id="customer"),
        pytest.param({"agent": ["Bo", "Cy"]}, {"speaker": "Ann"}, {"speaker": "Bo"}, id="agent"),
    ],
)
def test_session_priority_changes_only_with_customer_turns(tagger, options, customer_turn, agent_turn):
    session = tagger.session(**options)
    assert session.priority is None
    session.tag(customer_turn | {"text": "Hello, I have a question."})
    calm_priority = session.priority
    session.tag(agent_turn | {"text": "That is awful, I am so sorry."})
    assert session.priority == calm_priority
    session.tag(customer_turn | {"text": "This is outrageous! You are useless."})
    assert calm_priority < session.priority <= 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{}, {"customer": "Cy"}, {"agent": "customer"}, {"negative": ["sadness", "sentiment=negative"]}],
    ids=["usual-names", "customer", "agent", "negative"],
)
@pytest.mark.parametrize("seed", range(2))
def test_session_priority_equals_summary_of_context_past(past_tagger, options, seed):
    turns = [("Cy", "Hello"), ("customer", "Hi"), *make_mixed_conversation(seed, 16)]
    turns = [(speaker or "Di", text.encode(errors="ignore").decode()) for speaker, text in turns]
    session = past_tagger.session(**options)
    for turn_count, turn in enumerate(turns, start=1):
        session.tag(turn)
        if turn_count % 6 == 0:
            frame = pl.DataFrame(turns[:turn_count], ["speaker", "text"], orient="row").with_columns(conversation=1)
            expected = summarize(frame, past_tagger, **options).conversations["priority"].item()
            assert session.priority == pytest.approx(expected, abs=1e-3)


def test_session_name_with_both_roles_raises_input_error(tagger):
    with pytest.raises(InputError, match="no name in common, got 'ann'"):
        tagger.session(customer="Ann", agent="ANN")


def test_follow_output_equals_table_of_context_past(cli):
    transcript = b"Ann: You lost my parcel again!\n\nBo: =sorry, I'll refund it\nAnn: Thanks!\n"
    expected = cli("dialog", "tag", "--context", "past", "--probabilities", stdin=transcript)
    assert cli("dialog", "tag", "--follow", "--probabilities", stdin=transcript).stdout == expected.stdout


def test_follow_json_line_sets_speaker_of_next_line(cli):
    result = cli("dialog", "tag", "--follow", stdin=b'{"speaker": "Ann", "text": "a: b"}\r\nand more\n')
    rows = csv.DictReader(io.StringIO(result.stdout))
    assert [(row["speaker"], row["text"]) for row in rows] == [("Ann", "a: b"), ("Ann", "and more")]


def test_follow_language_switch_equals_table_of_context_past(cli):
    transcript = f"Ann: Hello, is anyone there?\nBo: Yes, how can I help?\nAnn: {SPANISH_TEXT}\n".encode()
    expected = cli("dialog", "tag", "--context", "past", stdin=transcript)
    assert cli("dialog", "tag", "--follow", stdin=transcript).stdout == expected.stdout


@pytest.mark.parametrize(
    "invalid_line",
    [
        pytest.param(b"Bo: caf\xe9", id="invalid-byte"),
        pytest.param(b"\xff\xfe", id="byte-order-mark"),
        pytest.param(b'{"speaker": "Bo", "text": "I wa', id="truncated-json"),
        pytest.param(b"{", id="only-brace"),
        pytest.param(b'{"speaker": "Bo"}', id="no-text"),
        pytest.param(b"a" * 1_000_001, id="too-many-characters"),
        pytest.param(b"a" * 9_000_000, id="too-many-bytes"),
    ],
)
def test_follow_invalid_line_is_reported_and_stream_continues(cli, invalid_line):
    result = cli("dialog", "tag", "--follow", stdin=b"Ann: Hello\n" + invalid_line + b"\nand more\nBo: Bye\n")
    rows = csv.DictReader(io.StringIO(result.stdout))
    assert [(row["speaker"], row["text"]) for row in rows] == [("Ann", "Hello"), ("", "and more"), ("Bo", "Bye")]
    error_line, summary_line = result.stderr.splitlines()
    assert error_line.startswith("Error: standard input, line 2: ")
    assert summary_line.endswith("1 conversation, 3 turns, 2 speakers, 1 invalid line skipped.")
    assert result.exit_code == 0


@pytest.mark.parametrize(
    ("line", "text"),
    [(b"{name} is missing", "{name} is missing"), (rb'{"text": "Hi \ud83d"}', "Hi \ufffd")],
    ids=["brace-in-text", "lone-surrogate"],
)
def test_follow_unusual_valid_line_is_tagged(cli, line, text):
    (row,) = csv.DictReader(io.StringIO(cli("dialog", "tag", "--follow", stdin=line).stdout))
    assert row["text"] == text


@pytest.mark.parametrize(
    ("options", "content", "message"),
    [
        pytest.param([], "Ann: Hello\n".encode("utf-16"), "got UTF-16", id="utf-16"),
        pytest.param(["--encoding", "nope"], b"Ann: Hello\n", "no encoding 'nope'", id="unknown-encoding"),
        pytest.param([], b"\xe9\n\xe9\n", "no line is a valid turn", id="no-valid-line"),
    ],
)
def test_follow_unreadable_stream_exits_with_input_error(cli, options, content, message):
    result = cli("dialog", "tag", "--follow", *options, stdin=content)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.slow
def test_follow_open_pipe_writes_row_before_next_line():
    command = [sys.executable, "-m", "readair", "dialog", "tag", "--follow"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print("Ann: What time is it?", file=process.stdin, flush=True)
        assert "pred_act" in process.stdout.readline()
        assert "question" in process.stdout.readline()
