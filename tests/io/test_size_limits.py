import gzip
import zipfile
from dataclasses import replace
from io import BytesIO

import polars as pl
import pytest

from readair.io import sources
from readair.io.size_limits import SizeLimitError, SizeLimits, SizeValidator

LIMITS = SizeLimits(max_unpacked_bytes=100_000, max_cells=5000, hint="Split it.")
TEXT = "ab " * 20_000  # One copy is within LIMITS, and two copies are not.


def compress_members(members):
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def serialize_parquet(values, dtype=None):
    buffer = BytesIO()
    pl.Series("text", values, dtype).to_frame().write_parquet(buffer, statistics=False)
    return buffer.getvalue()


def serialize_shared_strings(cell_count):
    return compress_members(
        {
            "[Content_Types].xml": "",
            "xl/sharedStrings.xml": f"<sst><si><t>{TEXT[:20_000]}</t></si></sst>",
            "xl/worksheets/sheet1.xml": '<c r="A1" t="s"><v>0</v></c>' * cell_count,
        }
    )


PACKED_FILES = {
    "a.zip": compress_members({"a.csv": TEXT}),
    "a.gz": gzip.compress(TEXT.encode()),
    "a.parquet": serialize_parquet([TEXT]),
    "a.xlsx": serialize_shared_strings(2),
}


@pytest.mark.parametrize("name", PACKED_FILES)
def test_validate_file_nested_files_share_one_total(name):
    suffixes = (".csv", ".zip", ".gz", ".parquet", ".xlsx")
    content = PACKED_FILES[name]
    SizeValidator("in.zip", LIMITS, suffixes).validate_file(compress_members({name: content}))
    with pytest.raises(SizeLimitError, match=r"in\.zip: .* the limit is 100,000 bytes when unpacked\. Split it"):
        SizeValidator("in.zip", LIMITS, suffixes).validate_file(compress_members({name: content, f"b/{name}": content}))


def test_validate_file_corrupt_member_does_not_hide_later_members():
    content = compress_members({"a.zip": b"PK\x03\x04", "b.zip": compress_members({"a.csv": TEXT * 2})})
    with pytest.raises(SizeLimitError):
        SizeValidator("in.zip", LIMITS).validate_file(content)


@pytest.mark.parametrize(
    ("values", "dtype", "expected_unit"),
    [
        pytest.param([TEXT] * 2, None, "bytes", id="string"),
        pytest.param([TEXT] * 2, pl.Categorical, "bytes", id="categorical"),
        pytest.param([TEXT.encode()] * 2, None, "bytes", id="binary"),
        pytest.param([[{"id": 1, "content": TEXT}] * 2], None, "bytes", id="list-of-records"),
        pytest.param([[TEXT] * 2], pl.Array(pl.String, 2), "bytes", id="array"),
        pytest.param([1] * 5001, None, "cells", id="rows"),
        pytest.param([[[1] * 100] * 51], None, "cells", id="list-items"),
    ],
)
def test_validate_file_expanding_parquet_raises(values, dtype, expected_unit):
    with pytest.raises(SizeLimitError, match=expected_unit):
        SizeValidator("in.parquet", LIMITS).validate_file(serialize_parquet(values, dtype))


def test_list_input_files_inner_archives_over_total_raises(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_ARCHIVE_LIMITS", LIMITS)
    (tmp_path / "in.zip").write_bytes(compress_members(dict.fromkeys(["a.zip", "b.zip"], PACKED_FILES["a.zip"])))
    with pytest.raises(SizeLimitError):
        sources.list_input_files(tmp_path / "in.zip", [".csv"], lambda _: False)


def test_list_input_files_unread_members_are_not_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_ARCHIVE_LIMITS", replace(LIMITS, max_unpacked_bytes=100))
    (tmp_path / "in.zip").write_bytes(compress_members({"a.csv": "text", "video.mp4": TEXT}))
    files, _ = sources.list_input_files(tmp_path / "in.zip", [".csv"], lambda _: False)
    assert [file.read() for file in files] == [b"text"]


@pytest.mark.parametrize("command", [("dialog", "tag"), ("aqi", "index")], ids=" ".join)
def test_command_small_parquet_that_expands_to_18_gigabytes_is_rejected(cli, tmp_path, command):
    texts = pl.Series("text", ["ab " * 300_000], pl.Categorical).gather([0] * 20_000)
    texts.to_frame().write_parquet(tmp_path / "in.parquet", statistics=False)
    cli(*command, tmp_path / "in.parquet").assert_input_error("18,000,000,000 bytes when unpacked")
