"""Tests of reading turns from a stream."""

from io import BytesIO

from readair.dialog.formats.stream import StreamReader


def test_stream_reader_mixed_lines_yields_turns():
    stream = BytesIO(b'Ann: Hi\n\nstill me\n{"speaker": "Bo", "text": "Hello"}\n')
    turns = [(turn.speaker, turn.text) for turn in StreamReader(stream, "input")]
    assert turns == [("Ann", "Hi"), ("Ann", "still me"), ("Bo", "Hello")]


def test_stream_reader_invalid_utf8_logs_line_number_and_continues(caplog):
    reader = StreamReader(BytesIO(b"Ann: Hi\nBo: caf\xe9\nAnn: Bye\n"), "input")
    assert [turn.text for turn in reader] == ["Hi", "Bye"]
    assert reader.invalid_line_count == 1
    assert "input, line 2" in caplog.text
