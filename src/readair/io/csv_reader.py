"""Parse CSV and TSV, with every cell as text.

No single library call reads the files that users have. `csv.Sniffer` fails on a title line and on a one-column file,
so the separator is chosen by the header that it produces. polars is fast, but misreads a quote inside an unquoted cell
(`a 5" nail`), which is common in chat. So polars parses the leading chunks in which every line is one well-formed row,
and the `csv` module parses the rest.
"""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import batched, islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from readair.errors import InputError
from readair.io.conversion import unescape_formulas
from readair.io.distinct_texts import DistinctTexts
from readair.io.encoding import iter_lines
from readair.io.headers import (
    HEADER_SEARCH_ROW_COUNT,
    HeaderPredicate,
    find_header_index,
    get_nonblank_cells,
    guess_header_index,
    log_skipped_titles,
)
from readair.io.table import Table, validate_column_count, validate_density

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"  # For a one-column file, in which commas are text.
_MIN_SPACE_SEPARATED_COLUMNS = 3
_MAX_FIELD_CHARACTERS = 2**31 - 1
_CHUNK_ROW_COUNT = 50_000
_CHUNK_CHARACTER_COUNT = 8_000_000
_CATEGORICAL_THRESHOLD_CHARACTERS = 100_000_000
_MAX_CELLS_PER_CHARACTER = 2
_LINE_NUMBER_COLUMN = "line"
_NONBLANK_PATTERN = r"[^\s\x1c-\x1f]"  # Matches where `str.strip` would leave a character.


class Layout(NamedTuple):
    """The separator and header position of delimited text.

    Attributes:
        separator: The character between cells.
        header_index: The index of the header in `rows`.
        rows: The first `HEADER_SEARCH_ROW_COUNT` rows.
        is_recognized: Whether the header was found by its column names, not guessed from its width.
    """

    separator: str
    header_index: int
    rows: list[list[str]]
    is_recognized: bool

    @property
    def header(self) -> list[str]:
        """The cells of the header row."""
        return self.rows[self.header_index]


class _UnclosedQuoteError(InputError):
    """A cell starts with a double quote and does not end with one."""


def detect_layout(text: str, is_header: HeaderPredicate) -> Layout:
    """Choose the separator that gives a header which satisfies `is_header`, and then the widest header."""
    layouts = []
    for separator in _SEPARATORS:
        rows = list(islice(create_csv_reader(iter_lines(text), separator), HEADER_SEARCH_ROW_COUNT)) or [[]]
        header_index = find_header_index(rows, is_header)
        if header_index is None:
            layouts.append(Layout(separator, guess_header_index(rows), rows, is_recognized=False))
        else:
            layouts.append(Layout(separator, header_index, rows, is_recognized=True))
    best_layout = max(
        layouts, key=lambda layout: (layout.is_recognized, len(get_nonblank_cells(layout.header)), len(layout.header))
    )
    return best_layout._replace(separator=_NO_SEPARATOR) if len(best_layout.header) == 1 else best_layout


def parse_delimited(text: str, source_name: str, is_header: HeaderPredicate) -> Table:
    """Parse text whose cells are separated by commas, tabs, semicolons, vertical bars or spaces.

    Args:
        text: The content of the file.
        source_name: The file's name, for messages.
        is_header: The test that identifies the header row.

    Returns:
        The non-blank rows below the header. Cells are text, and empty cells are null.

    Raises:
        InputError: A row is wider than the header, a quote is not closed, or the table is too wide or too sparse.
    """
    layout = detect_layout(text, is_header)
    if not layout.is_recognized and _is_space_separated(text, is_header):
        text = "\n".join("\t".join(line.split()) for line in iter_lines(text))
        layout = detect_layout(text, is_header)
    validate_column_count(source_name, len(layout.header))
    log_skipped_titles(layout.rows, layout.header_index, source_name)
    if layout.separator not in ("\t", _NO_SEPARATOR):
        return _parse_table(text, source_name, layout, use_quotes=True)
    # Many programs write TSV and one-column files without quoting, so a quote at the start of a cell can be text.
    unquoted_row_count = _count_unquoted_rows(text, layout)
    with suppress(_UnclosedQuoteError):
        table = _parse_table(text, source_name, layout, use_quotes=True)
        if unquoted_row_count in (None, table.frame.height):
            return table
    return _parse_table(text, source_name, layout, use_quotes=False)


def create_csv_reader(lines: Iterable[str], separator: str, **format_parameters: Any) -> Reader:
    """Create a `csv.reader` that accepts cells of any length."""
    # The limit is process-wide. It is not restored, because another thread may be parsing.
    csv.field_size_limit(_MAX_FIELD_CHARACTERS)
    return csv.reader(lines, delimiter=separator, **format_parameters)


def _is_space_separated(text: str, is_header: HeaderPredicate) -> bool:
    """Return whether spaces separate the cells, as in a table copied from a document."""
    rows = [line.split() for line in islice(iter_lines(text), HEADER_SEARCH_ROW_COUNT) if line.strip()]
    header_index = find_header_index(rows, is_header)
    if header_index is None:
        return False
    column_count = len(rows[header_index])
    return column_count >= _MIN_SPACE_SEPARATED_COLUMNS and all(len(row) == column_count for row in rows[header_index:])


def _count_unquoted_rows(text: str, layout: Layout) -> int | None:
    """Count the data rows of TSV in which every non-blank line is a complete row. Return None for other text."""
    if layout.separator != "\t":
        return None
    widths = [line.count("\t") + 1 for line in islice(iter_lines(text), layout.header_index, None) if line.strip()]
    return len(widths) - 1 if set(widths) == {len(layout.header)} else None


def _parse_table(text: str, source_name: str, layout: Layout, *, use_quotes: bool) -> Table:
    """Parse the rows below the header into a table. If `use_quotes` is false, quotes are ordinary characters."""
    schema = _build_schema(layout)
    if len(text) > _CATEGORICAL_THRESHOLD_CHARACTERS:
        # A string cell takes 16 bytes and a categorical cell 4, which matters for repetitive columns.
        sample = next(_iter_chunks(text, source_name, layout, schema, use_quotes=use_quotes), pl.DataFrame())
        schema |= {column.name: pl.Categorical for column in sample if 2 * column.n_unique() < len(column)}
    chunks = list(_iter_chunks(text, source_name, layout, schema, use_quotes=use_quotes))
    if not chunks:
        chunks.append(pl.DataFrame(schema={_LINE_NUMBER_COLUMN: pl.UInt32} | schema))
    line_numbers, *columns = pl.concat(chunks)
    header = unescape_formulas(pl.Series(layout.header, dtype=pl.String)).to_list()
    return Table.from_columns(source_name, header, columns, line_numbers, "line")


def _iter_chunks(
    text: str, source_name: str, layout: Layout, schema: dict[str, Any], *, use_quotes: bool
) -> Iterator[pl.DataFrame]:
    """Yield the non-blank data rows in chunks. The first column is the line number at which each row starts."""
    offset, line_number = _find_data_start(text, layout)
    while use_quotes and len(layout.header) > 1 and offset < len(text):
        end_offset = text.find("\n", offset + _CHUNK_CHARACTER_COUNT) + 1 or len(text)
        chunk_text = text[offset:end_offset]
        cells = _parse_with_polars(chunk_text, layout.separator, schema)
        if cells is None:
            break
        chunk = _drop_blank_rows(cells.with_row_index(_LINE_NUMBER_COLUMN, line_number))
        yield _unescape_chunk(chunk) if "'" in chunk_text else chunk
        offset = end_offset
        line_number += cells.height

    numbered_rows = _iter_csv_rows(iter_lines(text, offset), line_number, source_name, layout, use_quotes=use_quotes)
    for batch in batched(numbered_rows, _CHUNK_ROW_COUNT, strict=False):
        line_numbers, rows = zip(*batch, strict=True)
        cells = pl.DataFrame(list(zip(*rows, strict=True)), _build_schema(layout), orient="col")
        chunk = cells.select(pl.Series(_LINE_NUMBER_COLUMN, line_numbers, pl.UInt32), pl.all().replace("", None))
        yield _unescape_chunk(chunk).cast(schema)  # type: ignore[arg-type]


def _find_data_start(text: str, layout: Layout) -> tuple[int, int]:
    """Return the character offset and the 1-based line number after the header, which can span several lines."""
    reader = create_csv_reader(iter_lines(text), layout.separator)
    next(islice(reader, layout.header_index, None), None)
    offset = sum(map(len, islice(iter_lines(text), reader.line_num)))
    return offset, reader.line_num + 1


def _parse_with_polars(chunk_text: str, separator: str, schema: dict[str, Any]) -> pl.DataFrame | None:
    """Parse a chunk if each line is one row with quotes only around whole cells. Otherwise return None."""
    content = chunk_text if chunk_text.endswith("\n") else chunk_text + "\n"
    csv_bytes = f"{separator.join(schema)}\n{content}".encode()
    line_count = np.count_nonzero(np.frombuffer(csv_bytes, np.uint8) == ord("\n")) - 1  # Faster than `count`.
    # polars would pad short rows with no check of the table's density.
    if line_count * len(schema) > _MAX_CELLS_PER_CHARACTER * len(content):
        return None
    is_unquoted = '"' not in content and ("\r" not in content or content.count("\r") == content.count("\r\n"))
    if not is_unquoted and not _has_well_formed_lines(content, separator):
        return None
    try:
        cells = pl.read_csv(csv_bytes, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if cells.height != line_count:
        return None
    return cells if is_unquoted else cells.select(pl.when(pl.all() != "").then(pl.all()))


def _drop_blank_rows(chunk: pl.DataFrame) -> pl.DataFrame:
    """Remove the rows whose cells, other than the line number, are all empty or whitespace."""
    cells = chunk.drop(_LINE_NUMBER_COLUMN)
    # In most files, one column has text in every row, so the others need no search.
    full_column = next((column for column in cells if not column.has_nulls()), None)
    if full_column is not None:
        texts = DistinctTexts(full_column).texts if full_column.dtype == pl.Categorical else full_column
        if texts.str.contains(_NONBLANK_PATTERN).all():
            return chunk
    return chunk.filter(pl.any_horizontal(pl.col(cells.columns).cast(pl.String).str.contains(_NONBLANK_PATTERN)))


def _has_well_formed_lines(content: str, separator: str) -> bool:
    """Return whether every cell is on one line, and is either fully quoted or free of quotes."""
    cell_pattern = f'(?:"(?:[^"\\r\\n]|"")*"|[^"\\r\\n{separator}]*)'
    content_pattern = f"^(?:{cell_pattern}(?:[{separator}]{cell_pattern})*\\r?\\n)*$"
    return bool(pl.Series([content]).str.contains(content_pattern).item())


def _unescape_chunk(chunk: pl.DataFrame) -> pl.DataFrame:
    """Remove the apostrophes that the writer puts before formulas."""
    return chunk.with_columns(map(unescape_formulas, chunk.drop(_LINE_NUMBER_COLUMN)))


def _build_schema(layout: Layout) -> dict[str, Any]:
    """Build a schema of string columns that are named by index."""
    return {str(index): pl.String for index in range(len(layout.header))}


def _iter_csv_rows(
    lines: Iterator[str], first_line_number: int, source_name: str, layout: Layout, *, use_quotes: bool
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and cells of each non-blank row, padded to the header's width, using the `csv` module."""
    quoting = csv.QUOTE_MINIMAL if use_quotes else csv.QUOTE_NONE
    reader = create_csv_reader(lines, layout.separator, strict=True, quoting=quoting)
    column_count = len(layout.header)
    line_number = first_line_number
    padded_cell_count = 0
    present_cell_count = 0
    try:
        for cells in reader:
            if len(cells) > column_count and get_nonblank_cells(cells[column_count:]):
                raise InputError(
                    f"the row has {len(cells)} cells, and the header has {column_count}.",
                    location=f"{source_name}, line {line_number}",
                    hint=f"Put double quotes around any text that contains {layout.separator!r}.",
                )
            # In a one-column file, "" distinguishes an empty cell from an empty line.
            if any(map(str.strip, cells)) or (column_count == 1 and cells == [""]):
                padded_cell_count += column_count
                present_cell_count += len(cells)
                if len(cells) != column_count:
                    validate_density(source_name, padded_cell_count, present_cell_count)
                    cells = (cells + [""] * column_count)[:column_count]
                yield line_number, cells
            line_number = first_line_number + reader.line_num
    except csv.Error:
        raise _UnclosedQuoteError(
            "a cell opens with a double quote and does not end with one.",
            location=f"{source_name}, line {line_number}",
            hint='Close the quote, and double each quote inside the cell, as in "She said ""no"" today".',
        ) from None
