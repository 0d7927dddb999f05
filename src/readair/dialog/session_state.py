"""The JSON form of a live session. The field names are stored keys."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeInt

from readair.dialog.language_detection import DetectorState
from readair.dialog.routing import MAX_HISTORY_TURN_CHARACTERS, MAX_HISTORY_TURNS
from readair.dialog.runtime.stream_state import StoredState, StreamState
from readair.errors import InputError
from readair.io.config import parse_versioned_json

STATE_FORMAT_VERSION = 1
STATE_LOCATION = "session state"
_MAX_STATE_LENGTH = 1_000_000
_HINT = "Pass an unchanged result of `Session.to_json`, or start a new session."

type _HistoryText = Annotated[str, Field(max_length=MAX_HISTORY_TURN_CHARACTERS)]


class SessionState(StoredState, frozen=True):
    """Everything that a session's later results depend on. Each speaker is stored as a digest of the name.

    Attributes:
        format_version: The version of this schema.
        model: A digest of the primary model and of the options that change results.
        fallback_model: A digest of the multilingual model if the session has switched to it, and otherwise None.
        turn_count: The number of turns so far.
        stream: The state of the model in use.
        history: The speaker and text of the last turns, while the session can still switch to the fallback model.
        languages: The state of language detection.
        has_language_warning: Whether the session has logged its warning about an unsupported language.
        priority: The result of `PriorityTracker.get_state`.
    """

    format_version: int = Field(default=STATE_FORMAT_VERSION, ge=1)
    model: str
    fallback_model: str | None
    turn_count: NonNegativeInt
    stream: StreamState
    history: list[tuple[str | None, _HistoryText]] = Field(max_length=MAX_HISTORY_TURNS)
    languages: DetectorState
    has_language_warning: bool
    priority: dict[str, Any]


def parse_session_state(content: str | bytes) -> SessionState:
    """Parse and validate a result of `Session.to_json`.

    Raises:
        InputError: `content` is not such a result, or is from a newer release.
    """
    if not isinstance(content, str | bytes):
        raise build_state_error(f"expected JSON as str or bytes, got {type(content).__name__}")
    if len(content) > _MAX_STATE_LENGTH:
        raise build_state_error(f"its length must be at most {_MAX_STATE_LENGTH:,}, got {len(content):,}")
    return parse_versioned_json(
        content, SessionState, max_version=STATE_FORMAT_VERSION, location=STATE_LOCATION, hint=_HINT, subject="state"
    )


def build_state_error(cause: str) -> InputError:
    """Build the error for a state that is unusable because of `cause`."""
    return InputError(f"the state is corrupt ({cause}).", location=STATE_LOCATION, hint=_HINT)
