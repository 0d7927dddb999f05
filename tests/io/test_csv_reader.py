import subprocess
import sys
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from readair import InputError
from readair.io import csv_reader

TOKENS = st.sampled_from(["a", "é", ",", ",", '"', '"x,y"', '""', "\n", "\n", "\r\n", "\r", " ", "'=1", "#"])


def parse_text(text):
    return csv_reader.parse_delimited(text, "in.csv", lambda cells: "text" in cells)


def get_rows_or_error(text):
    try:
        table = parse_text(text)
    except InputError as error:
        return str(error)
    return table.frame.cast(pl.String).rows(), table.line_numbers.to_list()


@pytest.mark.slow
@settings(max_examples=400)
@given(st.lists(TOKENS, max_size=25))
def test_parse_delimited_polars_path_matches_csv_module(tokens):
    text = "id,text,note\n" + "".join(tokens)
    with patch.multiple(csv_reader, _CHUNK_CHARACTER_COUNT=6, _CATEGORICAL_THRESHOLD_CHARACTERS=0):
        actual = get_rows_or_error(text)
    with patch.object(csv_reader, "_parse_with_polars", return_value=None):
        expected = get_rows_or_error(text)
    assert actual == expected


def test_parse_delimited_cell_over_default_field_limit_is_read():
    long_text = 'a 5" nail ' * 20_000
    assert parse_text(f"id,text\n1,{long_text}\n").frame["text"].to_list() == [long_text]


def test_parse_delimited_space_separated_table_is_split():
    assert parse_text("id  text  note\n1   Hi    a\n").frame.rows() == [("1", "Hi", "a")]


@pytest.mark.slow
def test_csv_reader_import_leaves_field_size_limit_unchanged():
    script = "import csv; limit = csv.field_size_limit(); import readair.io; print(csv.field_size_limit() == limit)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "True"


@pytest.mark.parametrize("last_row", ["", '7,a 5" nail,x\n'], ids=["polars", "polars-then-csv-module"])
def test_parse_delimited_categorical_columns_match_string_columns(last_row):
    text = "id,text,note\n" + "1,Hi,x\n" * 20 + ' , ,\n2,"",\'=1\n3,"a,b",a;\'=1\n' + "4,Hi,x\n" * 20 + last_row
    expected = get_rows_or_error(text)
    with patch.multiple(csv_reader, _CHUNK_CHARACTER_COUNT=100, _CATEGORICAL_THRESHOLD_CHARACTERS=0):
        assert parse_text(text).frame.dtypes == [pl.Categorical] * 3
        assert get_rows_or_error(text) == expected
