"""Made-up turns in several languages, and comparison of tagged turns."""

from random import Random

import pytest

ENGLISH_TEXT = "Where is my parcel? It should have arrived yesterday."
SPANISH_TEXT = "Estoy furioso, son unos ladrones."
CHINESE_TEXT = "我的包裹还没有到，请帮我查一下。"
# No bundled model supports Georgian.
GEORGIAN_TEXT = "სად არის ჩემი ამანათი? გუშინ უნდა მოსულიყო."

_ENGLISH_TEXTS = [ENGLISH_TEXT, "I'm so sorry!", "Terrible service.", "Could you send the number? " * 40, "Hi \ud83d"]
_NEUTRAL_TEXTS = ["", " ", "OK", "👍", "4471", "Pheebs?"]
_FOREIGN_TEXTS = [
    SPANISH_TEXT, CHINESE_TEXT, GEORGIAN_TEXT, "Gracias", "Hola", "Grazie mille", "Servizio pessimo", "了解",
    "届きません", "Где моя посылка?", "да", "Wo ist mein Paket?", "Var är mitt paket? Det skulle komma igår.",
]  # fmt: skip


def make_mixed_conversation(seed, turn_count=24):
    """Generate (speaker, text) pairs that are English up to a random turn, and then in any language."""
    rng = Random(seed)
    english_count = rng.randrange(turn_count)
    turns = []
    for index in range(turn_count):
        texts = _ENGLISH_TEXTS + _NEUTRAL_TEXTS + ([GEORGIAN_TEXT] if index < english_count else _FOREIGN_TEXTS)
        turns.append((rng.choice(["customer", "agent", "Cy", None]), rng.choice(texts)))
    return turns


def assert_predictions_equal(actual_turns, expected_turns):
    """Assert that two lists of tagged turns are equal, up to rounding errors in the probabilities."""
    for actual, expected in zip(actual_turns, expected_turns, strict=True):
        assert (actual.speaker, actual.text, actual.labels) == (expected.speaker, expected.text, expected.labels)
        for task, probabilities in expected.probabilities.items():
            assert actual.probabilities[task] == pytest.approx(probabilities, abs=1e-4)
