"""WebVTT, SRT and SBV subtitles.

The usual libraries require a blank line between cues and take one voice from each cue, which real exports violate.
"""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise

from readair.dialog.formats.base import Confidence, ParsedTurn, TextFormatReader
from readair.dialog.formats.cues import CUE_START_KEY, Cue, merge_cues
from readair.dialog.formats.source import TextSource
from readair.dialog.formats.speakers import SpeakerAndText, is_capitalized_name, normalize_name, split_speakers
from readair.errors import InputError

_WEBVTT_SIGNATURE = "WEBVTT"
_DETECTION_LINE_COUNT = 4
_MAX_QUOTED_LENGTH = 50
_MIN_NAMED_CUE_FRACTION = 0.75  # From this fraction, the file names the speaker of every cue for which it is known.

_TIME = r"(?:\d+:)?\d\d?:\d\d?(?:[.,]\d+)?"
_TIMING_PATTERN = re.compile(rf"\[?(?P<start>{_TIME})\s*-->\s*(?P<end>{_TIME})(?:\](?P<text>.*)|\s.*)?")
_SBV_TIMING_PATTERN = re.compile(r"(?P<start>\d+:\d\d:\d\d\.\d{3}),(?P<end>\d+:\d\d:\d\d\.\d{3})(?P<text>)")
# Speech may contain `10:30 -> 11:00`, so a short arrow needs a time with seconds or a fraction.
_INVALID_TIMING_PATTERN = re.compile(r"\d+:\d\w*[:.,][\w:.,]*\s*-+>|\S{0,20}\s*-->\s*\d+:\d|\d+:\d\w*\s*--+>")
_TEAMS_TIMING_PATTERN = re.compile(r"\s*\d:\d:\d\d?\.\d+ -->")  # Only Teams omits the leading zeros.
_WEBEX_IDENTIFIER_PATTERN = re.compile(r'\d+ "(?P<name>.*)" \(\d+\)')
_BRACKETED_NAME_PATTERN = re.compile(
    r"(?:\[(?P<square>[^\[\]]{1,80})\]|\((?P<round>[^()]{1,80})\))\s*(?P<text>[^\s:].*)"
)
_SOUND_PATTERN = re.compile(
    r"music|applause|laughter|laughs|sighs|gasps|coughs|silence|inaudible|crosstalk|noise|[a-z]{3,}ing", re.IGNORECASE
)
_RUBY_ANNOTATION_PATTERN = re.compile(r"<(r[tp])(?:\.[^\s<>]*)?>[^<]*(?:</\1>)?")
_IDENTIFIER_PATTERN = re.compile(r"\d+|[\da-f]{8}-[\da-f\-]{27}\S*|cue\W?\d+", re.IGNORECASE)
_NOTE_PATTERN = re.compile(r"NOTE(?:\s.*)?|STYLE|REGION")
_VOICE_PATTERN = re.compile(r"<v(?:\.[^\s<>]*)?\s+([^<>]*)>")
_MARKUP_PATTERN = re.compile(
    r"</?(?:[vcibu]|lang|ruby|rt|font|span)(?:[.\s][^<>]*)?>|<\d[\d:.]*>|\{\\[^{}]*\}", re.IGNORECASE
)
_WORD_TIMING_PATTERN = re.compile(r"<\d\d:[\d:.]*><c>")
_SPEAKER_CHANGE_PATTERN = re.compile(r"^(?:>>+|-(?![\d-]))\s*")


@dataclass
class _CueBlock:
    """A timing line, with its times in seconds, and the text lines below it."""

    line_number: int
    start: float
    end: float
    lines: list[str] = field(default_factory=list)
    speaker: str | None = None


class SubtitlesReader(TextFormatReader):
    """Reads WebVTT, SRT and SBV, with speakers from voice tags, cue identifiers or the start of the text."""

    name = "subtitles"
    is_batchable = True
    aliases = ("vtt", "webvtt", "srt", "sbv")
    suffixes = (".vtt", ".srt", ".sbv")
    timestamp_key = CUE_START_KEY

    def detect(self, source: TextSource) -> Confidence:
        """Rate `source` by its extension, and then by its leading lines."""
        return Confidence.FILE_NAME if source.suffix in self.suffixes else super().detect(source)

    def matches_text(self, source: TextSource) -> bool:
        """Return whether `source` starts with the WebVTT signature or a timing line."""
        lines = source.get_leading_lines(_DETECTION_LINE_COUNT)
        return lines[0].startswith(_WEBVTT_SIGNATURE) or any(map(_match_timing, lines))

    def iter_turns(self, source: TextSource) -> Iterator[ParsedTurn]:
        """Parse the cues and merge them into turns."""
        if _VOICE_PATTERN.search(source.text):
            return merge_cues(_iter_cues(source, _iter_blocks(source)))
        blocks = list(_iter_blocks(source))
        if _TEAMS_TIMING_PATTERN.match(source.text) or _has_name_lines(blocks):
            for block in blocks:
                if len(block.lines) > 1:
                    block.speaker = normalize_name(block.lines.pop(0))
        cues = _iter_cues(source, blocks)
        return merge_cues(cues if any(block.speaker for block in blocks) else _assign_inline_speakers(list(cues)))


def _match_timing(line: str) -> re.Match[str] | None:
    """Match a timing line of any of the formats."""
    return _TIMING_PATTERN.fullmatch(line) or _SBV_TIMING_PATTERN.fullmatch(line)


def _has_name_lines(blocks: Sequence[_CueBlock]) -> bool:
    """Return whether the first line of nearly every block is a name, as in older Teams transcripts."""
    names = [normalize_name(block.lines[0]) for block in blocks if len(block.lines) > 1]
    distinct_names = set(names)
    has_full_names = all(" " in name for name in distinct_names) and len(names) > 1
    return (
        len(names) >= _MIN_NAMED_CUE_FRACTION * len(blocks)
        and (len(distinct_names) < len(names) or (has_full_names and not any(map(str.isupper, distinct_names))))
        and all(map(is_capitalized_name, distinct_names))
    )


def _iter_blocks(source: TextSource) -> Iterator[_CueBlock]:
    """Yield the cue blocks, skipping the header, notes and cue identifiers."""
    block = None
    next_speaker = None
    has_identifiers = False
    follows_blank = True
    is_in_note = False
    for (line_number, raw_line), (_, next_line) in pairwise(chain(source.iter_lines(), [(0, "")])):
        line = raw_line.strip().strip("\ufeff")
        if next_block := _parse_timing_line(source, line_number, line):
            if block:
                yield block
            block = next_block
            block.speaker, next_speaker = next_speaker, None
            is_in_note = False
        elif not line:
            is_in_note = False
        elif is_in_note or (follows_blank and _NOTE_PATTERN.fullmatch(line)):
            is_in_note = True
            source.skipped_counts["note or style line"] += 1
        elif (identifier := _WEBEX_IDENTIFIER_PATTERN.fullmatch(line)) and _match_timing(next_line.strip()):
            next_speaker = normalize_name(identifier["name"]) or None
        elif _is_identifier(line, next_line, block, has_identifiers=has_identifiers, follows_blank=follows_blank):
            has_identifiers = True
        elif block:
            block.lines.append(line)
        elif not line.startswith(_WEBVTT_SIGNATURE):
            source.skipped_counts["header line"] += 1
        follows_blank = not line
    if block:
        yield block


def _parse_timing_line(source: TextSource, line_number: int, line: str) -> _CueBlock | None:
    """Start a block if `line` is a timing line, and raise `InputError` if it is a malformed one."""
    if "->" not in line and not line[:1].isdigit():
        return None
    if timing := _match_timing(line):
        lines = [timing["text"].strip()] if timing["text"] else []
        return _CueBlock(line_number, _parse_seconds(timing["start"]), _parse_seconds(timing["end"]), lines)
    if _INVALID_TIMING_PATTERN.match(line):
        raise InputError(
            f"{line[:_MAX_QUOTED_LENGTH]!r} is not a valid cue timing.",
            location=source.format_location(line_number),
            hint="Write it as 00:01:02.000 --> 00:01:05.500.",
        )
    return None


def _is_identifier(
    line: str, next_line: str, block: _CueBlock | None, *, has_identifiers: bool, follows_blank: bool
) -> bool:
    """Return whether `line` identifies the next cue, and is not the last text line of `block`."""
    if "-->" not in next_line or not _TIMING_PATTERN.fullmatch(next_line.strip()):
        return False
    if _IDENTIFIER_PATTERN.fullmatch(line) and (has_identifiers or block is None):
        return True
    return follows_blank and not line.startswith(_WEBVTT_SIGNATURE) and (block is None or bool(block.lines))


def _parse_seconds(time: str) -> float:
    """Convert `[hours:]minutes:seconds` to seconds, rounded to milliseconds."""
    total = 0.0
    for part in time.replace(",", ".").split(":"):
        total = total * 60 + float(part)
    return round(total, 3)


def _iter_cues(source: TextSource, blocks: Iterable[_CueBlock]) -> Iterator[Cue]:
    """Yield a cue for each text line, or for each voice in it."""
    # YouTube's automatic captions, which have word timings, repeat the previous line in each block.
    has_rolling_captions = _WORD_TIMING_PATTERN.search(source.text) is not None
    previous_text = None
    for block in blocks:
        for speaker, text in _iter_voice_texts(block):
            if has_rolling_captions and text and text == previous_text:
                source.skipped_counts["repeated line"] += 1
            elif cue_text := _SPEAKER_CHANGE_PATTERN.sub("", text):
                previous_text = text
                starts_turn = cue_text != text and speaker is None
                yield Cue(block.line_number, speaker, cue_text, block.start, block.end, starts_turn)


def _iter_voice_texts(block: _CueBlock) -> Iterator[SpeakerAndText]:
    """Split a block's lines at voice tags, yielding the current speaker and the text without markup."""
    speaker = block.speaker
    for line in block.lines:
        if "<" not in line and "{" not in line:
            yield speaker, " ".join(html.unescape(line).split())
            continue
        parts = _VOICE_PATTERN.split(_RUBY_ANNOTATION_PATTERN.sub("", line))
        for name, raw_text in zip([None, *parts[1::2]], parts[::2], strict=True):
            if name is not None:
                speaker = normalize_name(html.unescape(name)) or None
            yield speaker, " ".join(html.unescape(_MARKUP_PATTERN.sub("", raw_text)).split())


def _split_bracketed_name(text: str) -> SpeakerAndText:
    """Split `[Name] text` or `(Name) text`."""
    match = _BRACKETED_NAME_PATTERN.fullmatch(text)
    name = match and (match["square"] or match["round"])
    if not match or not name or name.islower() or _SOUND_PATTERN.fullmatch(name) or not is_capitalized_name(name):
        return None, text
    return name, match["text"]


def _assign_inline_speakers(cues: Sequence[Cue]) -> Iterator[Cue]:
    """Take speakers from `Name:` prefixes. Zoom names every cue whose speaker is known; captions name only changes."""
    named_texts = split_speakers([cue.text for cue in cues])
    block_count = len({cue.line_number for cue in cues})
    bracketed_texts = [_split_bracketed_name(cue.text) for cue in cues]
    # Captions also put sounds in brackets, so brackets are names only if they start most cues.
    if 2 * sum(name is not None for name, _ in bracketed_texts) > block_count:
        named_texts = bracketed_texts
    named_count = sum(name is not None for name, _ in named_texts)
    is_every_cue_named = named_count >= _MIN_NAMED_CUE_FRACTION * block_count
    speaker = None
    previous_line_number = None
    for cue, (name, text) in zip(cues, named_texts, strict=True):
        starts_block = cue.line_number != previous_line_number
        previous_line_number = cue.line_number
        if name is not None or cue.starts_turn or (is_every_cue_named and starts_block):
            speaker = name
        yield Cue(cue.line_number, speaker, text, cue.start, cue.end, cue.starts_turn and name is None)
