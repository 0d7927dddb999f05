"""The terminal table of labelled turns, with three tasks."""

import polars as pl
import pytest

from readair.cli.renderers.turns import render_transcripts
from readair.dialog.formats import load_transcripts

TASKS = {"emotion": ["anger", "happiness"], "act": ["inform", "commissive"], "sentiment": ["negative", "positive"]}
TEXT = "I was charged twice for one ticket. This is ridiculous!"


@pytest.fixture
def render_lines(capsys, monkeypatch):
    """Provide a function that renders turns whose first label of each task has the probability in `confidence`."""

    def render_frame(frame, width, probabilities=False):
        monkeypatch.setenv("COLUMNS", str(width))
        predictions = {}
        for task, (first_label, second_label) in TASKS.items():
            predictions[f"pred_{task}"] = pl.lit(first_label)
            predictions[f"prob_{task}"] = pl.col("confidence")
            predictions[f"prob_{task}_{first_label}"] = pl.col("confidence")
            predictions[f"prob_{task}_{second_label}"] = 1 - pl.col("confidence")
        tagged_frame = frame.with_columns(**predictions)
        render_transcripts(load_transcripts(frame), tagged_frame, TASKS, probabilities=probabilities)
        return [line.rstrip() for line in capsys.readouterr().out.splitlines() if "─" not in line]

    return render_frame


def test_render_transcripts_at_80_columns_puts_labels_below_text(render_lines):
    frame = pl.DataFrame({"speaker": ["customer"], "text": TEXT, "confidence": 0.9})
    assert render_lines(frame, width=80, probabilities=True) == [
        "          Text",
        "Speaker     Emotion         Act              Sentiment",
        f"customer  {TEXT}",
        "            anger 90%       inform 90%       negative 90%",
        "            happiness 10%   commissive 10%   positive 10%",
    ]


def test_render_transcripts_at_120_columns_puts_labels_beside_text(render_lines):
    header, row = render_lines(pl.DataFrame({"speaker": ["customer"], "text": TEXT, "confidence": 0.9}), width=120)
    assert TEXT in row
    for title, prediction in [("Emotion", "anger 90%"), ("Act", "inform 90%"), ("Sentiment", "negative 90%")]:
        assert row.index(prediction) == header.index(title)


def test_render_transcripts_unsorted_rows_keep_their_predictions(render_lines):
    frame = pl.DataFrame({"turn": [2, 1], "text": ["second", "first"], "confidence": [0.7, 0.8]})
    _, *rows = render_lines(frame, width=120)
    assert [row.split()[:3] for row in rows] == [["first", "anger", "80%"], ["second", "anger", "70%"]]


def test_render_transcripts_shows_language_code_except_english(render_lines):
    frame = pl.DataFrame({"text": ["Hola", "Hello"], "language": ["es", "en"], "confidence": 0.9})
    output = "\n".join(render_lines(frame, width=130))
    assert "Hola [es]" in output
    assert "[en]" not in output
