"""Parse one e-mail message."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email import message_from_bytes
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.utils import getaddresses, parsedate_to_datetime
from functools import lru_cache
from typing import NamedTuple

from readair.dialog.formats.mail_text import extract_html_reply, extract_reply
from readair.dialog.formats.speakers import normalize_name
from readair.errors import InputError

_MESSAGE_ID_PATTERN = re.compile(r"<([^<>\s]+)>")
_MAX_CACHED_HEADERS = 256  # The messages of a thread repeat their addresses and subject.


class Mail(NamedTuple):
    """One parsed message. `number` is its 1-based position in the input, and `text` has no quotes or signature."""

    number: int
    message_id: str
    name: str
    address: str
    recipients: tuple[str, ...]
    subject: str
    time: datetime | None
    related_ids: tuple[str, ...]
    text: str


def parse_mail(content: bytes, number: int, default_charset: str, location: str) -> Mail:
    """Parse the message `content`, or raise an `InputError` with `location`."""
    try:
        message = message_from_bytes(content)
        mail = _extract_fields(message, number, default_charset)
    except RecursionError:
        raise InputError("the message's parts are nested too deeply.", location=location) from None
    if "From" not in message:
        raise InputError("the message has no From header.", location=location, hint="Save it again as eml or mbox.")
    return mail


def _extract_fields(message: Message, number: int, default_charset: str) -> Mail:
    """Extract the fields of `message`. An automatic reply has no text."""
    headers = {name.lower(): str(value) for name, value in message.raw_items()}
    (name, address), *_ = _parse_addresses(headers.get("from", "")) or [("", "")]
    if "@" not in address:
        name, address = headers.get("from", ""), ""
    recipients = _parse_addresses(headers.get("to", ""))
    id_headers = " ".join(headers.get(key, "") for key in ("message-id", "in-reply-to", "references"))
    related_ids = _MESSAGE_ID_PATTERN.findall(id_headers)
    if gmail_thread_id := headers.get("x-gm-thrid"):
        related_ids.append(gmail_thread_id)
    is_automatic = headers.get("auto-submitted", "").lower().startswith("auto-replied")
    return Mail(
        number=number,
        message_id=str(message.get("Message-ID", "")).strip(),
        name=_decode_header(name, default_charset),
        address=_decode_header(address, default_charset).lower(),
        recipients=tuple(recipient.lower() for _, recipient in recipients),
        subject=_decode_header(headers.get("subject", ""), default_charset),
        time=_parse_time(headers.get("date", "")),
        related_ids=tuple(related_ids),
        text="" if is_automatic else _extract_text(message, default_charset),
    )


@lru_cache(_MAX_CACHED_HEADERS)
def _parse_addresses(value: str) -> tuple[tuple[str, str], ...]:
    """Parse a header into pairs of a name and an address."""
    return tuple(getaddresses([value], strict=False))


def _decode_bytes(content: bytes, charset: str | None, default_charset: str) -> str:
    """Decode with the declared charset. One damaged message must not make a whole mailbox unreadable."""
    with suppress(LookupError, ValueError):
        return content.decode(charset or default_charset).encode(errors="replace").decode()
    try:
        return content.decode(default_charset, errors="replace")
    except LookupError:
        raise InputError(f"encoding must name a text encoding, got {default_charset!r}.") from None


@lru_cache(_MAX_CACHED_HEADERS)
def _decode_header(value: str, default_charset: str) -> str:
    """Decode the raw bytes and the encoded words (RFC 2047) of a header."""
    value = _decode_bytes(value.encode(errors="surrogateescape"), None, default_charset)
    with suppress(HeaderParseError, ValueError):
        value = "".join(
            part if isinstance(part, str) else _decode_bytes(part, charset or "raw-unicode-escape", default_charset)
            for part, charset in decode_header(value)
        )
    return normalize_name(value)


def _parse_time(value: str) -> datetime | None:
    """Parse a Date header, or return None if it is invalid. A time without an offset is in UTC."""
    try:
        time = parsedate_to_datetime(value)
    except ValueError, OverflowError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _extract_text(message: Message, default_charset: str) -> str:
    """Return the sender's words from the first plain-text part that has any, or else from an HTML part."""
    parts = list(_iter_body_parts(message))
    for content_type, extract in (("text/plain", extract_reply), ("text/html", extract_html_reply)):
        for part in parts:
            payload = part.get_payload(decode=True) if part.get_content_type() == content_type else None
            if isinstance(payload, bytes) and payload.strip():
                return extract(_decode_bytes(payload, part.get_content_charset(), default_charset))
    return ""


def _iter_body_parts(part: Message) -> Iterator[Message]:
    """Yield the leaf parts that are not attachments, without entering an attached message."""
    if part.get_content_disposition() == "attachment":
        return
    if not part.is_multipart():
        yield part
    elif part.get_content_maintype() == "multipart":
        for child in part.get_payload():
            if isinstance(child, Message):
                yield from _iter_body_parts(child)
