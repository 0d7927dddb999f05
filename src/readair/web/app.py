"""The ASGI application: the route table, the health check and the page's static files."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.telemetry import TelemetryConfig
from starlette.responses import Response

from readair.dialog import Tagger
from readair.reports.html import TEMPLATE_DIRECTORY, compute_script_hash
from readair.web import schemas
from readair.web.auth import AccessControlMiddleware
from readair.web.endpoints import create_endpoint
from readair.web.log_capture import install_log_capture
from readair.web.openapi import ApiApplication, Operation
from readair.web.request_queue import RequestScheduler
from readair.web.responses import XLSX_MEDIA_TYPE
from readair.web.routes import air_page, aqi
from readair.web.routes.dialog import DialogRoutes
from readair.web.routes.summary import SUMMARIZE_OPERATION, SummaryRoute
from readair.web.routes.tagging import TaggingRoute

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
# FastAPI reports to OpenTelemetry by default, and its records can contain query strings and exception messages.
_DISABLED_TELEMETRY: TelemetryConfig = {
    "tracing": False,
    "metrics": False,
    "logs": False,
    "operation_spans": False,
    "auto_configure": False,
}


def create_app(tagger: Tagger | None = None, *, key: str | None = None, on_loopback: bool = True) -> FastAPI:
    """Create the ASGI application.

    Args:
        tagger: The model of the dialog routes. By default a bundled model is selected by language.
        key: The API key that every request under `/v1/` must send, or None to require no key.
        on_loopback: Whether to reject requests whose `Host` or `Origin` header is not this machine.

    Returns:
        The application. Responses include `messages` only while its lifespan is running.

    Raises:
        ValueError: `on_loopback` is false and there is no `key`.
    """
    if not (on_loopback or key):
        raise ValueError("key is required when on_loopback is False.")
    tagger = tagger or Tagger()
    app = ApiApplication(
        title="readair",
        version=version("readair"),
        # FastAPI's documentation pages load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        lifespan=_run_lifespan,
        telemetry=_DISABLED_TELEMETRY,
    )
    app.add_middleware(AccessControlMiddleware, key=key, on_loopback=on_loopback)
    _add_api_routes(app, DialogRoutes(tagger))

    @app.get("/health", operation_id="health_health_get", summary="Health")
    async def get_health() -> schemas.HealthResponse:
        """Report that the server is running, with its model's tasks and contexts."""
        return schemas.HealthResponse(
            status="ok", version=app.version, tasks=tagger.tasks, contexts=list(tagger.model.manifest.contexts)
        )

    for path in (*_STATIC_DIRECTORY.iterdir(), TEMPLATE_DIRECTORY / "base.css", TEMPLATE_DIRECTORY / "turns.css"):
        url_path = "/" if path.name == "index.html" else f"/{path.name}"
        app.add_api_route(url_path, _create_static_endpoint(path), include_in_schema=False)
    return app


def _add_api_routes(app: ApiApplication, dialog: DialogRoutes) -> None:
    """Add the POST routes. Generated clients name their methods after `operation_id`, so the values are fixed."""
    scheduler = RequestScheduler()
    tagging = TaggingRoute(dialog.tagger)
    app.add_operation(
        "/v1/dialog/tag",
        create_endpoint(scheduler, tagging.tag_conversations, batch_handler=tagging.tag_batch),
        Operation("tag_v1_dialog_tag_post", schemas.TagRequest, schemas.TagResponse),
    )
    app.add_operation(
        "/v1/dialog/tag-file",
        create_endpoint(scheduler, dialog.tag_file),
        Operation(
            "tag_file_v1_dialog_tag_file_post",
            schemas.TagFileRequest,
            schemas.TableResponse,
            accepts_json=False,
            upload_names=("file",),
            alternative_media_types=("text/csv",),
        ),
    )
    app.add_operation(
        "/v1/dialog/report",
        create_endpoint(scheduler, dialog.build_report),
        Operation(
            "report_v1_dialog_report_post",
            schemas.ReportRequest,
            schemas.BaseResponse,
            accepts_json=False,
            upload_names=("file",),
            alternative_media_types=("text/html",),
        ),
    )
    summarize_endpoint = create_endpoint(scheduler, SummaryRoute(dialog.tagger).summarize_conversations)
    app.add_operation("/v1/dialog/summarize", summarize_endpoint, SUMMARIZE_OPERATION)
    app.add_operation(
        "/v1/aqi/index",
        create_endpoint(scheduler, aqi.compute_index),
        Operation(
            "index_v1_aqi_index_post",
            schemas.IndexRequest,
            schemas.TableResponse,
            upload_names=("file",),
            alternative_media_types=("text/csv", XLSX_MEDIA_TYPE),
        ),
    )
    app.add_operation(
        "/v1/aqi/forecast",
        create_endpoint(scheduler, aqi.compute_forecast),
        Operation(
            "forecast_v1_aqi_forecast_post",
            schemas.ForecastRequest,
            schemas.TableResponse,
            upload_names=("file", "weather"),
            alternative_media_types=("text/csv", XLSX_MEDIA_TYPE),
        ),
    )
    app.add_operation(
        "/v1/aqi/stats",
        create_endpoint(scheduler, aqi.compute_stats),
        Operation(
            "stats_v1_aqi_stats_post",
            schemas.StatsRequest,
            schemas.TableResponse,
            upload_names=("file",),
            alternative_media_types=("text/csv", XLSX_MEDIA_TYPE, "text/html"),
        ),
    )
    # These routes are internal to the page, and can change with it.
    for path, handler in (("/v1/page/turns", dialog.list_turns), ("/v1/page/air", air_page.build_air_view)):
        app.add_api_route(path, create_endpoint(scheduler, handler), methods=["POST"], include_in_schema=False)


@asynccontextmanager
async def _run_lifespan(app: FastAPI) -> AsyncIterator[None]:
    """Capture the log messages of requests while the application runs."""
    with install_log_capture():
        yield


def _create_static_endpoint(path: Path) -> Callable[[], Awaitable[Response]]:
    """Create an endpoint that serves the file at `path` from memory, with a content security policy."""
    content = path.read_bytes()
    directives = (
        "default-src 'none'",
        # The report is shown in an iframe, which inherits this policy and has one inline script.
        f"script-src 'self' '{compute_script_hash('conversations.js')}'",
        "style-src 'self' 'unsafe-inline'",
        "connect-src 'self'",
        "img-src data:",
        "frame-ancestors 'none'",
        "base-uri 'none'",
        "form-action 'none'",
    )
    headers = {
        "Content-Security-Policy": "; ".join(directives),
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",
    }

    async def get_file() -> Response:
        """Return the file."""
        return Response(content, media_type=_MEDIA_TYPES[path.suffix], headers=headers)

    return get_file
