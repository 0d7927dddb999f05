"""The route of the conversations view, which computes one part of it for each request.

The browser stores the user's files, the predictions and the corrections, and sends them with each request.
"""

from collections.abc import Sequence
from typing import Any

from starlette.responses import HTMLResponse, Response

from readair.dialog import ReadOptions, Tagger, report, summarize
from readair.dialog.formats import Transcript, load_transcripts
from readair.dialog.reporting.analysis import analyze_conversations
from readair.dialog.reporting.turn_table import TurnTable, build_turn_table
from readair.dialog.reporting.turn_times import TimeRange
from readair.errors import InputError, use_option_formatter
from readair.io.config import validate_config
from readair.io.json_reader import parse_json
from readair.io.sources import InputFile
from readair.parallel.threads import ProgressCallback, ignore_progress
from readair.web import limits
from readair.web.request_parsing import REQUEST_LOCATION, ParsedRequest
from readair.web.responses import build_json_response, build_table_response
from readair.web.routes.dialog_page.columns import describe_columns, describe_unread_files
from readair.web.routes.dialog_page.corrections import (
    apply_corrections,
    build_turn_ids,
    has_reviewed_labels,
    hash_files,
)
from readair.web.routes.dialog_page.fields import PageRequest, format_control
from readair.web.routes.dialog_page.predictions import ReplayTagger
from readair.web.routes.dialog_page.progress import ProgressRegistry
from readair.web.routes.dialog_page.summary import describe_summary
from readair.web.routes.dialog_page.turns import build_tagged_table, describe_turns

_PREDICTIONS_UPLOAD = "predictions"


def build_dialog_view(request: ParsedRequest, tagger: Tagger, registry: ProgressRegistry) -> Response:
    """Compute one part of the conversations view, or the download of that part.

    Args:
        request: A form. `state` is a JSON object, because a form has a limited number of parts. The upload
            `predictions` is optional, and all other uploads are the user's files.
        tagger: The server's model.
        registry: The progress of this application's requests.
    """
    state = parse_json(str(request.values.get("state", "{}")), REQUEST_LOCATION)
    fields = validate_config(PageRequest, state, REQUEST_LOCATION)
    if fields.part == "progress":
        completed_count, total_count = registry.get_counts(fields.job_id)
        return build_json_response({"completed": completed_count, "total": total_count})
    with use_option_formatter(format_control), registry.track_job(fields.job_id) as progress:
        view = _View(request, fields, tagger, progress)
        return build_json_response(view.list_turns()) if fields.part == "turns" else view.build_corrected_part()


class _View:
    """The computations of one request."""

    def __init__(self, request: ParsedRequest, fields: PageRequest, tagger: Tagger, progress: ProgressCallback) -> None:
        """Separate the user's files from the stored predictions."""
        request.require_file()
        self._files: list[InputFile] = [file for name, file in request.files.items() if name != _PREDICTIONS_UPLOAD]
        self._stored_predictions = request.files.get(_PREDICTIONS_UPLOAD)
        self._fields = fields
        self._options = fields.extract_options(ReadOptions)
        self._tagger = tagger
        self._progress = progress

    def list_turns(self) -> dict[str, Any]:
        """Describe the turns, or else an `error` with the `columns` from which the user can select to correct it."""
        transcripts: list[Transcript] = []
        try:
            transcripts = self._load_transcripts()
            replay = self._load_predictions(transcripts)
            analysis = analyze_conversations(
                transcripts,
                replay,
                retag=False,
                labels=(),
                negative=None,
                customer=self._fields.customer,
                agent=self._fields.agent,
                time_range=TimeRange(),
                options=self._options,
                progress=ignore_progress,
            )
        except InputError as error:
            columns = (
                describe_columns(transcripts) if transcripts else describe_unread_files(self._files, self._options)
            )
            return {"error": str(error), "columns": columns}
        return describe_turns(transcripts, analysis, self._build_turn_ids(transcripts, analysis.table), replay)

    def build_corrected_part(self) -> Response:
        """Build the tagged table, the summary or the report, with the user's corrections."""
        fields = self._fields
        transcripts = self._load_transcripts()
        replay = self._load_predictions(transcripts)
        if fields.corrections or fields.part == "table":
            transcripts = self._apply_corrections(transcripts, replay)
        if fields.part == "table":
            return build_table_response(build_tagged_table(transcripts, replay), fields.output)
        if fields.part == "report":
            return HTMLResponse(report(transcripts, replay, retag=False, **fields.extract_arguments()).html())
        summary = summarize(
            transcripts, replay, retag=False, group_by=fields.group_by or (), **fields.extract_arguments()
        )
        if fields.output == "json":
            return build_json_response(describe_summary(summary))
        return build_table_response(summary.frame, fields.output)

    def _load_transcripts(self) -> list[Transcript]:
        """Read the user's files, and enforce the size limits."""
        transcripts = load_transcripts(self._files, self._options)
        limits.validate_table_sizes([transcript.frame for transcript in transcripts], limits.MAX_TURNS, "turns")
        return transcripts

    def _load_predictions(self, transcripts: Sequence[Transcript]) -> ReplayTagger:
        """Restore the stored predictions if they are those of `transcripts`, and otherwise tag the turns."""
        upload = self._stored_predictions
        replay = None if upload is None else ReplayTagger.deserialize(upload.read(), transcripts)
        return replay or ReplayTagger.record(self._tagger, transcripts, self._progress)

    def _build_turn_ids(self, transcripts: Sequence[Transcript], turn_table: TurnTable) -> list[str]:
        """Build the IDs. Those of a downloaded table are unique to it, so that no correction overrides an edit."""
        is_download = has_reviewed_labels(transcripts) and not self._fields.is_migrated
        return build_turn_ids(turn_table, hash_files(self._files) if is_download else "")

    def _apply_corrections(self, transcripts: Sequence[Transcript], replay: ReplayTagger) -> list[Transcript]:
        """Merge the corrections into the label columns of `transcripts`."""
        corrections = self._fields.corrections
        turn_table = build_turn_table(transcripts, lambda: replay)
        corrected_tasks = {task for labels in corrections.values() for task in labels}
        # The table has a column for every task, so that the user can go on labelling in a spreadsheet.
        tasks = [task for task in turn_table.tasks if self._fields.part == "table" or task in corrected_tasks]
        return apply_corrections(transcripts, tasks, self._build_turn_ids(transcripts, turn_table), corrections)
