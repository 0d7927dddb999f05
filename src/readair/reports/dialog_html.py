"""The HTML page of a conversation report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from markupsafe import Markup

from readair.errors import format_count
from readair.reports.html import compute_script_hash, render_template, to_script_json

MAX_TRANSCRIPT_BYTES = 14_000_000
USER_LABEL_PERCENT = -1  # Replaces the confidence of a label that came from the user.

_MIN_CONVERSATIONS_IN_BUDGET = 3  # One conversation may use at most a third of the bytes, if there are three or more.
_CONVERSATION_OVERHEAD_BYTES = 16  # The index, brackets and commas.
_MAX_TURN_CHARACTERS = 20_000
_MAX_LISTED_TITLES = 1000
_MAX_LISTED_TITLE_LENGTH = 80
_MAX_LABEL_COLUMNS = 12
_SECONDS_BY_UNIT = {"days": 86_400, "h": 3600, "min": 60, "s": 1}


class ConversationView(NamedTuple):
    """One conversation of the page.

    Attributes:
        conversation_index: The conversation's index in the input.
        title: Its title.
        turn_count: The number of turns.
        details: Its agent, start time, period and priority, each of which may be None.
        iter_turns: Returns a row for each turn: the speaker, the text, 1 for an agent and 0 for others, and for each
            task the label and its confidence in percent. It is not called for an omitted conversation.
    """

    conversation_index: int
    title: str
    turn_count: int
    details: tuple[Any, ...]
    iter_turns: Callable[[], Iterable[tuple[Any, ...]]]


@dataclass
class _SerializedTranscripts:
    """The JSON arrays of the included conversations, and descriptions of the omitted and truncated ones."""

    json_arrays: list[str] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)
    truncated: list[str] = field(default_factory=list)


def render_report_page(
    figures: Mapping[str, object], conversations: Iterable[ConversationView], conversation_count: int
) -> str:
    """Render the page from `Report.figures`, with `conversations` in order until `MAX_TRANSCRIPT_BYTES` are used."""
    transcripts = _serialize_transcripts(conversations, conversation_count)
    return render_template(
        "conversations.html",
        **figures,
        script_hash=compute_script_hash("conversations.js"),
        transcripts_json=Markup(f"[{','.join(transcripts.json_arrays)}]"),
        omitted_count=len(transcripts.omitted),
        omitted_titles=transcripts.omitted[:_MAX_LISTED_TITLES],
        truncated_titles=transcripts.truncated,
        max_label_columns=_MAX_LABEL_COLUMNS,
        format_count=format_count,
        format_date=_format_date,
        format_duration=_format_duration,
        position_periods=_position_periods,
    )


def _format_date(iso_text: str | None, interval: str = "day") -> str:
    """Format an ISO 8601 date or time as `5 Oct 2026`, or as `Oct 2026` if `interval` is `month`."""
    if iso_text is None:
        return ""
    day = datetime.fromisoformat(iso_text)
    return f"{day:%b %Y}" if interval == "month" else f"{day.day} {day:%b %Y}"


def _format_duration(seconds: float | None) -> str:
    """Format a duration in the largest unit of which it has at least two, such as `45 s` or `3 min`."""
    if seconds is None:
        return ""
    unit = next((unit for unit, length in _SECONDS_BY_UNIT.items() if seconds >= 2 * length), "s")
    return f"{seconds / _SECONDS_BY_UNIT[unit]:,.0f} {unit}"


def _position_periods(periods: Sequence[Mapping[str, Any]]) -> list[float]:
    """Return each period's position on the time axis, from 0 to 1, so that a period without data leaves a gap."""
    days = [datetime.fromisoformat(period["period"]).toordinal() for period in periods]
    return [(day - days[0]) / max(days[-1] - days[0], 1) for day in days]


def _serialize_transcripts(
    conversations: Iterable[ConversationView], conversation_count: int
) -> _SerializedTranscripts:
    """Serialize each conversation as `[index, title, details, turns]` while bytes remain."""
    result = _SerializedTranscripts()
    remaining_bytes = MAX_TRANSCRIPT_BYTES
    max_conversation_bytes = MAX_TRANSCRIPT_BYTES // min(conversation_count, _MIN_CONVERSATIONS_IN_BUDGET)
    for conversation in conversations:
        short_title = conversation.title[:_MAX_LISTED_TITLE_LENGTH]
        if remaining_bytes <= 0:
            result.omitted.append(short_title)
            continue
        turn_arrays, turn_bytes = _serialize_turns(conversation, min(remaining_bytes, max_conversation_bytes))
        heading_json = f"{to_script_json(conversation.title)},{to_script_json(conversation.details)}"
        result.json_arrays.append(f"[{conversation.conversation_index},{heading_json},[{','.join(turn_arrays)}]]")
        remaining_bytes -= turn_bytes + len(heading_json.encode(errors="replace")) + _CONVERSATION_OVERHEAD_BYTES
        if len(turn_arrays) < conversation.turn_count:
            result.truncated.append(f"{short_title} (after turn {len(turn_arrays):,})")
    return result


def _serialize_turns(conversation: ConversationView, max_bytes: int) -> tuple[list[str], int]:
    """Serialize turns up to the one that reaches `max_bytes`. Return their JSON arrays and their total size."""
    turn_arrays = []
    byte_count = 0
    for speaker, text, *predictions in conversation.iter_turns():
        if len(text) > _MAX_TURN_CHARACTERS:
            text = f"{text[:_MAX_TURN_CHARACTERS]} [truncated from {len(text):,} characters]"
        turn_json = to_script_json([speaker, text, *predictions])
        turn_arrays.append(turn_json)
        byte_count += len(turn_json.encode(errors="replace")) + 1
        if byte_count >= max_bytes:
            break
    return turn_arrays, byte_count
