"""E-mail messages (eml) and mailboxes (mbox), with a conversation for each thread."""

import codecs
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from readair.dialog.formats.base import Confidence, ParsedTurn, TurnFormatReader
from readair.dialog.formats.source import TextSource
from readair.dialog.formats.transcript import SourceDescription

if TYPE_CHECKING:
    from readair.dialog.formats.mail_message import Mail

_MBOX_SEPARATOR_PATTERN = re.compile(rb"^From \S+ .*\d:\d\d.*\n(?=[\w\-]+:)", re.MULTILINE)
_ESCAPED_FROM_PATTERN = re.compile(rb"^>(?=>*From )", re.MULTILINE)
_HEADER_BLOCK_PATTERN = re.compile(rb"(?:From .*\n)?(?:[\w\-]+:.*\n(?:[ \t].*\n)*)+")
_TRANSPORT_HEADER_PATTERN = re.compile(rb"^(?:message-id|mime-version|received):", re.IGNORECASE | re.MULTILINE)
_SENDER_HEADER_PATTERN = re.compile(rb"^from:", re.IGNORECASE | re.MULTILINE)
_REPLY_PREFIX_PATTERN = re.compile(r"(?:(?:re|aw|sv|antw|fwd?|wg|回复)(?:\[\d+\])? ?[:：]\s*)*", re.IGNORECASE)
_DETECTION_BYTE_COUNT = 50_000


class MailReader(TurnFormatReader):
    """Reads every file of `TextSource.collection` as bytes, because each message declares its own charset."""

    name = "email"
    aliases = ("eml", "mbox")
    suffixes = (".eml", ".mbox")
    timestamp_key = "time"

    def detect(self, source: TextSource) -> Confidence:
        """Return `NONE`, because the loader recognizes e-mail before it decodes a file (see `has_mail_headers`)."""
        return Confidence.NONE

    def describe_source(self, source: TextSource) -> SourceDescription:
        """Describe the order, which is that of the Date headers."""
        return SourceDescription(self.name, order="Date")

    def get_location_unit(self, source: TextSource) -> str:
        """Return `message`."""
        return "message"

    def iter_turns(self, source: TextSource) -> Iterator[ParsedTurn]:
        """Yield the messages of each thread in order of time. The first subject is the conversation's ID."""
        mails = list(_iter_mails(source))
        names_by_address = {mail.address: mail.name for mail in reversed(mails) if mail.address and mail.name}
        subject_counts: Counter[str] = Counter()
        for thread in _group_threads(mails):
            subject = _remove_reply_prefix(thread[0].subject) or "(no subject)"
            subject_counts[subject] += 1
            conversation_id = subject if subject_counts[subject] == 1 else f"{subject} ({subject_counts[subject]})"
            for mail in thread:
                if not mail.text:
                    source.skipped_counts["empty or automatic message"] += 1
                    continue
                speaker = names_by_address.get(mail.address) or mail.name or mail.address or None
                metadata = {"time": mail.time and mail.time.isoformat(), "address": mail.address or None}
                yield ParsedTurn(mail.number, speaker, mail.text, metadata, conversation_id)


def has_mail_headers(content: bytes) -> bool:
    """Return whether `content` starts like a mailbox, or with headers that only a mail program writes."""
    start = content[:_DETECTION_BYTE_COUNT].removeprefix(codecs.BOM_UTF8)
    headers = _HEADER_BLOCK_PATTERN.match(start)
    if headers is None or not _SENDER_HEADER_PATTERN.search(headers[0]):
        return False
    return bool(_MBOX_SEPARATOR_PATTERN.match(start) or _TRANSPORT_HEADER_PATTERN.search(headers[0]))


def _iter_mails(source: TextSource) -> Iterator[Mail]:
    """Parse the messages of all files, skipping further copies of a message."""
    # Every input imports this module, and only e-mail needs the slow imports of the parser.
    from readair.dialog.formats.mail_message import parse_mail

    seen_ids = set()
    mail_count = 0
    for file in source.collection.files:
        for message_number, content in enumerate(_split_mailbox(file.read()), start=1):
            location = f"{file.name}, message {message_number}"
            mail_count += 1
            mail = parse_mail(content, mail_count, source.options.encoding or "utf-8", location)
            if mail.message_id and mail.message_id in seen_ids:
                source.skipped_counts["duplicate message"] += 1
            else:
                seen_ids.add(mail.message_id)
                yield mail


def _split_mailbox(content: bytes) -> Iterator[bytes]:
    """Yield the messages of a mailbox, or the one message. `mailbox.mbox` cannot read an upload or an archive."""
    content = content.removeprefix(codecs.BOM_UTF8).lstrip()
    if b"\n" not in content:
        content = content.replace(b"\r", b"\n")
    if not content.startswith(b"From "):
        yield content
        return
    starts = sorted({0, *(separator.start() for separator in _MBOX_SEPARATOR_PATTERN.finditer(content))})
    for start, end in pairwise([*starts, len(content)]):
        yield _ESCAPED_FROM_PATTERN.sub(b"", content[start:end])


def _remove_reply_prefix(subject: str) -> str:
    """Remove prefixes such as `Re:`."""
    return _REPLY_PREFIX_PATTERN.sub("", subject, count=1)


def _group_threads(mails: Sequence[Mail]) -> list[list[Mail]]:
    """Group messages that share an ID. A reply without references joins the last such subject of its two parties."""
    if all(mail.time for mail in mails):
        mails = sorted(mails, key=_get_sort_key)
    parents = list(range(len(mails)))

    def find_root(index: int) -> int:
        """Find the index that represents a message's thread, shortening the path to it."""
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    indices_by_id: dict[str, int] = {}
    indices_by_subject: dict[tuple[str, frozenset[str]], int] = {}
    for index, mail in enumerate(mails):
        related_indices = [indices_by_id.setdefault(related_id, index) for related_id in mail.related_ids]
        subject = _remove_reply_prefix(mail.subject)
        subject_keys = [(subject, frozenset((mail.address, recipient))) for recipient in mail.recipients or ("",)]
        if subject != mail.subject and len(mail.related_ids) <= 1:
            related_indices += [indices_by_subject[key] for key in subject_keys if key in indices_by_subject]
        indices_by_subject.update(dict.fromkeys(subject_keys, index))
        for related_index in related_indices:
            parents[find_root(index)] = find_root(related_index)
    threads = defaultdict(list)
    for index, mail in enumerate(mails):
        threads[find_root(index)].append(mail)
    return [
        sorted(thread, key=_get_sort_key) if all(mail.time for mail in thread) else thread
        for thread in threads.values()
    ]


def _get_sort_key(mail: Mail) -> float:
    """Return the Unix time of a message that has a time."""
    return mail.time.timestamp() if mail.time else 0.0
