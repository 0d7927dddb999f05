"""Read records of an unknown layout: flatten them to a table by dotted paths, or list the candidate paths."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from readair.dialog.content import extract_text
from readair.dialog.formats.columns import COLUMN_ALIASES, build_column_key, find_column
from readair.dialog.formats.nested.layouts import GENERIC_LAYOUT
from readair.dialog.formats.nested.paths import compile_getter, flatten_object, iter_leaves, normalize_path
from readair.dialog.formats.nested.records import NumberedRecord, RecordStream
from readair.dialog.formats.table import parse_table
from readair.dialog.formats.transcript import ReadOptions, Transcript
from readair.errors import InputError, format_list, format_option
from readair.io.json_reader import build_record_table

FORMAT_NAME = "nested"

_SAMPLE_LEAF_COUNT = 20_000
_MAX_LISTED_PATH_COUNT = 8
_MAX_EXAMPLE_LENGTH = 30
_PATH_OPTIONS = ("text_column", "speaker_column", "conversation_column", "order_column", "role_column")
_TEXT_KEYS = frozenset(map(build_column_key, COLUMN_ALIASES["text"]))
_SPEAKER_KEYS = frozenset(map(build_column_key, COLUMN_ALIASES["speaker"]))
_CONVERSATION_KEYS = frozenset(map(build_column_key, COLUMN_ALIASES["conversation"]))


def needs_flattening(records: Sequence[Any], options: ReadOptions) -> bool:
    """Return whether the text of `records`, or a field that `options` names, is below the top level."""
    objects = [record for record in records if isinstance(record, dict)]
    if not any(isinstance(value, list | dict) for record in objects for value in record.values()):
        return False
    top_level_keys = {key for record in objects for key in record}
    requested_paths = [getattr(options, name) or "" for name in _PATH_OPTIONS]
    if any(path not in top_level_keys and ("." in path or "[]" in path) for path in requested_paths):
        return True
    if values := _list_top_level_texts(objects, options):
        return any(isinstance(value, list | dict) for value in values)
    ranked_paths = _rank_paths(objects)
    return bool(ranked_paths) and next(iter(ranked_paths)) not in top_level_keys


def has_top_level_text(records: Sequence[Any], options: ReadOptions) -> bool:
    """Return whether `records` are the rows of a table with a column of strings for the text."""
    return any(isinstance(value, str) for value in _list_top_level_texts(records, options))


def read_unknown_layout(stream: RecordStream, options: ReadOptions, tasks: Sequence[str] | None) -> Transcript:
    """Read records by the paths in `options`, or by the only text path that has a usual name and a speaker.

    Raises:
        InputError: A requested path has no value, or the text's path is not certain. The error lists the candidates.
    """
    examples = _rank_paths(stream.sample)
    marked_text_path = _resolve_text_path(stream, examples, options)
    list_path, marker, text_path = marked_text_path.rpartition("[]")
    if not text_path:  # A list of strings.
        text_path = "text"
    list_paths = [path.removeprefix(".") for path in list_path.split("[]")] if marker else []
    text_path = text_path.removeprefix(".")
    table = build_record_table(_iter_rows(stream, list_paths, text_path), stream.name, stream.unit)
    if text_path not in table.frame.columns:
        raise _build_path_error(stream, examples, f"no text at {marked_text_path!r}.", "text_column")
    prefix = f"{normalize_path(list_path)}." if marker else ""
    columns: dict[str, Any] = {"text_column": text_path}
    for option in _PATH_OPTIONS[1:]:
        if (path := getattr(options, option)) and path != "none":
            names = [_resolve_column(table.frame.columns, prefix, part, option) for part in path.split(",")]
            if None in names:
                raise _build_path_error(stream, examples, f"no value at {path!r}.", option)
            columns[option] = ",".join(filter(None, names))
    if not options.speaker_column:
        columns["speaker_column"] = _find_speaker_column(table.frame.columns)
    if not options.conversation_column and not marker:
        id_names = (name for name in table.frame.columns if "." in name and _get_last_key(name) in _CONVERSATION_KEYS)
        has_usual_name = find_column(table.frame, COLUMN_ALIASES["conversation"]) is not None
        columns["conversation_column"] = None if has_usual_name else next(id_names, None)
    transcript = parse_table(table, replace(options, **columns), tasks)
    return replace(transcript, description=replace(transcript.description, format=FORMAT_NAME))


def _list_top_level_texts(records: Sequence[Any], options: ReadOptions) -> list[Any]:
    """Return the non-null values of the key that a table would use as its text column."""
    for name in [options.text_column] if options.text_column else COLUMN_ALIASES["text"]:
        column_key = build_column_key(name)
        values = [
            value
            for record in records
            if isinstance(record, dict)
            for key, value in record.items()
            if value is not None and build_column_key(key) == column_key
        ]
        if values:
            return values
    return []


def _rank_paths(records: Sequence[Any]) -> dict[str, Any]:
    """Return an example value for each path, starting with the path that has the most words."""
    examples: dict[str, Any] = {}
    space_counts: Counter[str] = Counter()
    leaves = (leaf for record in records for leaf in iter_leaves(record))
    for path, value in islice(leaves, _SAMPLE_LEAF_COUNT):
        examples.setdefault(path, value)
        # Counting spaces and non-ASCII characters ranks prose in any script above IDs and times.
        space_counts[path] += sum(char == " " or not char.isascii() for char in str(value)[:1000])
    return {path: examples[path] for path, _ in space_counts.most_common()}


def _resolve_text_path(stream: RecordStream, examples: dict[str, Any], options: ReadOptions) -> str:
    """Return the text's path, with `[]` after each list above the messages."""
    text_paths = {_remove_part_suffix(path, examples): None for path in examples}
    if options.text_column:
        requested_path = normalize_path(options.text_column)
        matches = [path for path in (*text_paths, *examples) if normalize_path(path) == requested_path][:1] or [
            path
            for path in text_paths
            if _get_parent_path(path) == requested_path and _get_last_key(path) in _TEXT_KEYS
        ]
        problem = f"no text at {options.text_column!r}."
    else:
        matches = [
            path
            for path in text_paths
            if _get_last_key(path) in _TEXT_KEYS and (path.isidentifier() or _has_speaker(path, examples))
        ]
        matches = [path for path in matches if "[]" in path] or matches
        problem = "the layout of the records is not known."
    if len(matches) != 1:
        raise _build_path_error(stream, examples, problem, "text_column")
    return matches[0]


def _remove_part_suffix(path: str, examples: dict[str, Any]) -> str:
    """Return the path of the content if `path` is the text of a content part, and otherwise `path`."""
    content_path = path.removesuffix("[].text")
    if content_path == path or _get_last_key(content_path) not in ("content", "parts"):
        return path
    prefix = f"{content_path}[]."
    part_keys = {other.removeprefix(prefix).partition(".")[0] for other in examples if other.startswith(prefix)}
    return content_path if part_keys.isdisjoint(_SPEAKER_KEYS) else path


def _has_speaker(text_path: str, examples: dict[str, Any]) -> bool:
    """Return whether the object that holds `text_path` has a key with a usual name for a speaker."""
    prefix = text_path[: text_path.rfind(".") + 1]
    keys = (path.removeprefix(prefix).partition(".")[0] for path in examples if path.startswith(prefix))
    return any(build_column_key(key) in _SPEAKER_KEYS for key in keys)


def _get_last_key(path: str) -> str:
    """Return the normalized last key of `path`."""
    return build_column_key(path.rpartition(".")[2])


def _get_parent_path(path: str) -> str:
    """Return `path` without its last key and without list markers."""
    return normalize_path(path.rpartition(".")[0])


def _iter_rows(stream: RecordStream, list_paths: Sequence[str], text_path: str) -> Iterator[NumberedRecord]:
    """Yield a flat row for each message. The messages of one list share a `conversation`."""
    get_id = compile_getter(GENERIC_LAYOUT.id)
    get_own_id = compile_getter(COLUMN_ALIASES["conversation"])
    id_counts: Counter[str] = Counter()
    for number, record in stream.records:
        if not list_paths:
            yield number, _flatten_message(stream, number, record, text_path)
            continue
        for parent, parent_fields, messages in _iter_lists(record, list_paths, "", {}):
            conversation_id = str(get_id(parent) or id_counts.total() + 1)
            id_counts[conversation_id] += 1
            if id_counts[conversation_id] > 1:
                conversation_id += f" ({id_counts[conversation_id]})"
            for message in messages:
                fields = _flatten_message(stream, number, message, text_path)
                # A message's own `id` and `created_at` must not hide those of its conversation.
                outer_fields = {
                    f"record.{key}" if key in fields or key in COLUMN_ALIASES["speaker"] else key: value
                    for key, value in parent_fields.items()
                }
                # An ID in the message, such as `ticket_id`, groups the rows instead of the list.
                own_id = get_own_id(fields)
                yield number, {"conversation": conversation_id if own_id is None else own_id} | outer_fields | fields


def _iter_lists(
    value: Any, list_paths: Sequence[str], prefix: str, outer_fields: dict[str, Any]
) -> Iterator[tuple[dict[str, Any], dict[str, Any], list[Any]]]:
    """Yield each innermost list on `list_paths` with its parent object and the scalar fields of its ancestors."""
    parent = value if isinstance(value, dict) else {}
    fields = flatten_object(parent)
    items = fields.get(list_paths[0]) if list_paths[0] else value
    if not isinstance(items, list):
        return
    outer_fields = outer_fields | {prefix + key: item for key, item in fields.items() if not isinstance(item, list)}
    if len(list_paths) == 1:
        yield parent, outer_fields, items
        return
    for item in items:
        yield from _iter_lists(item, list_paths[1:], f"{prefix}{list_paths[0]}.".removeprefix("."), outer_fields)


def _flatten_message(stream: RecordStream, number: int, message: Any, text_path: str) -> dict[str, Any]:
    """Return the fields of `message` by path, with content parts at `text_path` converted to text."""
    fields = flatten_object(message) if isinstance(message, dict) else {text_path: message}
    content = fields.get(text_path)
    if isinstance(content, list):
        if any(isinstance(part, list) for part in content):
            raise InputError(f"{text_path!r} must be text, got a nested list.", location=stream.format_location(number))
        fields[text_path] = extract_text(content)
    return fields


def _resolve_column(column_names: Sequence[str], prefix: str, path: str, option: str) -> str | None:
    """Return the column for a path that starts at the record or at the message, or None."""
    path = normalize_path(path)
    candidates = [path.removeprefix(prefix), f"record.{path}"]
    if option == "conversation_column":
        candidates.reverse()
    return next((name for name in candidates if name in column_names), None)


def _find_speaker_column(column_names: Sequence[str]) -> str | None:
    """Return the column that has a usual path for a speaker, at any depth of the message."""
    for path in GENERIC_LAYOUT.speaker:
        for name in column_names:
            if name == path or (name.endswith(f".{path}") and path != "name" and not name.startswith("record.")):
                return name
    return None


def _build_path_error(stream: RecordStream, examples: dict[str, Any], problem: str, option: str) -> InputError:
    """Build an error that lists the candidate paths with an example value each."""
    if not examples:
        return InputError("the records have no values.", location=stream.name, hint="Export the file again.")
    candidates = [f"{path} ({str(value)[:_MAX_EXAMPLE_LENGTH]!r})" for path, value in examples.items()]
    hint = f"Set {format_option(option)} to one of them."
    if option == "text_column":
        hint = (
            f"Set the path of the text, as in {format_option(option, normalize_path(next(iter(examples))))}. "
            f"{format_option('speaker_column')}, {format_option('conversation_column')} and "
            f"{format_option('order_column')} also take paths."
        )
    return InputError(
        f"{problem} The candidate paths are {format_list(candidates, _MAX_LISTED_PATH_COUNT)}.",
        location=stream.name,
        hint=hint,
    )
