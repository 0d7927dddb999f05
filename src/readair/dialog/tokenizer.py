"""Conversion of text to token ids, shared by training and inference."""

import re
import threading
from collections.abc import Iterable, Iterator
from itertools import chain

from tokenizers import Tokenizer, normalizers, pre_tokenizers

_BATCH_CHARACTER_COUNT = 50_000
_MAX_CACHED_WORD_COUNT = 32_768
_MAX_CACHED_WORD_LENGTH = 40
_ASCII_PUNCTUATION_TABLE = str.maketrans("‘’′`´“”–—。", "'''''\"\"--.")
_EMOJI_CANDIDATE_PATTERN = re.compile("[\u203c-\u2bff\U0001f000-\U0001faff]")
# The first call of `emoji` fills its search tree in place, and a concurrent call would miss some emoji.
_EMOJI_LOCK = threading.Lock()


def normalize_text(text: str) -> str:
    """Convert quotes and dashes to ASCII, collapse whitespace, and replace each emoji with its name.

    WordPiece would encode every emoji as [UNK].
    """
    if not text.isascii():
        # The tokenizer rejects a lone surrogate, which a string truncated in JavaScript can contain.
        text = text.translate(_ASCII_PUNCTUATION_TABLE).encode(errors="ignore").decode()
        if _EMOJI_CANDIDATE_PATTERN.search(text):
            text = " ".join(word if word.isascii() else _replace_emoji(word) for word in text.split())
    return " ".join(text.split())


def _replace_emoji(word: str) -> str:
    """Replace each emoji in `word` with its name. The search is slow for each character, and no emoji has a space."""
    import emoji

    with _EMOJI_LOCK:
        return emoji.replace_emoji(word, lambda _, entry: f" {entry['en'].strip(':').replace('_', ' ')} ")


class _WordCache(dict[str, tuple[int, ...]]):
    """The token ids of recent words. A lookup tokenizes a missing word. Threads can share a cache."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        """Create an empty cache for `tokenizer`."""
        self._tokenizer = tokenizer

    def __missing__(self, word: str) -> tuple[int, ...]:
        """Tokenize `word` and store the result, after emptying the cache if it is full."""
        token_ids = tuple(self._tokenizer.encode(word, add_special_tokens=False).ids)
        if len(word) <= _MAX_CACHED_WORD_LENGTH:
            if len(self) >= _MAX_CACHED_WORD_COUNT:
                self.clear()
            self[word] = token_ids
        return token_ids


class TurnTokenizer:
    """A tokenizer that leaves adding the special tokens to its caller.

    Attributes:
        backend: The underlying tokenizer.
        prefix_token_ids: The special tokens before a text, such as [CLS].
        suffix_token_ids: The special tokens after a text, such as [SEP].
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        """Configure `tokenizer` in place, and find its special tokens."""
        # Tokenizer files often enable truncation, which would silently drop the end of a long turn.
        tokenizer.no_truncation()
        tokenizer.no_padding()
        # "[SEP]" in a user's text is ordinary text.
        tokenizer.encode_special_tokens = True
        self.backend = tokenizer
        sample = tokenizer.encode("a")
        text_indices = [index for index, sequence_id in enumerate(sample.sequence_ids) if sequence_id is not None]
        self.prefix_token_ids: list[int] = sample.ids[: text_indices[0]]
        self.suffix_token_ids: list[int] = sample.ids[text_indices[-1] + 1 :]
        self._word_cache = _WordCache(tokenizer) if _encodes_words_independently(tokenizer) else None

    def encode(self, texts: Iterable[str]) -> Iterator[list[int]]:
        """Yield the token ids of each text, without special tokens. The read-ahead in `texts` is bounded."""
        batch = []
        character_count = 0
        for text in texts:
            batch.append(normalize_text(text))
            character_count += len(text) + 1
            if character_count > _BATCH_CHARACTER_COUNT:
                yield from self._encode_batch(batch)
                batch = []
                character_count = 0
        yield from self._encode_batch(batch)

    def _encode_batch(self, texts: list[str]) -> list[list[int]]:
        """Return the token ids of normalized texts."""
        if self._word_cache is not None:
            return [list(chain.from_iterable(map(self._word_cache.__getitem__, text.split()))) for text in texts]
        return [encoding.ids for encoding in self.backend.encode_batch_fast(texts, add_special_tokens=False)]


def _encodes_words_independently(tokenizer: Tokenizer) -> bool:
    """Return whether the token ids of any text are the concatenated ids of its space-separated words."""
    return (
        isinstance(tokenizer.normalizer, normalizers.BertNormalizer)
        and isinstance(tokenizer.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
        and all(token.special for token in tokenizer.get_added_tokens_decoder().values())
    )
