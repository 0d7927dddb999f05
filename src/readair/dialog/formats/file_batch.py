"""Build the transcripts of many small files together.

A polars query has a fixed cost of about 0.1 ms, and one transcript takes dozens. That is more than tagging a short
conversation costs, so files with the same columns share one table.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain
from typing import Any, NamedTuple

from readair.dialog.formats.assembly import TablePart, build_transcripts
from readair.dialog.formats.base import (
    FormatReader,
    TurnFormatReader,
    identify_turn_columns,
    iter_turn_records,
    report_skipped_items,
)
from readair.dialog.formats.source import TextSource
from readair.dialog.formats.transcript import Transcript
from readair.io.json_reader import build_record_table

# Far below `MAX_TURN_CHARACTERS`, so a shared table causes no error that would have to name one file.
_MAX_FILE_CHARACTERS = 50_000
_BATCH_FILE_COUNT = 500


class ParsedFile(NamedTuple):
    """A small file whose turns are parsed, but are not yet a table."""

    reader: TurnFormatReader
    part: TablePart
    records: list[tuple[int, dict[str, Any]]]


def read_or_parse(reader: FormatReader, source: TextSource, tasks: Sequence[str] | None) -> Transcript | ParsedFile:
    """Read `source`, or only parse it if it can share a table with other files."""
    is_small = len(source.text) <= _MAX_FILE_CHARACTERS and not source.default_conversation_id.isspace()
    if not (is_small and isinstance(reader, TurnFormatReader) and reader.is_batchable):
        return reader.read(source, tasks)
    records = list(iter_turn_records(reader.iter_turns(source), source.default_conversation_id))
    report_skipped_items(source.name, source.skipped_counts, has_turns=bool(records))
    return ParsedFile(reader, TablePart(source.name, len(records), reader.describe_source(source)), records)


def iter_transcripts(files: Iterable[Transcript | ParsedFile], tasks: Sequence[str] | None) -> Iterator[Transcript]:
    """Yield the transcript of each result of `read_or_parse`, in order. The read-ahead in `files` is bounded."""
    for batch in batched(files, _BATCH_FILE_COUNT, strict=False):
        transcripts: dict[int, Transcript] = {}
        groups: dict[object, dict[int, ParsedFile]] = {}
        for index, file in enumerate(batch):
            if isinstance(file, Transcript):
                transcripts[index] = file
            else:
                fields = dict.fromkeys(
                    (key, type(value)) for _, record in file.records for key, value in record.items()
                )
                groups.setdefault((file.reader, *fields), {})[index] = file
        for group in groups.values():
            transcripts |= zip(group, _build_group(list(group.values()), tasks), strict=True)
        yield from (transcripts[index] for index in range(len(batch)))


def _build_group(files: Sequence[ParsedFile], tasks: Sequence[str] | None) -> list[Transcript]:
    """Build the transcripts of files that have the same reader, keys and value types."""
    table = build_record_table(chain.from_iterable(file.records for file in files), files[0].part.name, "line")
    table, columns = identify_turn_columns(table, files[0].reader.get_timestamps(table.frame))
    return build_transcripts(table, columns, tasks, [file.part for file in files])
