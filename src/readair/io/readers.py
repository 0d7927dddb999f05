"""Read a table from CSV, TSV, xlsx, xls, Parquet, JSON or JSON Lines."""

import re
from pathlib import Path

import polars as pl

from readair.errors import InputError
from readair.io.csv_reader import parse_delimited
from readair.io.encoding import build_empty_file_error, decode_text
from readair.io.headers import HeaderPredicate
from readair.io.json_reader import JSON_SUFFIXES, build_record_table, looks_like_json, parse_records
from readair.io.size_limits import PARQUET_SIGNATURE, SizeLimits, SizeValidator
from readair.io.sources import MAX_TABLE_CELLS, InputFile
from readair.io.table import Table, validate_column_count

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet")

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and xls.
_PARQUET_LIMITS = SizeLimits(
    max_unpacked_bytes=2_000_000_000,
    max_cells=MAX_TABLE_CELLS,
    hint="Split the file, or remove the columns that are not needed.",
)
_CODE_FENCE = "```"
_OPENING_CODE_FENCE = re.compile(r"(?P<leading_whitespace>\s*)```\w*[ \t]*(?=[\r\n])")


def read_table(
    source: Path | InputFile, is_header: HeaderPredicate, *, encoding: str | None = None, sheet: str | None = None
) -> Table:
    """Read a table. The format is detected from the content, because extensions are often wrong.

    Args:
        source: A file, or `-` for standard input.
        is_header: The test that identifies the header row.
        encoding: The text encoding. None detects it.
        sheet: The name of a workbook's sheet. None selects the first visible sheet with a matching header.

    Returns:
        The rows, with their positions in the file.

    Raises:
        InputError: The file is missing, empty, malformed or too large.
    """
    file = source if isinstance(source, InputFile) else InputFile.from_path(source)
    table_or_text = read_table_or_text(file.read(), file.name, is_header, encoding=encoding, sheet=sheet)
    if isinstance(table_or_text, Table):
        return table_or_text
    if is_json(table_or_text, file.name):
        unit, records = parse_records(table_or_text, file.name)
        return build_record_table(records, file.name, unit)
    return parse_delimited(table_or_text, file.name, is_header)


def read_table_or_text(
    content: bytes,
    source_name: str,
    is_header: HeaderPredicate,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table | str:
    """Parse a workbook or Parquet into a table, or decode any other content to text.

    `source_name` is the file's name. The other parameters and the errors are those of `read_table`.
    """
    if content.startswith(_WORKBOOK_SIGNATURES):
        from readair.io.excel_reader import parse_workbook

        return parse_workbook(content, source_name, is_header, sheet)
    if content.startswith(PARQUET_SIGNATURE) or source_name.lower().endswith(".parquet"):
        return _parse_parquet(content, source_name)
    text = _strip_code_fence(decode_text(content, source_name, encoding))
    if not text or text.isspace():
        raise build_empty_file_error(source_name)
    return text


def is_json(text: str, source_name: str) -> bool:
    """Return whether a file is JSON, by its content or its extension."""
    return looks_like_json(text) or source_name.lower().endswith(JSON_SUFFIXES)


def _strip_code_fence(text: str) -> str:
    """Remove the Markdown fence around text copied from a chatbot or a README, without changing line numbers."""
    opening_fence = _OPENING_CODE_FENCE.match(text)
    if opening_fence is None:
        return text
    trimmed_text = text.rstrip()
    if not trimmed_text.endswith((f"\n{_CODE_FENCE}", f"\r{_CODE_FENCE}")):
        return text
    return opening_fence["leading_whitespace"] + trimmed_text[opening_fence.end() : -len(_CODE_FENCE)]


def _parse_parquet(content: bytes, source_name: str) -> Table:
    """Parse Parquet, after checking its column count and its unpacked size."""
    try:
        validate_column_count(source_name, len(pl.read_parquet_schema(content)))
        SizeValidator(source_name, _PARQUET_LIMITS).validate_file(content)
        return Table(source_name, pl.read_parquet(content))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(
            f"the file is not Parquet that can be read ({error}).", location=source_name, hint="Export it again."
        ) from None
