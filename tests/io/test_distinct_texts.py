import polars as pl
import pytest

from readair import InputError, aqi
from readair.io.distinct_texts import DistinctTexts

READINGS = {
    "date": ["2024-05-01", "2024-05-01", "2024-05-02", "2024-05-02"],
    "hour": ["1", "2:00", "1", "2"],
    "station": ["b", None, " A", "a"],
    "PM2.5": ["75,5", "NA", None, "12"],
    "PM10": ["90", "-999", "80", "-"],
    "NO2": [None] * 4,
}


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Int64])
@pytest.mark.parametrize(
    ("cells", "expected_texts", "expected_lengths"),
    [(["22", None, "1", "22"], ["22", "1"], [2, None, 1, 2]), ([None], [], [None]), ([], [], [])],
    ids=["repeats", "null", "empty"],
)
def test_broadcast_gives_each_row_the_value_of_its_text(dtype, cells, expected_texts, expected_lengths):
    distinct = DistinctTexts(pl.Series(cells, dtype=pl.String).cast(dtype))
    assert distinct.texts.to_list() == expected_texts
    assert distinct.broadcast(distinct.texts.str.len_chars()).to_list() == expected_lengths


def test_assess_categorical_columns_match_string_columns():
    frame = pl.DataFrame(READINGS).cast(pl.String)
    expected, actual = aqi.assess(frame), aqi.assess(frame.cast(pl.Categorical))
    assert actual.frame.rows() == expected.frame.rows()
    assert actual.readings.timeline.stations.to_list() == [1, 1, 0, 0]


@pytest.mark.parametrize("column_name", ["date", "hour", "PM10"])
def test_index_invalid_categorical_cell_names_its_row(column_name):
    cells = [*READINGS[column_name][:2], "oops", "oops"]
    frame = pl.DataFrame(READINGS | {column_name: cells}).cast(pl.String).cast(pl.Categorical)
    with pytest.raises(InputError, match=r"row 3: .*'oops'"):
        aqi.index(frame)
