"""Serialization of results as JSON, CSV or xlsx responses, and of errors as JSON."""

import json
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import polars as pl
from pydantic_core import to_json
from starlette.responses import Response

from readair.errors import format_count
from readair.io.conversion import iter_rows
from readair.io.excel_writer import serialize_workbook
from readair.io.writers import write_delimited
from readair.web import limits
from readair.web.log_capture import get_captured_messages
from readair.web.schemas import AqiTableFormat

XLSX_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
MESSAGES_HEADER = "Readair-Messages"

_JSON_MEDIA_TYPE = "application/json"
# By default, nginx rejects a response with more than 4 kB of headers.
_MAX_MESSAGES_HEADER_BYTES = 3000


def build_json_response(result: Mapping[str, object]) -> Response:
    """Serialize `result`, with the request's log messages as `messages` if it has any. NaN becomes null."""
    document = dict(result)
    if messages := get_captured_messages():
        document["messages"] = messages
    content = to_json(document, inf_nan_mode="null", fallback=str, bytes_mode="base64")
    return Response(content, media_type=_JSON_MEDIA_TYPE)


def build_table_response(frame: pl.DataFrame, table_format: AqiTableFormat) -> Response:
    """Serialize `frame` as CSV, as xlsx, or as JSON under the key `rows`."""
    if table_format == "json":
        return build_json_response({"rows": convert_to_records(frame)})
    if table_format == "xlsx":
        limits.enforce_limit(frame.height * frame.width, limits.MAX_WORKBOOK_CELLS, "cells of xlsx output")
        return Response(serialize_workbook(frame), media_type=XLSX_MEDIA_TYPE)
    buffer = BytesIO()
    write_delimited(frame, buffer)
    return Response(buffer.getvalue(), media_type="text/csv")


def build_error_response(status_code: int, detail: str) -> Response:
    """Build the response `{"detail": ...}`."""
    # `json.dumps` escapes a lone surrogate, which `detail` can quote from the request.
    return Response(json.dumps({"detail": detail}), status_code, media_type=_JSON_MEDIA_TYPE)


def build_disconnect_response() -> Response:
    """Build the response to a client that has disconnected. Only middleware sees it, and 499 is nginx's status."""
    return build_error_response(499, "The client disconnected.")


def add_messages_header(response: Response) -> None:
    """Add the request's log messages to a response that is not JSON, as a JSON list in `MESSAGES_HEADER`."""
    if response.media_type == _JSON_MEDIA_TYPE or not (messages := get_captured_messages()):
        return
    included_messages: list[str] = []
    for message in messages:
        if len(json.dumps([*included_messages, message])) <= _MAX_MESSAGES_HEADER_BYTES:
            included_messages.append(message)
    if omitted_count := len(messages) - len(included_messages):
        included_messages.append(f"This header omits {format_count(omitted_count, 'message')}. Use `output=json`.")
    response.headers[MESSAGES_HEADER] = json.dumps(included_messages)


def convert_to_records(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """Convert `frame` to one dictionary per row, with the values that a JSONL output file would have."""
    column_names = frame.columns
    return [dict(zip(column_names, row, strict=True)) for row in iter_rows(frame)]
