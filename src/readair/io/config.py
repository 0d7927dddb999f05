"""Load TOML settings and versioned JSON files into pydantic models, reporting the first error only."""

import difflib
import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from readair.errors import InputError, format_quoted_list
from readair.io.encoding import decode_text, read_bytes

_MAX_VALUE_LENGTH = 80
_MAX_LISTED_SETTINGS = 99


class CorruptFileError(InputError):
    """A file that readair wrote is not valid JSON, or does not match its schema."""


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file into a dictionary.

    Raises:
        InputError: The file is unreadable, empty or not valid TOML.
    """
    text = decode_text(read_bytes(path), str(path))
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"invalid TOML: {error}.", location=path, hint='Write lines such as name = "value".') from None


def parse_versioned_json[Schema: BaseModel](
    content: str | bytes,
    schema: type[Schema],
    *,
    max_version: int,
    location: object,
    hint: str | None = None,
    subject: str = "file",
) -> Schema:
    """Parse a JSON object that has a `format_version` key.

    The version is checked before the schema, because a newer format may not match this release's schema.

    Args:
        content: The bytes of the file.
        schema: The pydantic model of the object.
        max_version: The newest `format_version` that this release reads.
        location: The file, for error messages.
        hint: How to replace a corrupt file, such as `Train the model again.`
        subject: The noun for `content` in error messages.

    Returns:
        The validated object.

    Raises:
        CorruptFileError: `content` is not JSON, has no integer `format_version`, or does not match `schema`.
        InputError: `format_version` is greater than `max_version`.
    """

    def build_error(cause: str) -> CorruptFileError:
        """Build the error for a file that is corrupt because of `cause`."""
        return CorruptFileError(f"the {subject} is corrupt ({cause}).", location=location, hint=hint)

    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise build_error(f"invalid JSON: {error}") from None
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise build_error("expected an object with an integer format_version")
    if version > max_version:
        raise InputError(
            f"the {subject} is from a newer release "
            f"(format_version {version}; this release reads up to {max_version}).",
            location=location,
            hint="Upgrade readair.",
        )
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        details = error.errors()[0]
    key = _format_key(details)
    cause = _format_cause(details)
    raise build_error(f"{key}: {cause}" if key else cause)


def validate_config[Schema: BaseModel](schema: type[Schema], values: Mapping[str, Any], location: str | None) -> Schema:
    """Validate settings against a pydantic model.

    Args:
        schema: The pydantic model.
        values: The settings, by key.
        location: Where the settings came from, for error messages.

    Returns:
        The validated settings.

    Raises:
        InputError: A key is unknown or missing, or a value is invalid.
    """
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        # A misspelled key is reported both as unknown and as missing. The unknown key is more informative.
        details = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    key = _format_key(details)
    if details["type"] == "extra_forbidden":
        valid_keys = [field.alias or name for name, field in schema.model_fields.items()]
        raise build_unknown_setting_error(location, key, valid_keys)
    if details["type"] == "missing":
        raise InputError(f"the required setting {key} is missing.", location=location)
    cause = _format_cause(details)
    if not key:
        raise InputError(f"{cause}.", location=location)
    value = repr(details["input"])[:_MAX_VALUE_LENGTH]
    raise InputError(f"{key} is {value}.", location=location, hint=f"{cause[0].upper()}{cause[1:]}.")


def build_unknown_setting_error(location: str | None, key: str, valid_keys: list[str]) -> InputError:
    """Build the error for an unknown `key`. Its hint suggests the closest of `valid_keys`, or lists them."""
    close_matches = difflib.get_close_matches(key, valid_keys, 1)
    if close_matches:
        hint = f"Did you mean {close_matches[0]!r}?"
    else:
        hint = f"The settings are {format_quoted_list(valid_keys, _MAX_LISTED_SETTINGS)}."
    return InputError(f"unknown setting {key!r}.", location=location, hint=hint)


def _format_key(details: Mapping[str, Any]) -> str:
    """Format the field of a pydantic error as a dotted key, which is empty for an error of the whole model."""
    return ".".join(map(str, details["loc"]))


def _format_cause(details: Mapping[str, Any]) -> str:
    """Return the message of a pydantic error, or of the `ValueError` that a validator raised."""
    return str(details["ctx"]["error"] if details["type"] == "value_error" else details["msg"])
