"""The HTTP API and the web page that uses it."""

from importlib.util import find_spec

from readair.errors import MissingExtraError

if not all(map(find_spec, ("fastapi", "uvicorn", "httptools", "python_multipart"))):
    raise MissingExtraError("Serving", "serve")

from readair.web.app import create_app
from readair.web.server import serve

__all__ = ["create_app", "serve"]
