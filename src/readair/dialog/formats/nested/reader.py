"""The format readers for nested records."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import Any

from readair.dialog.formats.base import Confidence, FormatReader
from readair.dialog.formats.nested.conversations import detect_layout
from readair.dialog.formats.nested.known import apply_options, read_layout
from readair.dialog.formats.nested.layouts import LAYOUTS, Layout
from readair.dialog.formats.nested.records import RecordStream
from readair.dialog.formats.nested.unknown import (
    FORMAT_NAME,
    has_top_level_text,
    needs_flattening,
    read_unknown_layout,
)
from readair.dialog.formats.source import FileCollection, TextSource
from readair.dialog.formats.table import parse_table
from readair.dialog.formats.transcript import ReadOptions, Transcript
from readair.errors import InputError, format_option
from readair.io.json_reader import JSON_SUFFIXES, build_record_table, parse_records
from readair.io.sources import InputFile
from readair.io.table import Table


class LayoutReader(FormatReader):
    """Reads the layouts of one format in layouts.toml."""

    suffixes = JSON_SUFFIXES

    def __init__(self, layouts: Sequence[Layout]) -> None:
        """Take the format's name from its first layout."""
        self._layouts = layouts
        self.name = layouts[0].name
        self.aliases = layouts[0].aliases

    def select_files(self, files: Sequence[InputFile], options: ReadOptions) -> Sequence[InputFile]:
        """Select one conversation file of a whole export, from which `read` loads the others."""
        return self._list_export_files(files)[:1] if options.format in (None, self.name) else ()

    def detect(self, source: TextSource) -> Confidence:
        """Rate `source` by the export that contains it, or by its leading records."""
        if not source.is_json:
            return Confidence.NONE
        if self._find_export_files(source.collection):
            return Confidence.FILE_NAME
        sample = source.json_records.sample
        if source.options.text_column and has_top_level_text(sample, source.options):
            return Confidence.NONE
        if detect_layout(sample, self._layouts) is None:
            return Confidence.NONE
        return Confidence.DECLARED if source.options.text_column else Confidence.CONTENT

    def read(self, source: TextSource, tasks: Sequence[str] | None) -> Transcript:
        """Read `source`, or the whole export that contains it."""
        export_files = self._find_export_files(source.collection)
        if not export_files:
            return _read_matching_layout(self._layouts, RecordStream.from_source(source), source.options, tasks)
        streams = (_load_export_stream(source, file) for file in export_files)
        stream = replace(next(streams), name=source.collection.name)
        layout = apply_options(self._layouts[0], stream.sample, source.options)
        if layout is None:
            raise InputError(
                "a requested path has no value in the first messages of the export.",
                location=stream.name,
                hint=f"Read {export_files[0].path} alone to list the candidate paths.",
            )
        return read_layout(layout, stream, tasks, other_streams=streams, users=_iter_users(source, layout))

    def _find_export_files(self, collection: FileCollection) -> list[InputFile]:
        """Apply `_list_export_files` once for each collection, since it is needed for each of its files."""
        if self.name not in collection.export_files:
            collection.export_files[self.name] = self._list_export_files(collection.files)
        return collection.export_files[self.name]

    def _list_export_files(self, files: Sequence[InputFile]) -> list[InputFile]:
        """Return the conversation files if `files` are a whole export of this format, or else none."""
        marker, pattern = self._layouts[0].export_marker, self._layouts[0].export_files
        if marker is None or pattern is None or not any(file.path.match(marker) for file in files):
            return []
        return [file for file in files if file.path.match(pattern)]


class UnknownLayoutReader(FormatReader):
    """Reads nested records by dotted paths, or raises an error that lists the candidate paths."""

    name = FORMAT_NAME
    suffixes = JSON_SUFFIXES

    def detect(self, source: TextSource) -> Confidence:
        """Rate `source` by the depth of its text."""
        if not (source.is_json and needs_flattening(source.json_records.sample, source.options)):
            return Confidence.NONE
        return Confidence.DECLARED if source.options.text_column else Confidence.GENERIC

    def read(self, source: TextSource, tasks: Sequence[str] | None) -> Transcript:
        """Flatten the records of `source` to a table."""
        return read_unknown_layout(RecordStream.from_source(source), source.options, tasks)


def read_records(stream: RecordStream, options: ReadOptions, tasks: Sequence[str] | None) -> Transcript:
    """Read records in any layout, or as the rows of a table."""
    transcript = read_nested_records(stream, options, tasks)
    return transcript or parse_table(build_record_table(stream.records, stream.name, stream.unit), options, tasks)


def read_nested_records(stream: RecordStream, options: ReadOptions, tasks: Sequence[str] | None) -> Transcript | None:
    """Read records whose text is nested. Return None, without consuming them, if they are a table's rows."""
    if not stream.sample or options.format == "table":
        return None
    if layouts := [layout for layout in LAYOUTS if layout.name == options.format]:
        return _read_matching_layout(layouts, stream, options, tasks)
    if options.format is None and not has_top_level_text(stream.sample, options) and detect_layout(stream.sample):
        return _read_matching_layout(LAYOUTS, stream, options, tasks)
    return read_unknown_layout(stream, options, tasks) if needs_flattening(stream.sample, options) else None


def read_table(table: Table, options: ReadOptions, tasks: Sequence[str] | None) -> Transcript:
    """Read a Parquet file, a sheet or a data frame, whose columns may hold lists of messages."""
    has_nested_columns = any(dtype.is_nested() for dtype in table.frame.dtypes)
    transcript = read_nested_records(RecordStream.from_table(table), options, tasks) if has_nested_columns else None
    return transcript or parse_table(table, options, tasks)


def _read_matching_layout(
    layouts: Sequence[Layout], stream: RecordStream, options: ReadOptions, tasks: Sequence[str] | None
) -> Transcript:
    """Read `stream` with the one of `layouts` that matches it, or by dotted paths if `options` name other fields."""
    detected_layout = detect_layout(stream.sample, layouts)
    if detected_layout is None and not layouts[0].is_generic:
        raise InputError(
            f"the records do not have the layout of the format {layouts[0].name!r}.",
            location=stream.name,
            hint=f"Remove {format_option('format')} to detect the format.",
        )
    layout = apply_options(detected_layout or layouts[0], stream.sample, options)
    return read_unknown_layout(stream, options, tasks) if layout is None else read_layout(layout, stream, tasks)


def _load_export_stream(source: TextSource, file: InputFile) -> RecordStream:
    """Load one file of an export. Its directory, such as a Slack channel, is part of each conversation's ID."""
    prefix = f"{file.path.parent.name}/"
    stream = RecordStream(file.name, "record", [], iter(()), prefix + file.path.stem, prefix)
    unit, records = parse_records(source.load_related_file(file).text, file.name)
    return replace(stream, unit=unit).replace_records(records)


def _iter_users(source: TextSource, layout: Layout) -> Iterator[Any]:
    """Yield the records of an export's file of users."""
    for file in source.collection.files:
        if file.path.name == layout.users_file:
            yield from (user for _, user in _load_export_stream(source, file).records)


LAYOUT_READERS = tuple(LayoutReader(list(layouts)) for _, layouts in groupby(LAYOUTS, attrgetter("name")))
