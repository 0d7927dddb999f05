"""Small files that share a table give the same transcripts as files that are read alone."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from readair.dialog.formats import file_batch, load_transcripts

CONTENTS = {
    "a/chat.txt": "Ann: Hi\nBo: Hello\nAnn: Bye",
    "b/chat.txt": "Customer: Hi\nAgent: Hello",
    "c.csv": "speaker,text\nAnn,Hi",
    "d.txt": "no speakers here\nor here",
    "e.txt": "31/05/2024, 10:01 - Ann: Hi\n31/05/2024, 10:02 - Bo: <Media omitted>",
    "f.txt": "Customer: Hi\nBo: Hello",
    "g.srt": "1\n00:00:01,000 --> 00:00:02,000\nAnn: Hi\n",
    "h.txt": "01/06/2024, 09:00 - Cy: Morning\n01/06/2024, 09:05 - Di: Hello",
}


def list_attributes(transcript):
    """Return the attributes of `transcript` except its frame, as values that support equality."""
    values = (vars(transcript) | {"frame": None, "conversations": list(transcript.conversations)}).values()
    return [(value.name, value.to_list()) if isinstance(value, pl.Series) else value for value in values]


@pytest.mark.parametrize("batch_file_count", [500, 3], ids=["one-batch", "several-batches"])
def test_load_transcripts_small_files_equal_files_read_alone(write_file, tmp_path, monkeypatch, batch_file_count):
    for name, content in CONTENTS.items():
        write_file(content, f"data/{name}")
    monkeypatch.setattr(file_batch, "_BATCH_FILE_COUNT", batch_file_count)
    actual = load_transcripts(tmp_path / "data", tasks=())
    monkeypatch.setattr(file_batch, "_MAX_FILE_CHARACTERS", 0)
    expected = load_transcripts(tmp_path / "data", tasks=())
    assert len(actual) == len(CONTENTS)
    for actual_transcript, expected_transcript in zip(actual, expected, strict=True):
        assert_frame_equal(actual_transcript.frame, expected_transcript.frame)
        assert list_attributes(actual_transcript) == list_attributes(expected_transcript)


def test_load_transcripts_files_of_one_format_build_one_table(write_file, monkeypatch):
    part_counts = []
    build_transcripts = file_batch.build_transcripts

    def record_parts(table, columns, tasks, parts):
        part_counts.append(len(parts))
        return build_transcripts(table, columns, tasks, parts)

    monkeypatch.setattr(file_batch, "build_transcripts", record_parts)
    load_transcripts([write_file("Ann: Hi\nBo: Hello", f"{number}.txt") for number in range(5)])
    assert part_counts == [5]
