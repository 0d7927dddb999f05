"""Detection of each turn's language."""

import tempfile
import unicodedata

import pytest
from helpers.languages import CHINESE_TEXT, ENGLISH_TEXT, SPANISH_TEXT

from readair.dialog import language_evidence
from readair.dialog.language_detection import StreamingLanguageDetector, detect_turn_languages, resolve_turn_languages
from readair.dialog.types import Turn

ORDINARY_ENGLISH_TEXTS = {
    "empty": "",
    "sentence": ENGLISH_TEXT,
    "no-frequent-word": "Terrible service, refund requested.",
    "slang": "nah fam dat aint it lmao",
    "abbreviations": "ikr rofl brb afk gtg ttyl",
    "emoticons": "¯\\_(ツ)_/¯ ಠ_ಠ",
    "name": "Bye, Pheebs!",
    "elongated": "sooo gooood omgggg yesssss",
    "italian-homograph": "Oh, come on!",
    "spanish-place": "Los Angeles",
    "emoji": "😀😀😀😀",
    "url": "see https://example.de/meine/bestellung/ist/nicht/angekommen",
    "loanwords": "My fiancée loved the crème brûlée at that café",
    "quoted-chinese": "What does 你好 mean?",
    "lone-surrogate": "Thanks \ud83d",
}


def detect_languages(pairs, *, past_only=False):
    return detect_turn_languages([Turn(*pair) for pair in pairs], past_only=past_only)


@pytest.mark.parametrize(
    ("language", "text"),
    {
        "es": "hola necesito ayuda con mi pedido por favor",
        "pt": "Quero cancelar minha conta",
        "de": "Wo ist mein Paket? Das tut mir leid.",
        "fr": "Où est ma commande ?",
        "it": "Dov'è il mio ordine?",
        "ru": "Где моя посылка?",
        "zh": "爸、媽，我回來啦！",
        "ca": "Encara no ha arribat la meva comanda, què puc fer?",
        "nl": "Waar blijft mijn bestelling?",
        "uk": "Де моя посилка і коли вона буде?",
        "ko": "배송이 안 왔어요",
        "ja": "iPhoneが起動しません",
    }.items(),
    ids=lambda value: value if len(value) == 2 else "text",
)
def test_detect_turn_languages_foreign_turn_returns_its_code(language, text):
    assert detect_languages([("A", text)]) == [language]


@pytest.mark.parametrize("text", ORDINARY_ENGLISH_TEXTS.values(), ids=ORDINARY_ENGLISH_TEXTS)
def test_detect_turn_languages_english_turn_does_not_load_py3langid(text, monkeypatch):
    monkeypatch.setattr(language_evidence, "_load_identifier", lambda: pytest.fail("py3langid was loaded"))
    assert detect_languages([("A", text)]) == ["en"]


@pytest.mark.parametrize(
    ("text", "language"),
    [("Merci !", "fr"), ("Obrigada", "pt"), ("Danke schön", "de"), ("Sí", "es"), ("спасибо", "ru"), ("好", "zh")],
)
def test_detect_turn_languages_frequent_word_alone_returns_its_language(text, language):
    assert detect_languages([("A", text)]) == [language]


def test_detect_turn_languages_lone_foreign_word_of_english_speaker_is_english():
    assert detect_languages([("A", ENGLISH_TEXT), ("A", "Gracias")]) == ["en", "en"]


@pytest.mark.parametrize("speaker", ["A", None], ids=["named", "unnamed"])
@pytest.mark.parametrize(("past_only", "first_language"), [(False, "es"), (True, "en")], ids=["full", "past"])
def test_detect_turn_languages_short_turn_takes_speaker_language(speaker, past_only, first_language):
    pairs = [(speaker, "Urgente"), (speaker, SPANISH_TEXT), (speaker, "Fatal")]
    assert detect_languages(pairs, past_only=past_only) == [first_language, "es", "es"]


def test_detect_turn_languages_short_turn_prefers_own_speaker_to_other_speakers():
    pairs = [("B", ENGLISH_TEXT), ("A", SPANISH_TEXT), ("B", "Pheebs?"), ("A", "Gracias")]
    assert detect_languages(pairs) == ["en", "es", "en", "es"]


def test_detect_turn_languages_short_turn_of_new_speaker_takes_conversation_language():
    assert detect_languages([("A", SPANISH_TEXT), ("B", "Entendido")], past_only=True) == ["es", "es"]


def test_detect_turn_languages_successive_short_turns_are_classified_together():
    assert detect_languages([("A", "Servizio pessimo"), ("B", "Rimborso urgente")]) == ["en", "en"]
    assert detect_languages([("A", "Servizio pessimo"), ("A", "Rimborso urgente")]) == ["it", "it"]


@pytest.mark.parametrize(("previous_text", "language"), [("届きません", "ja"), (CHINESE_TEXT, "zh")], ids=["ja", "zh"])
def test_detect_turn_languages_han_without_kana_takes_conversation_language(previous_text, language):
    assert detect_languages([("A", previous_text), ("B", "了解")]) == [language, language]


def test_detect_turn_languages_chinese_with_product_names_is_chinese():
    assert detect_languages([("A", "我的MacBook Pro坏了")]) == ["zh"]


def test_detect_turn_languages_english_without_frequent_word_after_spanish_is_english():
    assert detect_languages([("A", SPANISH_TEXT), ("A", "Terrible service, refund requested.")]) == ["es", "en"]


def test_detect_turn_languages_chinese_and_japanese_do_not_load_py3langid(monkeypatch):
    monkeypatch.setattr(language_evidence, "_load_identifier", lambda: pytest.fail("py3langid was loaded"))
    assert detect_languages([("A", CHINESE_TEXT), ("B", "届きません")]) == ["zh", "ja"]


def test_detect_turn_languages_speaker_switches_language_follows_switch():
    texts = [SPANISH_TEXT, "Thanks!", "Pheebs?", ENGLISH_TEXT, CHINESE_TEXT]
    assert detect_languages([("A", text) for text in texts]) == ["es", "en", "en", "en", "zh"]


@pytest.mark.parametrize("text", ["OK", "👍", "12345", ""], ids=["ok", "emoji", "number", "empty"])
def test_resolve_turn_languages_neutral_turn_takes_speaker_language(text):
    languages = resolve_turn_languages([Turn("A", SPANISH_TEXT), Turn("A", text), Turn("A", "Gracias")], "past")
    assert [(language.code, language.is_neutral) for language in languages] == [
        ("es", False),
        ("es", True),
        ("es", False),
    ]


def test_streaming_detector_many_speakers_evicts_least_recent_speaker():
    detector = StreamingLanguageDetector()
    for index in range(100):
        detector.detect_language(f"speaker {index}", SPANISH_TEXT)
    detector.detect_language("agent", ENGLISH_TEXT)
    assert detector.detect_language("speaker 99", "OK").code == "es"
    assert detector.detect_language("speaker 0", "OK").code == "en"


@pytest.mark.slow
def test_load_identifier_no_writable_temporary_directory_succeeds(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    identifier = language_evidence._load_identifier.__wrapped__()
    assert identifier.classify(SPANISH_TEXT)[0] == "es"


@pytest.mark.parametrize("text", ["Naë Mütî-Fiçbârö", "Não recebi o número", "My résumé is at the café."])
def test_detect_turn_languages_decomposed_accents_give_same_language(text):
    decomposed_text = unicodedata.normalize("NFD", text)
    assert detect_turn_languages([Turn("A", decomposed_text)]) == detect_turn_languages([Turn("A", text)])
