"""A cancellation event stops parallel work, and only in its own context."""

from threading import Event

import pytest

from readair.dialog import Tagger
from readair.dialog.tokenizer import TurnTokenizer
from readair.parallel.cancellation import WorkCancelledError, use_cancellation_event
from readair.parallel.threads import map_in_threads


def test_map_in_threads_cancelled_skips_remaining_items():
    event = Event()
    started_items = []

    def run_item(item):
        event.set()
        started_items.append(item)

    with use_cancellation_event(event), pytest.raises(WorkCancelledError):
        map_in_threads(run_item, range(10_000))
    assert len(started_items) < 10_000
    assert map_in_threads(abs, [-1, -2]) == [1, 2]


@pytest.mark.parametrize("thread_count", [1, 2])
def test_tagger_cancelled_during_first_batch_raises(monkeypatch, thread_count):
    tagger = Tagger(threads=thread_count)
    event = Event()
    encode = TurnTokenizer.encode

    def cancel_and_encode(self, texts):
        event.set()
        return encode(self, texts)

    monkeypatch.setattr(TurnTokenizer, "encode", cancel_and_encode)
    with use_cancellation_event(event), pytest.raises(WorkCancelledError):
        tagger.tag([f"It is order {number}." for number in range(200)])
