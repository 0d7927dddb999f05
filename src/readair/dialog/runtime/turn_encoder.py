"""The first graph of the `turn` architecture, which encodes each text alone."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from readair.array_types import Float32Array, IntArray
from readair.dialog.runtime.base import MAX_BATCH_TOKENS, create_session
from readair.dialog.tokenizer import TurnTokenizer
from readair.dialog.windowing import split_token_ids

# Each batch is one pass over the weights, so a larger value makes fewer passes, but more work for attention.
_PADDING_MULTIPLE = 8


class EncoderBatch(NamedTuple):
    """The encoder's inputs for segments of equal padded length. The field names are the graph's input names."""

    ids: IntArray  # (segment_count, padded_length)
    positions: IntArray  # (padded_length,)
    lengths: IntArray  # (segment_count,)


class EncodedTexts(NamedTuple):
    """One vector for each segment of some texts. Only a long text has several segments."""

    vectors: Float32Array  # (segment_count, width), in the order of the texts
    segment_counts: IntArray  # (text_count,)


class TurnEncoder:
    """Converts texts to vectors, each independent of the other texts."""

    def __init__(self, graph: bytes, tokenizer: TurnTokenizer, max_segment_tokens: int) -> None:
        """Load the serialized `graph`. `max_segment_tokens` includes the special tokens."""
        self._session = create_session(graph)
        self._tokenizer = tokenizer
        self._max_text_tokens = max_segment_tokens - len(tokenizer.prefix_token_ids) - len(tokenizer.suffix_token_ids)
        self._width: int = self._session.get_outputs()[0].shape[-1]
        self._input_names = [graph_input.name for graph_input in self._session.get_inputs()]
        # A stored graph without the input `lengths` cannot mask padding.
        self._padding_multiple = _PADDING_MULTIPLE if "lengths" in self._input_names else 1

    def encode_texts(self, texts: Sequence[str]) -> EncodedTexts:
        """Tokenize and encode `texts` on the calling thread."""
        prefix = self._tokenizer.prefix_token_ids
        suffix = self._tokenizer.suffix_token_ids
        segments: list[list[int]] = []
        segment_counts = []
        for token_ids in self._tokenizer.encode(texts):
            parts = split_token_ids(token_ids, self._max_text_tokens)
            segment_counts.append(len(parts))
            for part in parts:
                segments.append(prefix + part + suffix)
        vectors = np.empty((len(segments), self._width), np.float32)
        for indices, batch in batch_segments(segments, self._padding_multiple):
            vectors[indices] = self._session.run(None, {name: getattr(batch, name) for name in self._input_names})[0]
        return EncodedTexts(vectors, np.array(segment_counts, np.int64))


def batch_segments(
    segments: Sequence[list[int]], padding_multiple: int = _PADDING_MULTIPLE
) -> Iterator[tuple[list[int], EncoderBatch]]:
    """Yield batches of segments that are padded to a multiple of `padding_multiple`, with their indices in `segments`.

    A segment's padded length depends only on its own length, so no segment can change the vector of another.
    """
    indices_by_length: defaultdict[int, list[int]] = defaultdict(list)
    for index, segment in enumerate(segments):
        indices_by_length[math.ceil(len(segment) / padding_multiple) * padding_multiple].append(index)
    for padded_length, length_indices in indices_by_length.items():
        token_count = sum(len(segments[index]) for index in length_indices)
        batch_count = max(round(token_count / MAX_BATCH_TOKENS), 1)
        for indices in batched(length_indices, math.ceil(len(length_indices) / batch_count), strict=False):
            rows = [segments[index] for index in indices]
            lengths = list(map(len, rows))
            token_ids = np.array([row + [0] * (padded_length - len(row)) for row in rows], np.int64)
            positions = np.arange(padded_length, dtype=np.int64)
            yield list(indices), EncoderBatch(token_ids, positions, np.array(lengths, np.int64))
