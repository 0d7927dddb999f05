"""The request and response schemas, which validate requests and appear in the OpenAPI document.

A request that reads a table inherits its reading fields from `ReadOptions`, so the two cannot diverge.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator
from pydantic_core import from_json

from readair import aqi, dialog
from readair.aqi.statistics.api import TableName
from readair.dialog.reporting.aggregates import Interval
from readair.dialog.windowing import Context


def _parse_json_string(value: object) -> object:
    """Parse a string as JSON, because a form or query string cannot send an object in any other way."""
    if not isinstance(value, str):
        return value
    try:
        return from_json(value)
    except ValueError:
        raise ValueError('expected a JSON object of strings, such as {"pm25": "VALUE"}') from None


def _split_commas(value: object) -> object:
    """Split a string at commas, because a form or query string sends a list in that way."""
    return value.split(",") if isinstance(value, str) else value


def _split_names(value: object) -> object:
    """Split a string at commas, because a form or query string sends a list in that way."""
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


def _wrap_name(value: object) -> object:
    """Convert a string to a list of one name. A name such as `Lee, Ann` is split later, if no speaker has it."""
    return [value] if isinstance(value, str) else value


# These are not `type` aliases, which pydantic would publish as separate components.
TableFormat = Literal["json", "csv"]
AqiTableFormat = Literal["json", "csv", "xlsx"]
Rows = Annotated[list[dict[str, Any]], Field(min_length=1, fail_fast=True)]
NameList = Annotated[list[str], BeforeValidator(_split_names)]
_SpeakerNames = Annotated[list[str], BeforeValidator(_wrap_name)]
_StringMapping = Annotated[Mapping[str, str], BeforeValidator(_parse_json_string)]
_OutputField = Annotated[TableFormat, Field(description="The format of the response.")]
_AqiOutputField = Annotated[AqiTableFormat, Field(description="The format of the response.")]
_StationField = Annotated[str | None, Field(description="The only station to use.")]
_ContextField = Annotated[
    Context | None, Field(description="The turns that a label can depend on. The default is the model's widest.")
]
_ProbabilitiesField = Annotated[bool, Field(description="Whether to add prob_<task>_<label> for every label.")]


class BaseRequest(BaseModel, extra="forbid", frozen=True):
    """A request, in which an unknown field is an error."""

    def extract_options[Options: (aqi.ReadOptions, dialog.ReadOptions)](self, options_type: type[Options]) -> Options:
        """Create an `options_type` from the fields that this request inherits from it."""
        return options_type(**{field.name: getattr(self, field.name) for field in dataclasses.fields(options_type)})


class RequestTurn(BaseModel):
    """One turn: `text` and `speaker`, or a chat API's `role` and `content`. Every field is returned unchanged."""

    speaker: str | int | None = None
    text: str | None = None
    role: Any = Field(
        None, description="The speaker, unless `speaker` or `name` is set. System and tool messages get no labels."
    )
    content: Any = Field(None, description="A string or a list of content parts. It is read if there is no `text`.")
    parts: Any = Field(None, description="The name of `content` in some chat APIs.")
    tool_calls: Any = Field(None, description="A message with tool calls needs no `content`.")

    @model_validator(mode="after")
    def _require_text(self) -> Self:
        """Reject a turn without a field for its text."""
        if self.model_fields_set.isdisjoint(("text", "content", "parts", "tool_calls")):
            raise ValueError("a turn must have `text`, or `role` and `content`")
        return self


class TagRequest(BaseRequest, frozen=True):
    """Conversations to label, each a list of turns."""

    conversations: list[Annotated[list[RequestTurn], Field(fail_fast=True)]] = Field(
        fail_fast=True, examples=[[[{"speaker": "Ann", "text": "You lost my parcel again!"}]]]
    )
    context: _ContextField = None
    probabilities: _ProbabilitiesField = False


class TagFileRequest(BaseRequest, dialog.ReadOptions, frozen=True):
    """The options for labelling a file. The reading fields are those of `readair.dialog.ReadOptions`."""

    context: _ContextField = None
    probabilities: _ProbabilitiesField = False
    output: _OutputField = "json"


class AnalysisRequest(BaseRequest, dialog.ReadOptions, frozen=True):
    """The fields that summaries and reports share. The reading fields are those of `readair.dialog.ReadOptions`."""

    customer: _SpeakerNames = Field([], description="The speakers or role values that are customers.")
    agent: _SpeakerNames = Field([], description="The speakers or role values that are agents.")
    start: str | None = Field(None, description="The first date or time at which a conversation may start.")
    end: str | None = Field(None, description="The last date or time at which a conversation may start.")
    labels: NameList = Field([], description="Further columns of your own labels.")
    negative: NameList = Field([], description="The labels that count as negative, each as LABEL or TASK=LABEL.")
    interval: Interval | None = Field(None, description="The period to aggregate by.")

    def extract_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments that `readair.dialog.summarize` and `readair.dialog.report` share."""
        arguments = self.model_dump(include={"customer", "agent", "start", "end", "labels", "interval"})
        return arguments | {"negative": self.negative or None, "options": self.extract_options(dialog.ReadOptions)}


class ReportRequest(AnalysisRequest, frozen=True):
    """The options of a report. A list field also accepts names separated by commas."""

    output: Literal["html", "json"] = Field("html", description="The format of the response.")


class AqiRequest(BaseRequest, aqi.ReadOptions, frozen=True):
    """A table of air-quality readings, and the options for reading it."""

    rows: Rows | None = Field(
        None, description="The readings, one object per row.", examples=[[{"date": "2024-01-01", "PM2.5": 80}]]
    )
    columns: _StringMapping = Field({}, description='Column names by role, as JSON such as {"pm25": "Dust"}.')
    units: _StringMapping = Field({}, description='Units by pollutant, as JSON such as {"co": "ppm"}.')
    missing: Annotated[Sequence[str | float], BeforeValidator(_split_commas)] = Field(
        (), description="Further codes for a missing value, as a list or separated by commas."
    )
    standard: str | None = Field(None, description="cn, us, in, eu, uk, or an edition such as us-pre-2024.")


class IndexRequest(AqiRequest, frozen=True):
    """Readings to compute the AQI of. The reading fields are those of `readair.aqi.ReadOptions`."""

    daily: bool = Field(False, description="Whether to aggregate hourly rows to days first.")
    ozone_nowcast: bool = Field(True, description="Whether the hourly US index takes the ozone NowCast.")
    output: _AqiOutputField = "json"


class ForecastRequest(AqiRequest, frozen=True):
    """Readings to forecast from. The reading fields are those of `readair.aqi.ReadOptions`."""

    weather: Rows | None = Field(None, description="Weather by date. Dates after the last reading are forecasts.")
    days: int = Field(3, ge=1, le=7, description="The number of days to forecast.")
    station: _StationField = None
    target: str = Field("aqi", description="aqi, or a pollutant such as pm25, whose concentration is then forecast.")
    level: float = Field(80, description="The coverage of the prediction interval, as a percentage from 1 to 99.")
    output: _AqiOutputField = "json"


class StatsRequest(AqiRequest, frozen=True):
    """Readings to compute annual statistics of. The reading fields are those of `readair.aqi.ReadOptions`."""

    station: _StationField = None
    table: TableName = Field("annual", description="The table to return.")
    output: Literal[AqiTableFormat, "html"] = Field("json", description="The format. html is the whole report.")


class BaseResponse(BaseModel):
    """A successful JSON response."""

    messages: list[str] = Field([], description="The notes and warnings that the CLI prints to standard error.")


class TagResponse(BaseResponse):
    """The request's conversations, with predictions."""

    conversations: list[list[dict[str, Any]]] = Field(
        description="Each turn gains pred_<task>, prob_<task> and language (detected_language if any turn has its own)."
    )


class TableResponse(BaseResponse):
    """A table, as one object per row."""

    rows: list[dict[str, Any]]


class HealthResponse(BaseModel):
    """The server's status and model."""

    status: Literal["ok"]
    version: str
    tasks: dict[str, list[str]] = Field(description="The labels of each task.")
    contexts: list[str] = Field(description="The contexts that the model was trained for.")


class ErrorResponse(BaseModel):
    """The body of every error response."""

    detail: str


REQUEST_FIELD_NAMES = frozenset(
    name
    for schema in (TagRequest, TagFileRequest, ReportRequest, IndexRequest, ForecastRequest, StatsRequest)
    for name in schema.model_fields
)
