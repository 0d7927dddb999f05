"""`Tagger` on conversations and tables."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers.conversations import make_labeled_frame, make_random_turns
from polars.testing import assert_frame_equal

from readair import InputError
from readair.dialog import Tagger
from readair.dialog import tagger as tagger_module
from readair.dialog.formats import load_transcripts

CHINESE_TEXT = "你的包裹已经发出了，请耐心等待"


def stack_probabilities(tagged_turns):
    """Return the probabilities of all tasks, with shape (turn_count, output_count)."""
    rows = []
    for turn in tagged_turns:
        rows.append([probability for by_label in turn.probabilities.values() for probability in by_label.values()])
    return np.array(rows)


@pytest.fixture(params=["tagger", "window_tagger"])
def pretrained_tagger(request):
    """Provide the built-in model, and then the DailyDialog model."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def interleaved_frame():
    """Provide two conversations whose rows alternate, one of them with an empty turn."""
    return pl.DataFrame({"conversation": [2, 1, 2, 1], "text": ["Why?", "Hi.", None, "Where?"], "note": list("abcd")})


def test_tag_unambiguous_turns_predicts_expected_labels(pretrained_tagger):
    turns = [("Ann", "What time is it?"), ("Bo", "It's noon."), ("Ann", "Wonderful, thank you so much!")]
    tagged = pretrained_tagger.tag(turns)
    assert [turn.labels["act"] for turn in tagged[:2]] == ["question", "inform"]
    assert [turn.labels["emotion"] for turn in tagged] == ["neutral", "neutral", "happiness"]
    assert np.allclose(stack_probabilities(tagged).sum(axis=1), len(pretrained_tagger.tasks))


@pytest.mark.slow
@pytest.mark.parametrize("context", ["full", "past"])
def test_tag_many_other_conversations_do_not_change_probabilities(pretrained_tagger, context):
    conversations = [make_random_turns(1 + seed % 9, seed) for seed in range(60)]
    results = pretrained_tagger.tag_many(conversations, context=context)
    for turns, tagged in zip(conversations, results, strict=True):
        expected = stack_probabilities(pretrained_tagger.tag(turns, context=context))
        assert np.allclose(stack_probabilities(tagged), expected, atol=0.002)


def test_tag_context_past_ignores_later_turns(pretrained_tagger):
    turns = make_random_turns(300)
    expected = stack_probabilities(pretrained_tagger.tag(turns, context="past"))
    for turn_count in (1, 2, 29, 30, 31, 150, 299):
        actual = stack_probabilities(pretrained_tagger.tag(turns[:turn_count], context="past"))
        assert np.allclose(actual, expected[:turn_count], atol=0.005)


def test_tag_context_full_of_window_model_uses_later_turns(window_tagger):
    turns = make_random_turns(300)
    with_one_later_turn = stack_probabilities(window_tagger.tag(turns[:2]))[0]
    assert not np.allclose(with_one_later_turn, stack_probabilities(window_tagger.tag(turns))[0], atol=0.005)


def test_tag_empty_turns_get_no_labels_and_change_no_others(pretrained_tagger):
    first, blank, missing, last = pretrained_tagger.tag(["Hello!", " ", None, "Who is it?"])
    assert (blank.labels, missing.labels) == ({}, {})
    assert [first, last] == pretrained_tagger.tag(["Hello!", "Who is it?"])


def test_tag_empty_conversation_returns_empty_list(pretrained_tagger):
    assert pretrained_tagger.tag([]) == []


def test_tag_long_turn_is_not_truncated(pretrained_tagger):
    prefix = "The meeting is on Monday. " * 100
    (neutral,) = pretrained_tagger.tag([prefix + "It is at noon. " * 300])
    (angry,) = pretrained_tagger.tag([prefix + "I hate you, idiot! " * 300])
    assert angry.probabilities["emotion"]["anger"] > 5 * neutral.probabilities["emotion"]["anger"]


def test_tag_turn_at_length_limit_gets_labels(tagger):
    assert tagger.tag(["x" * 1_000_000])[0].labels


def test_tag_turn_over_length_limit_raises_input_error(tagger):
    with pytest.raises(InputError, match=r"turn 2: .* limit is 1,000,000"):
        tagger.tag(["Hi", "x" * 1_000_001])


@pytest.mark.parametrize(
    "turns", ["Hello", [("Ann", 3)], [{"words": "Hi"}]], ids=["string", "numeric-text", "no-text-key"]
)
def test_tag_invalid_turn_type_raises_input_error(tagger, turns):
    with pytest.raises(InputError, match="Conversation 1"):
        tagger.tag(turns)


def test_tag_in_threads_matches_sequential_calls(pretrained_tagger):
    conversations = [make_random_turns(5, seed) for seed in range(16)]
    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(pretrained_tagger.tag, conversations)) == list(
            map(pretrained_tagger.tag, conversations)
        )


def test_tag_table_interleaved_rows_keep_their_order(window_tagger, interleaved_frame):
    tagged = window_tagger.tag_table(interleaved_frame)
    assert tagged.columns == [
        *interleaved_frame.columns,
        "pred_emotion",
        "prob_emotion",
        "pred_act",
        "prob_act",
        "language",
    ]
    assert_frame_equal(tagged.select(interleaved_frame.columns), interleaved_frame)
    assert tagged["pred_act"].to_list() == ["question", "inform", None, "question"]


def test_tag_table_tagged_input_replaces_earlier_predictions(tagger, interleaved_frame):
    tagged = tagger.tag_table(interleaved_frame, probabilities=True)
    assert_frame_equal(tagger.tag_table(tagged), tagger.tag_table(interleaved_frame))


def test_tag_table_several_chunks_give_same_table_and_cumulative_progress(keyword_tagger, monkeypatch):
    frames = [make_labeled_frame(10, seed) for seed in range(2)]
    expected = keyword_tagger.tag_table(frames)
    monkeypatch.setattr(tagger_module, "_CHUNK_TURN_COUNT", 8)
    updates = []
    actual = keyword_tagger.tag_table(frames, progress=lambda *update: updates.append(update))
    assert_frame_equal(actual, expected, abs_tol=0.001)
    assert len(updates) > 2
    assert updates == sorted(updates)
    assert updates[-1] == (expected.height, expected.height)


def test_predict_transcripts_returns_frame_in_turn_order_for_each_input(window_tagger, interleaved_frame):
    transcripts = load_transcripts([interleaved_frame, pl.DataFrame({"text": ["Who?"]})])
    acts = [frame["pred_act"].to_list() for frame in window_tagger.predict_transcripts(transcripts)]
    assert acts == [["question", None, "inform", "question"], ["question"]]


def test_tagger_builtin_name_loads_builtin_model():
    assert Tagger("builtin").name == "the built-in model"


def test_tagger_untrained_context_raises_input_error(window_tagger):
    with pytest.raises(InputError, match="'full', 'past', not 'none'"):
        Tagger(window_tagger.model.directory, context="none")


@pytest.mark.parametrize(
    ("languages", "any_language", "has_labels"),
    [
        pytest.param(["en"], False, False, id="english"),
        pytest.param(["en"], True, True, id="english-with-any-language"),
        pytest.param([], False, True, id="unspecified"),
    ],
)
def test_tagger_language_check_follows_manifest(keyword_tagger, tmp_path, languages, any_language, has_labels):
    directory = shutil.copytree(keyword_tagger.model.directory, tmp_path / "model")
    manifest = keyword_tagger.model.manifest.model_copy(update={"languages": languages})
    (directory / "model.json").write_bytes(manifest.to_bytes())
    tagger = Tagger(directory, any_language=any_language)
    assert bool(tagger.tag([CHINESE_TEXT])[0].labels) == has_labels
    assert bool(tagger.session().tag(CHINESE_TEXT).labels) == has_labels
    assert tagger.tag_table(pl.DataFrame({"text": [CHINESE_TEXT]}))["pred_act"].count() == has_labels


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "unused_packages"),
    [("tag(['Where is it?'])", {"polars"}), ("tag_table('examples/parcel.txt')", set())],
    ids=["tag", "tag_table"],
)
def test_tagger_first_answer_imports_no_unused_package(call, unused_packages):
    script = f"import sys; from readair.dialog import Tagger; Tagger().{call}; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True)
    assert not {"chardet", "email.message", "loky", "readair.reports", *unused_packages} & set(output.split())
