from datetime import date
from io import BytesIO

import openpyxl
import pytest

from readair import InputError
from readair.io.excel_reader import parse_workbook


def parse_saved_workbook(workbook, sheet=None):
    buffer = BytesIO()
    workbook.save(buffer)
    return parse_workbook(buffer.getvalue(), "in.xlsx", lambda cells: "text" in cells, sheet)


@pytest.fixture
def two_sheet_workbook():
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet("Chats")
    for row in (["Export"], [], ["day", "n", "text"], [date(2024, 5, 1), 3, "Hi"], [], [date(2024, 5, 2), 4, "007"]):
        sheet.append(row)
    return workbook


def test_parse_workbook_several_sheets_selects_sheet_with_header(two_sheet_workbook):
    table = parse_saved_workbook(two_sheet_workbook)
    assert table.frame.rows() == [(date(2024, 5, 1), 3, "Hi"), (date(2024, 5, 2), 4, "007")]
    assert table.format_location(1) == "in.xlsx, row 6"


def test_parse_workbook_empty_first_row_does_not_repeat_header():
    workbook = openpyxl.Workbook()
    workbook.active["B2"], workbook.active["B3"] = "text", "Hi"
    table = parse_saved_workbook(workbook)
    assert (table.frame.rows(), table.format_location(0)) == ([("Hi",)], "in.xlsx, row 3")


def test_parse_workbook_unknown_sheet_lists_sheet_names(two_sheet_workbook):
    with pytest.raises(InputError, match="'Sheet', 'Chats'"):
        parse_saved_workbook(two_sheet_workbook, sheet="Other")


def test_parse_workbook_no_cells_raises():
    with pytest.raises(InputError, match="empty"):
        parse_saved_workbook(openpyxl.Workbook())


@pytest.mark.parametrize(("sheet_name", "expected_text"), [(None, "visible"), ("Sheet", "hidden")])
def test_parse_workbook_hidden_sheet_is_read_only_by_name(sheet_name, expected_text):
    workbook = openpyxl.Workbook()
    for sheet, state in ((workbook.active, "hidden"), (workbook.create_sheet(), "visible")):
        sheet.append(["text"])
        sheet.append([state])
        sheet.sheet_state = state
    assert parse_saved_workbook(workbook, sheet_name).frame.rows() == [(expected_text,)]


def test_parse_workbook_error_values_and_uncomputed_formulas_stay_text():
    workbook = openpyxl.Workbook()
    expected_texts = ["#NAME?", "=) thanks & <bye>", 'say t="e"']
    for text in ["text", "#DIV/0!", *expected_texts]:
        workbook.active.append([text])
    assert parse_saved_workbook(workbook).frame["text"].to_list() == expected_texts
