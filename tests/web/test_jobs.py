"""Error mapping, and the option syntax of HTTP messages."""

from unittest.mock import Mock

import pytest

from readair.dialog import Tagger
from readair.web.jobs import format_api_option


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("text_column", None, "`text_column`"),
        ("date_order", "dmy", "`date_order=dmy`"),
        ("units", {"co": "ppm"}, '`units={"co": "ppm"}`'),
        ("any_language", None, "`any_language` (not available over HTTP)"),
    ],
    ids=["name", "string", "mapping", "not-a-field"],
)
def test_format_api_option_uses_request_syntax(name, value, expected):
    assert format_api_option(name, value) == expected


def test_endpoint_unexpected_error_reports_no_exception_message(client, monkeypatch, caplog):
    monkeypatch.setattr(Tagger, "tag_many", Mock(side_effect=KeyError("private text")))

    response = client.post("/v1/dialog/tag", json={"conversations": []})

    assert response.status_code == 500
    assert "KeyError at jobs.py" in caplog.text
    assert "private text" not in caplog.text + response.text
