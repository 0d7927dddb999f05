"""The OpenAPI description of endpoints that read their request bodies themselves.

FastAPI describes only the bodies that it parses. See `request_parsing` for why it does not parse these.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, override

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaValue, models_json_schema

from readair.web.endpoints import Endpoint
from readair.web.responses import MESSAGES_HEADER
from readair.web.schemas import ErrorResponse

_REFERENCE_TEMPLATE = "#/components/schemas/{model}"
_ERROR_DESCRIPTIONS = {
    401: "The API key is missing or incorrect.",
    403: "The server listens on loopback, and the Host or Origin header names another host.",
    408: "The request's headers or body did not arrive before the timeout.",
    413: "The request exceeds a size limit.",
    422: "The input is invalid. `detail` states the location, the cause and the fix.",
    431: "The request line and headers exceed their size limit.",
    503: "The request queue is full. Retry after the delay in the Retry-After header.",
}
_MESSAGES_HEADER_DEFINITION = {
    "description": "The notes and warnings of a response that is not JSON, as a JSON list of strings.",
    "schema": {"type": "string"},
}


@dataclass(frozen=True)
class Operation:
    """The OpenAPI metadata of a POST route.

    Attributes:
        operation_id: The route's `operationId`.
        request_schema: The fields of the request.
        response_schema: The JSON body of a successful response.
        accepts_json: Whether the body can be a JSON object.
        upload_names: The file fields of a multipart body, of which the first is required. Empty if the route
            accepts no multipart body.
        alternative_media_types: The types of response that the `output` field can select instead of JSON.
    """

    operation_id: str
    request_schema: type[BaseModel]
    response_schema: type[BaseModel]
    accepts_json: bool = True
    upload_names: Sequence[str] = ()
    alternative_media_types: Sequence[str] = ()


class ApiApplication(FastAPI):
    """A FastAPI application whose OpenAPI document includes the request bodies of its operations."""

    def __init__(self, **settings: Any) -> None:
        """Pass `settings` to `FastAPI`."""
        super().__init__(**settings)
        self._operations: dict[str, Operation] = {}

    def add_operation(self, path: str, endpoint: Endpoint, operation: Operation) -> None:
        """Add a POST route at `path`, which is described by `operation` and the docstring of `endpoint`."""
        responses: dict[int | str, dict[str, Any]] = {
            status: {"model": ErrorResponse, "description": description}
            for status, description in _ERROR_DESCRIPTIONS.items()
        }
        responses[200] = {"model": operation.response_schema}
        if operation.alternative_media_types:
            responses[200]["content"] = {media_type: {} for media_type in operation.alternative_media_types}
            responses[200]["headers"] = {MESSAGES_HEADER: _MESSAGES_HEADER_DEFINITION}
        self.add_api_route(path, endpoint, methods=["POST"], operation_id=operation.operation_id, responses=responses)
        self._operations[path] = operation

    @override
    def openapi(self) -> dict[str, Any]:
        """Return FastAPI's document, with each operation's request body and the schemas that it refers to."""
        document = super().openapi()
        references, root_schema = models_json_schema(
            [(operation.request_schema, "validation") for operation in self._operations.values()],
            ref_template=_REFERENCE_TEMPLATE,
        )
        definitions = root_schema["$defs"]
        document["components"]["schemas"] |= definitions
        for path, operation in self._operations.items():
            content = {}
            if operation.accepts_json:
                content["application/json"] = {"schema": references[operation.request_schema, "validation"]}
            if operation.upload_names:
                json_schema = definitions[operation.request_schema.__name__]
                content["multipart/form-data"] = {"schema": _build_form_schema(json_schema, operation.upload_names)}
            document["paths"][path]["post"]["requestBody"] = {"required": True, "content": content}
        return document


def _build_form_schema(json_schema: JsonSchemaValue, upload_names: Sequence[str]) -> JsonSchemaValue:
    """Convert the schema of a JSON body to that of a multipart body, in which uploads replace `rows`."""
    fields = {name: schema for name, schema in json_schema["properties"].items() if name != "rows"}
    uploads = {name: {"type": "string", "format": "binary"} for name in upload_names}
    return json_schema | {"properties": fields | uploads, "required": [upload_names[0]]}
