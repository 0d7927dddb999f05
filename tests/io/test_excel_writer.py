"""Workbooks as openpyxl and fastexcel read them."""

import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from io import BytesIO

import fastexcel
import openpyxl
import polars as pl
import pytest

from readair.io import excel_writer
from readair.io.conversion import build_column
from readair.io.excel_writer import serialize_workbook

MOMENT = datetime(2024, 5, 1, 13, 45, 10, 250_000)
MIXED_VALUES = [1, "1", 2.5, True, {"a": [1]}, 2**70, None]
EXPECTED_MIXED_VALUES = [1, "1", 2.5, True, '{"a": [1]}', str(2**70), None]


def load_sheet(frame):
    return openpyxl.load_workbook(BytesIO(serialize_workbook(frame))).active


@pytest.mark.parametrize(
    ("column", "expected_values"),
    [
        pytest.param(pl.Series([True, None, False]), [True, None, False], id="boolean"),
        pytest.param(pl.Series([-3, 10**15 - 1, -(10**15)]), [-3, 10**15 - 1, str(-(10**15))], id="integer"),
        pytest.param(pl.Series([0.1 + 0.2, 1e300, 1e-9, 2.0]), [0.1 + 0.2, 1e300, 1e-9, 2], id="float"),
        pytest.param(pl.Series([float("nan"), None, float("-inf")]), ["nan", None, "-inf"], id="non-finite"),
        pytest.param(pl.Series([Decimal("1.5"), Decimal(10**16)]), [1.5, f"{10**16}.0"], id="decimal"),
        pytest.param(pl.Series([date(1900, 3, 1), date(1900, 2, 28)]), [datetime(1900, 3, 1), "1900-02-28"], id="date"),
        pytest.param(pl.Series([MOMENT], dtype=pl.Datetime("ns")), [MOMENT], id="datetime"),
        pytest.param(pl.Series([MOMENT.replace(tzinfo=UTC)]), [f"{MOMENT}+00:00"], id="time-zone"),
        pytest.param(pl.Series([time(13, 45), time()]), [time(13, 45), time()], id="time"),
        pytest.param(pl.Series([timedelta(hours=1), None]), ["1:00:00", None], id="duration"),
        pytest.param(pl.Series([" a\n", "<&>", '好😀"', "007"]), [" a\n", "<&>", '好😀"', "007"], id="text"),
        pytest.param(pl.Series(["a", None], dtype=pl.Categorical), ["a", None], id="categorical"),
        pytest.param(pl.Series([["<a>"], None]), ['["<a>"]', None], id="list"),
        pytest.param(pl.Series([None]), [None], id="null"),
        pytest.param(build_column("", MIXED_VALUES), EXPECTED_MIXED_VALUES, id="mixed"),
        pytest.param(pl.Series([MOMENT, Decimal("1.5"), "a"], dtype=pl.Object), [MOMENT, 1.5, "a"], id="object"),
    ],
)
def test_serialize_workbook_keeps_values_and_types(column, expected_values):
    values = [cell.value for cell in load_sheet(pl.DataFrame({"value": column, "id": 1}))["A"][1:]]
    assert [(value, type(value)) for value in values] == [(value, type(value)) for value in expected_values]


def test_serialize_workbook_control_characters_and_escape_sequences_round_trip():
    texts = ["a\r\nb", "\x00\x1b", "_x0041_", "_x0041_x0042_", "_x0041\r", "_xyz"]
    content = serialize_workbook(pl.DataFrame({"text": texts}))
    openpyxl.load_workbook(BytesIO(content))  # Its parser rejects characters that XML forbids.
    assert fastexcel.read_excel(content).load_sheet(0).to_polars()["text"].to_list() == texts


def test_serialize_workbook_sets_formats_widths_and_frozen_header():
    sheet = load_sheet(pl.DataFrame({"a": MOMENT.date(), "b": MOMENT, "c": MOMENT.time(), "<d>": "x" * 100}))
    assert [cell.value for cell in sheet[1]] == ["a", "b", "c", "<d>"]
    assert [cell.number_format for cell in sheet[2]] == ["yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "hh:mm:ss", "General"]
    assert [int(sheet.column_dimensions[letter].width) for letter in "AD"] == [12, 60]
    assert sheet.freeze_panes == "A2"


@pytest.mark.parametrize(("row_count", "column_count"), [(0, 0), (0, 2), (7, 30)])
def test_serialize_workbook_chunks_keep_cell_positions(monkeypatch, row_count, column_count):
    monkeypatch.setattr(excel_writer, "_CHUNK_CELL_COUNT", 1)
    monkeypatch.setattr(excel_writer, "_MIN_CHUNK_ROW_COUNT", 3)
    frame = pl.DataFrame({f"c{index}": range(index, index + row_count) for index in range(column_count)})
    assert list(load_sheet(frame).values)[1:] == frame.rows()


def test_serialize_workbook_over_zip_limit_is_readable(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 5000)
    assert load_sheet(pl.DataFrame({"text": ["&" * 2000]}))["A2"].value == "&" * 2000


def test_serialize_workbook_does_not_modify_frame():
    frame = pl.DataFrame({"text": ["<a>"]})
    serialize_workbook(frame)
    assert frame.item() == "<a>"
