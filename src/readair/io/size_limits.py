"""Limit the unpacked size of zip, gzip, xlsx and Parquet files, which can be millions of times their stored size.

The readers and the server run the same checks, each with its own `SizeLimits`.
"""

import gzip
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import polars as pl

from readair.errors import InputError, format_quoted_list
from readair.io.xlsx_validation import count_shared_string_bytes, is_sheet, measure_used_range, parse_declared_range

PARQUET_SIGNATURE = b"PAR1"

_ZIP_SIGNATURE = b"PK\x03\x04"
_GZIP_SIGNATURE = b"\x1f\x8b"
_PACKED_SIGNATURES = (_ZIP_SIGNATURE, _GZIP_SIGNATURE, PARQUET_SIGNATURE)
_SIGNATURE_LENGTH = max(map(len, _PACKED_SIGNATURES))
_MAX_ARCHIVE_DEPTH = 3  # A workbook in a zip of zips.
_OFFICE_MEMBER = "[Content_Types].xml"
_CORRUPT_FILE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    OSError,
    UnicodeError,
    RuntimeError,
)


@dataclass(frozen=True)
class SizeLimits:
    """The limits on one file, including all files that are nested in it.

    Attributes:
        max_unpacked_bytes: The total of the unpacked members and of the text in Parquet and xlsx cells.
        max_cells: The cells of one sheet or Parquet file. Each item of a list counts as a cell.
        hint: How to correct a file that exceeds a limit.
        max_files: The members of one zip archive. None is unlimited.
        max_lines: The lines of a text file, or of the text files in one archive. None is unlimited.
        max_json_containers: The opening brackets and braces of the same text. None is unlimited.
        is_trusted: Whether to rely on the range that a sheet declares, and to decode nested Parquet columns.
            One nested cell can have billions of items, and its size is unknown until it is decoded.
    """

    max_unpacked_bytes: int
    max_cells: int
    hint: str
    max_files: int | None = None
    max_lines: int | None = None
    max_json_containers: int | None = None
    is_trusted: bool = True


class SizeLimitError(InputError):
    """A file exceeds one of its `SizeLimits`.

    Attributes:
        count: The amount that was counted before the check stopped.
        limit: The limit that `count` exceeds.
        unit: The plural noun for what was counted.
    """

    def __init__(self, message: str, count: int, limit: int, unit: str, *, location: object, hint: str) -> None:
        """Store the fields."""
        super().__init__(message, location=location, hint=hint)
        self.count = count
        self.limit = limit
        self.unit = unit


class SizeValidator:
    """A running total of the unpacked size of one file, which is checked before each part is unpacked.

    Args:
        source_name: The file's name, for error messages.
        limits: The limits to enforce.
        member_suffixes: The lowercase extensions of the zip members that will be read. None counts all members.
    """

    def __init__(self, source_name: str, limits: SizeLimits, member_suffixes: tuple[str, ...] | None = None) -> None:
        """Start with a total of 0 bytes."""
        self._source_name = source_name
        self._limits = limits
        self._member_suffixes = member_suffixes
        self._unpacked_bytes = 0

    def validate_file(self, content: bytes, depth: int = 0) -> None:
        """Validate a file of any format. A corrupt file passes, because its reader has the more specific message.

        Args:
            content: The stored bytes.
            depth: The number of archives that contain the file.

        Raises:
            SizeLimitError: The file exceeds a limit.
            InputError: A Parquet file has nested columns, and `limits.is_trusted` is false.
        """
        try:
            if content.startswith(_GZIP_SIGNATURE):
                content = self.decompress_gzip(content)
            if content.startswith(_ZIP_SIGNATURE):
                self._validate_archive(zipfile.ZipFile(BytesIO(content)), depth)
            elif content.startswith(PARQUET_SIGNATURE):
                self._validate_parquet(pl.scan_parquet(BytesIO(content)))
            else:
                self.validate_text(content)
        except InputError:  # A subclass of ValueError.
            raise
        except (*_CORRUPT_FILE_ERRORS, ValueError):
            return

    def validate_text(self, content: bytes) -> None:
        """Limit lines and JSON containers by counting bytes, because parsing millions of them takes gigabytes."""
        if self._limits.max_lines is not None:
            self._enforce_limit(max(content.count(b"\n"), content.count(b"\r")), self._limits.max_lines, "lines")
        if self._limits.max_json_containers is not None:
            container_count = content.count(b"[") + content.count(b"{")
            self._enforce_limit(container_count, self._limits.max_json_containers, "lists and objects")

    def decompress_gzip(self, content: bytes) -> bytes:
        """Decompress gzip, and raise `SizeLimitError` at the first byte that exceeds the limit."""
        remaining_bytes = self._limits.max_unpacked_bytes - self._unpacked_bytes
        unpacked_content = gzip.GzipFile(fileobj=BytesIO(content)).read(remaining_bytes + 1)
        self._add_unpacked_bytes(len(unpacked_content))
        return unpacked_content

    def _enforce_limit(self, count: int, limit: int | None, unit: str, description: str | None = None) -> None:
        """Raise `SizeLimitError` if `count` exceeds `limit`. `description` replaces the count in the message."""
        if limit is not None and count > limit:
            description = description or f"the file has at least {count:,} {unit}"
            message = f"{description}, and the limit is {limit:,} {unit}."
            raise SizeLimitError(message, count, limit, unit, location=self._source_name, hint=self._limits.hint)

    def _add_unpacked_bytes(self, byte_count: int) -> None:
        """Add `byte_count` to the running total, and enforce its limit."""
        self._unpacked_bytes += byte_count
        self._enforce_limit(self._unpacked_bytes, self._limits.max_unpacked_bytes, "bytes when unpacked")

    def _validate_archive(self, archive: zipfile.ZipFile, depth: int) -> None:
        """Validate a zip or Office file, and the files in it."""
        members = archive.infolist()
        self._enforce_limit(len(members), self._limits.max_files, "files")
        if self._member_suffixes is not None:
            is_office_file = _OFFICE_MEMBER in archive.namelist()
            suffixes = (".xml",) if is_office_file else self._member_suffixes
            members = [member for member in members if member.filename.lower().endswith(suffixes)]
        self._add_unpacked_bytes(sum(member.file_size for member in members))
        if depth >= _MAX_ARCHIVE_DEPTH:
            return
        shared_strings = b"".join(
            archive.read(member) for member in members if member.filename.lower().endswith("sharedstrings.xml")
        )
        has_text_limits = self._limits.max_lines is not None or self._limits.max_json_containers is not None
        texts = []
        for member in members:
            with suppress(*_CORRUPT_FILE_ERRORS):  # The members after a corrupt one can still be read.
                with archive.open(member) as stream:
                    signature = stream.read(_SIGNATURE_LENGTH)
                if signature.startswith(_PACKED_SIGNATURES):
                    self.validate_file(archive.read(member), depth + 1)
                elif is_sheet(member):
                    self._validate_sheet(archive.read(member), shared_strings)
                elif has_text_limits:
                    texts.append(archive.read(member))
        self.validate_text(b"".join(texts))

    def _validate_sheet(self, sheet_xml: bytes, shared_strings_xml: bytes) -> None:
        """Validate the rectangle that fastexcel allocates for a sheet, and the text that it copies into the cells."""
        declared_range = parse_declared_range(sheet_xml) if self._limits.is_trusted else None
        if declared_range is None or math.prod(declared_range) > self._limits.max_cells:
            row_count, column_count = measure_used_range(sheet_xml)
            description = f"a sheet extends to row {row_count:,} and column {column_count:,}"
            self._enforce_limit(row_count * column_count, self._limits.max_cells, "cells", description)
        self._add_unpacked_bytes(count_shared_string_bytes(sheet_xml, shared_strings_xml))

    def _validate_parquet(self, frame: pl.LazyFrame) -> None:
        """Validate the cell count of a Parquet file, and the text that its dictionary entries expand to."""
        schema = frame.collect_schema()
        nested_names = [name for name, dtype in schema.items() if dtype.is_nested()]
        if nested_names and not self._limits.is_trusted:
            raise InputError(
                f"the Parquet file has lists or records in {format_quoted_list(nested_names)}.",
                location=self._source_name,
                hint="Remove those columns, or use the command line.",
            )
        row_count = frame.select(pl.len()).collect().item()
        self._enforce_limit(row_count * len(schema), self._limits.max_cells, "cells")
        columns = [(pl.nth(index), dtype) for index, dtype in enumerate(schema.dtypes())]
        nested_leaves = [leaf for column in columns if column[1].is_nested() for leaf in _iter_leaves(*column)]
        flat_leaves = [column for column in columns if not column[1].is_nested()]
        item_count = _sum_aggregations(frame, [values.len() for values, _ in nested_leaves])
        self._enforce_limit(row_count * len(flat_leaves) + item_count, self._limits.max_cells, "cells")
        cell_sizes = [_build_size_expression(*leaf) for leaf in flat_leaves + nested_leaves]
        byte_counts = [sizes.cast(pl.Int64).sum() for sizes in cell_sizes if sizes is not None]
        self._add_unpacked_bytes(_sum_aggregations(frame, byte_counts))


def _iter_leaves(values: pl.Expr, dtype: Any) -> Iterator[tuple[pl.Expr, pl.DataType]]:
    """Yield an expression and a data type for each flat column inside a column of lists or records."""
    if isinstance(dtype, pl.List | pl.Array):
        yield from _iter_leaves(values.explode(), dtype.inner)
    elif isinstance(dtype, pl.Struct):
        for index, field in enumerate(dtype.fields):
            yield from _iter_leaves(values.struct[index], field.dtype)
    else:
        yield values, dtype


def _build_size_expression(values: pl.Expr, dtype: pl.DataType) -> pl.Expr | None:
    """Build the expression for the bytes of each text or binary cell. Return None for a type of fixed size."""
    if dtype == pl.String:
        return values.str.len_bytes()
    if dtype in (pl.Categorical, pl.Enum):
        return values.cat.len_bytes()
    return values.bin.size() if dtype == pl.Binary else None


def _sum_aggregations(frame: pl.LazyFrame, aggregations: list[pl.Expr]) -> int:
    """Evaluate scalar `aggregations` without holding all rows in memory, and return their sum."""
    totals = frame.select(aggregation.alias(str(index)) for index, aggregation in enumerate(aggregations))
    return sum(column.item() for column in totals.collect(engine="streaming"))
