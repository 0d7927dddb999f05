"""The OpenAPI document is stable, self-contained and accurate."""

import dataclasses
import re
import subprocess
import sys
from pathlib import Path

import pytest

from readair import aqi, dialog


def test_openapi_operation_ids_are_the_released_ones(app):
    operations = [operation for methods in app.openapi()["paths"].values() for operation in methods.values()]
    assert [operation["operationId"] for operation in operations] == [
        "tag_v1_dialog_tag_post",
        "tag_file_v1_dialog_tag_file_post",
        "report_v1_dialog_report_post",
        "summarize_v1_dialog_summarize_post",
        "index_v1_aqi_index_post",
        "forecast_v1_aqi_forecast_post",
        "stats_v1_aqi_stats_post",
        "health_health_get",
    ]


def test_openapi_references_resolve_to_components(client):
    response = client.get("/openapi.json")
    references = set(re.findall(r'"\$ref":"([^"]+)"', response.text))
    assert "#/components/schemas/RequestTurn" in references
    assert references <= {f"#/components/schemas/{name}" for name in response.json()["components"]["schemas"]}


@pytest.mark.parametrize(
    ("path", "options_type"),
    [
        ("/v1/dialog/tag-file", dialog.ReadOptions),
        ("/v1/dialog/report", dialog.ReadOptions),
        ("/v1/aqi/index", aqi.ReadOptions),
        ("/v1/aqi/forecast", aqi.ReadOptions),
    ],
)
def test_openapi_upload_route_has_every_read_option(app, path, options_type):
    schema = app.openapi()["paths"][path]["post"]["requestBody"]["content"]["multipart/form-data"]["schema"]
    assert {field.name for field in dataclasses.fields(options_type)} <= set(schema["properties"])
    assert schema["required"] == ["file"]


@pytest.mark.slow
def test_openapi_fuzzed_requests_get_documented_responses(server_url, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server_url}/openapi.json", "--checks", checks]
    flags = ["--phases", "examples,fuzzing", "--max-examples", "40", "--seed", "0", "--suppress-health-check", "all"]
    result = subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-4000:]
