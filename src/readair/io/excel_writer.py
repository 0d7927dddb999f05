"""Write xlsx workbooks of one sheet.

xlsxwriter, which `DataFrame.write_excel` also uses, makes several Python calls for each cell, and keeps the rows in
memory or in temporary files. Here polars formats the cells, and each chunk of rows goes directly into the archive.
"""

import zipfile
from collections.abc import Iterator
from io import BytesIO
from itertools import chain, islice, product
from pathlib import Path
from string import ascii_uppercase
from typing import BinaryIO

import polars as pl

from readair.errors import InputError
from readair.io.conversion import cast_to_text
from readair.io.excel_cells import NUMBER_FORMATS, format_cells
from readair.io.table import MAX_COLUMNS

MAX_DATA_ROWS = 1_048_575  # The header takes one more row.
MAX_CELL_CHARACTERS = 32_767

_WIDTH_SAMPLE_ROW_COUNT = 100
_COLUMN_PADDING = 2
_MAX_COLUMN_WIDTH = 60
_CELL_MARGIN_WIDTH = 0.7109375  # Five pixels, in characters of the default font.
_MAX_COLUMN_LETTERS = 3
_CHUNK_CELL_COUNT = 250_000
_MIN_CHUNK_ROW_COUNT = 256
_COMPRESSION_LEVEL = 2  # Higher levels take most of the time of a write.
_MAX_CELL_MARKUP_BYTES = 100
_MAX_ESCAPED_BYTES = len("_x0000_")

_XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SHEET_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_PACKAGE_NAMESPACE = "http://schemas.openxmlformats.org/package/2006"
_RELATIONSHIP_NAMESPACE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_MEDIA_TYPE_PREFIX = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_FIRST_CUSTOM_FORMAT_ID = 164
_FORMAT_CODES = dict(enumerate(NUMBER_FORMATS.values(), start=_FIRST_CUSTOM_FORMAT_ID))
_SHEET_MEMBER = "xl/worksheets/sheet1.xml"
_CONSTANT_MEMBERS = {
    "[Content_Types].xml": (
        f'<Types xmlns="{_PACKAGE_NAMESPACE}/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Default Extension="xml" ContentType="application/xml"/>'
        f'<Override PartName="/xl/workbook.xml" ContentType="{_MEDIA_TYPE_PREFIX}.sheet.main+xml"/>'
        f'<Override PartName="/xl/styles.xml" ContentType="{_MEDIA_TYPE_PREFIX}.styles+xml"/>'
        f'<Override PartName="/{_SHEET_MEMBER}" ContentType="{_MEDIA_TYPE_PREFIX}.worksheet+xml"/></Types>'
    ),
    "_rels/.rels": (
        f'<Relationships xmlns="{_PACKAGE_NAMESPACE}/relationships">'
        f'<Relationship Id="rId1" Type="{_RELATIONSHIP_NAMESPACE}/officeDocument" Target="xl/workbook.xml"/>'
        "</Relationships>"
    ),
    "xl/workbook.xml": (
        f'<workbook xmlns="{_SHEET_NAMESPACE}" xmlns:r="{_RELATIONSHIP_NAMESPACE}">'
        "<bookViews><workbookView/></bookViews>"
        '<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>'
    ),
    "xl/_rels/workbook.xml.rels": (
        f'<Relationships xmlns="{_PACKAGE_NAMESPACE}/relationships">'
        f'<Relationship Id="rId1" Type="{_RELATIONSHIP_NAMESPACE}/worksheet" Target="worksheets/sheet1.xml"/>'
        f'<Relationship Id="rId2" Type="{_RELATIONSHIP_NAMESPACE}/styles" Target="styles.xml"/></Relationships>'
    ),
    "xl/styles.xml": (
        f'<styleSheet xmlns="{_SHEET_NAMESPACE}"><numFmts count="{len(_FORMAT_CODES)}">'
        + "".join(f'<numFmt numFmtId="{key}" formatCode="{code}"/>' for key, code in _FORMAT_CODES.items())
        + '</numFmts><fonts count="1"><font><sz val="11"/><name val="Calibri"/><family val="2"/></font></fonts>'
        '<fills count="2"><fill><patternFill patternType="none"/></fill>'
        '<fill><patternFill patternType="gray125"/></fill></fills>'
        '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
        '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
        f'<cellXfs count="{len(_FORMAT_CODES) + 1}">'
        + "".join(
            f'<xf numFmtId="{key}" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>'
            for key in (0, *_FORMAT_CODES)
        )
        + '</cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
    ),
}
_FROZEN_HEADER_VIEW = (
    '<sheetViews><sheetView tabSelected="1" workbookViewId="0">'
    '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/><selection pane="bottomLeft"/>'
    "</sheetView></sheetViews>"
)


def validate_sheet_size(frame: pl.DataFrame, output_name: str) -> None:
    """Raise `InputError` if a sheet would truncate the rows, the columns or a cell of `frame`."""
    hint = "Write CSV or Parquet instead."
    if frame.height > MAX_DATA_ROWS or frame.width > MAX_COLUMNS:
        raise InputError(
            f"the table has {frame.height:,} rows and {frame.width:,} columns, and the limit of xlsx is "
            f"{MAX_DATA_ROWS:,} by {MAX_COLUMNS:,}.",
            location=output_name,
            hint=hint,
        )
    for texts in _iter_text_columns(frame):
        # Excel counts UTF-16 code units, so a character above U+FFFF counts twice.
        lengths = texts.str.len_chars() + texts.str.count_matches("[\U00010000-\U0010ffff]")
        row_index = (lengths > MAX_CELL_CHARACTERS).index_of(True)
        if row_index is not None:
            raise InputError(
                f"row {row_index + 1} of {texts.name!r} has {lengths[row_index]:,} characters, and the limit of an "
                f"xlsx cell is {MAX_CELL_CHARACTERS:,}.",
                location=output_name,
                hint=hint,
            )


def write_workbook(frame: pl.DataFrame, destination: Path | BinaryIO) -> None:
    """Write `frame` as one sheet with a frozen header. Text never becomes a formula or a hyperlink.

    Raises:
        OSError: The file cannot be written.
    """
    with zipfile.ZipFile(destination, "w", zipfile.ZIP_DEFLATED, compresslevel=_COMPRESSION_LEVEL) as archive:
        for name, xml in _CONSTANT_MEMBERS.items():
            archive.writestr(name, _XML_DECLARATION + xml)
        with archive.open(_SHEET_MEMBER, "w", force_zip64=_may_require_zip64(frame)) as stream:
            stream.writelines(_iter_sheet_xml(frame))


def serialize_workbook(frame: pl.DataFrame) -> bytes:
    """Return the file that `write_workbook` would write, built in memory.

    Raises:
        InputError: `frame` does not fit in a sheet.
    """
    validate_sheet_size(frame, "the workbook")
    buffer = BytesIO()
    write_workbook(frame, buffer)
    return buffer.getvalue()


def _iter_text_columns(frame: pl.DataFrame) -> Iterator[pl.Series]:
    """Yield the text of each column whose cells can be arbitrarily long."""
    return (cast_to_text(column) for column in frame if not (column.dtype.is_numeric() or column.dtype.is_temporal()))


def _may_require_zip64(frame: pl.DataFrame) -> bool:
    """Return whether the sheet can exceed the size of a plain zip member. Some spreadsheets cannot read ZIP64."""
    text_bytes = sum(int(texts.str.len_bytes().cast(pl.Int64).sum()) for texts in _iter_text_columns(frame))
    markup_bytes = _MAX_CELL_MARKUP_BYTES * (frame.height + 1) * frame.width
    return markup_bytes + _MAX_ESCAPED_BYTES * text_bytes > zipfile.ZIP64_LIMIT


def _iter_sheet_xml(frame: pl.DataFrame) -> Iterator[bytes]:
    """Yield the XML of the sheet in chunks."""
    yield f'{_XML_DECLARATION}<worksheet xmlns="{_SHEET_NAMESPACE}">'.encode()
    if not frame.width:
        yield b"<sheetData/></worksheet>"
        return
    column_letters = _list_column_letters(frame.width)
    widths = "".join(
        f'<col min="{number}" max="{number}" width="{width + _CELL_MARGIN_WIDTH}" customWidth="1"/>'
        for number, width in enumerate(map(_compute_column_width, frame), start=1)
    )
    header_cells = zip(column_letters, format_cells(pl.Series(frame.columns)), strict=True)
    header = "".join(f'<c r="{letters}1{cell}' for letters, cell in header_cells)
    yield (
        f'<dimension ref="A1:{column_letters[-1]}{frame.height + 1}"/>{_FROZEN_HEADER_VIEW}'
        f'<cols>{widths}</cols><sheetData><row r="1">{header}</row>'
    ).encode()
    chunk_row_count = max(_CHUNK_CELL_COUNT // frame.width, _MIN_CHUNK_ROW_COUNT)
    for offset in range(0, frame.height, chunk_row_count):
        yield _format_rows(frame.slice(offset, chunk_row_count), column_letters, first_row_number=offset + 2)
    yield b"</sheetData></worksheet>"


def _format_rows(chunk: pl.DataFrame, column_letters: list[str], first_row_number: int) -> bytes:
    """Format rows as XML. A null has no cell."""
    row_numbers = pl.int_range(first_row_number, first_row_number + chunk.height, eager=True).cast(pl.String)
    cells = pl.DataFrame({"row": row_numbers, **dict(zip(column_letters, map(format_cells, chunk), strict=True))})
    elements = cells.select(
        pl.format('<row r="{}">', "row"),
        *(pl.format(f'<c r="{letters}{{}}{{}}', "row", letters).alias(letters) for letters in column_letters),
    )
    # Text contains no NUL once it is escaped, so NUL can separate the cells.
    buffer = BytesIO()
    elements.write_csv(buffer, include_header=False, separator="\0", line_terminator="</row>", quote_style="never")
    return buffer.getvalue().replace(b"\0", b"")


def _list_column_letters(column_count: int) -> list[str]:
    """List the names of the first `column_count` columns of a sheet: `A` to `Z`, `AA` and so on."""
    names = chain.from_iterable(product(ascii_uppercase, repeat=size) for size in range(1, _MAX_COLUMN_LETTERS + 1))
    return list(map("".join, islice(names, column_count)))


def _compute_column_width(column: pl.Series) -> int:
    """Compute a width in characters that fits the column's name and its first cells."""
    cell_lengths = cast_to_text(column.head(_WIDTH_SAMPLE_ROW_COUNT)).str.len_chars().fill_null(0)
    max_length: int = max([len(column.name), *cell_lengths])
    return min(max_length + _COLUMN_PADDING, _MAX_COLUMN_WIDTH)
