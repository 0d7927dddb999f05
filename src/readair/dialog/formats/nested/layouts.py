"""The schema of layouts.toml, which describes where each vendor's export stores its messages."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from readair.dialog.formats.nested.paths import get_value

type Paths = tuple[str, ...]


@dataclass(frozen=True)
class Rule:
    """A test of a field of a message. Without `values` and `other_than`, it matches a value that is true or not empty.

    Attributes:
        path: The field's path.
        result: What a match gives: a role, or the noun that counts the message in a log line.
        values: The values that match.
        other_than: The values that do not match. Null never matches.
    """

    path: str
    result: str
    values: tuple[Any, ...] = ()
    other_than: tuple[Any, ...] = ()

    def matches(self, message: dict[str, Any]) -> bool:
        """Return whether `message` passes the test."""
        value = get_value(message, self.path) if "." in self.path else message.get(self.path)
        if value is None:
            return False
        if self.other_than:
            return value not in self.other_than
        return value in self.values if self.values else bool(value)


@dataclass(frozen=True)
class Layout:
    """One layout of a format. Among several paths for a field, the first that has a value is used.

    Attributes:
        name: The format's name. Several layouts may share it.
        aliases: Other names of the format.
        signature: The paths at which a message of this layout has values. `a|b` requires either.
        is_flat: Whether a record may itself be a message.
        is_generic: Whether this is the vendor-neutral layout, whose conversations may be at any depth.
        containers: The paths from a record to its conversations. A record without them is a conversation.
        id: The paths from a conversation to its ID.
        messages: The paths from a conversation to its messages, which are concatenated.
        selector: The function in `MESSAGE_SELECTORS` that lists the messages instead.
        text: The paths from a message to its content.
        speaker: The paths to its speaker's name.
        role: The paths to its speaker's role name.
        time: The paths to its time.
        order: The paths to the value that orders the messages. Without them, the order of the source is kept.
        conversation: The paths to its conversation's ID, which overrides `id`.
        thread: The paths to the ID of its thread, which is a separate conversation within a channel.
        start: The paths to its start in a recording. A layout with `start` has cues, which are merged into turns.
        end: The paths to its end.
        ticks_per_second: The unit of `start` and `end`.
        columns: The paths of further output columns.
        conversation_columns: The paths from a conversation to further output columns.
        keeps_fields: Whether the other scalar fields of messages and conversations are output columns.
        part_separator: The string that joins content parts.
        decoder: The function in `TEXT_DECODERS` that converts the text.
        decodes_names: Whether the decoder also applies to speakers and conversation IDs.
        skip: The rules for messages that get no row.
        unlabelled: The rules for messages that get a row without labels.
        roles: The rules that give a role before `role` is read.
        default_speaker: The speaker of a message that is only a string.
        users: The paths from a record or a conversation to its users, each with an `id`.
        user_id: The paths from a message to its user's ID.
        user_name: The paths from a user to the name.
        repeats_history: Whether a record repeats the turns of the record that it continues.
        export_marker: The glob pattern of a file that identifies a directory or an archive as a whole export.
        export_files: The glob pattern of that export's conversation files.
        users_file: The name of that export's list of users.
    """

    name: str
    aliases: tuple[str, ...] = ()
    signature: Paths = ()
    is_flat: bool = False
    is_generic: bool = False
    containers: Paths = ()
    id: Paths = ()
    messages: Paths = ()
    selector: str | None = None
    text: Paths = ()
    speaker: Paths = ()
    role: Paths = ()
    time: Paths = ()
    order: Paths = ()
    conversation: Paths = ()
    thread: Paths = ()
    start: Paths = ()
    end: Paths = ()
    ticks_per_second: int = 1
    columns: Mapping[str, str] = field(default_factory=dict)
    conversation_columns: Mapping[str, str] = field(default_factory=dict)
    keeps_fields: bool = False
    part_separator: str = "\n"
    decoder: str | None = None
    decodes_names: bool = False
    skip: tuple[Rule, ...] = ()
    unlabelled: tuple[Rule, ...] = ()
    roles: tuple[Rule, ...] = ()
    default_speaker: str | None = None
    users: Paths = ()
    user_id: Paths = ()
    user_name: Paths = ("name",)
    repeats_history: bool = False
    export_marker: str | None = None
    export_files: str | None = None
    users_file: str | None = None

    def matches_message(self, message: Any) -> bool:
        """Return whether `message` has this layout's signature."""
        return isinstance(message, dict) and all(
            any(get_value(message, path) is not None for path in paths.split("|")) for paths in self.signature
        )


def _convert_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the arrays of a TOML table to tuples, and the tables in them to rules."""
    return {
        key: tuple(Rule(**_convert_table(item)) if isinstance(item, dict) else item for item in value)
        if isinstance(value, list)
        else value
        for key, value in table.items()
    }


def _load_layouts() -> tuple[Layout, ...]:
    """Load layouts.toml. A layout with `extends` starts with the keys of the latest layout of that name."""
    document = tomllib.loads(files(__package__).joinpath("layouts.toml").read_text(encoding="utf-8"))
    tables_by_name: dict[str, dict[str, Any]] = {}
    layouts = []
    for own_table in document["layout"]:
        base_table = tables_by_name[own_table.pop("extends")] if "extends" in own_table else {}
        table = base_table | _convert_table(own_table)
        tables_by_name[table["name"]] = table
        layouts.append(Layout(**table))
    return tuple(layouts)


LAYOUTS = _load_layouts()
GENERIC_LAYOUT = next(layout for layout in LAYOUTS if layout.is_generic)
