"""Determine what one text shows about its language, without its conversation.

A text passes through checks of increasing cost: a count of frequent English words, its script, the built-in model's
vocabulary, and last py3langid, which takes about half a second to load.
"""

import io
import lzma
import re
import string
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np
from tokenizers import Tokenizer

from readair.dialog.language_data import (
    ENGLISH_MARKERS,
    FOREIGN_MARKERS,
    LANGUAGE_NAMES,
    MARKERS_BY_LANGUAGE,
    SHARED_WORDS,
)
from readair.dialog.model_io import BUILTIN_DIRECTORY, SavedModel

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

ENGLISH = "en"
# Latin is nearly always placeholder text, and `zxx` is py3langid's class for text that is not language.
NON_FOREIGN_CLASSES = (ENGLISH, "la", "zxx")

_MAX_SAMPLE_LENGTH = 500  # Characters read from the start of a turn.
_MAX_WORDS_PER_MARKER = 3
# Any other word scores 1: for English if it is in the vocabulary, and otherwise against English.
_ENGLISH_MARKER_SCORE = 3
_DIACRITIC_SCORE = 3
_FOREIGN_MARKER_SCORE = 2
_MIN_VOCABULARY_WORD_LENGTH = 3  # Nearly every pair of letters is in the vocabulary.
_MAX_EMOTICON_LETTERS = 4
_LATIN_LETTERS_PER_OTHER_LETTER = 2

_ASCII_MARKERS = frozenset(word.encode() for word in ENGLISH_MARKERS)
_ASCII_COMMON_WORDS = frozenset(word.encode() for word in (*ENGLISH_MARKERS, *SHARED_WORDS, *string.ascii_lowercase))
_ASCII_WORD_TABLE = bytes(ord(chr(code).lower() if chr(code) in string.ascii_letters else " ") for code in range(256))

# URLs, addresses, paths, file names and identifiers.
_NON_PROSE_PATTERN = re.compile(r"(?<!\S)[!-~]*?(?:[@/\\_=\d]|[a-z]\.[a-z])[!-~]*", re.ASCII)
_LATIN_WORD_PATTERN = re.compile("[a-z\u00df-\u00f6\u00f8-\u024f\u1e00-\u1eff]+")
_OTHER_SCRIPT_LETTER_PATTERN = re.compile(r"(?=\w)[\u0370-\u1dff\u1f00-\u1fff\u3040-\ud7af\uff66-\uff9f]")
_ACCENTED_LETTER_PATTERN = re.compile("[\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u1e00-\u1eff]")
_WORD_PATTERN = re.compile(r"\w+")
_KANA_PATTERN = re.compile("[\u3041-\u3096\u30a1-\u30fa\uff66-\uff9f]")
_HANGUL_PATTERN = re.compile("[\u1100-\u11ff\u3131-\u318e\uac00-\ud7af]")
_HAN_PATTERN = re.compile("[\u3400-\u9fff]")
_EMOTICON_PATTERN = re.compile(r"[()_^¯\\]")
_ELONGATION_PATTERN = re.compile(r"(.)\1\1|(..)\2\2")


class EvidenceKind(Enum):
    """The outcome of the checks that precede py3langid."""

    NEUTRAL = auto()  # In no language, such as `OK`, a number or an emoji.
    ENGLISH = auto()
    JAPANESE = auto()
    KOREAN = auto()
    HAN = auto()  # Chinese, or Japanese without kana.
    LATIN = auto()
    OTHER_SCRIPT = auto()


@dataclass(frozen=True)
class Evidence:
    """What one text shows about its language.

    Attributes:
        kind: The text's script, or its language where that is evident.
        prose: The text in lower case, without URLs and identifiers. Empty if `kind` determines the language.
        words: The words of `prose`.
        foreign_margin: For Latin script, the score of `words` against English, minus their score for English.
    """

    kind: EvidenceKind
    prose: str = ""
    words: Sequence[str] = ()
    foreign_margin: int = 0

    @cached_property
    def has_foreign_marker(self) -> bool:
        """Whether any word is frequent in another language or has a diacritic."""
        return not (FOREIGN_MARKERS.isdisjoint(self.words) and "".join(self.words).isascii())

    @cached_property
    def marker_counts(self) -> dict[str, int]:
        """The number of distinct words that are frequent in each language of `MARKERS_BY_LANGUAGE` that has any."""
        words = set(self.words)
        return {code: count for code, markers in MARKERS_BY_LANGUAGE.items() if (count := len(words & markers))}

    @cached_property
    def probabilities(self) -> dict[str, float]:
        """py3langid's probability of each key of `LANGUAGE_NAMES` and each of `NON_FOREIGN_CLASSES`."""
        return dict(_load_identifier().rank(self.prose))


_NEUTRAL_EVIDENCE = Evidence(EvidenceKind.NEUTRAL)
_ENGLISH_EVIDENCE = Evidence(EvidenceKind.ENGLISH)
_JAPANESE_EVIDENCE = Evidence(EvidenceKind.JAPANESE)
_KOREAN_EVIDENCE = Evidence(EvidenceKind.KOREAN)


def analyze_text(text: str) -> Evidence:
    """Determine what `text` alone shows about its language, without loading py3langid."""
    # A decomposed accent is not a letter, so it would split its word.
    sample = unicodedata.normalize("NFC", text[:_MAX_SAMPLE_LENGTH])
    if sample.isascii() or not (_OTHER_SCRIPT_LETTER_PATTERN.search(sample) or _ACCENTED_LETTER_PATTERN.search(sample)):
        # Most English turns end here. On bytes, one table lookup both lowers the case and removes punctuation.
        ascii_words = sample.encode(errors="ignore").translate(_ASCII_WORD_TABLE).split()
        marker_count = len(_ASCII_MARKERS.intersection(ascii_words))
        if marker_count * _MAX_WORDS_PER_MARKER > len(ascii_words):
            return _ENGLISH_EVIDENCE
        if _ASCII_COMMON_WORDS.issuperset(ascii_words):
            return _ENGLISH_EVIDENCE if marker_count else _NEUTRAL_EVIDENCE
    prose = _NON_PROSE_PATTERN.sub(" ", sample.lower())
    words = _LATIN_WORD_PATTERN.findall(prose)
    if not prose.isascii() and _is_other_script(prose, words):
        return _analyze_other_script(_LATIN_WORD_PATTERN.sub(" ", prose))
    return analyze_latin_words(words, prose)


def analyze_latin_words(words: Sequence[str], prose: str) -> Evidence:
    """Determine what the Latin-script `words` of `prose` show about its language."""
    english_score, foreign_score = _score_words(words)
    if not (english_score or foreign_score):
        return _NEUTRAL_EVIDENCE
    has_english_marker = not ENGLISH_MARKERS.isdisjoint(words)
    if has_english_marker and english_score > 2 * foreign_score:
        return _ENGLISH_EVIDENCE
    return Evidence(EvidenceKind.LATIN, prose, words, foreign_score - english_score)


def _is_other_script(prose: str, latin_words: Sequence[str]) -> bool:
    """Return whether `prose` is mainly in a non-Latin script. Emoticons borrow a few letters from such scripts."""
    letters = _OTHER_SCRIPT_LETTER_PATTERN.findall(prose)
    if len(set(letters)) <= _MAX_EMOTICON_LETTERS and _EMOTICON_PATTERN.search(prose):
        return False
    if len(letters) * _LATIN_LETTERS_PER_OTHER_LETTER > sum(map(len, latin_words)):
        return True
    # Latin words that are all product names or jargon do not make a sentence English.
    return len(letters) > len(latin_words) and ENGLISH_MARKERS.isdisjoint(latin_words)


def _analyze_other_script(prose: str) -> Evidence:
    """Determine what `prose`, which has no Latin letters, shows about its language."""
    if _HANGUL_PATTERN.search(prose):
        return _KOREAN_EVIDENCE
    if _KANA_PATTERN.search(prose):
        return _JAPANESE_EVIDENCE
    if _HAN_PATTERN.search(prose):
        return Evidence(EvidenceKind.HAN, prose)
    return Evidence(EvidenceKind.OTHER_SCRIPT, prose, _WORD_PATTERN.findall(prose))


def _score_words(words: Sequence[str]) -> tuple[int, int]:
    """Return the English score and the foreign score of the distinct `words`."""
    english_score = 0
    foreign_score = 0
    for word in set(words) - SHARED_WORDS:
        if word in ENGLISH_MARKERS:
            english_score += _ENGLISH_MARKER_SCORE
        elif not word.isascii():
            foreign_score += _DIACRITIC_SCORE
        elif word in FOREIGN_MARKERS:
            foreign_score += _FOREIGN_MARKER_SCORE
        elif len(word) < _MIN_VOCABULARY_WORD_LENGTH:
            continue
        elif _load_english_tokenizer().token_to_id(word) is not None:
            english_score += 1
        elif not _ELONGATION_PATTERN.search(word):
            foreign_score += 1
    return english_score, foreign_score


@cache
def _load_english_tokenizer() -> Tokenizer:
    """Load the built-in model's tokenizer, whose vocabulary is evidence of English."""
    return SavedModel.load(BUILTIN_DIRECTORY).load_tokenizer().backend


@cache
def _load_identifier() -> LanguageIdentifier:
    """Load py3langid's model in memory.

    The library's own loader decompresses 68 MB into a temporary file, which fails on a read-only or full disk.
    """
    from py3langid.langid import MODEL_DIR, MODEL_FILE, LanguageIdentifier

    with np.load(io.BytesIO(lzma.decompress((MODEL_DIR / MODEL_FILE).read_bytes())), allow_pickle=False) as arrays:
        identifier = LanguageIdentifier(
            nb_ptc=arrays["ptc"],
            nb_pc=arrays["pc"],
            nb_classes=arrays["classes"].tolist(),
            tk_nextmove=memoryview(arrays["nextmove"]),
            tk_output=arrays["out_feat"].tolist(),
            tk_row=arrays["nextmove_row"].tolist(),
            norm_probs=True,
        )
    identifier.set_languages([*LANGUAGE_NAMES, *NON_FOREIGN_CLASSES])
    # Selecting columns leaves the matrix in column-major order, and classification reads its rows.
    identifier.nb_ptc = np.ascontiguousarray(identifier.nb_ptc)
    return identifier
