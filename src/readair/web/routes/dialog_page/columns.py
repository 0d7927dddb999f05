"""The content of the page's column chooser: the columns of the inputs, and what each was read as."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from readair.dialog import ReadOptions
from readair.dialog.formats import Transcript
from readair.dialog.formats.columns import build_header_predicate, normalize_identifiers
from readair.dialog.formats.detection import FORMAT_READERS
from readair.errors import InputError
from readair.io.readers import TABLE_SUFFIXES, read_table
from readair.io.sources import InputFile

_MAX_LISTED_COLUMNS = 200
_MAX_LISTED_NAMES = 200
_SAMPLE_ROW_COUNT = 200
# A column whose cells have this many words on average holds sentences, and not names or IDs.
_MIN_SENTENCE_WORD_COUNT = 3
_TEXT_FIELDS = ("text", "prompt", "response", "transcript")


def describe_columns(transcripts: Sequence[Transcript]) -> dict[str, Any]:
    """Describe the inputs that were read.

    Returns:
        The `formats` that can be selected; the column names of the tables as `header`; what was `detected` for each
        reading option of the first input; `unread_text_columns`, which hold sentences and were not tagged; and the most
        frequent `speaker_names` and values of the role column.
    """
    tables = [transcript for transcript in transcripts if transcript.description.format == "table"]
    header: list[str] = []
    unread_text_columns: list[str] = []
    for table in tables:
        fields = table.description.fields
        text_names = [fields[field] for field in _TEXT_FIELDS if field in fields]
        # Rows that were split into turns have a `text` column that the file does not have.
        frame = table.frame if "text" in fields else table.frame.drop("text", strict=False)
        header += [*frame.columns, *text_names]
        sample = frame.head(_SAMPLE_ROW_COUNT).drop(fields.values(), strict=False)
        unread_text_columns += [column.name for column in sample if _has_sentences(column)]
    description = transcripts[0].description
    detected = {f"{field}_column": name for field, name in description.fields.items()}
    return _describe_header(header) | {
        "detected": detected | {"order_column": description.order, "format": description.format},
        "unread_text_columns": list(dict.fromkeys(unread_text_columns))[:_MAX_LISTED_COLUMNS],
        "speaker_names": _list_speaker_names(transcripts),
    }


def describe_unread_files(files: Sequence[InputFile], options: ReadOptions) -> dict[str, Any]:
    """Return the `formats` and `header` of `describe_columns` for files that cannot be read as conversations."""
    header: list[str] = []
    for file in files:
        if file.path.suffix.lower() in TABLE_SUFFIXES:
            # The error of reading the conversations is the one to report.
            with suppress(InputError):
                is_header = build_header_predicate(options)
                header += read_table(file, is_header, encoding=options.encoding, sheet=options.sheet).frame.columns
    return _describe_header(header)


def _describe_header(header: Sequence[str]) -> dict[str, Any]:
    """List the distinct column names, and the formats."""
    return {
        "header": list(dict.fromkeys(header))[:_MAX_LISTED_COLUMNS],
        "formats": sorted({reader.name for reader in FORMAT_READERS}),
    }


def _list_speaker_names(transcripts: Sequence[Transcript]) -> list[str]:
    """List the most frequent names to which the user can assign a role."""
    columns = [transcript.conversations.speakers for transcript in transcripts]
    columns += [normalize_identifiers(item.role_names) for item in transcripts if item.role_names is not None]
    counts = pl.concat(columns).alias("name").drop_nulls().value_counts()
    return counts.sort("count", "name", descending=[True, False])["name"].head(_MAX_LISTED_NAMES).to_list()


def _has_sentences(column: pl.Series) -> bool:
    """Return whether the cells of `column` are sentences."""
    if column.dtype != pl.String:
        return False
    word_counts = column.drop_nulls().str.count_matches(r"\p{Han}|\p{L}{2,}")
    return not word_counts.is_empty() and word_counts.sum() >= _MIN_SENTENCE_WORD_COUNT * len(word_counts)
