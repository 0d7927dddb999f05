"""Reading and parsing of request bodies.

FastAPI's body and `UploadFile` parameters are not used, because FastAPI reads the body before admission control can
run, parses it on the event loop, and spools large uploads to disk.
"""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any, cast

from pydantic import BaseModel
from python_multipart import create_form_parser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File
from starlette.exceptions import HTTPException
from starlette.requests import Request

from readair.errors import InputError
from readair.io.config import validate_config
from readair.io.encoding import decode_text
from readair.io.json_reader import parse_json
from readair.io.sources import InputFile
from readair.web import limits, timeouts

REQUEST_LOCATION = "the request"

_MAX_FORM_PARTS = 30
_MAX_FILE_NAME_LENGTH = 200


@dataclass
class ParsedRequest:
    """The fields and uploads of a request.

    Attributes:
        values: The unvalidated fields of the query string, overridden by those of the JSON or multipart body.
        files: The uploads, by field name.
    """

    values: dict[str, Any]
    files: dict[str, InputFile] = field(default_factory=dict)

    def validate_fields[Schema: BaseModel](self, schema: type[Schema]) -> Schema:
        """Validate `values` against `schema`, and raise `InputError` for the first invalid field."""
        return validate_config(schema, self.values, REQUEST_LOCATION)

    def require_file(self) -> InputFile:
        """Return the upload named `file`, or raise `InputError` if there is none."""
        if "file" not in self.files:
            raise InputError(
                "the upload 'file' is missing.",
                location=REQUEST_LOCATION,
                hint="Send a multipart form, as with curl -F file=@data.csv.",
            )
        return self.files["file"]


async def read_body(request: Request, admit_body: Callable[[int], object]) -> bytes:
    """Read the body into memory.

    Args:
        request: The request.
        admit_body: Called with the declared size in bytes before reading, and again whenever the body outgrows that
            size, as a chunked body does. It raises to reject the request.

    Raises:
        HTTPException: 413, if the body exceeds `MAX_BODY_BYTES`; 408, on a timeout.
        ClientDisconnect: The client disconnected.
    """
    header = request.headers.get("content-length", "")
    declared_byte_count = int(header) if header.isdecimal() else 0
    limits.enforce_limit(declared_byte_count, limits.MAX_BODY_BYTES, "bytes")
    admit_body(declared_byte_count)
    body = BytesIO()
    try:
        async with asyncio.timeout(timeouts.BODY_SECONDS):
            async for chunk in request.stream():
                body.write(chunk)
                if body.tell() > declared_byte_count:
                    limits.enforce_limit(body.tell(), limits.MAX_BODY_BYTES, "bytes")
                    admit_body(body.tell())
    except TimeoutError:
        raise HTTPException(408, f"The body did not arrive within {timeouts.BODY_SECONDS} seconds.") from None
    return body.getvalue()


def parse_request(request: Request, body: bytes) -> ParsedRequest:
    """Parse the query string and the body, which is a multipart form or else JSON.

    Raises:
        InputError: The body is malformed.
        HTTPException: 413, if its content exceeds a limit.
    """
    content_type = request.headers.get("content-type", "")
    is_form = content_type.lower().startswith("multipart/form-data")
    parsed_body = _parse_form(body, content_type) if is_form else _parse_json_object(body)
    return ParsedRequest({**request.query_params, **parsed_body.values}, parsed_body.files)


def _parse_json_object(body: bytes) -> ParsedRequest:
    """Parse a body that is one JSON object in UTF-8."""
    limits.validate_text_size(body)
    document = parse_json(decode_text(body, REQUEST_LOCATION, "utf-8"), REQUEST_LOCATION)
    if not isinstance(document, dict):
        raise InputError("the body must be a JSON object.", location=REQUEST_LOCATION, hint="See /openapi.json.")
    return ParsedRequest(document)


def _parse_form(body: bytes, content_type: str) -> ParsedRequest:
    """Parse a multipart body into text fields and uploads."""
    form = ParsedRequest({})
    for part in _split_form(body, content_type):
        name = (part.field_name or b"").decode(errors="replace")
        if name in form.files:
            raise InputError(
                f"several uploads are named {name!r}.", location=REQUEST_LOCATION, hint="Send them as one zip file."
            )
        if isinstance(part, File):
            form.files[name] = _create_input_file(part)
        else:
            form.values[name] = (part.value or b"").decode(errors="replace")
    return form


def _split_form(body: bytes, content_type: str) -> list[Field | File]:
    """Split a multipart body into its parts, without writing any upload to disk."""
    parts: list[Field | File] = []

    def add_part(part: Field | File) -> None:
        """Collect a part, and stop the parser after `_MAX_FORM_PARTS`."""
        parts.append(part)
        limits.enforce_limit(len(parts), _MAX_FORM_PARTS, "form parts")

    headers = {"Content-Type": content_type.encode("latin-1")}
    try:
        parser = create_form_parser(headers, add_part, add_part, {"MAX_MEMORY_FILE_SIZE": limits.MAX_BODY_BYTES})
        parser.write(body)
        parser.finalize()
    except FormParserError, ValueError:
        raise InputError(
            "the multipart form is malformed.",
            location=REQUEST_LOCATION,
            hint="Send it as with curl -F file=@data.csv.",
        ) from None
    return parts


def _create_input_file(upload: File) -> InputFile:
    """Validate an upload and wrap it. Its name labels messages and selects a reader, and is never opened as a path."""
    client_path = (upload.file_name or b"").decode(errors="replace")
    base_name = re.split(r"[/\\]", client_path)[-1]
    name = base_name[-_MAX_FILE_NAME_LENGTH:].lstrip(".") or "upload"
    content = cast(BytesIO, upload.file_object).getvalue()
    if not content.strip():
        raise InputError("the file is empty.", location=name, hint="Check that it was saved.")
    limits.validate_upload_size(content)
    return InputFile(name, PurePosixPath(name), lambda: content)
