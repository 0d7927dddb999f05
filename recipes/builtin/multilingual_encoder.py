"""The multilingual model's pretrained encoder, with only the vocabulary of the covered languages."""

import json
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from readair.io.atomic import write_directory_atomically

ENCODER_NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENCODER_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
LANGUAGES = ("en", "de", "es", "fr", "it", "ja", "pt", "ru", "zh")
VOCABULARY_SIZE = 80_000

_WORDS_PER_LANGUAGE = 60_000
_CAPITALIZED_WEIGHT = 0.1
_UPPERCASE_WEIGHT = 0.01
_SPECIAL_TOKEN_COUNT = 4
_WORD_START = "▁"
# Every single character below the first of these code points is kept: Latin, Greek and Cyrillic.
_END_OF_ALPHABETS = "\u0530"
# Chinese and Japanese have no spaces, so a word list does not predict their tokens. All of them are kept.
_CJK_RANGES = (("\u3000", "\u30ff"), ("\u4e00", "\u9fff"))


def save_multilingual_encoder(output_directory: Path) -> None:
    """Download the encoder, keep `VOCABULARY_SIZE` tokens, and save it in float16."""
    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER_NAME, "tokenizer.json", revision=ENCODER_REVISION))
    tokenizer.no_padding()
    document: dict[str, Any] = json.loads(tokenizer.to_str())
    vocabulary = document["model"]["vocab"]
    token_ids = _select_token_ids(tokenizer, [token for token, _ in vocabulary])
    document["model"]["vocab"] = [vocabulary[token_id] for token_id in token_ids]
    document["added_tokens"] = [token for token in document["added_tokens"] if token["id"] < _SPECIAL_TOKEN_COUNT]
    pruned_tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(json.dumps(document)))

    model = transformers.AutoModel.from_pretrained(ENCODER_NAME, revision=ENCODER_REVISION, add_pooling_layer=False)
    embeddings = model.get_input_embeddings().weight[token_ids]
    model.set_input_embeddings(torch.nn.Embedding.from_pretrained(embeddings.detach()))
    model.config.vocab_size = len(token_ids)
    with write_directory_atomically(output_directory) as directory:
        model.half().save_pretrained(directory)
        pruned_tokenizer.save_pretrained(directory)


def _select_token_ids(tokenizer: Tokenizer, tokens: list[str]) -> list[int]:
    """Return the ids of the required tokens and of the most frequent others, in ascending order."""
    required_ids = [index for index, token in enumerate(tokens) if index < _SPECIAL_TOKEN_COUNT or _is_required(token)]
    frequencies: Counter[int] = Counter()
    for language in LANGUAGES:
        words, weights = zip(*_iter_word_forms(language), strict=True)
        for encoding, weight in zip(tokenizer.encode_batch_fast(words, add_special_tokens=False), weights, strict=True):
            for token_id in encoding.ids:
                frequencies[token_id] += weight
    ranked_ids = dict.fromkeys([*required_ids, *(token_id for token_id, _ in frequencies.most_common())])
    return sorted(islice(ranked_ids, VOCABULARY_SIZE))


def _iter_word_forms(language: str) -> Iterable[tuple[str, float]]:
    """Yield the common words of `language` in three letter cases, each with its estimated frequency."""
    import wordfreq  # Only the `recipe` extra has it.

    for word, frequency in islice(wordfreq.get_frequency_dict(language).items(), _WORDS_PER_LANGUAGE):
        yield word, frequency
        yield word.capitalize(), frequency * _CAPITALIZED_WEIGHT
        yield word.upper(), frequency * _UPPERCASE_WEIGHT


def _is_required(token: str) -> bool:
    """Return whether `token` is one character, ASCII punctuation, a short number, or Chinese or Japanese text."""
    text = token.removeprefix(_WORD_START)
    if len(text) <= 1 and text < _END_OF_ALPHABETS:
        return True
    if text.isascii():
        return not any(map(str.isalnum, text)) or (text.isdigit() and len(text) <= 2)
    return all(any(first <= character <= last for first, last in _CJK_RANGES) for character in text)
