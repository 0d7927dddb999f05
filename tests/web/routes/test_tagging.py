"""A request gets the same response in a batch as alone."""

import json
from unittest.mock import Mock

import pytest
from starlette.requests import Request

from readair.dialog import Tagger
from readair.web.jobs import Job, run_jobs
from readair.web.log_capture import install_log_capture
from readair.web.routes.tagging import TaggingRoute

COMPLAINT = {"conversations": [[{"speaker": "Ann", "text": "You lost my parcel again!", "id": 7}, {"text": "Sorry."}]]}
THANKS = {"conversations": [[{"text": "Thank you so much!"}], [], [{"text": ""}]], "probabilities": True}
# Georgian, which no bundled model supports.
UNSUPPORTED_LANGUAGE = {"conversations": [[{"text": "გამარჯობა, სად არის ჩემი ამანათი?"}]]}


@pytest.fixture
def tag_many(tagger, monkeypatch):
    """A spy on the `tag_many` method of `tagger`."""
    spy = Mock(wraps=tagger.tag_many)
    monkeypatch.setattr(Tagger, "tag_many", spy)
    return spy


def run_batch(tagger, bodies):
    """Run JSON values or raw bytes as one batch, and return the status and the JSON body of each response."""
    route = TaggingRoute(tagger)
    request = Request({"type": "http", "headers": [], "query_string": b""})
    contents = [body if isinstance(body, bytes) else json.dumps(body).encode() for body in bodies]
    jobs = [Job(request, content, route.tag_conversations, route.tag_batch, response=None) for content in contents]
    with install_log_capture():
        return [(response.status_code, json.loads(response.body)) for response in run_jobs(jobs)]


@pytest.mark.parametrize(
    ("other_body", "expected_status", "expected_call_count"),
    [
        pytest.param(COMPLAINT, 200, 1, id="identical"),
        pytest.param({"conversations": []}, 200, 1, id="empty"),
        pytest.param(COMPLAINT | {"context": "none"}, 200, 2, id="other-context"),
        pytest.param(UNSUPPORTED_LANGUAGE, 200, 2, id="warning"),
        pytest.param(b"{", 422, 1, id="invalid-json"),
        pytest.param({"conversations": [[{"text": 1}]]}, 422, 1, id="invalid-field"),
        pytest.param({"conversations": [[{"text": "a" * 1_000_001}]]}, 422, 4, id="tagger-error"),
    ],
)
def test_batch_responses_equal_single_responses(tagger, tag_many, other_body, expected_status, expected_call_count):
    bodies = [COMPLAINT, other_body, THANKS]
    responses = run_batch(tagger, bodies)

    assert tag_many.call_count == expected_call_count
    assert [status for status, _ in responses] == [200, expected_status, 200]
    assert responses == [run_batch(tagger, [body])[0] for body in bodies]


def test_batch_warning_goes_only_to_its_request(tagger):
    responses = run_batch(tagger, [COMPLAINT, UNSUPPORTED_LANGUAGE, THANKS])
    assert ["messages" in body for _, body in responses] == [False, True, False]


def test_batch_unexpected_error_fails_only_its_request(tagger, monkeypatch):
    tag_many = Tagger.tag_many

    def fail_on_complaint(self, conversations, **keyword_arguments):
        if "parcel" in str(conversations):
            raise KeyError
        return tag_many(self, conversations, **keyword_arguments)

    monkeypatch.setattr(Tagger, "tag_many", fail_on_complaint)
    assert [status for status, _ in run_batch(tagger, [COMPLAINT, THANKS])] == [500, 200]
