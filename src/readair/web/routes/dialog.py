"""The handlers of the dialog routes. A public route's docstring is its OpenAPI description."""

from dataclasses import dataclass, field

from starlette.responses import HTMLResponse, Response

from readair.dialog import ReadOptions, Tagger, report
from readair.dialog.formats import Transcript, load_transcripts
from readair.web import limits
from readair.web.request_parsing import ParsedRequest
from readair.web.responses import build_json_response, build_table_response
from readair.web.routes.dialog_page.handler import build_dialog_view
from readair.web.routes.dialog_page.progress import ProgressRegistry
from readair.web.schemas import ReportRequest, TagFileRequest


@dataclass(frozen=True)
class DialogRoutes:
    """The handlers that use a model.

    Attributes:
        tagger: The model, which all worker threads share.
        progress_registry: The progress of the page's requests.
    """

    tagger: Tagger
    progress_registry: ProgressRegistry = field(default_factory=ProgressRegistry)

    def tag_file(self, request: ParsedRequest) -> Response:
        """Label each turn of an uploaded file, in any format that `readair dialog tag` reads."""
        fields = request.validate_fields(TagFileRequest)
        transcripts = _load_upload(request, fields.extract_options(ReadOptions))
        frame = self.tagger.tag_table(transcripts, context=fields.context, probabilities=fields.probabilities)
        return build_table_response(frame, fields.output)

    def build_report(self, request: ParsedRequest) -> Response:
        """Build the report of `readair dialog report` for an uploaded file, as an HTML page or as JSON statistics."""
        fields = request.validate_fields(ReportRequest)
        transcripts = _load_upload(request, fields.extract_options(ReadOptions))
        result = report(transcripts, self.tagger, retag=False, **fields.extract_arguments())
        return build_json_response(result.figures) if fields.output == "json" else HTMLResponse(result.html())

    def list_turns(self, request: ParsedRequest) -> Response:
        """List a file's turns for the page, or compute another part of its conversations view."""
        return build_dialog_view(request, self.tagger, self.progress_registry)


def _load_upload(request: ParsedRequest, options: ReadOptions) -> list[Transcript]:
    """Read the upload `file`, and enforce the size limits."""
    transcripts = load_transcripts(request.require_file(), options)
    limits.validate_table_sizes([transcript.frame for transcript in transcripts], limits.MAX_TURNS, "turns")
    return transcripts
