"""Text normalization, and special tokens in a user's text."""

import sys
from concurrent.futures import ThreadPoolExecutor

import emoji.tokenizer
import pytest
from tokenizers import Tokenizer

from readair.dialog import tokenizer as tokenizer_module
from readair.dialog.tokenizer import TurnTokenizer, normalize_text


def test_normalize_text_replaces_emoji_curly_quotes_and_repeated_spaces():
    assert normalize_text("It’s  great😀") == "It's great grinning face"


def test_encode_special_token_in_text_is_ordinary_text(tagger):
    tokenizer = tagger.model.load_tokenizer()
    assert tokenizer.suffix_token_ids[0] not in next(tokenizer.encode(["a [SEP] b"]))


def test_normalize_text_concurrent_first_calls_name_every_emoji(monkeypatch):
    monkeypatch.setattr(emoji.tokenizer, "_SEARCH_TREE", {})
    switch_interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as executor:
            texts = set(executor.map(normalize_text, ["so 🤢"] * 40))
    finally:
        sys.setswitchinterval(switch_interval)
    assert texts == {"so nauseated face"}


@pytest.mark.parametrize(
    "text",
    [
        "I can't, e.g. (today)!",
        "Ça coûte \u0301 5€",
        "我的 parcel在哪",
        "a\x00b \u200b c\x1fd",
        "x" * 150,
        "ΟΔΟΣ Σ",
        "",
    ],
    ids=["punctuation", "accents", "chinese", "control-characters", "long-word", "sigma", "empty"],
)
def test_encode_cached_words_equal_the_whole_text(tagger, text):
    tokenizer = tagger.model.load_tokenizer()
    expected = tokenizer.backend.encode(normalize_text(text), add_special_tokens=False).ids
    assert list(tokenizer.encode([text, text])) == [expected, expected]


def test_encode_many_distinct_words_keeps_the_cache_bounded(tagger, monkeypatch):
    monkeypatch.setattr(tokenizer_module, "_MAX_CACHED_WORD_COUNT", 5)
    tokenizer = TurnTokenizer(Tokenizer.from_str(tagger.model.load_tokenizer().backend.to_str()))
    list(tokenizer.encode(map(str, range(23))))
    assert len(tokenizer._word_cache) <= 5


def test_encode_added_token_with_a_space_stays_one_token(tagger):
    backend = Tokenizer.from_str(tagger.model.load_tokenizer().backend.to_str())
    backend.add_tokens(["late parcel"])
    assert next(TurnTokenizer(backend).encode(["late parcel"])) == [backend.token_to_id("late parcel")]
