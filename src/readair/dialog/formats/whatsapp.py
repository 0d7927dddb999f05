"""WhatsApp exports from Android and iOS.

Timestamps are matched but not parsed, so that every locale works; the existing libraries support only some.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from readair.dialog.formats.base import ParsedTurn, TextFormatReader
from readair.dialog.formats.notices import is_placeholder, remove_edit_marker, remove_terminal_escapes
from readair.dialog.formats.source import TextSource
from readair.dialog.formats.speakers import normalize_name
from readair.dialog.formats.table import has_table_header
from readair.dialog.formats.text_parsing import MESSAGE_TIME_KEY, detect_line_layout

_DETECTION_LINE_COUNT = 5
_MIN_TABLE_COLUMNS = 3  # The comma in a timestamp splits an ordinary message into two cells.
_MAX_ENCRYPTION_NOTICE_INDEX = 1

# iOS puts this left-to-right mark before text that it generated, though a typed message can also start with one.
_SYSTEM_MARK = "\u200e"
_INVISIBLE_CHARACTER_TABLE = dict.fromkeys(map(ord, "\u200e\u200f\u202a\u202b\u202c\u2068\u2069\ufeff"))
_DATE = r"\d{1,4}[./\-年] ?\d{1,2}[./\-月] ?\d{1,4}"
_TIME = r"\d{1,2}(?:[:.]| ?h ?)\d\d(?:[:.]\d\d)?"
_DAY = r"\d\d?[./]\d\d?\.?"
_CLOCK = r"\d\d?:\d\d(?::\d\d)?(?:\s?[AaPp][. ]*[Mm]\.?)?"
_LOCALE_TEXT = r"[^\d\[\]\-–:]{0,20}?"  # Such as `, `, ` p. m.`, ` klo ` and ` 下午`.
_TIMESTAMP = rf"(?P<timestamp>(?:{_DATE}{_LOCALE_TEXT}{_TIME}|{_TIME}{_LOCALE_TEXT}{_DATE}){_LOCALE_TEXT})"
_LINE_PATTERNS = (
    re.compile(rf"\[{_TIMESTAMP}\]:?\s+(?P<body>.*)"),
    re.compile(rf"{_TIMESTAMP}\s[-–]\s(?P<body>.*)"),
    re.compile(rf"(?P<timestamp>{_DATE}{_LOCALE_TEXT}{_TIME}(?:\s[AaPp][. ]*[Mm]\.?)?):\s(?P<body>.*)"),
    # Messages copied from the phone have no year.
    re.compile(rf"\[(?P<timestamp>{_DAY}, {_CLOCK}|{_CLOCK}, {_DAY})\]\s+(?P<body>.*)"),
)
# A name may contain a quoted nickname. In a notice such as `Ann changed the subject to "Trip: day 2"`, the colon is
# inside the quotation marks.
_BODY_PATTERN = re.compile(
    r"(?P<speaker>(?:[^:：\"“„«]{1,60}+|[\"“„«][^:\"“”»]{0,40}+[\"“”»]){1,3})[:：](?!//)\s?(?P<text>.*)"
)
# Android writes `<Media omitted>` in the phone's language, or the name of the exported file.
_MEDIA_PATTERN = re.compile(
    r"<(?:[^\W\d]+:? [^<>=]{1,80}|[\u3040-\u9fff]{2,20})>|null|\S.{0,200}\.\w{2,4} \((?:file attached|Datei angehängt"
    r"|archivo adjunto|fichier joint|arquivo anexado)\)|(?:live )?location(?: shared|: https://\S+)"
)
# What iOS writes after `_SYSTEM_MARK` for a file or a call.
_MARKED_MEDIA_PATTERN = re.compile(
    r".{0,200}\b(?:omitted|weggelassen|omitid[oa]|absente?|omise?|ocultad[oa]|omess[oa]|weggelaten)"
    r"|(?:Missed |Silenced )?(?:[Vv]oice|[Vv]ideo) call\b.*|Location: .*"
)
_TRAILING_ATTACHMENT_PATTERN = re.compile(r" <attached: [^<>]+>$")
_ENCRYPTION_NOTICE_PATTERN = re.compile(
    "end-to-end|ende-zu-ende|extremo a extremo|bout en bout|ponta a ponta|uçtan uca|сквозным|端到端|端對端",
    re.IGNORECASE,
)


class _Entry(NamedTuple):
    """A timestamped line and its continuation lines: a message or a system notice."""

    line_number: int
    timestamp: str
    speaker: str | None
    lines: list[str]
    has_system_mark: bool


class WhatsAppReader(TextFormatReader):
    """Reads an exported chat, skipping system notices."""

    name = "whatsapp"
    timestamp_key = MESSAGE_TIME_KEY
    is_batchable = True

    def matches_text(self, source: TextSource) -> bool:
        """Return whether the leading lines start with timestamps, and are not the rows of a table with a header."""
        if _detect_line_pattern(source) is None:
            return False
        layout = detect_line_layout(source.text)
        return not (layout and layout.is_distinctive) and not has_table_header(source, _MIN_TABLE_COLUMNS)

    def iter_turns(self, source: TextSource) -> Iterator[ParsedTurn]:
        """Yield the messages."""
        # iOS attributes notices to the chat's name, which in a chat of two is also a person's name.
        chat_name = None
        entries: Iterable[_Entry] = _iter_entries(source)
        people: set[str | None] = set()
        if _SYSTEM_MARK in source.text:
            entries = list(entries)
            people = {entry.speaker for entry in entries if not entry.has_system_mark}
        for index, entry in enumerate(entries):
            text = _remove_placeholders(entry)
            is_notice = entry.speaker is None or (
                entry.has_system_mark
                and bool(text)
                and (entry.speaker in text or (bool(people) and entry.speaker not in people))
            )
            if index <= _MAX_ENCRYPTION_NOTICE_INDEX and _is_encryption_notice(entry, text):
                chat_name = entry.speaker
                is_notice = True
            elif entry.speaker == chat_name:
                if entry.has_system_mark:
                    is_notice = is_notice or bool(text)
                else:
                    chat_name = None
            if is_notice:
                source.skipped_counts["system line"] += 1
            elif not text:
                source.skipped_counts["placeholder"] += 1
            else:
                yield ParsedTurn(entry.line_number, entry.speaker, text, {MESSAGE_TIME_KEY: entry.timestamp})


def _detect_line_pattern(source: TextSource) -> re.Pattern[str] | None:
    """Detect the pattern of the first message. Pasted messages with another pattern are then continuation lines."""
    lines = list(map(_remove_invisible_characters, source.get_leading_lines(_DETECTION_LINE_COUNT)))
    for index, line in enumerate(lines):
        for pattern in _LINE_PATTERNS:
            # After an undated first line, the next line must match too.
            if pattern.match(line) and (index == 0 or all(map(pattern.match, lines[index : index + 2]))):
                return pattern
    return None


def _iter_entries(source: TextSource) -> Iterator[_Entry]:
    """Group the lines into entries."""
    pattern = _detect_line_pattern(source)
    entry = None
    for line_number, raw_line in source.iter_lines():
        line = _remove_invisible_characters(raw_line)
        match = pattern.match(line.lstrip()) if pattern else None
        if match:
            if entry:
                yield entry
            speaker, text = _split_body(match["body"])
            entry = _Entry(line_number, match["timestamp"].strip(), speaker, [text], f": {_SYSTEM_MARK}" in raw_line)
        elif entry:
            entry.lines.append(line)
        elif line.strip():
            source.skipped_counts["undated line"] += 1
    if entry:
        yield entry


def _remove_invisible_characters(line: str) -> str:
    """Remove color codes and directional marks."""
    if "\x1b" in line:
        line = remove_terminal_escapes(line)
    return line if line.isascii() else line.translate(_INVISIBLE_CHARACTER_TABLE)


def _remove_placeholders(entry: _Entry) -> str:
    """Return the text that the speaker typed, such as the caption below a media placeholder. It may be empty."""
    first_line = entry.lines[0].strip()
    is_media = _MEDIA_PATTERN.fullmatch(first_line) or (
        entry.has_system_mark and _MARKED_MEDIA_PATTERN.fullmatch(first_line)
    )
    text = "\n".join(entry.lines[1:] if is_media or is_placeholder(first_line) else entry.lines).strip()
    return remove_edit_marker(_TRAILING_ATTACHMENT_PATTERN.sub("", text) if text.endswith(">") else text)


def _split_body(body: str) -> tuple[str | None, str]:
    """Split what follows a timestamp into the speaker and the text. A notice has neither."""
    match = _BODY_PATTERN.match(body)
    if match is None:
        return None, ""
    return normalize_name(match["speaker"].lstrip("~ \u202f")), match["text"]


def _is_encryption_notice(entry: _Entry, text: str) -> bool:
    """Return whether `entry` is the notice about end-to-end encryption that opens an export."""
    return (entry.has_system_mark or "WhatsApp" in text) and _ENCRYPTION_NOTICE_PATTERN.search(text) is not None
