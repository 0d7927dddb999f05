"""Detect the language of each turn of a conversation.

A turn's own evidence is combined with the language of its speaker, or else of its conversation. A turn that is too
short to classify takes that language, and is English by default.
"""

import re
from collections.abc import Sequence
from enum import IntEnum, auto
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from readair.dialog.language_data import (
    CHINESE_MARKERS,
    COMMON_LANGUAGES,
    ENGLISH_MARKERS,
    FOREIGN_MARKERS,
    LANGUAGE_NAMES,
    NON_LATIN_LANGUAGES,
    SHARED_WORDS,
)
from readair.dialog.language_evidence import (
    ENGLISH,
    NON_FOREIGN_CLASSES,
    Evidence,
    EvidenceKind,
    analyze_latin_words,
    analyze_text,
)
from readair.dialog.runtime.stream_state import StoredState
from readair.dialog.types import Conversation
from readair.dialog.windowing import Context

__all__ = [
    "ENGLISH",
    "UNIDENTIFIED",
    "DetectorState",
    "StreamingLanguageDetector",
    "TurnLanguage",
    "detect_turn_languages",
    "resolve_turn_languages",
]

UNIDENTIFIED = "und"  # In a non-Latin script, but py3langid cannot tell which language.

_MAX_TRACKED_SPEAKERS = 32
_MAX_PENDING_WORDS = 8
_MAX_PENDING_WORD_LENGTH = 24
_MAX_JAPANESE_LENGTH_WITHOUT_KANA = 16
_MIN_DISTINCTIVE_WORD_LENGTH = 4
_MIN_FOREIGN_MARGIN = 4  # Outside a foreign conversation, py3langid is called only from this `foreign_margin`.
_MIN_SENTENCE_FOREIGN_MARGIN = 2  # The same, for several words that include a foreign marker and no English marker.
_MIN_SENTENCE_WORDS = 3
_MIN_ENGLISH_MARGIN = 2
_MAX_WORDS_CONFIRMED_BY_ONE_MARKER = 6
_MIN_CONFIDENCE = 0.3
_HIGH_CONFIDENCE = 0.6
# These factors multiply py3langid's probabilities, which are nearly uniform for a few words.
_COMMON_LANGUAGE_WEIGHT = 3
_MARKER_WEIGHT = 3
_MAX_WEIGHTED_MARKERS = 4
_CONTEXT_WEIGHT = 8
_NON_RUSSIAN_CYRILLIC_PATTERN = re.compile("[\u0452-\u04ff]")


class LanguageSource(IntEnum):
    """What determined a turn's language, from the least to the most reliable."""

    DEFAULT = auto()
    GUESS = auto()
    CONVERSATION = auto()
    SPEAKER = auto()
    TEXT = auto()


class TurnLanguage(NamedTuple):
    """The language of one turn.

    Attributes:
        code: `ENGLISH`, a key of `LANGUAGE_NAMES`, or `UNIDENTIFIED`.
        source: What determined `code`.
        is_neutral: Whether a model of any language may label the turn, because its text is in no language, like `OK`
            or an emoji, or shows too little of one.
    """

    code: str
    source: LanguageSource
    is_neutral: bool = False


_DEFAULT_LANGUAGE = TurnLanguage(ENGLISH, LanguageSource.DEFAULT, is_neutral=True)
_ENGLISH_LANGUAGE = TurnLanguage(ENGLISH, LanguageSource.TEXT)
_LANGUAGES_BY_KIND = {
    EvidenceKind.ENGLISH: _ENGLISH_LANGUAGE,
    EvidenceKind.JAPANESE: TurnLanguage("ja", LanguageSource.TEXT),
    EvidenceKind.KOREAN: TurnLanguage("ko", LanguageSource.TEXT),
}


def _validate_language_code(code: str) -> str:
    """Return `code`, or raise `ValueError` if detection never returns it."""
    if code != ENGLISH and code not in LANGUAGE_NAMES:
        raise ValueError(f"expected a language code such as 'es', got {code[:_MAX_PENDING_WORD_LENGTH]!r}")
    return code


type _LanguageCode = Annotated[str, AfterValidator(_validate_language_code)]
type _PendingWord = Annotated[str, Field(max_length=_MAX_PENDING_WORD_LENGTH)]


class _SpeakerState(NamedTuple):
    """A speaker's last determined language, and the words of the short turns after it that may be foreign."""

    language: _LanguageCode | None = None
    pending_words: Annotated[tuple[_PendingWord, ...], Field(max_length=_MAX_PENDING_WORDS)] = ()


_NEW_SPEAKER = _SpeakerState()
_ENGLISH_SPEAKER = _SpeakerState(ENGLISH)


class DetectorState(StoredState, frozen=True):
    """The state of a `StreamingLanguageDetector`. The field names are stored JSON keys.

    Attributes:
        language: The last determined language of the conversation.
        speakers: Each recent speaker with their state, least recently updated first.
    """

    language: _LanguageCode | None
    speakers: list[tuple[str | None, _SpeakerState]] = Field(max_length=_MAX_TRACKED_SPEAKERS)


class StreamingLanguageDetector:
    """Detects the language of each turn of one conversation from that turn and earlier turns.

    Memory and time per turn are bounded. Turns without a speaker count as one speaker's.
    """

    def __init__(self, state: DetectorState | None = None) -> None:
        """Start a conversation, or continue from a result of `export_state`."""
        self._language = state.language if state else None
        self._speakers = dict(state.speakers) if state else {}

    def export_state(self) -> DetectorState:
        """Return what the languages of later turns depend on."""
        return DetectorState(language=self._language, speakers=list(self._speakers.items()))

    def detect_language(self, speaker: str | None, text: str) -> TurnLanguage:
        """Return the language of the next turn."""
        return self.resolve_language(speaker, analyze_text(text))

    def resolve_language(self, speaker: str | None, evidence: Evidence) -> TurnLanguage:
        """Return the language of the next turn from its `evidence`, and update the state."""
        if evidence.kind is EvidenceKind.ENGLISH:
            self._language = ENGLISH
            self._store_speaker(speaker, _ENGLISH_SPEAKER)
            return _ENGLISH_LANGUAGE
        state = self._speakers.get(speaker, _NEW_SPEAKER)
        if state.language:
            context = TurnLanguage(state.language, LanguageSource.SPEAKER, is_neutral=True)
        elif self._language:
            context = TurnLanguage(self._language, LanguageSource.CONVERSATION, is_neutral=True)
        else:
            context = _DEFAULT_LANGUAGE
        language = _resolve_evidence(evidence, context)
        is_pending = evidence.kind is EvidenceKind.LATIN and evidence.foreign_margin > 0 and language.is_neutral
        if is_pending:
            # Several short turns in succession can be enough to classify.
            words = (*state.pending_words, *evidence.words)
            combined = _classify_foreign_words(words, context) if state.pending_words else None
            language = combined or language
            pending_words = tuple(word[:_MAX_PENDING_WORD_LENGTH] for word in words[-_MAX_PENDING_WORDS:])
            self._store_speaker(speaker, state._replace(pending_words=pending_words))
        if language.source is LanguageSource.TEXT:
            self._language = language.code
            self._store_speaker(speaker, _SpeakerState(language.code))
        elif language.source is LanguageSource.GUESS and language.code != UNIDENTIFIED:
            self._language = self._language or language.code
        return language

    def _store_speaker(self, speaker: str | None, state: _SpeakerState) -> None:
        """Store `state` as the most recent, and evict the least recent speaker if there are too many."""
        self._speakers.pop(speaker, None)
        self._speakers[speaker] = state
        if len(self._speakers) > _MAX_TRACKED_SPEAKERS:
            del self._speakers[next(iter(self._speakers))]


def detect_turn_languages(turns: Conversation, *, past_only: bool = False) -> list[str]:
    """Return the `code` of each result of `resolve_turn_languages`, in context `past` or else `full`."""
    return [language.code for language in resolve_turn_languages(turns, "past" if past_only else "full")]


def resolve_turn_languages(turns: Conversation, context: Context) -> list[TurnLanguage]:
    """Detect the language of each turn of a conversation.

    Args:
        turns: The conversation.
        context: The turns that a turn's language may depend on. `past` gives the results of
            `StreamingLanguageDetector`.
    """
    evidence = [analyze_text(turn.text) for turn in turns]
    if context == "none":
        return [_resolve_evidence(item, _DEFAULT_LANGUAGE) for item in evidence]
    speakers = [turn.speaker for turn in turns]
    languages = list(map(StreamingLanguageDetector().resolve_language, speakers, evidence, strict=True))
    if context == "past" or all(language.code == ENGLISH for language in languages):
        return languages
    if all(language.source is LanguageSource.TEXT for language in languages):
        return languages
    backward = list(map(StreamingLanguageDetector().resolve_language, speakers[::-1], evidence[::-1], strict=True))
    return list(map(_select_language, languages, reversed(backward), strict=True))


def _select_language(forward: TurnLanguage, backward: TurnLanguage) -> TurnLanguage:
    """Select between a turn's languages as detected from the earlier turns and from the later turns."""
    if forward.source is backward.source and forward.code == ENGLISH:
        return forward if backward.is_neutral else backward
    return backward if backward.source > forward.source else forward


def _resolve_evidence(evidence: Evidence, context: TurnLanguage) -> TurnLanguage:
    """Return the language of a turn, where `context` is the language of a neutral turn at its position."""
    match evidence.kind:
        case EvidenceKind.NEUTRAL:
            return context
        case EvidenceKind.LATIN:
            return _resolve_latin_script(evidence, context)
        case EvidenceKind.HAN:
            return _resolve_han_script(evidence, context)
        case EvidenceKind.OTHER_SCRIPT:
            return _resolve_other_script(evidence, context)
        case kind:
            return _LANGUAGES_BY_KIND[kind]


def _resolve_han_script(evidence: Evidence, context: TurnLanguage) -> TurnLanguage:
    """Distinguish Chinese from Japanese that has no kana, such as `了解`."""
    if len(evidence.prose) > _MAX_JAPANESE_LENGTH_WITHOUT_KANA or not CHINESE_MARKERS.isdisjoint(evidence.prose):
        return TurnLanguage("zh", LanguageSource.TEXT)
    if context.code in ("ja", "zh"):
        return context._replace(is_neutral=False)
    return TurnLanguage("zh", LanguageSource.GUESS)


def _resolve_other_script(evidence: Evidence, context: TurnLanguage) -> TurnLanguage:
    """Classify a turn that is certainly not English."""
    if _confirms_language(evidence, context.code):
        return TurnLanguage(context.code, LanguageSource.TEXT)
    code, confidence = _classify(evidence, context.code)
    is_foreign = code not in NON_FOREIGN_CLASSES
    if is_foreign and confidence >= _HIGH_CONFIDENCE:
        return TurnLanguage(code, LanguageSource.TEXT)
    if code == context.code and is_foreign:
        return context._replace(is_neutral=False)
    return TurnLanguage(code if is_foreign and confidence >= _MIN_CONFIDENCE else UNIDENTIFIED, LanguageSource.GUESS)


def _resolve_latin_script(evidence: Evidence, context: TurnLanguage) -> TurnLanguage:
    """Classify a turn in Latin script that is not evidently English."""
    if context.code != ENGLISH and context.code not in NON_LATIN_LANGUAGES:
        return _resolve_in_foreign_context(evidence, context)
    if language := _classify_if_foreign(evidence, context):
        return language
    if not ENGLISH_MARKERS.isdisjoint(evidence.words) and (
        evidence.foreign_margin < 0 or not evidence.has_foreign_marker
    ):
        return _ENGLISH_LANGUAGE
    if evidence.foreign_margin < 0:
        return TurnLanguage(ENGLISH, LanguageSource.GUESS, is_neutral=True)
    # A lone `gracias` does not change the language of a speaker.
    if context.source is not LanguageSource.SPEAKER and (code := _guess_from_markers(evidence)):
        return TurnLanguage(code, LanguageSource.GUESS, is_neutral=True)
    return context


def _resolve_in_foreign_context(evidence: Evidence, context: TurnLanguage) -> TurnLanguage:
    """Classify a turn in Latin script whose speaker or conversation is in another language of that script."""
    if evidence.foreign_margin > 0 and _confirms_language(evidence, context.code):
        return TurnLanguage(context.code, LanguageSource.TEXT)
    code, confidence = _classify(evidence, context.code)
    if code == ENGLISH and evidence.foreign_margin <= 0:
        return _ENGLISH_LANGUAGE
    # English words of Latin origin resemble a Romance language, so the context's weight alone must not decide.
    has_only_english_evidence = evidence.foreign_margin <= -_MIN_ENGLISH_MARGIN and not evidence.has_foreign_marker
    if has_only_english_evidence and evidence.probabilities[ENGLISH] > evidence.probabilities[context.code]:
        return _ENGLISH_LANGUAGE
    is_foreign = evidence.foreign_margin >= _MIN_FOREIGN_MARGIN or (
        code == context.code and evidence.has_foreign_marker
    )
    if is_foreign and code not in NON_FOREIGN_CLASSES and confidence >= _HIGH_CONFIDENCE:
        return TurnLanguage(code, LanguageSource.TEXT)
    return context._replace(is_neutral=context.source is not LanguageSource.SPEAKER or evidence.foreign_margin < 0)


def _classify_foreign_words(words: Sequence[str], context: TurnLanguage) -> TurnLanguage | None:
    """Apply `_classify_if_foreign` to the `words` of several turns."""
    return _classify_if_foreign(analyze_latin_words(words, " ".join(words)), context)


def _classify_if_foreign(evidence: Evidence, context: TurnLanguage) -> TurnLanguage | None:
    """Return the language of a text that is foreign enough to justify loading py3langid, or else None."""
    is_clearly_foreign = evidence.foreign_margin >= _MIN_FOREIGN_MARGIN
    is_foreign_sentence = (
        evidence.foreign_margin >= _MIN_SENTENCE_FOREIGN_MARGIN
        and len(evidence.words) >= _MIN_SENTENCE_WORDS
        and evidence.has_foreign_marker
        and ENGLISH_MARKERS.isdisjoint(evidence.words)
    )
    if not (is_clearly_foreign or is_foreign_sentence):
        return None
    code, confidence = _classify(evidence, context.code)
    if not evidence.has_foreign_marker:
        # Unknown words alone are often names or jargon, so py3langid must be confident without the weights.
        confidence = evidence.probabilities[code]
    min_confidence = _MIN_CONFIDENCE if is_clearly_foreign and evidence.has_foreign_marker else _HIGH_CONFIDENCE
    if code in NON_FOREIGN_CLASSES or confidence < min_confidence:
        return None
    return TurnLanguage(code, LanguageSource.TEXT)


def _guess_from_markers(evidence: Evidence) -> str | None:
    """Return the language of a short text that consists of its frequent words, such as `Merci !`, or else None."""
    words = set(evidence.words)
    if not any(len(word) >= _MIN_DISTINCTIVE_WORD_LENGTH or not word.isascii() for word in words & FOREIGN_MARKERS):
        return None
    counts = evidence.marker_counts
    code = max(counts, key=counts.__getitem__)
    return code if 2 * counts[code] >= len(words - SHARED_WORDS) else None


def _confirms_language(evidence: Evidence, code: str) -> bool:
    """Return whether the frequent words of a text are clearly those of `code`, so that py3langid is not needed."""
    counts = evidence.marker_counts
    other_count = max((count for language, count in counts.items() if language != code), default=0)
    min_lead = 1 if len(evidence.words) <= _MAX_WORDS_CONFIRMED_BY_ONE_MARKER else 2
    return counts.get(code, 0) - other_count >= min_lead


def _classify(evidence: Evidence, context_code: str) -> tuple[str, float]:
    """Return the most probable class and its probability, given the frequent words and the context's language."""
    weights = evidence.probabilities.copy()
    for code in COMMON_LANGUAGES:
        weights[code] *= _COMMON_LANGUAGE_WEIGHT
    for code, marker_count in evidence.marker_counts.items():
        weights[code] *= _MARKER_WEIGHT ** min(marker_count, _MAX_WEIGHTED_MARKERS)
    if context_code != ENGLISH:
        weights[context_code] *= _CONTEXT_WEIGHT
    if _NON_RUSSIAN_CYRILLIC_PATTERN.search(evidence.prose):
        weights["ru"] = 0
    best_code = max(weights, key=weights.__getitem__)
    return best_code, weights[best_code] / (sum(weights.values()) or 1)
