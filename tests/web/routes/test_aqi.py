"""The air-quality routes return what the CLI does."""

import json
import shutil
from typing import get_args

import polars as pl
import pytest
from helpers.air_quality import make_daily_readings
from helpers.paths import EXAMPLES_DIRECTORY

from readair import aqi
from readair.aqi.statistics.api import TableName

AIR_PATH = EXAMPLES_DIRECTORY / "synthetic-air.csv"
DUST_UPLOAD = {"file": ("air.csv", "date,Dust\n2024-01-01,80\n")}


@pytest.mark.parametrize("command", ["index", pytest.param("forecast", marks=pytest.mark.slow)])
def test_aqi_upload_matches_cli(client, cli, tmp_path, command):
    files = {"file": (f"../../{AIR_PATH.name}", AIR_PATH.read_bytes())}
    cli("aqi", command, AIR_PATH, "-o", tmp_path / "rows.jsonl")
    expected_rows = [json.loads(line) for line in (tmp_path / "rows.jsonl").read_text().splitlines()]

    assert client.post(f"/v1/aqi/{command}", files=files).json()["rows"] == expected_rows
    assert client.post(f"/v1/aqi/{command}?output=csv", files=files).text == cli("aqi", command, AIR_PATH).stdout


def test_index_json_rows_use_requested_standard(client):
    response = client.post("/v1/aqi/index", json={"rows": [{"PM2.5": 35.4}], "standard": "us"})
    assert response.json()["rows"][0]["aqi_value"] == 100


def test_index_zip_upload_applies_missing_and_timezone_fields(client, write_file, tmp_path):
    write_file("time,PM2.5\n2024-01-01T20:00Z,35\n2024-01-01T21:00Z,-77\n", "in/a.csv")
    write_file("time,NO2\n2024-01-01T20:00Z,200\n2024-01-01T21:00Z,off\n", "in/b.csv")
    shutil.make_archive(tmp_path / "air", "zip", tmp_path / "in")
    files = {"file": ("air.zip", (tmp_path / "air.zip").read_bytes())}
    response = client.post("/v1/aqi/index", files=files, data={"missing": "-77,off", "timezone": "+08:00"}).json()
    assert [row["aqi_value"] for row in response["rows"]] == [100, None, 100, None]
    assert "2024-01-02 to 2024-01-02 in +08:00" in response["messages"][-1]


@pytest.mark.parametrize("field", ["columns", "units"])
def test_index_unknown_role_error_names_the_field(client, field):
    response = client.post("/v1/aqi/index", json={"rows": [{"CO": 1}], field: {"dust": "ppm"}})
    assert response.status_code == 422
    assert f"got 'dust' in `{field}`" in response.json()["detail"]


def test_index_unknown_column_hint_names_the_columns_field(client):
    detail = client.post("/v1/aqi/index", files=DUST_UPLOAD).json()["detail"]
    assert '`columns={"pm25": "NAME"}`' in detail
    assert "--" not in detail


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param({"json": {"rows": [{"date": "2024-01-01", "Dust": 80}], "columns": {"pm25": "Dust"}}}, id="json"),
        pytest.param({"files": DUST_UPLOAD, "data": {"columns": '{"pm25": "Dust"}'}}, id="form"),
        pytest.param({"files": DUST_UPLOAD, "params": {"columns": '{"pm25": "Dust"}'}}, id="query"),
    ],
)
def test_index_columns_field_selects_the_column(client, arguments):
    assert client.post("/v1/aqi/index", **arguments).json()["rows"][0]["iaqi_pm25"] == 107


@pytest.mark.parametrize(("unit", "value"), [("ppm", 9.4), ("ppb", 9400)])
def test_index_units_field_converts_concentrations(client, unit, value):
    body = {"rows": [{"CO": value}], "units": {"co": unit}, "standard": "us"}
    assert client.post("/v1/aqi/index", json=body).json()["rows"][0]["iaqi_co"] == 100


@pytest.mark.parametrize("value", ["pm25=Dust", "[1]", '{"pm25": 1}', "[" * 5000], ids=["text", "list", "int", "deep"])
def test_index_invalid_columns_field_returns_422(client, value):
    response = client.post("/v1/aqi/index", files=DUST_UPLOAD, data={"columns": value})
    assert response.status_code == 422
    assert "columns" in response.json()["detail"]


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param({"json": {"rows": str(AIR_PATH)}}, id="json-rows"),
        pytest.param({"json": {"file": str(AIR_PATH)}}, id="json-file"),
        pytest.param({"data": {"file": str(AIR_PATH)}, "files": {"other": b"x"}}, id="form-file"),
    ],
)
def test_index_path_in_a_field_returns_422(client, arguments):
    assert client.post("/v1/aqi/index", **arguments).status_code == 422


@pytest.mark.slow
def test_forecast_weather_upload_matches_weather_columns(client):
    frame = make_daily_readings(100).with_columns(pl.col("date").cast(pl.String))
    files = {
        "file": frame.drop("wind speed").write_csv().encode(),
        "weather": frame.select("date", "wind speed").write_csv().encode(),
    }

    expected = client.post("/v1/aqi/forecast", json={"rows": frame.to_dicts(), "days": 2}).json()

    assert client.post("/v1/aqi/forecast", files=files, data={"days": 2}).json()["rows"] == expected["rows"]
    assert "wind speed" in expected["messages"][1]


def test_forecast_station_limit_counts_the_named_station_column(client):
    rows = [{"date": "2024-01-01", "PM2.5": 80, "Box": f"box {index}"} for index in range(501)]
    response = client.post("/v1/aqi/forecast", json={"rows": rows, "columns": {"station": "Box"}})
    assert response.status_code == 413
    assert "500 stations" in response.json()["detail"]


def test_forecast_options_match_python(client):
    readings = make_daily_readings(60).with_columns(station=pl.lit("A"))
    options = {"station": "a", "target": "pm25", "level": 95}
    response = client.post("/v1/aqi/forecast", files={"file": ("air.csv", readings.write_csv())}, data=options)
    assert [row["high"] for row in response.json()["rows"]] == aqi.forecast(readings, **options)["high"].to_list()


@pytest.mark.parametrize("table", get_args(TableName))
def test_stats_table_field_selects_the_table(client, table):
    readings = make_daily_readings(800)
    files = {"file": ("air.csv", readings.write_csv())}
    response = client.post("/v1/aqi/stats", files=files, data={"table": table, "output": "csv"})
    assert response.text == aqi.summarize(readings).get_table(table).write_csv()


def test_stats_html_output_is_the_report(client):
    response = client.post("/v1/aqi/stats?output=html", files={"file": ("air.csv", AIR_PATH.read_bytes())})
    assert response.headers["content-type"].startswith("text/html")
    assert "Air-quality statistics: air.csv" in response.text


def test_stats_over_station_year_limit_returns_413(client):
    rows = [
        {"date": f"{1950 + year}-01-0{1 + site % 9}", "PM2.5": 8, "site": site}
        for year in range(51)
        for site in range(100)
    ]
    response = client.post("/v1/aqi/stats", json={"rows": rows, "period": "daily"})
    assert (response.status_code, "5,000 station-years" in response.text) == (413, True)


def test_index_xlsx_output_keeps_formula_as_text(client):
    response = client.post("/v1/aqi/index", json={"rows": [{"PM2.5": 80, "note": "=1+1"}], "output": "xlsx"})
    assert pl.read_excel(response.content).select("note", "aqi_value").rows() == [("=1+1", 119)]
