"""Read files as bytes, and decode bytes to text.

Evident UTF-8 needs no detection. For other content it is one `chardet.detect` call with a list of candidate encodings.
"""

import codecs
import re
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from readair.errors import InputError, format_option

STANDARD_INPUT = Path("-")

# Without a candidate list, chardet misdetects short files.
_UNICODE_ENCODINGS = ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-8")
_ALL_ENCODINGS = (*_UNICODE_ENCODINGS, "gb18030", "big5", "cp1252")
_NON_FILE_CODECS = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7")
_MAX_ENCODING_NAME_LENGTH = 40

_SAMPLE_BLOCK_BYTES = 65_536
_SAMPLE_BLOCK_COUNT = 16
# One valid 3-byte character, or three valid 2-byte characters, outweigh one invalid sequence.
_MIN_UTF8_SCORE_PER_ERROR = 3

# Binary data and UTF-16 have some of the other bytes: control characters, and those of a UTF-16 byte order mark.
_UTF8_TEXT_BYTES = b"\t\n\r" + bytes(range(0x20, 0xFE))

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def get_display_name(path: Path) -> str:
    """Return the name of `path` for messages, which is `standard input` for `-`."""
    return "standard input" if path == STANDARD_INPUT else str(path)


def build_empty_file_error(source_name: str) -> InputError:
    """Build the error for a file with no content."""
    return InputError("the file is empty.", location=source_name, hint="Check that it was saved.")


def read_bytes(path: Path) -> bytes:
    """Read a file, or standard input if `path` is `-`.

    Raises:
        InputError: The file is missing or unreadable, or contains only whitespace.
    """
    try:
        content = sys.stdin.buffer.read() if path == STANDARD_INPUT else path.read_bytes()
    except FileNotFoundError:
        raise InputError("no such file.", location=path, hint="Check the path.") from None
    except OSError as error:
        raise InputError(
            f"the file cannot be read ({error.strerror}).", location=path, hint="Check the path and its permissions."
        ) from None
    if not content or content.isspace():
        raise build_empty_file_error(get_display_name(path))
    return content


def decode_text(content: bytes, source_name: str, encoding: str | None = None, *, first_line_number: int = 1) -> str:
    """Decode bytes strictly, and remove any byte order mark.

    Args:
        content: The bytes to decode.
        source_name: The file's name, for error messages.
        encoding: A codec name. None detects UTF-8, UTF-16, GB18030, Big5 or Windows-1252.
        first_line_number: The line of the file at which `content` starts.

    Returns:
        The text.

    Raises:
        InputError: `content` is binary or invalid in its encoding, or `encoding` is unknown.
    """
    encoding = encoding or _detect_encoding(content)
    if encoding is None:
        raise InputError(
            "the file contains binary data, not text.", location=source_name, hint="Save it as CSV, xlsx or plain text."
        )
    try:
        if codecs.lookup(encoding).name in _NON_FILE_CODECS:
            raise LookupError(encoding)
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        # error.start indexes error.object, which for utf-8-sig excludes the byte order mark.
        line_number = first_line_number + error.object.count(b"\n", 0, error.start)
        invalid_bytes = error.object[error.start : error.end].hex(" ")
        raise InputError(
            f"the byte sequence {invalid_bytes} is not {encoding} text.",
            location=f"{source_name}, line {line_number}",
            hint=f"Correct the line and save the file as UTF-8, or pass {format_option('encoding')}.",
        ) from None
    except LookupError, ValueError:
        raise InputError(
            f"there is no encoding {encoding[:_MAX_ENCODING_NAME_LENGTH]!r}.",
            location=source_name,
            hint="Use a codec name such as utf-8 or cp1252.",
        ) from None


def iter_lines(text: str, start: int = 0) -> Iterator[str]:
    """Yield the lines of `text[start:]` with their line endings.

    `str.splitlines` also splits at characters that a message can contain, such as U+2028, and builds a list.
    """
    return (match[0] for match in _LINE.finditer(text, start))


def _detect_encoding(content: bytes) -> str | None:
    """Detect the encoding of `content`, or return None for binary data."""
    # chardet rules out UTF-8 at the first invalid byte, and nearly any bytes are valid Windows-1252. With the legacy
    # encodings as candidates, one truncated character would silently garble every other character of the file.
    is_unicode = content.isascii() or _is_mostly_utf8(content)
    if is_unicode and not content[: _SAMPLE_BLOCK_COUNT * _SAMPLE_BLOCK_BYTES].translate(None, _UTF8_TEXT_BYTES):
        return "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    import chardet  # Its import and first call take longer than tagging a conversation.

    candidates = _UNICODE_ENCODINGS if is_unicode else _ALL_ENCODINGS
    # The start of a file distinguishes the Unicode encodings, but its only legacy character can be anywhere.
    max_bytes = _SAMPLE_BLOCK_COUNT * _SAMPLE_BLOCK_BYTES if is_unicode else len(content) + 1
    result = chardet.detect(
        content, include_encodings=candidates, no_match_encoding=candidates[-1], max_bytes=max_bytes
    )
    return result["encoding"]


def _is_mostly_utf8(content: bytes) -> bool:
    """Return whether a sample has more valid multi-byte UTF-8 than text in another encoding has by chance."""
    blocks = (content[start : start + _SAMPLE_BLOCK_BYTES] for start in range(0, len(content), _SAMPLE_BLOCK_BYTES))
    sample = b"".join(islice((block for block in blocks if not block.isascii()), _SAMPLE_BLOCK_COUNT))
    valid_text = sample.decode("utf-8", "ignore")
    error_count = len(sample.decode("utf-8", "replace")) - len(valid_text)
    character_count = len(valid_text) - len(valid_text.encode("ascii", "ignore"))
    continuation_byte_count = len(valid_text.encode()) - len(valid_text)
    # Characters of 2, 3 and 4 bytes score 1, 3 and 5, because GB18030 and Big5 often form the short ones by chance.
    score = 2 * continuation_byte_count - character_count
    return score > 0 and score >= _MIN_UTF8_SCORE_PER_ERROR * error_count
