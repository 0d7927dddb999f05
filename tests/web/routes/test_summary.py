"""The route `/v1/dialog/summarize` returns what the CLI does."""

import pytest
from helpers.reporting import make_team_frame

ROUTE = "/v1/dialog/summarize"
CONTENT = make_team_frame(("Bo", "2026-03-02", "ah"), ("Cy", "2026-03-09", "aa")).write_csv()
FILES = {"file": ("team.csv", CONTENT)}


def test_summarize_upload_as_csv_matches_cli(client, cli, write_file):
    response = client.post(ROUTE, files=FILES, data={"output": "csv", "group_by": "agent", "interval": "week"})
    result = cli("dialog", "summarize", write_file(CONTENT, "team.csv"), "--group-by", "agent", "--interval", "week")
    assert response.text == result.stdout


def test_summarize_upload_applies_roles_and_time_range(client):
    body = client.post(ROUTE, files=FILES, data={"agent": "Bo,Cy", "start": "2026-03-09"}).json()
    assert [(row["agent"], row["start_time"]) for row in body["rows"]] == [("Cy", "2026-03-09T09:00:00")]
    assert "override" in body["roles"]["methods"]


@pytest.mark.parametrize(("speaker_key", "text_key"), [("speaker", "text"), ("role", "content")])
def test_summarize_json_conversations_are_tagged(client, speaker_key, text_key):
    texts = ("Thank you, that is wonderful!", "You lost my parcel again, I hate you!")
    conversations = [[{speaker_key: "user", text_key: text, "channel": "web"}] for text in texts]
    rows = client.post(ROUTE, json={"conversations": conversations}).json()["rows"]
    assert [(row["conversation"], row["channel"]) for row in rows] == [("1", "web"), ("2", "web")]
    assert rows[0]["priority"] < rows[1]["priority"]


def test_summarize_json_conversation_without_id_stays_separate(client):
    conversations = [[{"conversation_id": "a", "text": "Hello."}], [{"text": "Hi."}]]
    rows = client.post(ROUTE, json={"conversations": conversations}).json()["rows"]
    assert [row["conversation"] for row in rows] == ["a", "2"]


@pytest.mark.parametrize(
    ("arguments", "expected_detail"),
    [
        ({"json": {}}, "the upload 'file' is missing"),
        ({"json": {"conversations": [[]]}}, "conversations"),
        ({"files": FILES, "data": {"group_by": "team"}}, "Set `group_by` to one of"),
        ({"files": FILES, "data": {"interval": "year"}}, "interval"),
    ],
    ids=["no-input", "empty-conversation", "unknown-column", "unknown-interval"],
)
def test_summarize_invalid_request_gets_422(client, arguments, expected_detail):
    response = client.post(ROUTE, **arguments)
    assert response.status_code == 422
    assert expected_detail in response.json()["detail"]
