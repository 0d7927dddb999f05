"""Resolve paths, directories, zip archives and data frames to transcripts."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Protocol

import polars as pl

from readair.dialog.formats.columns import build_header_predicate
from readair.dialog.formats.detection import FORMAT_READERS, SUFFIXES, detect_reader, get_reader
from readair.dialog.formats.file_batch import ParsedFile, iter_transcripts, read_or_parse
from readair.dialog.formats.mail import MailReader, has_mail_headers
from readair.dialog.formats.nested.reader import read_table
from readair.dialog.formats.source import FileCollection, TextSource
from readair.dialog.formats.summary import format_summary
from readair.dialog.formats.transcript import ReadOptions, Transcript, parse_split_name
from readair.dialog.formats.word import extract_word_text
from readair.errors import InputError, format_count, format_list, format_option
from readair.io.datasets import resolve_dataset_path
from readair.io.datetime_parsing import DATE_ORDERS
from readair.io.readers import read_table_or_text
from readair.io.sources import InputFile, list_input_files
from readair.io.table import Table

logger = logging.getLogger(__name__)

_AUXILIARY_FILE_PATTERN = re.compile(r"(?:readme|licen[cs]e|metadata|labels|emotions)\.\w+", re.IGNORECASE)


class PandasDataFrame(Protocol):
    """A pandas data frame, typed structurally because pandas is not a dependency."""

    def notna(self) -> object:
        """Return the mask of non-missing values."""


type SingleSource = str | os.PathLike[str] | InputFile | pl.DataFrame | PandasDataFrame | Table | Transcript
type ConversationSource = SingleSource | Sequence[SingleSource]


class _LoadedInput(NamedTuple):
    """A transcript or a parsed file, and the split that the name of its file suggests."""

    content: Transcript | ParsedFile
    file_split: str | None = None


def load_transcripts(
    data: ConversationSource, options: ReadOptions | None = None, tasks: Sequence[str] | None = None
) -> list[Transcript]:
    """Read conversations, detecting the format of each file.

    Args:
        data: A file, a directory, a zip archive, a dataset name, or a polars or pandas data frame; or a list of them.
        options: Overrides for what is otherwise detected.
        tasks: The label columns to read. None reads no labels. An empty sequence reads `emotion`, `act`,
            `sentiment` and every column that has a `pred_` counterpart. A task without a column has no labels.

    Returns:
        One transcript for each file or data frame. A corpus that spans several files may give one transcript.

    Raises:
        InputError: If an input is missing, malformed or without turns, or if `options` is invalid.
    """
    options = options or ReadOptions()
    if options.date_order not in (None, *DATE_ORDERS):
        raise InputError(
            f"{format_option('date_order')} must be one of {format_list(DATE_ORDERS)}, got {options.date_order!r}."
        )
    if options.format is not None:
        options = replace(options, format=get_reader(options.format).name)
    sources = _list_sources(data)
    mail_paths = [path for path in get_source_paths(data) if _is_mail_path(path) and path.is_file()]
    if len(mail_paths) == len(sources) > 1:
        files = [InputFile.from_path(path) for path in mail_paths]
        loaded: Iterable[_LoadedInput] = [
            _LoadedInput(_read_mail(format_count(len(files), "file"), files, options, tasks))
        ]
    else:
        loaded = chain.from_iterable(_load_source(source, options, tasks) for source in sources)
    transcripts = _finish_inputs(loaded, tasks)
    if not transcripts:
        raise InputError("data must contain at least one input, got none.", hint="Pass a path or a data frame.")
    if not all(isinstance(source, Transcript) for source in sources):
        logger.info("%s", format_summary(transcripts))
    return transcripts


def get_source_paths(data: ConversationSource | None) -> list[Path]:
    """Return the inputs in `data` that are paths.

    Args:
        data: The inputs, as `load_transcripts` takes them, or None for no inputs.

    Returns:
        The paths, in the order of `data`.
    """
    return [Path(source) for source in _list_sources(data) if isinstance(source, str | os.PathLike)]


def _list_sources(data: ConversationSource | None) -> Sequence[object]:
    """Wrap a single input in a list."""
    return data if isinstance(data, list | tuple) else [data]


def _load_source(source: object, options: ReadOptions, tasks: Sequence[str] | None) -> Iterator[_LoadedInput]:
    """Read one input, which may contain several files."""
    if isinstance(source, str | os.PathLike):
        source = resolve_dataset_path(Path(source))
    if isinstance(source, Transcript):
        yield _LoadedInput(source)
    elif not isinstance(source, Path | InputFile):
        yield _LoadedInput(read_table(Table.from_frame(source), options, tasks))
    else:
        collection = _build_collection(source)
        files = _select_files(collection, options)
        for file in files:
            if not _is_mail_path(file.path):
                yield _LoadedInput(_read_file(file, collection, options, tasks), _parse_file_split(file))
        if mail_files := [file for file in files if _is_mail_path(file.path)]:
            yield _LoadedInput(_read_mail(collection.name, mail_files, options, tasks))


def _is_mail_path(path: str | os.PathLike[str]) -> bool:
    """Return whether `path` has the extension of an e-mail file."""
    return os.fspath(path).lower().endswith(MailReader.suffixes)


def _read_mail(name: str, files: Sequence[InputFile], options: ReadOptions, tasks: Sequence[str] | None) -> Transcript:
    """Read e-mail files as one transcript called `name`, because a thread may span several of them."""
    return MailReader().read(TextSource(replace(files[0], name=name), "", FileCollection(name, files), options), tasks)


def _build_collection(source: Path | InputFile) -> FileCollection:
    """List the supported files of a directory or a zip archive, or wrap a single file."""
    name = source.name if isinstance(source, InputFile) else str(source)
    if name.lower().endswith(".zip") or (isinstance(source, Path) and source.is_dir()):
        files, skipped_count = list_input_files(source, SUFFIXES, _is_model_directory)
        return FileCollection(name, files, is_container=True, skipped_file_count=skipped_count)
    if isinstance(source, InputFile):
        # An in-memory file, such as an upload, must not give access to files on the disk.
        return FileCollection(name, [source])
    return FileCollection(name, [InputFile.from_path(source)], parent_directory=source.parent)


def _is_model_directory(directory: Path) -> bool:
    """Return whether `directory` contains a saved model, whose files are not conversations."""
    return (directory / "model.json").exists()


def _select_files(collection: FileCollection, options: ReadOptions) -> Sequence[InputFile]:
    """Select the files of `collection` that contain conversations."""
    if not collection.is_container:
        return collection.files
    for reader in FORMAT_READERS:
        if files := reader.select_files(collection.files, options):
            return files
    files = [file for file in collection.files if not _AUXILIARY_FILE_PATTERN.fullmatch(file.path.name)]
    if not files:
        raise InputError(
            "no conversation files were found.",
            location=collection.name,
            hint=f"The supported extensions are {format_list(SUFFIXES)}.",
        )
    if collection.skipped_file_count:
        logger.warning(
            "%s: skipped %s (empty, or with an extension other than %s).",
            collection.name,
            format_count(collection.skipped_file_count, "file"),
            format_list(SUFFIXES),
        )
    return files


def _read_file(
    file: InputFile, collection: FileCollection, options: ReadOptions, tasks: Sequence[str] | None
) -> Transcript | ParsedFile:
    """Read a workbook or a Parquet file as a table, and a text file with the reader for its format."""
    data = file.read()
    if options.format == MailReader.name or (options.format is None and has_mail_headers(data)):
        # Standard input can be read only once.
        return _read_mail(file.name, [replace(file, read=lambda: data)], options, tasks)
    content = extract_word_text(data, file.name) or read_table_or_text(
        data, file.name, build_header_predicate(options), encoding=options.encoding, sheet=options.sheet
    )
    data = b""  # Frees the bytes before the text is parsed.
    if isinstance(content, Table):
        return read_table(content, options, tasks)
    source = TextSource(file, content, collection, options)
    reader = get_reader(options.format) if options.format else detect_reader(source)
    return read_or_parse(reader, source, tasks)


def _parse_file_split(file: InputFile) -> str | None:
    """Return the last split that the name of `file` or of its directory mentions."""
    words = re.findall("[a-z]+", "/".join(file.path.parts[-2:]).lower())
    return next(filter(None, map(parse_split_name, reversed(words))), None)


def _finish_inputs(loaded: Iterable[_LoadedInput], tasks: Sequence[str] | None) -> list[Transcript]:
    """Build the transcripts, and take missing splits from file names such as `train.csv` and `dev/1.txt`."""
    file_splits = []

    def iter_contents() -> Iterator[Transcript | ParsedFile]:
        """Yield each input's content, and record its split."""
        for content, file_split in loaded:
            file_splits.append(file_split)
            yield content

    transcripts = list(iter_transcripts(iter_contents(), tasks))
    # A lone `test.csv` is not a split.
    if "train" not in file_splits or {"validation", "test"}.isdisjoint(file_splits):
        return transcripts
    return [
        replace(transcript, splits=transcript.splits.fill_null(file_split)) if file_split else transcript
        for transcript, file_split in zip(transcripts, file_splits, strict=True)
    ]
