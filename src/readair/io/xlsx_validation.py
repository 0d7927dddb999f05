"""Measure and repair the XML of xlsx sheets before fastexcel parses them.

fastexcel has no size limits, rejects a workbook that contains some error values, and drops formulas that have no
cached result. The repairs can be removed once it reads those cells.
"""

import re
import zipfile
import zlib
from collections import Counter
from io import BytesIO

_DIMENSION_SEARCH_BYTES = 4096
_LETTER_COUNT = 26

_DIMENSION = re.compile(rb"""<(?:\w+:)?dimension ref=["'][A-Z]+\d+:(?P<column>[A-Z]{1,4})(?P<row>\d{1,10})""")
_NONEMPTY_CELL = re.compile(rb"""\br=["'](?P<column>[A-Za-z]{1,4})(?P<row>\d{1,10})["'][^<>]{0,200}(?<!/)>""")
_SHARED_STRING_START = re.compile(rb"<(?:\w+:)?si[\s/>]")
_SHARED_STRING_CELL = re.compile(rb"""t=["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>(?P<index>\d{1,10})""")
_EMPTY_FORMULA_RESULT = re.compile(rb"</f><v(?: ?/>|></v>)")
_UNCOMPUTED_FORMULA_CELL = re.compile(
    rb"""<c(?P<attributes>(?: [rs]="\w+")*)><f>(?P<formula>[^<]*)</f><v(?: ?/>|></v>)"""
)
# fastexcel reads these six error values as empty cells, and rejects the workbook for any other.
_UNSUPPORTED_ERROR_TYPE = re.compile(
    rb"""t="e"(?=[^<>]*>(?:<f[^<>]*>(?:[^<]*</f>)?)?<v>#(?!N/A|DIV|VALUE|NULL|REF|NUM))"""
)


def repair_workbook(content: bytes) -> bytes:
    """Convert unsupported error values and uncomputed formulas to text.

    Pasting the message `- hi` into Excel gives `#NAME?`, and a program that writes `=) thanks` gives a formula.

    Args:
        content: The bytes of a workbook.

    Returns:
        The repaired workbook, or `content` if it needs no repair or is not a valid zip archive.
    """
    try:
        archive = zipfile.ZipFile(BytesIO(content))
        repaired_sheets = _repair_sheets(archive)
        return _copy_archive(archive, repaired_sheets) if repaired_sheets else content
    except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError:
        return content  # fastexcel reads an xls file, and reports a corrupt one.


def is_sheet(member: zipfile.ZipInfo) -> bool:
    """Return whether a member of a workbook's archive is a sheet."""
    return "worksheets/" in member.filename.lower()


def parse_declared_range(sheet_xml: bytes) -> tuple[int, int] | None:
    """Return the row and column counts that a sheet declares, or None if it declares none."""
    dimension = _DIMENSION.search(sheet_xml[:_DIMENSION_SEARCH_BYTES])
    return None if dimension is None else (int(dimension["row"]), _parse_column_number(dimension["column"]))


def measure_used_range(sheet_xml: bytes) -> tuple[int, int]:
    """Return the row and column counts of the rectangle that fastexcel allocates, however sparse the sheet is."""
    column_letters = {b""}
    row_count = 0
    for cell in _NONEMPTY_CELL.finditer(sheet_xml):
        column_letters.add(cell["column"].upper())
        row_count = max(row_count, int(cell["row"]))
    return row_count, max(map(_parse_column_number, column_letters))


def count_shared_string_bytes(sheet_xml: bytes, shared_strings_xml: bytes) -> int:
    """Count the bytes of a sheet's text once read. A workbook stores a string once, and each cell gets a copy."""
    string_sizes = [len(string_xml) for string_xml in _SHARED_STRING_START.split(shared_strings_xml)[1:]]
    cell_counts = Counter(map(int, _SHARED_STRING_CELL.findall(sheet_xml)))
    return sum(string_sizes[index] * count for index, count in cell_counts.items() if index < len(string_sizes))


def _repair_sheets(archive: zipfile.ZipFile) -> dict[str, bytes]:
    """Return the new XML of the sheets that need a repair, by member name."""
    repaired_sheets = {}
    for member in filter(is_sheet, archive.infolist()):
        sheet_xml = archive.read(member)
        if _EMPTY_FORMULA_RESULT.search(sheet_xml) or _UNSUPPORTED_ERROR_TYPE.search(sheet_xml):
            sheet_xml = _UNCOMPUTED_FORMULA_CELL.sub(rb'<c\g<attributes> t="str"><v>=\g<formula></v>', sheet_xml)
            repaired_sheets[member.filename] = _UNSUPPORTED_ERROR_TYPE.sub(b't="str"', sheet_xml)
    return repaired_sheets


def _copy_archive(archive: zipfile.ZipFile, replacements: dict[str, bytes]) -> bytes:
    """Copy a zip archive, with new content for the members in `replacements`."""
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as new_archive:
        for name in archive.namelist():
            new_archive.writestr(name, replacements[name] if name in replacements else archive.read(name))
    return buffer.getvalue()


def _parse_column_number(letters: bytes) -> int:
    """Convert uppercase column letters to a 1-based number: `A` is 1 and `AA` is 27."""
    column_number = 0
    for letter in letters:
        column_number = column_number * _LETTER_COUNT + letter - ord("A") + 1
    return column_number
