"""Tests of the Label Studio export, and of reading the annotated tasks back."""

import csv
import io
import json

import polars as pl
import pytest
from helpers.conversations import make_labeled_frame, read_transcript
from helpers.languages import GEORGIAN_TEXT

from readair import InputError
from readair.dialog import export_tasks

CHAT = "Ann: The parcel is awful.\nBo: It came late indeed.\nAnn: That is lovely.\n"


@pytest.fixture
def load_tasks(keyword_tagger, tmp_path):
    def export_and_load(data):
        task_count = export_tasks(data, tmp_path / "tasks.json", keyword_tagger)
        tasks = json.loads((tmp_path / "tasks.json").read_text(encoding="utf-8"))
        assert len(tasks) == task_count
        return tasks

    return export_and_load


def format_json_export(annotated_tasks):
    def build_annotation(label):
        result = {"from_name": "emotion", "to_name": "text", "type": "choices", "value": {"choices": [label]}}
        return {"was_cancelled": False, "ground_truth": False, "result": [result]}

    return [
        task | {"id": task_id, "annotations": list(map(build_annotation, labels))}
        for task_id, (task, labels) in enumerate(annotated_tasks, start=1)
    ]


def format_json_min_export(annotated_tasks):
    return [
        task["data"]
        | {"id": task_id, "emotion": label, "annotator": annotator, "annotation_id": 10 * task_id + annotator}
        | {"created_at": f"2026-01-01T10:{task_id:02}:00Z", "lead_time": 1.5}
        for task_id, (task, labels) in enumerate(annotated_tasks, start=1)
        for annotator, label in enumerate(labels, start=1)
    ]


def format_csv_export(annotated_tasks):
    rows = format_json_min_export(annotated_tasks)
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, sorted(rows[0]), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(row | {"previous_turns": json.dumps(row["previous_turns"])} for row in rows)
    return buffer.getvalue()


parametrize_exports = pytest.mark.parametrize(
    ("format_export", "file_name"),
    [(format_json_export, "export.json"), (format_json_min_export, "export.json"), (format_csv_export, "export.csv")],
    ids=["json", "json-min", "csv"],
)


def test_export_tasks_predictions_equal_tagged_labels_in_ascending_score_order(load_tasks, keyword_tagger):
    frame = make_labeled_frame(4).with_columns(turn=pl.int_range(1, pl.len() + 1).over("conversation")).reverse()
    rows = {(row["conversation"], row["turn"]): row for row in keyword_tagger.tag_table(frame).to_dicts()}
    scores = []
    for task in load_tasks(frame):
        row = rows.pop((task["data"]["conversation"], task["data"]["turn"]))
        (prediction,) = task["predictions"]
        results = {item["from_name"]: (item["value"]["choices"], item["score"]) for item in prediction["result"]}
        assert results == {name: ([row[f"pred_{name}"]], row[f"prob_{name}"]) for name in keyword_tagger.tasks}
        assert prediction["score"] == min(score for _, score in results.values())
        scores.append(prediction["score"])
    assert not rows
    assert scores == sorted(scores)


@parametrize_exports
def test_export_tasks_two_annotators_round_trip_gives_last_labels_in_turn_order(
    load_tasks, write_file, format_export, file_name
):
    frame = make_labeled_frame(4)
    labels = {name: rows["emotion"] for (name,), rows in frame.partition_by("conversation", as_dict=True).items()}
    annotated_tasks = [
        (task, ["fear", labels[task["data"]["conversation"]][task["data"]["turn"] - 1]]) for task in load_tasks(frame)
    ]
    actual = read_transcript(write_file(format_export(annotated_tasks), file_name))
    expected = read_transcript(frame.drop("act"))
    assert dict(zip(actual.conversation_ids, actual.conversations, strict=True)) == dict(
        zip(expected.conversation_ids, expected.conversations, strict=True)
    )


@parametrize_exports
def test_export_tasks_partial_annotation_restores_previous_turns(load_tasks, write_file, format_export, file_name):
    frame = pl.DataFrame({"speaker": ["Ann", "Bo"], "text": ["plain", "lovely"], "split": "test"})
    (task,) = (task for task in load_tasks(frame) if task["data"]["turn"] == 2)
    assert task["data"]["context"] == "Ann: plain"
    transcript = read_transcript(write_file(format_export([(task, ["joy"])]), file_name))
    assert transcript.conversations == [[("Ann", "plain", {}), ("Bo", "lovely", {"emotion": "joy"})]]
    assert transcript.splits == ["test"]


def test_export_tasks_several_files_have_distinct_conversation_ids(load_tasks, write_file):
    tasks = load_tasks([write_file(CHAT, "a/chat.txt"), write_file(CHAT, "b/chat.txt")])
    assert len({(task["data"]["conversation"], task["data"]["turn"]) for task in tasks}) == 6


def test_export_tasks_empty_turn_has_no_task(load_tasks):
    assert [task["data"]["turn"] for task in load_tasks(pl.DataFrame({"text": ["", "plain"]}))] == [2]


@pytest.mark.parametrize(("name", "message"), [("in.json", "would replace the input"), ("out.csv", "extension .json")])
def test_export_tasks_invalid_output_raises_and_keeps_input(keyword_tagger, write_file, name, message):
    input_path = write_file('[{"text": "Hi"}]', "in.json")
    with pytest.raises(InputError, match=message):
        export_tasks(input_path, input_path.with_name(name), keyword_tagger)
    assert input_path.read_text() == '[{"text": "Hi"}]'


def test_export_command_unsupported_language_lists_turn_first_without_prediction(cli, write_file, tmp_path):
    paths = [write_file(CHAT), write_file(f"Li: {GEORGIAN_TEXT}\nWu: {GEORGIAN_TEXT}\n", "georgian.txt")]
    assert "Wrote 5 tasks" in cli("dialog", "export", *paths, "-o", tmp_path / "tasks.json").stderr
    tasks = json.loads((tmp_path / "tasks.json").read_text(encoding="utf-8"))
    assert [len(task["predictions"]) for task in tasks] == [0, 0, 1, 1, 1]
