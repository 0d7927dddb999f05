"""The regular expressions for courtesy, promises and due dates, built from `follow_up_phrases.toml`."""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

_WORD_PATTERN = r"[^\s,.;:!?。]+"
_NAME_PATTERN = r"(?-i:\p{Lu}\p{Ll}+)"


def build_phrase_pattern(*kinds: str) -> str:
    """Build the pattern that finds a phrase of one of `kinds`, such as `promise`, in any language.

    Group 1 is the phrase in a language with spaces between words, and group 2 in one without.
    """
    spaced, unspaced = (_join_phrases(kinds, has_spaces=has_spaces) for has_spaces in (True, False))
    # With `\b`, the regex engine cannot use its DFA on text that is not ASCII.
    return rf"(?i)(?:^|\W)({spaced})(?:$|\W)|({unspaced})"


def build_courtesy_pattern() -> str:
    """Build the pattern of a turn that has only greetings, thanks, apologies, requests to wait and sign-offs."""
    greeting, acknowledgement, wait, courtesy = (
        f"(?:{_join_phrases([kind], has_spaces=True)}|{_join_phrases([kind], has_spaces=False)})"
        for kind in ("greeting", "acknowledgement", "wait", "courtesy")
    )
    phrase = rf"{greeting}(?: {_NAME_PATTERN})?|(?:{acknowledgement}\W*)?{wait}|{courtesy}"
    return rf"(?i)^(?:\W*(?:{phrase})(?:, {_NAME_PATTERN})?)+\W*$"


def _join_phrases(kinds: Sequence[str], *, has_spaces: bool) -> str:
    """Join the phrases of `kinds` in the languages with the given `has_spaces` into one alternation."""
    languages = [language for language in _load_languages() if language.get("has_spaces", True) == has_spaces]
    phrases = (phrase for language in languages for kind in kinds for phrase in language.get(kind, ()))
    return "|".join(phrases).replace("WORD", _WORD_PATTERN)


@cache
def _load_languages() -> list[dict[str, Any]]:
    """Read the table of each language."""
    return list(tomllib.loads(files(__package__).joinpath("follow_up_phrases.toml").read_text("utf-8")).values())
