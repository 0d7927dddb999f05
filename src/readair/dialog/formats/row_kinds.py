"""Find the role of each row of a table, and the rows that are not speech."""

import polars as pl

from readair.dialog.formats.columns import COLUMN_ALIASES, find_column, normalize_identifiers
from readair.dialog.formats.notices import PLACEHOLDER_PATTERN
from readair.dialog.roles import NON_SPEECH_ROLES, parse_role, parse_roles

_ROLES_BY_DIRECTION = {
    "inbound": "customer", "incoming": "customer", "true": "customer",
    "outbound": "agent", "outgoing": "agent", "false": "agent",
}  # fmt: skip
_TYPE_COLUMNS = ("message_type", "event_type", "entry_type", "type")
_EVENT_TYPES = (
    "event", "system", "system_message", "activity", "join", "joined", "leave", "left", "typing", "tool",
    "tool_call", "tool_result",
)  # fmt: skip
_PRIVATE_NOTE_VALUES = {
    "public": ("false", "no", "0"),
    "private": ("true", "yes", "1"),
    "part_type": ("note", "note_and_reopen", "note_and_unsnooze"),
}
_MIN_PARTY_COUNT = 2


def find_roles(frame: pl.DataFrame) -> pl.Series | None:
    """Find the column of role names, or else derive them from a column such as `direction`."""
    for name in COLUMN_ALIASES["role"]:
        column = find_column(frame, [name])
        if column is not None and parse_roles(normalize_identifiers(column).unique()).count():
            return normalize_identifiers(column)
    directions = find_column(frame, ("direction", "inbound"))
    if directions is None:
        return None
    roles = _fold_case(directions).replace_strict(_ROLES_BY_DIRECTION, default=None, return_dtype=pl.String)
    return roles if roles.count() else None


def read_role_names(column: pl.Series) -> pl.Series:
    """Normalize a column that the user named as the roles. Directions, such as `inbound`, become roles."""
    names = normalize_identifiers(column)
    derived_names = find_roles(column.to_frame())
    if derived_names is not None:
        return derived_names.fill_null(names)
    # Whether `true` means the customer depends on the column's name, which only `find_roles` checks.
    directions = {name: role for name, role in _ROLES_BY_DIRECTION.items() if name not in ("true", "false")}
    return _fold_case(column).replace_strict(directions, default=names, return_dtype=pl.String)


def find_speech_rows(frame: pl.DataFrame, texts: pl.Series, role_names: pl.Series | None) -> pl.Series | None:
    """Return whether each row is speech, or None if all are. Prompts, tool output, events and notes are not."""
    is_excluded = texts.str.contains(f"^(?:{PLACEHOLDER_PATTERN.pattern})$").fill_null(False)
    if role_names is not None:
        names = _fold_case(role_names)
        is_excluded |= names.is_in(_list_non_speech_names(set(names.drop_nulls().unique()))).fill_null(False)
    types = find_column(frame, _TYPE_COLUMNS)
    if types is not None and not types.dtype.is_nested():
        is_event = _fold_case(types).is_in(_EVENT_TYPES).fill_null(False)
        # A column such as `type` may instead name the speakers, or describe the whole table.
        if not is_event.all() and not (_fold_case(types) == "user").any():
            is_excluded |= is_event
    is_excluded |= _find_private_notes(frame, role_names)
    return ~is_excluded if is_excluded.any() else None


def _find_private_notes(frame: pl.DataFrame, role_names: pl.Series | None) -> pl.Series:
    """Return whether each row is an agent's note that the customer does not see."""
    is_note = pl.repeat(False, frame.height, eager=True)
    for name, values in _PRIVATE_NOTE_VALUES.items():
        column = find_column(frame, [name])
        if column is None or column.dtype.is_nested() or role_names is None:
            continue
        roles = parse_roles(role_names)
        # Zendesk's comments have no roles without its list of users. Elsewhere, `private` may describe a whole chat.
        is_agent = (roles == "agent").fill_null(name == "public")
        is_note |= is_agent & _fold_case(column).is_in(values).fill_null(False)
    return is_note


def _list_non_speech_names(names: set[str]) -> list[str]:
    """List the `names` whose rows are not speech.

    In task-oriented corpora `system` is the user's only partner, and among people `developer` is a person.
    """
    parties = names - NON_SPEECH_ROLES.keys()
    if any(parse_role(name) == "bot" for name in parties):
        return list(NON_SPEECH_ROLES)
    return ["system"] if len(parties) >= _MIN_PARTY_COUNT else []


def _fold_case(column: pl.Series) -> pl.Series:
    """Convert `column` to trimmed, lowercase strings."""
    return normalize_identifiers(column).str.to_lowercase()
