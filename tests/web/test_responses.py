"""A response that is not JSON has its messages in a header."""

import json
import logging

import pytest
from starlette.responses import HTMLResponse

from readair.web.log_capture import capture_log_messages, install_log_capture
from readair.web.responses import MESSAGES_HEADER, add_messages_header

INFERRED_UNIT_UPLOAD = {"file": ("北京.csv", "date,PM2.5,CO\n2024-01-01,30,900\n2024-01-02,40,1100\n")}


@pytest.mark.parametrize("output", ["csv", "xlsx"])
def test_table_response_header_has_the_messages_of_the_json_response(client, output):
    json_response = client.post("/v1/aqi/index", files=INFERRED_UNIT_UPLOAD)
    response = client.post("/v1/aqi/index", files=INFERRED_UNIT_UPLOAD, data={"output": output})

    messages = json.loads(response.headers[MESSAGES_HEADER])
    assert messages == json_response.json()["messages"]
    assert "北京.csv: CO has no unit" in messages[0]
    assert MESSAGES_HEADER not in json_response.headers


def test_add_messages_header_long_message_is_replaced_by_a_count():
    response = HTMLResponse("")
    with install_log_capture(), capture_log_messages():
        for message in ("first\r\nline", "a" * 4000, "last"):
            logging.getLogger("readair").warning(message)
        add_messages_header(response)
    expected_messages = ["first\r\nline", "last", "This header omits 1 message. Use `output=json`."]
    assert json.loads(response.headers[MESSAGES_HEADER]) == expected_messages
