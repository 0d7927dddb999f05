"""`readair serve`: the HTTP API and its web page."""

import os
import threading
from typing import Annotated

from typer import Option

from readair.cli.options import ModelOption


def run_server(
    port: Annotated[
        int, Option("--port", metavar="N", min=0, max=65535, help="The TCP port. 0 selects a free port.")
    ] = 8000,
    host: Annotated[
        str,
        Option(
            "--host",
            metavar="ADDRESS",
            help="The address to listen on. Any address other than loopback requires READAIR_API_KEY to be set.",
        ),
    ] = "127.0.0.1",
    model_directory: ModelOption = None,
) -> None:
    """Serve the HTTP API and its web page."""
    from readair import web
    from readair.web import timeouts

    web.serve(model_directory, host=host, port=port)
    # Python joins worker threads at exit, and a cancelled request runs until the end of its current step.
    exit_timer = threading.Timer(timeouts.EXIT_SECONDS, os._exit, [0])
    exit_timer.daemon = True
    exit_timer.start()
