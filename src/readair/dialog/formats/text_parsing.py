"""Detect the layout of a text transcript, and split it into turns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, pairwise
from typing import NamedTuple

from readair.dialog.formats.base import ParsedTurn
from readair.dialog.formats.cues import Cue, merge_cues
from readair.dialog.formats.line_patterns import LINE_LAYOUTS, PERIODIC_TIME_LAYOUT, LineLayout
from readair.dialog.formats.notices import (
    is_header_key,
    is_notice,
    is_placeholder,
    remove_edit_marker,
    remove_terminal_escapes,
)
from readair.dialog.formats.speakers import normalize_name, split_speakers
from readair.io.encoding import iter_lines

MESSAGE_TIME_KEY = "time"

_SAMPLE_CHARACTER_COUNT = 50_000
_SAMPLE_LINE_COUNT = 120
_MAX_SINGLE_HEADING_LINES = 3
# For a file whose first line is not a heading.
_MIN_HEADINGS = 3
_MAX_LINES_PER_HEADING = 4
_MAX_HEADER_LINES = 30
_SENTENCE_ENDINGS = (".", "!", "?", "…", "。", "！", "？")
_HEADING_MARK_PATTERN = re.compile(r"\d:\d|\d ?[hms]|<")  # Every layout has one, so other text needs no further test.


class _Entry(NamedTuple):
    """A heading and its body, or one line of a transcript whose headings name no speakers."""

    line_number: int
    speaker: str | None
    text: str
    time: str | None = None
    end: str | None = None


def parse_text_turns(text: str, skipped_counts: Counter[str]) -> Iterator[ParsedTurn]:
    """Split a transcript into turns, and add what is not speech to `skipped_counts`."""
    layout = detect_line_layout(text)
    text = _strip_lines(text)
    if layout is None:
        return _iter_untimed_turns(_parse_lines([_Entry(1, None, text)], skipped_counts))
    entries: Iterable[_Entry] = _iter_entries(text, layout)
    if layout.has_names:
        entries = _clean_named_entries(entries, layout, skipped_counts)
    else:
        entries = _join_continuations(_parse_lines(entries, skipped_counts))
    if layout.is_chat:
        return _iter_messages(entries, skipped_counts)
    return merge_cues(
        Cue(entry.line_number, entry.speaker, entry.text.replace("\n", " "), entry.time, entry.end) for entry in entries
    )


def detect_line_layout(text: str) -> LineLayout | None:
    """Return the first layout that explains the leading lines of `text`, or None if they have no headings."""
    return _detect_layout_of_start(text[:_SAMPLE_CHARACTER_COUNT])


@lru_cache(maxsize=1)  # The detection, the description and the parsing of a file each need its layout.
def _detect_layout_of_start(text: str) -> LineLayout | None:
    """Detect the layout of `text`, which has at most `_SAMPLE_CHARACTER_COUNT` characters."""
    leading_lines = islice(iter_lines(text.lstrip()), _SAMPLE_LINE_COUNT)
    sample = _strip_lines("".join(leading_lines))
    if not _HEADING_MARK_PATTERN.search(sample):
        return _detect_periodic_times(text, sample)
    headings_by_layout = {
        layout: list(layout.heading_pattern.finditer(sample))
        for layout in LINE_LAYOUTS
        if re.search(layout.signature, sample, re.MULTILINE)
    }
    max_heading_count = max(map(len, headings_by_layout.values()))
    for layout, headings in headings_by_layout.items():
        match_count = sum(not layout.has_names or bool(heading["name"]) for heading in headings)
        if 2 * match_count >= max_heading_count and _has_enough_headings(sample, headings):
            return layout
    return _detect_periodic_times(text, sample)


def _detect_periodic_times(text: str, sample: str) -> LineLayout | None:
    """Return `PERIODIC_TIME_LAYOUT` if `text` has such a time, and the lines of `sample` name speakers."""
    if ":" not in sample or not PERIODIC_TIME_LAYOUT.heading_pattern.search(_strip_lines(text)):
        return None
    has_speakers = any(line.speaker for line in _parse_lines(_iter_entries(sample, PERIODIC_TIME_LAYOUT), Counter()))
    return PERIODIC_TIME_LAYOUT if has_speakers else None


def _has_enough_headings(sample: str, headings: Sequence[re.Match[str]]) -> bool:
    """Return whether `headings` structure `sample`, unlike a chat that merely mentions a time."""
    if not headings:
        return False
    preamble = _split_nonblank_lines(sample[: headings[0].start()])
    line_count = len(_split_nonblank_lines(sample)) - len(preamble)
    if len(headings) == 1:
        return not preamble and line_count <= _MAX_SINGLE_HEADING_LINES
    if not preamble:
        return True
    if len(headings) >= _MIN_HEADINGS and len(headings) * _MAX_LINES_PER_HEADING >= line_count + len(preamble):
        return True
    if len(preamble) > _MAX_HEADER_LINES or preamble[0][0].islower():
        return False
    return all(is_notice(line) or is_header_key(line.partition(":")[0]) or _is_title(line) for line in preamble)


def _is_title(line: str) -> bool:
    """Return whether `line` resembles a title or a date, and not a sentence or `Name: text`."""
    return ": " not in line and not line.endswith(_SENTENCE_ENDINGS)


def _strip_lines(text: str) -> str:
    """Remove color codes and the whitespace around each line, and end the lines with line feeds."""
    lines = remove_terminal_escapes(text).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return "\n".join(map(str.strip, lines))


def _split_nonblank_lines(text: str) -> list[str]:
    """Split the result of `_strip_lines`."""
    return list(filter(None, text.split("\n")))


def _iter_entries(text: str, layout: LineLayout) -> Iterator[_Entry]:
    """Yield the text before the first heading, which may be empty, and then each heading with its body."""
    fields: dict[str, str] = {}
    line_number = 1
    heading_start = 0
    body_start = 0
    for heading in chain(layout.heading_pattern.finditer(text), [None]):
        body_end = heading.start() if heading else len(text)
        body = fields.get("text", "") + text[body_start:body_end]
        yield _Entry(line_number, fields.get("name"), body, fields.get("time"), fields.get("end"))
        if heading:
            line_number += text.count("\n", heading_start, body_end)
            heading_start, body_start = heading.span()
            fields = heading.groupdict()


def _clean_named_entries(
    entries: Iterable[_Entry], layout: LineLayout, skipped_counts: Counter[str]
) -> Iterator[_Entry]:
    """Drop the header, and remove notices and markup from the bodies. A missing name is the previous one."""
    entries = iter(entries)
    skipped_counts["header line"] += len(_split_nonblank_lines(next(entries).text))
    markup_pattern = layout.markup_pattern
    speaker = None
    for line_number, name, body, time, end in entries:
        speaker = normalize_name(name) if name else speaker
        text = body.strip()
        if markup_pattern:
            text, markup_count = markup_pattern.subn("", text)
            if markup_count:
                skipped_counts["system line"] += markup_count
                text = text.strip()
        if "\n" in text:
            first_line, *lines = _split_nonblank_lines(text)
            speech_lines = [line for line in lines if not is_notice(line)]
            skipped_counts["system line"] += len(lines) - len(speech_lines)
            text = "\n".join([first_line, *speech_lines])
        if text:
            yield _Entry(line_number, speaker, text, time, end)


def _parse_lines(entries: Iterable[_Entry], skipped_counts: Counter[str]) -> list[_Entry]:
    """Split bodies into lines, find `Name:` prefixes, and drop the header and notices.

    The first line of a body has its time. So does every named line below a time that stands alone; below any other
    heading, the further lines are continuations, whatever they start with.
    """
    # Plain tuples take half the time of `_Entry` objects.
    lines: list[tuple[int, str, str | None, str | None, bool]] = []
    for line_number, _, body, time, end in entries:
        has_inline_text = time is not None and not body.startswith("\n")
        for offset, text in enumerate(body.strip(" \t").split("\n")):
            if text and is_notice(text):
                skipped_counts["system line"] += 1
            elif text:
                lines.append((line_number + offset, text, time, end, has_inline_text and offset > 0))
    named_texts = iter(split_speakers([text for _, text, _, _, is_continuation in lines if not is_continuation]))
    parsed_lines = [
        _Entry(line_number, None, text) if is_continuation else _Entry(line_number, *next(named_texts), time, end)
        for line_number, text, time, end, is_continuation in lines
    ]
    header_line_count = _count_header_lines(parsed_lines)
    skipped_counts["header line"] += header_line_count
    return parsed_lines[header_line_count:]


def _count_header_lines(lines: Sequence[_Entry]) -> int:
    """Count the titles and fields such as `Date: ...` above the first turn. A key that recurs is a speaker."""
    speaker_counts = Counter(line.speaker for line in lines if line.speaker)
    timed_speakers = {line.speaker for line in lines if line.time is not None and line.speaker}
    for index, line in enumerate(lines[: _MAX_HEADER_LINES + 1] if speaker_counts else ()):
        if line.time is not None:
            return index
        if line.speaker is None:
            if line.text.endswith(_SENTENCE_ENDINGS) and not timed_speakers:
                return index
        elif speaker_counts[line.speaker] > 1 or not (is_header_key(line.speaker) or _is_in_field_block(lines, index)):
            return index
    return 0


def _is_in_field_block(lines: Sequence[_Entry], index: int) -> bool:
    """Return whether the line at `index` continues fields that end at a blank line or a time, and have no sentence."""
    if index == 0 or lines[index - 1].speaker is None or lines[index - 1].line_number + 1 < lines[index].line_number:
        return False
    for line, next_line in pairwise(lines[index : _MAX_HEADER_LINES + 1]):
        if line.text.endswith(_SENTENCE_ENDINGS):
            return False
        if next_line.time is not None or next_line.line_number > line.line_number + 1:
            return True
    return False


def _join_continuations(lines: Sequence[_Entry]) -> Iterator[_Entry]:
    """Join each line that has no name and no time of its own to the one above. A missing name is the previous one."""
    starts = [
        index
        for index, line in enumerate(lines)
        if index == 0 or line.speaker or line.time not in (None, lines[index - 1].time)
    ]
    speaker = None
    for start, end in pairwise([*starts, len(lines)]):
        line = lines[start]
        if line.speaker is None or end > start + 1:
            text = "\n".join(part.text for part in lines[start:end]).strip()
            line = _Entry(line.line_number, line.speaker or speaker, text, line.time, line.end)
        speaker = line.speaker
        yield line


def _iter_untimed_turns(lines: Sequence[_Entry]) -> Iterator[ParsedTurn]:
    """Yield a turn for each line that names a speaker, or for every line if none does."""
    entries = _join_continuations(lines) if any(line.speaker for line in lines) else lines
    return (ParsedTurn(entry.line_number, entry.speaker, entry.text) for entry in entries)


def _iter_messages(entries: Iterable[_Entry], skipped_counts: Counter[str]) -> Iterator[ParsedTurn]:
    """Yield a turn for each chat message that is not a placeholder."""
    for line_number, speaker, text, time, _ in entries:
        if is_placeholder(text):
            skipped_counts["placeholder"] += 1
        elif time is None:
            yield ParsedTurn(line_number, speaker, remove_edit_marker(text))
        else:
            yield ParsedTurn(line_number, speaker, remove_edit_marker(text), {MESSAGE_TIME_KEY: time})
