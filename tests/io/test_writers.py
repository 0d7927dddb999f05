import csv
import json
import re

import openpyxl
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from readair import InputError
from readair.io import read_table, write_table
from readair.io.conversion import build_column

SPECIAL_TEXT = st.text(st.sampled_from("=+-@'\",;\t\n a1.é好😀_x"), min_size=1, max_size=8).filter(str.strip)


def read_frame(path):
    return read_table(path, lambda cells: "text" in cells).frame


@pytest.mark.parametrize(
    "suffix", [".csv", ".tsv", pytest.param(".xlsx", marks=pytest.mark.slow), ".parquet", ".jsonl"]
)
@given(texts=st.lists(SPECIAL_TEXT, min_size=1, max_size=5))
def test_write_table_special_characters_round_trip(tmp_path_factory, suffix, texts):
    # A cell with a newline and a tab is indistinguishable from two rows of unquoted TSV.
    assume(suffix != ".tsv" or not any("\n" in text and "\t" in text for text in texts))
    frame = pl.DataFrame({"id": [f"r{index}" for index in range(len(texts))], "text": texts})
    path = tmp_path_factory.getbasetemp() / f"round-trip{suffix}"
    write_table(frame, path)
    assert read_frame(path).rows() == frame.rows()


def test_write_table_csv_escapes_formulas_but_not_numbers(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-2+cmd", "+x", "-5", "+1.5e3", "plain"]
    write_table(pl.DataFrame({"text": cells, "=n": -1.5}), tmp_path / "out.csv")
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["text", "'=n"]
    assert rows == [[cell, "-1.5"] for cell in ("'=1+1", "'@SUM(A1)", "'-2+cmd", "'+x", "-5", "+1.5e3", "plain")]


def test_write_table_xlsx_stores_text_as_strings(tmp_path):
    texts = ["=1+1", "{=A1}", "https://example.org", "<r>x</r>", "007"]
    write_table(pl.DataFrame({"text": texts}), tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [(text, "s", None) for text in texts]


def test_write_table_jsonl_mixed_values_round_trip(tmp_path):
    records = [{"text": "a", "meta": {"tags": [1, "x"]}, "id": 2**70}, {"text": "b", "meta": "none", "id": 1}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    write_table(read_frame(tmp_path / "in.jsonl"), tmp_path / "out.jsonl")
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == records


@pytest.mark.parametrize(
    "cells", [["x" * 32_768], pl.repeat("x", 1_048_576, eager=True)], ids=["long-cell", "too-many-rows"]
)
def test_write_table_xlsx_over_sheet_limit_raises(tmp_path, cells):
    with pytest.raises(InputError, match=r"out\.xlsx: .* limit"):
        write_table(pl.DataFrame({"text": cells}), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_write_table_unsupported_extension_raises(tmp_path):
    with pytest.raises(InputError, match=r"'\.docx' is not supported"):
        write_table(pl.DataFrame({"text": ["Hi"]}), tmp_path / "out.docx")


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize(
    "text", ["ok;=1+1;x", "\n=1+1", "a\r\n@SUM(A1)", "a\t+cmd", 'a;"=1+1"', "=1;-2+cmd", "a;'=1"], ids=repr
)
def test_write_table_formula_inside_cell_stays_text_with_any_separator(tmp_path, suffix, dtype, text):
    path = tmp_path / f"out{suffix}"
    write_table(pl.DataFrame({"id": "a", "text": pl.Series([text], dtype=dtype)}), path)
    fragments = re.split(r"[,;\t\r\n]", path.read_text())
    assert not [fragment for fragment in fragments if fragment.lstrip('"').startswith(tuple("=+-@"))]
    assert read_frame(path)["text"].to_list() == [text]


def test_write_table_jsonl_non_finite_numbers_become_null(tmp_path):
    infinity, nan = float("inf"), float("nan")
    columns = {"flat": [infinity, nan], "list": [[nan, 1.5], [-infinity]], "record": [{"x": infinity}, {"x": 1.0}]}
    frame = pl.DataFrame(columns).with_columns(build_column("mixed", [-infinity, "NaN"]))
    write_table(frame, tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text().splitlines() == [
        '{"flat": null, "list": [null, 1.5], "record": {"x": null}, "mixed": null}',
        '{"flat": null, "list": [null], "record": {"x": 1.0}, "mixed": "NaN"}',
    ]
