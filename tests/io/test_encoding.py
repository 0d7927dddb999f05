import codecs

import pytest

from readair import InputError
from readair.io.encoding import decode_text, iter_lines

ENGLISH_LINES = "Ann: I’m furious 😡\nBo: Sorry, Zoë.\n".encode()
CHINESE_LINE = "甲：今天的天氣很好，我們一起去公園散步吧\n"
TRUNCATED_LINE = b"Ann: It" + "’".encode()[:-1] + b"\n"


@pytest.mark.parametrize(
    ("content", "line_number"),
    [
        pytest.param(ENGLISH_LINES * 10 + TRUNCATED_LINE, 21, id="last-line"),
        pytest.param(TRUNCATED_LINE + ENGLISH_LINES, 1, id="first-line"),
        pytest.param(ENGLISH_LINES + "😡".encode()[:2], 3, id="end-of-file"),
        pytest.param("It’s\n".encode() + TRUNCATED_LINE, 2, id="one-valid-character"),
        pytest.param(CHINESE_LINE.encode() + CHINESE_LINE.encode()[:-2] + b"\n", 2, id="chinese"),
        pytest.param(codecs.BOM_UTF8 + b"Hi\n\xe2\x80\n", 2, id="byte-order-mark"),
        pytest.param(b"Ann: Hi\n" * 300_000 + ENGLISH_LINES + TRUNCATED_LINE, 300_003, id="long-ascii-prefix"),
        pytest.param(ENGLISH_LINES * 50_000 + TRUNCATED_LINE + ENGLISH_LINES, 100_001, id="beyond-sample"),
        pytest.param(ENGLISH_LINES + "Bo: café\n".encode("cp1252"), 3, id="appended-cp1252-line"),
    ],
)
def test_decode_text_utf8_with_invalid_sequence_reports_line(content, line_number):
    with pytest.raises(InputError, match=r"(?i)is not utf-8") as exception_info:
        decode_text(content, "chat.txt")
    assert exception_info.value.location == f"chat.txt, line {line_number}"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        pytest.param("Ann: Café au lait? It’s déjà vu…\n", "cp1252", id="cp1252"),
        pytest.param("date,PM2.5 (µg/m³)\n2024-01-01,5\n", "cp1252", id="cp1252-units"),
        pytest.param("Ann: Er sagte „zu Fuß“.\n", "cp1252", id="cp1252-with-valid-utf8-pair"),
        pytest.param("Ann: Well, café…\n", "cp1252", id="cp1252-like-truncated-utf8"),
        pytest.param(CHINESE_LINE, "gb18030", id="gb18030"),
        pytest.param("日期,小时,站点,AQI\n2024-01-01,1,A,5\n", "gb18030", id="gb18030-with-valid-utf8-pairs"),
        pytest.param(CHINESE_LINE, "big5", id="big5"),
        pytest.param(CHINESE_LINE, "utf-16", id="utf-16"),
        pytest.param("Ann: I’m furious, Zoë.\n", "utf-16-le", id="utf-16-le"),
        pytest.param("Ann: I’m furious, Zoë.\n", "utf-16-be", id="utf-16-be"),
        pytest.param("Ann: I’m \ufffd 😡\n", "utf-8", id="utf-8"),
        pytest.param("Ann: I’m furious\n", "utf-8-sig", id="utf-8-sig"),
    ],
)
def test_decode_text_supported_encoding_is_detected(text, encoding):
    assert decode_text(text.encode(encoding), "chat.txt") == text


def test_decode_text_explicit_encoding_overrides_detection():
    assert decode_text("’".encode(), "chat.txt", "cp1252") == "â€™"


def test_decode_text_first_line_number_offsets_location():
    with pytest.raises(InputError, match="stream, line 7"):
        decode_text(TRUNCATED_LINE, "stream", "utf-8", first_line_number=7)


@pytest.mark.parametrize("encoding", ["klingon", "unicode-escape"])
def test_decode_text_unsupported_encoding_raises(encoding):
    with pytest.raises(InputError, match="no encoding"):
        decode_text(b"Hi", "chat.txt", encoding)


def test_iter_lines_unicode_separator_stays_in_line():
    assert list(iter_lines("a\u2028b\r\nc\rd")) == ["a\u2028b\r\n", "c\r", "d"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
def test_decode_text_first_accent_after_detection_sample_is_decoded(encoding):
    text = "id,text\n" * 140_000 + "1,Le café est déjà fermé\n"
    assert decode_text(text.encode(encoding), "in.csv") == text
