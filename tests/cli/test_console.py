import json

from readair.cli.console import print_json


def test_print_json_non_finite_number_prints_null(capsys):
    print_json({"scores": [float("nan"), float("inf"), 1.5]})
    assert json.loads(capsys.readouterr().out) == {"scores": [None, None, 1.5]}


def test_print_json_non_ascii_text_is_escaped_and_indented(capsys):
    print_json({"station": "\u202e成都"})
    assert capsys.readouterr().out == '{\n  "station": "\\u202e\\u6210\\u90fd"\n}\n'
