"""Read turns from a stream, each as soon as its line ends."""

import codecs
import json
import logging
import re
from collections.abc import Iterator
from typing import BinaryIO

from readair.dialog.formats.speakers import split_speakers
from readair.dialog.types import MAX_TURN_CHARACTERS, Turn, coerce_turn
from readair.errors import InputError, format_count
from readair.io.encoding import decode_text

logger = logging.getLogger(__name__)

_MAX_BYTES_PER_CHARACTER = 4
_MAX_LINE_BYTES = _MAX_BYTES_PER_CHARACTER * MAX_TURN_CHARACTERS
_MAX_COUNTED_SPEAKERS = 100_000
# Text can start with a brace too, as in `{name} is missing`.
_JSON_OBJECT_START_PATTERN = re.compile(r'\{\s*(?:"|$)')


class StreamReader:
    """An iterable of the turns of a stream. An invalid line is logged as an error and skipped.

    Args:
        stream: Lines that are each `Name: text`, a JSON object with `text` and `speaker`, or further text from the
            previous speaker. Blank lines are ignored.
        name: The stream's name in messages.
        encoding: The text encoding. The default is UTF-8, because one line is too short for detection.

    Attributes:
        invalid_line_count: The number of lines so far that were too long, not in the encoding, or invalid JSON.

    Raises:
        InputError: `encoding` is unknown or, during iteration, the stream is in UTF-16.
    """

    def __init__(self, stream: BinaryIO, name: str, encoding: str | None = None) -> None:
        """Validate `encoding`, without reading from `stream`."""
        self._stream = stream
        self._name = name
        self._encoding = encoding or "utf-8"
        decode_text(b"", name, self._encoding)
        self._turn_count = 0
        self._speaker_hashes: set[int] = set()
        self.invalid_line_count = 0

    def __iter__(self) -> Iterator[Turn]:
        """Yield a turn for each valid line."""
        speaker = None
        for line_number, content in enumerate(self._iter_lines(), start=1):
            if line_number == 1 and content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise InputError("expected UTF-8 text, got UTF-16.", location=self._name, hint="Convert it to UTF-8.")
            try:
                turn = self._parse_line(content, line_number)
            except InputError as error:
                self.invalid_line_count += 1
                logger.error("Error: %s: %s The line is skipped.", error.location, error.message)
                # The skipped line may have named a speaker, whose further text must not go to the previous one.
                speaker = None
                continue
            if turn is not None:
                speaker = turn.speaker or speaker
                self._turn_count += 1
                if speaker is not None and len(self._speaker_hashes) < _MAX_COUNTED_SPEAKERS:
                    self._speaker_hashes.add(hash(speaker))
                yield turn._replace(speaker=speaker)

    def format_summary(self) -> str:
        """Format the counts of what has been read, as `readair.dialog.formats.summary` does for files."""
        speaker_count = len(self._speaker_hashes)
        counts = [
            format_count(min(self._turn_count, 1), "conversation"),
            format_count(self._turn_count, "turn"),
            ("at least " if speaker_count == _MAX_COUNTED_SPEAKERS else "") + format_count(speaker_count, "speaker"),
        ]
        if self.invalid_line_count:
            counts.append(f"{format_count(self.invalid_line_count, 'invalid line')} skipped")
        return f"Read {self._name} as a stream (in source order): {', '.join(counts)}."

    def _iter_lines(self) -> Iterator[bytes]:
        """Yield each line, truncated to one byte more than `_MAX_LINE_BYTES`."""
        while content := self._stream.readline(_MAX_LINE_BYTES + 1):
            yield content
            while len(content) > _MAX_LINE_BYTES and not content.endswith(b"\n"):
                content = self._stream.readline(_MAX_LINE_BYTES + 1)

    def _parse_line(self, content: bytes, line_number: int) -> Turn | None:
        """Return the turn of a line, or None if it is blank. Raise `InputError` if it is invalid."""
        location = f"{self._name}, line {line_number}"
        if len(content) > _MAX_LINE_BYTES:
            raise InputError(f"the line has more than {_MAX_LINE_BYTES:,} bytes.", location=location)
        line = decode_text(content, self._name, self._encoding, first_line_number=line_number).strip()
        if not line:
            return None
        if not _JSON_OBJECT_START_PATTERN.match(line):
            return coerce_turn(split_speakers([line])[0], location)
        try:
            value = json.loads(line)
        except ValueError, RecursionError:
            raise InputError("the line is not a complete, valid JSON object.", location=location) from None
        turn = coerce_turn(value, location)
        # JSON can escape a lone surrogate, which no output encoding can hold.
        return Turn(turn.speaker and _replace_surrogates(turn.speaker), _replace_surrogates(turn.text))


def _replace_surrogates(text: str) -> str:
    """Replace each lone surrogate of `text` with U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
