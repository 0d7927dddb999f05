"""The dialog routes return what the CLI does."""

import io
import json
import zipfile

import pytest
from helpers.languages import SPANISH_TEXT
from helpers.paths import EXAMPLES_DIRECTORY, PROJECT_DIRECTORY
from starlette.testclient import TestClient

from readair.dialog import Tagger
from readair.web import create_app

TEXT = "You lost my parcel again!"


def test_tag_turn_matches_cli_and_keeps_extra_fields(client, cli, tmp_path):
    output_path = tmp_path / "tagged.jsonl"
    cli("dialog", "tag", "--context", "past", "--probabilities", "-o", output_path, stdin=f"Ann: {TEXT}".encode())
    body = {"conversations": [[{"speaker": "Ann", "text": TEXT, "id": 7}]], "context": "past", "probabilities": True}

    [[turn]] = client.post("/v1/dialog/tag", json=body).json()["conversations"]

    assert turn | {"conversation": "1", "turn": 1} == json.loads(output_path.read_text()) | {"id": 7}


def test_tag_empty_turn_and_conversation_keep_their_positions(client, tagger):
    response = client.post("/v1/dialog/tag", json={"conversations": [[{"text": ""}], []]})
    null_fields = {f"{prefix}_{task}": None for task in tagger.tasks for prefix in ("pred", "prob")}
    assert response.json()["conversations"] == [[{"text": "", **null_fields, "language": None}], []]


def test_tag_untrained_context_returns_422():
    app = create_app(Tagger(PROJECT_DIRECTORY / "models" / "dailydialog"))
    with TestClient(app, base_url="http://localhost") as client:
        response = client.post("/v1/dialog/tag", json={"conversations": [[{"text": TEXT}]], "context": "none"})
    assert response.status_code == 422
    assert "'none'" in response.json()["detail"]


@pytest.mark.parametrize("file_name", ["support.csv", "parcel.txt"])
def test_tag_file_upload_matches_cli(client, cli, tmp_path, file_name):
    path = EXAMPLES_DIRECTORY / file_name
    files = {"file": (f"../../{file_name}", path.read_bytes())}
    cli("dialog", "tag", path, "-o", tmp_path / "rows.jsonl")
    expected_rows = [json.loads(line) for line in (tmp_path / "rows.jsonl").read_text().splitlines()]

    assert client.post("/v1/dialog/tag-file", files=files).json()["rows"] == expected_rows
    assert client.post("/v1/dialog/tag-file?output=csv", files=files).text == cli("dialog", "tag", path).stdout


def test_tag_file_hint_names_a_field_that_fixes_the_error(client):
    files = {"file": ("chat.csv", "who,words\nAnn,Hello there\n")}

    detail = client.post("/v1/dialog/tag-file", files=files).json()["detail"]
    response = client.post("/v1/dialog/tag-file", files=files, data={"text_column": "words"})

    assert "`text_column" in detail
    assert "--" not in detail
    assert response.json()["rows"][0]["words"] == "Hello there"


def test_report_zip_upload_includes_every_member(client):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a.txt", "Ann: I hate this company!")
        archive.writestr("b.txt", "Bo: Hello")
    files = {"file": ("chats.zip", buffer.getvalue())}

    assert client.post("/v1/dialog/report?output=json", files=files).json()["conversations"] == 2
    assert "I hate this company!" in client.post("/v1/dialog/report", files=files).text


@pytest.mark.parametrize(
    ("user_fields", "expected_fields"),
    [({}, {"language": "es"}), ({"language": "es-MX"}, {"language": "es-MX", "detected_language": "es"})],
    ids=["detected", "user-field"],
)
def test_tag_spanish_turn_gets_labels_and_language(client, user_fields, expected_fields):
    request = {"conversations": [[{"text": SPANISH_TEXT, **user_fields}]]}
    ((turn,),) = client.post("/v1/dialog/tag", json=request).json()["conversations"]
    assert turn["pred_act"] is not None
    assert expected_fields.items() <= turn.items()


def test_tag_chat_messages_equal_speakers_and_texts(client):
    messages = [
        {"role": "system", "content": "You are a support bot."},
        {"role": "user", "content": [{"type": "text", "text": TEXT}, {"type": "image_url", "image_url": {}}]},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "assistant", "content": "I will send another."},
    ]
    pairs = [("system", ""), ("user", TEXT), ("assistant", ""), ("assistant", "I will send another.")]
    turns = [{"speaker": speaker, "text": text} for speaker, text in pairs]

    response = client.post("/v1/dialog/tag", json={"conversations": [messages, turns]})

    for message, tagged_message, tagged_turn in zip(messages, *response.json()["conversations"], strict=True):
        assert tagged_message == message | {key: value for key, value in tagged_turn.items() if key not in turns[0]}


def test_tag_turn_without_text_or_content_returns_422(client):
    response = client.post("/v1/dialog/tag", json={"conversations": [[{"role": "user", "body": TEXT}]]})
    assert response.status_code == 422
    assert "`role` and `content`" in response.json()["detail"]


def test_report_role_and_time_fields_match_cli(client, cli):
    path = EXAMPLES_DIRECTORY / "support-team.csv"
    fields = {"customer": "Tom", "start": "2026-11-14", "interval": "day", "negative": "anger", "output": "json"}
    options = ["--customer", "Tom", "--from", "2026-11-14", "--interval", "day", "--negative", "anger"]

    figures = client.post("/v1/dialog/report", files={"file": (path.name, path.read_bytes())}, data=fields).json()

    del figures["messages"]
    assert figures == json.loads(cli("dialog", "report", path, *options, "--json").stdout)
