"""The handler of `/v1/dialog/summarize`. Its docstring is the OpenAPI description."""

from dataclasses import dataclass

import polars as pl
from starlette.responses import Response

from readair.dialog import ReadOptions, Tagger, summarize
from readair.dialog.formats import Transcript, load_transcripts
from readair.errors import InputError
from readair.io.json_reader import build_record_table
from readair.web import limits
from readair.web.openapi import Operation
from readair.web.request_parsing import REQUEST_LOCATION, ParsedRequest
from readair.web.responses import XLSX_MEDIA_TYPE, build_json_response, build_table_response, convert_to_records
from readair.web.summary_schemas import SummarizeRequest, SummarizeResponse

SUMMARIZE_OPERATION = Operation(
    "summarize_v1_dialog_summarize_post",
    SummarizeRequest,
    SummarizeResponse,
    upload_names=("file",),
    alternative_media_types=("text/csv", XLSX_MEDIA_TYPE),
)


@dataclass(frozen=True)
class SummaryRoute:
    """The handler that summarizes conversations.

    Attributes:
        tagger: The model, which all worker threads share.
    """

    tagger: Tagger

    def summarize_conversations(self, request: ParsedRequest) -> Response:
        """Summarize each conversation of an uploaded file or a JSON body, as `readair dialog summarize` does."""
        fields = request.validate_fields(SummarizeRequest)
        transcripts = _load_conversations(request, fields)
        summary = summarize(
            transcripts, self.tagger, retag=False, group_by=fields.group_by, **fields.extract_arguments()
        )
        if fields.output != "json":
            return build_table_response(summary.frame, fields.output)
        rows = convert_to_records(summary.frame)
        return build_json_response({"rows": rows, "roles": summary.roles, "source": summary.source})


def _load_conversations(request: ParsedRequest, fields: SummarizeRequest) -> list[Transcript]:
    """Read the upload `file` or the field `conversations`, and enforce the size limits."""
    if fields.conversations and request.files:
        raise InputError("send either `conversations` or the upload 'file', not both.", location=REQUEST_LOCATION)
    source = _build_turn_frame(fields.conversations) if fields.conversations else request.require_file()
    transcripts = load_transcripts(source, fields.extract_options(ReadOptions))
    limits.validate_table_sizes([transcript.frame for transcript in transcripts], limits.MAX_TURNS, "turns")
    return transcripts


def _build_turn_frame(conversations: list[list[dict[str, object]]]) -> pl.DataFrame:
    """Build a row for each turn. The conversations are numbered from 1, unless the first turn has an ID."""
    limits.enforce_limit(sum(map(len, conversations)), limits.MAX_TURNS, "turns")
    records = (
        turn | {"conversation_id": turns[0].get("conversation_id", turns[0].get("conversation", number))}
        for number, turns in enumerate(conversations, start=1)
        for turn in turns
    )
    return build_record_table(enumerate(records, start=1), REQUEST_LOCATION, "turn").frame
