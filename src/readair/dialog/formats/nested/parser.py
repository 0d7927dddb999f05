"""Convert the records of a known layout to turns."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from readair.dialog.content import get_part_text, list_content_parts
from readair.dialog.formats.base import ParsedTurn, select_scalar_fields
from readair.dialog.formats.cues import Cue, merge_cues
from readair.dialog.formats.nested.conversations import (
    MessageList,
    has_message_records,
    iter_message_lists,
    select_messages,
)
from readair.dialog.formats.nested.decoders import TEXT_DECODERS, User
from readair.dialog.formats.nested.layouts import Layout, Rule
from readair.dialog.formats.nested.paths import compile_getter, get_value, list_items
from readair.dialog.formats.nested.records import RecordStream
from readair.dialog.roles import NON_SPEECH_ROLES, ROLES_BY_NAME, TOOL_MESSAGE, parse_role
from readair.errors import InputError

TIME_KEY = "time"
ORDER_KEY = "__order__"  # A temporary column.

_SPEAKER_KEYS = ("speaker", "name", "role", "from", "author", "sender")
_TOOL_CALL_PATHS = ("tool_calls", "function_call", "data.tool_calls", "kwargs.tool_calls")
_TOOL_PART_KEYS = frozenset(("functionCall", "functionResponse", "function_call", "function_response"))


class LayoutParser:
    """Parses one input, which may span several files.

    Attributes:
        layout: The layout.
        skipped_counts: The number of messages without a row, by noun.
        unlabelled_counts: The number of messages whose row gets no labels, by noun.
    """

    def __init__(self, layout: Layout) -> None:
        """Compile the layout's paths."""
        self.layout = layout
        self.skipped_counts: Counter[str] = Counter()
        self.unlabelled_counts: Counter[str] = Counter()
        self._users: dict[str, User] = {}
        self._id_counts: Counter[str] = Counter()
        self._ids_by_history: dict[int, str | None] = {}
        self._decode = TEXT_DECODERS[layout.decoder] if layout.decoder else None
        self._standard_keys = frozenset((*_SPEAKER_KEYS, *layout.text))
        self._get_content = compile_getter(layout.text, scalar_only=False)
        self._get_speaker = compile_getter(layout.speaker)
        self._get_role = compile_getter(layout.role)
        self._get_user_id = compile_getter(layout.user_id)
        self._get_conversation_id = compile_getter(layout.conversation)
        self._get_thread_id = compile_getter(layout.thread)
        columns = {TIME_KEY: layout.time, ORDER_KEY: layout.order if layout.order != layout.time else ()}
        columns |= {name: (path,) for name, path in layout.columns.items()}
        self._column_getters = [(name, compile_getter(paths)) for name, paths in columns.items() if paths]

    def add_users(self, users: Iterable[Any]) -> None:
        """Add entries to the table of users."""
        get_name = compile_getter(self.layout.user_name)
        for user in users:
            if isinstance(user, dict):
                self._users[str(user.get("id"))] = User(_format_optional(get_name(user)), parse_role(user.get("role")))

    def iter_turns(self, stream: RecordStream) -> Iterator[ParsedTurn]:
        """Yield the turns of one file or table, in the order of the source.

        Raises:
            InputError: A record has no list of messages, or a message is malformed.
        """
        if not has_message_records(self.layout, stream.sample):
            for record_number, record in stream.records:
                yield from self._iter_record_turns(stream, record_number, record)
        elif self.layout.start:
            segments = [record for _, record in stream.records]
            yield from self._iter_cue_turns(stream.name, segments, stream.default_conversation_id)
        else:
            for number, record in stream.records:
                for message in select_messages(self.layout, {}, [record]):
                    if not self._is_valid_message(message):
                        raise _build_message_error(stream.format_location(number))
                    if turn := self._parse_message(message, number, stream.default_conversation_id, {}, stream):
                        yield turn

    def _iter_record_turns(self, stream: RecordStream, number: int, record: Any) -> Iterator[ParsedTurn]:
        """Yield the turns of each conversation in `record`."""
        layout = self.layout
        location = stream.format_location(number)
        self.add_users(list_items(record, layout.users))
        message_list = None
        for message_list in iter_message_lists(layout, record):
            self.add_users(list_items(message_list.fields, layout.users))
            conversation_id = self._create_conversation_id(stream, number, message_list)
            if layout.start:
                yield from self._iter_cue_turns(location, message_list.messages, conversation_id)
                continue
            fields = select_scalar_fields(message_list.fields, layout.id) if layout.keeps_fields else {}
            for column_name, path in layout.conversation_columns.items():
                if (value := compile_getter((path,))(message_list.fields)) is not None:
                    fields[column_name] = value
            turns = []
            for message_number, item in enumerate(message_list.messages, start=1):
                message = self._wrap_string(item) if isinstance(item, str) else item
                if not self._is_valid_message(message):
                    raise _build_message_error(f"{location}, message {message_number}")
                if turn := self._parse_message(message, number, conversation_id, fields, stream):
                    turns.append(turn)
            yield from self._remove_repeated_history(turns) if layout.repeats_history else turns
        if message_list is None:
            if layout.is_generic:
                raise InputError(
                    "the record has no list of messages.", location=location, hint='Write it as {"messages": [...]}.'
                )
            self.skipped_counts["empty record"] += 1

    def _wrap_string(self, text: str) -> dict[str, Any]:
        """Convert a message that is only a string to an object."""
        return {self.layout.text[0]: text, "role": self.layout.default_speaker}

    def _is_valid_message(self, message: Any) -> bool:
        """Return whether `message` is an object. In the generic layout it must also have a key for its text."""
        if not isinstance(message, dict):
            return False
        if not self.layout.is_generic or not message.keys().isdisjoint(self.layout.text):
            return True
        return _has_tool_call(message) or _match_rules(self.layout.skip, message) is not None

    def _create_conversation_id(self, stream: RecordStream, record_number: int, message_list: MessageList) -> str:
        """Return a conversation's ID. A vendor's repeated ID continues a conversation; any other is numbered."""
        own_id = compile_getter(self.layout.id)(message_list.fields)
        if self.layout.is_generic:
            base_id = (message_list.key or str(record_number)) if own_id is None else str(own_id)
        elif own_id is not None:
            return self._decode_name(str(own_id))
        else:
            base_id = stream.default_conversation_id
        self._id_counts[base_id] += 1
        occurrence = self._id_counts[base_id]
        return base_id if occurrence == 1 else f"{base_id} ({occurrence})"

    def _parse_message(
        self, message: dict[str, Any], number: int, conversation_id: str, fields: dict[str, Any], stream: RecordStream
    ) -> ParsedTurn | None:
        """Parse one message, or count it as skipped and return None."""
        layout = self.layout
        role_name = str(self._get_role(message)).lower() if layout.role else ""
        if layout.roles:
            role_name = _match_rules(layout.roles, message) or role_name
        if noun := NON_SPEECH_ROLES.get(role_name) or _match_rules(layout.skip, message):
            self.skipped_counts[noun] += 1
            return None
        text = self._parse_text(message)
        if text is None:
            return None
        speaker = self._get_speaker(message)
        role = ROLES_BY_NAME.get(role_name)
        if layout.user_id and (user_id := self._get_user_id(message)) is not None:
            name, user_role = self._users.get(str(user_id)) or (None, None)
            if name is None and speaker is not None:
                self._users[str(user_id)] = User(str(speaker), user_role)
            speaker = name or speaker or user_id
            role = role or user_role
        metadata = fields | select_scalar_fields(message, self._standard_keys) if layout.keeps_fields else {**fields}
        for column_name, get_column_value in self._column_getters:
            if (value := get_column_value(message)) is not None:
                metadata[column_name] = value
        if layout.conversation and (own_id := self._get_conversation_id(message)) is not None:
            conversation_id = str(own_id)
        if layout.thread and (thread_id := self._get_thread_id(message)) is not None:
            conversation_id = f"{stream.directory_prefix}thread {thread_id}"
        if layout.unlabelled and (noun := _match_rules(layout.unlabelled, message)):
            self.unlabelled_counts[noun] += 1
        speaker = None if speaker is None else self._decode_name(str(speaker))
        return ParsedTurn(number, speaker, text, metadata, conversation_id, role, noun is None)

    def _parse_text(self, message: dict[str, Any]) -> str | None:
        """Return the plain text of `message`, or None if it is skipped for having none."""
        text = self._get_content(message)
        parts: Sequence[object] = ()
        attachment_count = 0
        if not isinstance(text, str):
            parts = list_content_parts(text)
            texts = [part_text for part_text in map(get_part_text, parts) if part_text is not None]
            attachment_count = len(parts) - len(texts)
            text = self.layout.part_separator.join(texts)
        if self._decode and text:
            text = self._decode(text, message, self._users)
        if not text and (_has_tool_call(message) or any(map(_is_tool_part, parts))):
            self.skipped_counts[TOOL_MESSAGE] += 1
            return None
        if not text and not self.layout.is_generic:
            self.skipped_counts["textless message"] += 1
            return None
        if attachment_count:
            self.skipped_counts["image or other attachment"] += attachment_count
        return text

    def _decode_name(self, name: str) -> str:
        """Decode a speaker or a conversation ID, if the layout encodes them like texts."""
        return self._decode(name, {}, {}) if self._decode and self.layout.decodes_names else name

    def _remove_repeated_history(self, turns: list[ParsedTurn]) -> list[ParsedTurn]:
        """If `turns` start with the whole of an earlier conversation, return the rest as its continuation."""
        history_hash = 0
        repeated_count = repeated_hash = 0
        for turn_count, turn in enumerate(turns, start=1):
            history_hash = hash((history_hash, turn.speaker, turn.text))
            if history_hash in self._ids_by_history and turn_count < len(turns):
                repeated_count, repeated_hash = turn_count, history_hash
        if repeated_count:
            conversation_id = self._ids_by_history.pop(repeated_hash)
            turns = [turn._replace(conversation_id=conversation_id) for turn in turns[repeated_count:]]
        if turns:
            self._ids_by_history[history_hash] = turns[0].conversation_id
        return turns

    def _iter_cue_turns(self, location: str, segments: list[Any], conversation_id: str) -> Iterator[ParsedTurn]:
        """Merge the segments of a recording into turns."""
        cues = (self._parse_cue(location, number, segment) for number, segment in enumerate(segments, start=1))
        for turn in merge_cues(cues):
            yield turn._replace(conversation_id=conversation_id, role=parse_role(turn.speaker))

    def _parse_cue(self, location: str, number: int, segment: Any) -> Cue:
        """Convert one segment to a cue with times in seconds."""
        layout = self.layout
        try:
            text = " ".join((self._get_content(segment) or "").split())
            start = float(compile_getter(layout.start)(segment)) / layout.ticks_per_second
            end = float(compile_getter(layout.end)(segment)) / layout.ticks_per_second
        except AttributeError, TypeError, ValueError, OverflowError:
            start = end = math.nan
        if not math.isfinite(start + end):
            raise InputError(
                f"a segment must have `{layout.text[0]}`, and numbers at `{layout.start[0]}` and `{layout.end[0]}`.",
                location=f"{location}, segment {number}",
                hint="Export the file again.",
            )
        return Cue(number, _format_optional(self._get_speaker(segment)), text, start, end)


def _match_rules(rules: Iterable[Rule], message: dict[str, Any]) -> str | None:
    """Return the result of the first rule that matches `message`, or None."""
    for rule in rules:
        if rule.matches(message):
            return rule.result
    return None


def _has_tool_call(message: dict[str, Any]) -> bool:
    """Return whether `message` calls a tool."""
    return any(get_value(message, path) for path in _TOOL_CALL_PATHS)


def _is_tool_part(part: Any) -> bool:
    """Return whether a content part is a tool's call or result."""
    return isinstance(part, dict) and ("tool" in str(part.get("type")) or not _TOOL_PART_KEYS.isdisjoint(part))


def _format_optional(value: object) -> str | None:
    """Convert `value` to a string, unless it is None."""
    return None if value is None else str(value)


def _build_message_error(location: str) -> InputError:
    """Build the error for a message that is not an object with a text."""
    return InputError(
        "the message has no text.", location=location, hint='Write it as {"role": "user", "content": "Hi"}.'
    )
