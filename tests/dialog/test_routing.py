"""The default tagger selects a bundled model by language. These tests hold for any weights of the two models."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from helpers.languages import (
    CHINESE_TEXT,
    ENGLISH_TEXT,
    GEORGIAN_TEXT,
    SPANISH_TEXT,
    assert_predictions_equal,
    make_mixed_conversation,
)

from readair import InputError
from readair.dialog import Tagger, evaluate, model_io, report, routing
from readair.dialog.routing import MAX_HISTORY_TURNS

ENGLISH_TURNS = [("agent", "Hello, how can I help you today?"), ("customer", ENGLISH_TEXT)]
MIXED_TURNS = [*ENGLISH_TURNS, ("customer", SPANISH_TEXT), ("agent", "I'm sorry. I will check."), ("customer", "OK")]
CONTEXTS = ["full", "past", "none"]


@pytest.fixture(scope="module")
def builtin_tagger():
    return Tagger("builtin")


@pytest.fixture(scope="module")
def multilingual_tagger():
    return Tagger("multilingual")


@pytest.fixture
def replace_multilingual_model(tmp_path, monkeypatch):
    """Provide a function that installs a copy of the built-in model, with an edited manifest, as `multilingual`."""

    def install_copy(edit_manifest):
        directory = shutil.copytree(model_io.BUILTIN_DIRECTORY, tmp_path / "multilingual")
        manifest = json.loads((directory / "model.json").read_text()) | {"languages": ["en", "es"]}
        edit_manifest(manifest)
        (directory / "model.json").write_text(json.dumps(manifest))
        monkeypatch.setattr(model_io, "MULTILINGUAL_DIRECTORY", directory)

    return install_copy


def get_labeled_flags(tagged_turns):
    return [bool(turn.labels) for turn in tagged_turns]


def test_multilingual_model_has_builtin_labels_and_contexts(builtin_tagger, multilingual_tagger):
    assert {task: set(labels) for task, labels in multilingual_tagger.tasks.items()} == {
        task: set(labels) for task, labels in builtin_tagger.tasks.items()
    }
    manifest = multilingual_tagger.model.manifest
    assert manifest.contexts == CONTEXTS
    assert {"en", "zh", "es", "pt", "de", "fr", "it", "ja", "ru"} <= set(manifest.languages)


@pytest.mark.parametrize("context", CONTEXTS)
def test_tag_english_conversation_never_opens_multilingual_model(builtin_tagger, context, tmp_path, monkeypatch):
    monkeypatch.setattr(model_io, "MULTILINGUAL_DIRECTORY", tmp_path / "missing")
    assert Tagger().tag(ENGLISH_TURNS, context=context) == builtin_tagger.tag(ENGLISH_TURNS, context=context)


def test_session_english_conversation_never_opens_multilingual_model(tmp_path, monkeypatch):
    monkeypatch.setattr(model_io, "MULTILINGUAL_DIRECTORY", tmp_path / "missing")
    tagger = Tagger()
    session = tagger.session()
    session.tag(ENGLISH_TURNS[0])
    assert tagger.session(session.to_json()).tag(ENGLISH_TURNS[1]).labels


def test_tag_full_context_labels_whole_mixed_conversation_with_multilingual_model(tagger, multilingual_tagger):
    tagged_turns = tagger.tag(MIXED_TURNS)
    assert_predictions_equal(tagged_turns, multilingual_tagger.tag(MIXED_TURNS))
    assert [turn.language for turn in tagged_turns] == ["en", "en", "es", "en", "es"]


def test_tag_past_context_switches_model_at_first_foreign_turn(tagger, builtin_tagger, multilingual_tagger):
    expected = (
        builtin_tagger.tag(ENGLISH_TURNS, context="past") + multilingual_tagger.tag(MIXED_TURNS, context="past")[2:]
    )
    assert_predictions_equal(tagger.tag(MIXED_TURNS, context="past"), expected)


def test_tag_past_context_late_switch_reads_only_last_turns(tagger, multilingual_tagger):
    turns = [*ENGLISH_TURNS * MAX_HISTORY_TURNS, ("customer", SPANISH_TEXT)]
    expected = multilingual_tagger.tag(turns[-MAX_HISTORY_TURNS - 1 :], context="past")
    assert_predictions_equal(tagger.tag(turns, context="past")[-1:], expected[-1:])


def test_tag_no_context_selects_model_for_each_turn(tagger, builtin_tagger, multilingual_tagger):
    expected = builtin_tagger.tag(MIXED_TURNS, context="none")
    expected[2] = multilingual_tagger.tag(MIXED_TURNS, context="none")[2]
    assert_predictions_equal(tagger.tag(MIXED_TURNS, context="none"), expected)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_tag_no_context_equals_tagging_each_turn_alone(tagger, seed):
    turns = make_mixed_conversation(seed)
    actual = tagger.tag(turns, context="none")
    expected = [alone[0] for alone in tagger.tag_many([[turn] for turn in turns], context="none")]
    assert_predictions_equal(actual, expected)
    assert [turn.language for turn in actual] == [turn.language for turn in expected]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_session_random_mixed_conversation_equals_past_context(tagger, seed):
    turns = make_mixed_conversation(seed)
    actual = list(map(tagger.session().tag, turns))
    expected = tagger.tag(turns, context="past")
    assert_predictions_equal(actual, expected)
    assert [turn.language for turn in actual] == [turn.language for turn in expected]


@pytest.mark.parametrize("context", CONTEXTS)
def test_tag_many_mixed_conversations_do_not_affect_each_other(tagger, context):
    conversations = [ENGLISH_TURNS, [], MIXED_TURNS, [CHINESE_TEXT], [GEORGIAN_TEXT], ENGLISH_TURNS]
    for actual, turns in zip(tagger.tag_many(conversations, context=context), conversations, strict=True):
        assert_predictions_equal(actual, tagger.tag(turns, context=context))


def test_tag_table_both_models_report_increasing_progress_up_to_total(tagger):
    frame = pl.DataFrame(MIXED_TURNS, ["speaker", "text"], orient="row")
    updates = []
    tagger.tag_table(frame, context="past", progress=lambda *update: updates.append(update))
    assert updates == [(2, 5), (5, 5)]


def test_tag_table_unsupported_language_keeps_rows_and_logs_one_warning(tagger, caplog):
    texts = [GEORGIAN_TEXT, "OK", SPANISH_TEXT, GEORGIAN_TEXT, ""]
    tagged = tagger.tag_table(pl.DataFrame({"conversation": [1, 1, 2, 2, 2], "text": texts}))
    assert tagged["pred_act"].is_not_null().to_list() == [False, True, True, False, False]
    assert tagged["language"].to_list() == ["ka", "ka", "es", "ka", None]
    (message,) = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert all(part in message for part in ("2 turns in Georgian", "Spanish", "dialog train", "any_language"))


def test_tag_unsupported_language_does_not_load_multilingual_graphs(monkeypatch):
    monkeypatch.setattr(routing, "LoadedModel", lambda *_: pytest.fail("the multilingual model was loaded"))
    assert get_labeled_flags(Tagger().tag([ENGLISH_TEXT, GEORGIAN_TEXT])) == [True, False]


def test_tag_any_language_labels_unsupported_language_with_multilingual_model():
    tagged_turns = Tagger(any_language=True).tag([GEORGIAN_TEXT])
    assert tagged_turns[0].labels
    assert_predictions_equal(tagged_turns, Tagger("multilingual", any_language=True).tag([GEORGIAN_TEXT]))


@pytest.mark.parametrize("context", CONTEXTS)
def test_tag_explicit_builtin_model_gives_no_labels_to_spanish(builtin_tagger, context, caplog):
    assert get_labeled_flags(builtin_tagger.tag(MIXED_TURNS, context=context)) == [True, True, False, True, True]
    assert "1 turn in Spanish: the selected model supports only English" in caplog.text


def test_tag_explicit_builtin_model_labels_only_english_speaker(builtin_tagger):
    turns = [("agent", ENGLISH_TEXT), ("customer", SPANISH_TEXT)] * 40
    assert get_labeled_flags(builtin_tagger.tag(turns)) == [True, False] * 40


def test_session_explicit_builtin_model_masks_same_turns_as_past_context(builtin_tagger):
    turns = [("A", "Hola"), ("B", "Hello!"), ("A", SPANISH_TEXT), ("B", "Pheebs?"), ("A", "Gracias"), ("A", "Bye")]
    expected = [True, True, False, True, False, True]
    assert get_labeled_flags(builtin_tagger.tag(turns, context="past")) == expected
    assert get_labeled_flags(map(builtin_tagger.session().tag, turns)) == expected


def test_tag_explicit_multilingual_model_gives_no_labels_to_unsupported_language(multilingual_tagger):
    assert get_labeled_flags(multilingual_tagger.tag([ENGLISH_TEXT, CHINESE_TEXT, GEORGIAN_TEXT])) == [
        True,
        True,
        False,
    ]


def test_tag_supported_languages_follow_multilingual_manifest(replace_multilingual_model):
    replace_multilingual_model(lambda manifest: manifest.update(languages=["en", "ka"]))
    assert get_labeled_flags(Tagger().tag([GEORGIAN_TEXT, SPANISH_TEXT])) == [True, False]


def test_tag_multilingual_labels_in_other_order_keep_their_probabilities(replace_multilingual_model):
    replace_multilingual_model(lambda manifest: manifest["tasks"][1]["labels"].reverse())
    assert_predictions_equal(Tagger().tag([SPANISH_TEXT]), Tagger("multilingual").tag([SPANISH_TEXT]))


def test_tag_multilingual_model_with_other_labels_raises_input_error(replace_multilingual_model):
    replace_multilingual_model(lambda manifest: manifest["tasks"][1].update(name="intent"))
    with pytest.raises(InputError, match="task 'act' must have the labels"):
        Tagger().tag([SPANISH_TEXT])


def test_tag_in_threads_loads_multilingual_model_once(monkeypatch):
    loaded_models = []
    load_model = routing.LoadedModel

    def record_model(*arguments):
        loaded_models.append(load_model(*arguments))
        return loaded_models[-1]

    monkeypatch.setattr(routing, "LoadedModel", record_model)
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(Tagger().tag, [[CHINESE_TEXT]] * 4))
    assert len(loaded_models) == 1


def test_evaluate_default_model_scores_only_supported_languages(tagger, multilingual_tagger):
    frame = pl.DataFrame(
        {"text": [SPANISH_TEXT, CHINESE_TEXT, GEORGIAN_TEXT], "act": ["inform", "directive", "inform"]}
    )
    scores = evaluate(frame, tagger)["tasks"]["act"]
    assert scores["turns"] == 2
    assert scores["confusion"] == evaluate(frame, multilingual_tagger)["tasks"]["act"]["confusion"]


def test_evaluate_only_unsupported_language_raises_input_error(tagger):
    with pytest.raises(InputError, match="no labelled turn is in a language"):
        evaluate(pl.DataFrame({"text": [GEORGIAN_TEXT], "act": ["question"]}), tagger)


def test_report_default_model_labels_chinese_turns():
    assert report(pl.DataFrame({"text": [CHINESE_TEXT]})).figures["tasks"]["act"]["unlabelled"] == 0


@pytest.mark.parametrize("follow", [[], ["--follow"]], ids=["batch", "follow"])
def test_tag_command_multilingual_model_labels_english_with_it(cli, multilingual_tagger, follow):
    result = cli("dialog", "tag", "--model", "multilingual", "--context", "past", *follow, stdin=ENGLISH_TEXT.encode())
    (row,) = pl.read_csv(result.stdout.encode()).to_dicts()
    (expected,) = multilingual_tagger.tag([ENGLISH_TEXT], context="past")
    assert row["prob_emotion"] == pytest.approx(expected.confidence["emotion"], abs=1e-4)
    assert row["language"] == "en"


def test_tag_full_context_distant_turns_stay_with_builtin_model(builtin_tagger, multilingual_tagger, monkeypatch):
    monkeypatch.setattr(routing, "_MAX_FALLBACK_DISTANCE", 2)
    distant_turns = ENGLISH_TURNS * 3
    actual = Tagger().tag([*distant_turns, *MIXED_TURNS])
    assert_predictions_equal(actual[: len(distant_turns)], builtin_tagger.tag(distant_turns))
    assert_predictions_equal(actual[len(distant_turns) :], multilingual_tagger.tag(MIXED_TURNS))
