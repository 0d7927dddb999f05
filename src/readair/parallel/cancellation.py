"""Cooperative cancellation: another thread sets an event, and the work stops before its next batch."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

_cancellation_event: ContextVar[Event | None] = ContextVar("cancellation_event", default=None)


class WorkCancelledError(BaseException):
    """The work was cancelled. Like `KeyboardInterrupt`, it is not caught by `except Exception`."""


@contextmanager
def use_cancellation_event(event: Event) -> Iterator[None]:
    """Make `raise_if_cancelled` raise in the current context once `event` is set."""
    with _cancellation_event.set(event):
        yield


def raise_if_cancelled() -> None:
    """Raise `WorkCancelledError` if the current context has a cancellation event and it is set.

    Call this between batches, in the caller's thread or in a copy of its context.
    """
    event = _cancellation_event.get()
    if event is not None and event.is_set():
        raise WorkCancelledError
