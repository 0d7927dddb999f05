"""The input of a format reader: one decoded file, and the files around it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from readair.dialog.formats.transcript import ReadOptions
from readair.errors import InputError
from readair.io.encoding import decode_text, iter_lines
from readair.io.json_reader import parse_records
from readair.io.readers import is_json
from readair.io.sources import InputFile

type NumberedLine = tuple[int, str]

SAMPLE_RECORD_COUNT = 20


@dataclass(frozen=True)
class FileCollection:
    """The files of one input.

    Attributes:
        name: The input's path or display name.
        files: The supported files of a directory or a zip archive, or else the one file.
        is_container: Whether the input is a directory or a zip archive.
        skipped_file_count: The number of a container's files that are empty or have an unsupported extension.
        parent_directory: The directory of a single file on disk, or None.
        export_files: For each format whose reader has checked, its conversation files if `files` are a whole export.
    """

    name: str
    files: Sequence[InputFile]
    is_container: bool = False
    skipped_file_count: int = 0
    parent_directory: Path | None = None
    export_files: dict[str, list[InputFile]] = field(default_factory=dict)

    def find_related_files(self, name_pattern: re.Pattern[str]) -> list[InputFile]:
        """Find the files whose names match `name_pattern`: in the container, or beside a single file on disk."""
        if self.parent_directory is None:
            return [file for file in self.files if name_pattern.fullmatch(file.path.name)]
        paths = sorted(path for path in self.parent_directory.glob("*") if name_pattern.fullmatch(path.name))
        return [InputFile.from_path(path) for path in paths if path.is_file()]


class JsonRecords(NamedTuple):
    """The top-level values of a JSON or JSONL file.

    Attributes:
        unit: What the record numbers count: `line` or `record`.
        first_record: The first value, for format detection.
        numbered_records: Every value, including the first, with its number. It can be iterated once.
        sample: The first `SAMPLE_RECORD_COUNT` values, for formats whose first value may be an event.
    """

    unit: str
    first_record: Any
    numbered_records: Iterator[tuple[int, Any]]
    sample: list[Any]


@dataclass
class TextSource:
    """One decoded file.

    Attributes:
        file: The file.
        text: Its decoded content.
        collection: The input that the file belongs to.
        options: The user's read options.
        skipped_counts: How many items the reader skipped, by a singular noun such as `system message`.
    """

    file: InputFile
    text: str
    collection: FileCollection
    options: ReadOptions
    skipped_counts: Counter[str] = field(default_factory=Counter)
    # Most readers inspect the leading lines, so the longest result of `get_leading_lines` is kept.
    _leading_lines: list[str] = field(default_factory=list, init=False)
    _requested_line_count: int = field(default=0, init=False)

    @property
    def name(self) -> str:
        """The file's name in messages."""
        return self.file.name

    @property
    def suffix(self) -> str:
        """The file's extension, in lower case."""
        return self.file.path.suffix.lower()

    @cached_property
    def default_conversation_id(self) -> str:
        """The ID for a format that has none: the file's stem, or `1` for standard input."""
        return "1" if self.file.path.name == "-" else self.file.path.stem

    @cached_property
    def is_json(self) -> bool:
        """Whether the extension or the start of the text indicates JSON."""
        return is_json(self.text, self.name)

    @cached_property
    def json_records(self) -> JsonRecords:
        """The text parsed as JSON or JSONL. Raises `InputError` if it is invalid or has no records."""
        unit, records = parse_records(self.text, self.name)
        leading = list(islice(records, SAMPLE_RECORD_COUNT))
        if not leading:
            raise InputError("the JSON array is empty.", location=self.name, hint="Export the file again.")
        sample = [record for _, record in leading]
        return JsonRecords(unit, sample[0], chain(leading, records), sample)

    def iter_lines(self) -> Iterator[NumberedLine]:
        """Yield each line with its 1-based number, without the line terminator."""
        return enumerate((line.rstrip("\r\n") for line in iter_lines(self.text)), start=1)

    def iter_nonblank_lines(self) -> Iterator[NumberedLine]:
        """Yield each non-blank line with its 1-based number, without surrounding whitespace."""
        return ((line_number, line.strip()) for line_number, line in self.iter_lines() if line.strip())

    def get_leading_lines(self, line_count: int) -> list[str]:
        """Return the first `line_count` non-blank lines, without surrounding whitespace."""
        if line_count > self._requested_line_count:
            self._requested_line_count = line_count
            self._leading_lines = [line for _, line in islice(self.iter_nonblank_lines(), line_count)]
        return self._leading_lines[:line_count]

    def format_location(self, number: int, unit: str = "line") -> str:
        """Format a position in the file for an error, such as `chat.txt, line 3`."""
        return f"{self.name}, {unit} {number}"

    def load_related_file(self, file: InputFile) -> TextSource:
        """Decode another file of the same input, with the same options."""
        if file.name == self.name:
            return self
        text = decode_text(file.read(), file.name, self.options.encoding)
        return TextSource(file, text, self.collection, self.options)
