"""The route of the page's conversations view."""

import base64
import json

import pytest
from helpers.languages import SPANISH_TEXT

from readair.dialog import Tagger

CHAT_CSV = "conversation,speaker,text,emotion\na,Ann,Where is my parcel?,anger\na,Bo,Let me look.,\n"


def post_state(client, content=CHAT_CSV, predictions=None, **state):
    """Post a CSV file with the page's `state`, and with the `predictions` of an earlier response."""
    files = {"file": ("chat.csv", content)}
    if predictions:
        files["predictions"] = ("blob", base64.b64decode(predictions))
    return client.post("/v1/page/turns", files=files, data={"state": json.dumps(state)})


def test_turn_ids_equal_those_that_browsers_have_stored(client):
    rows = post_state(client).json()["rows"]
    assert [row["id"] for row in rows] == ["48567ec9bba7d19ea532.1.1", "48567ec9bba7d19ea532.1.2"]


def test_table_with_stored_predictions_is_not_tagged_again(client, monkeypatch):
    predictions = post_state(client).json()["predictions"]
    expected_table = post_state(client, part="table", output="csv").text
    monkeypatch.setattr(Tagger, "predict_transcripts", None)
    assert post_state(client, predictions=predictions, part="table", output="csv").text == expected_table


def test_predictions_of_other_turns_are_ignored(client):
    predictions = post_state(client, "text\nI hate this company!\nThank you so much!").json()["predictions"]
    assert post_state(client, predictions=predictions).json()["rows"] == post_state(client).json()["rows"]


@pytest.mark.parametrize(
    "arguments",
    [{"predictions": base64.b64encode(b"not Parquet")}, {"corrections": {"unknown": {"act": "inform"}}}],
    ids=["corrupt-predictions", "unknown-turn-id"],
)
def test_table_with_invalid_stored_data_returns_422(client, arguments):
    response = post_state(client, part="table", **arguments)
    assert response.status_code == 422
    assert "Load the file again" in response.json()["detail"]


def test_report_equals_that_of_the_public_route(client):
    content = "speaker,text\nAnn,Thank you so much!\nBo,You are welcome!"
    predictions = post_state(client, content).json()["predictions"]
    expected_html = client.post("/v1/dialog/report", files={"file": ("chat.csv", content)}).text
    assert post_state(client, content, predictions, part="report").text == expected_html


def test_progress_has_counts_only_while_the_job_runs(client, monkeypatch):
    predict_transcripts = Tagger.predict_transcripts
    responses = []

    def poll_progress():
        responses.append(post_state(client, part="progress", job_id="job").json())

    def predict_and_poll(*arguments, **options):
        frames = predict_transcripts(*arguments, **options)
        poll_progress()
        return frames

    monkeypatch.setattr(Tagger, "predict_transcripts", predict_and_poll)
    post_state(client, job_id="job")
    poll_progress()
    assert responses == [{"completed": 2, "total": 2}, {"completed": 0, "total": 0}]


@pytest.mark.parametrize(
    ("content", "expected_language"),
    [
        (f'text,language\n"{SPANISH_TEXT}",unknown', "es"),
        ("text,pred_act,language\nHallo,inform,de", "de"),
        ("text,pred_act\nHello,inform", None),
    ],
    ids=["detected", "stored", "stored-without-language"],
)
def test_turns_have_their_language(client, content, expected_language):
    assert post_state(client, content).json()["rows"][0]["language"] == expected_language
