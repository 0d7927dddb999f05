"""The request and response schemas of the routes that summarize conversations."""

from typing import Annotated, Any

from pydantic import Field

from readair.dialog.reporting.role_assignment import RoleSummary
from readair.web.schemas import AnalysisRequest, AqiTableFormat, NameList, TableResponse


class SummarizeRequest(AnalysisRequest, frozen=True):
    """Conversations to summarize, as an upload or in JSON. A list field also accepts names separated by commas."""

    conversations: list[Annotated[list[dict[str, Any]], Field(min_length=1, fail_fast=True)]] | None = Field(
        None,
        min_length=1,
        fail_fast=True,
        description="Each is a list of turns, whose keys are read as the columns of a table.",
        examples=[[[{"speaker": "customer", "text": "You lost my parcel again!"}]]],
    )
    group_by: NameList = Field([], description="The columns to aggregate by, such as agent.")
    output: AqiTableFormat = Field("json", description="The format of the response.")


class SummarizeResponse(TableResponse):
    """One row for each conversation, or for each group."""

    roles: RoleSummary
    source: str = Field(description="Where the labels came from.")


SUMMARY_FIELD_NAMES = frozenset(SummarizeRequest.model_fields)
