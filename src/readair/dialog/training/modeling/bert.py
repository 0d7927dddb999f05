"""A BERT encoder that also runs the weights of RoBERTa, XLM-RoBERTa, CamemBERT and DistilBERT.

It computes the same function as the transformers classes, except that it has no dropout on attention weights. It is
written out because those classes do not offer what training on a CPU and export need:

- One projection for queries, keys and values, and position embeddings that include the token type embedding, so that
  `export/onnx_graph.py` can write a small graph by hand and read the weights back from it.
- An attention width that is independent of the hidden width, so that heads can be pruned.
- On a CPU: batches without their padding, unfused attention, and dropout masks from a precomputed pool.

The attribute names of the modules are tensor names in saved models, and the fields of `BertConfig` are keys in
`model.json`. Renaming either makes existing models unreadable. The submodules of a layer are:

| Attribute  | In transformers' BERT                 | Role                                           |
|------------|---------------------------------------|------------------------------------------------|
| `qkv`      | `attention.self.{query,key,value}`    | the three projections, concatenated            |
| `mix`      | `attention.output.dense`              | the output projection of attention             |
| `mix_norm` | `attention.output.LayerNorm`          | normalization after the attention residual     |
| `expand`   | `intermediate.dense`                  | the first feed-forward projection              |
| `shrink`   | `output.dense`                        | the second feed-forward projection             |
| `norm`     | `output.LayerNorm`                    | normalization after the feed-forward residual  |
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# The path in transformers' state dict of each submodule of a layer. `{}` is the index of the layer.
_BERT_MODULE_PATHS = {
    "query": "encoder.layer.{}.attention.self.query",
    "key": "encoder.layer.{}.attention.self.key",
    "value": "encoder.layer.{}.attention.self.value",
    "mix": "encoder.layer.{}.attention.output.dense",
    "mix_norm": "encoder.layer.{}.attention.output.LayerNorm",
    "expand": "encoder.layer.{}.intermediate.dense",
    "shrink": "encoder.layer.{}.output.dense",
    "norm": "encoder.layer.{}.output.LayerNorm",
}
_DISTILBERT_MODULE_PATHS = {
    "query": "transformer.layer.{}.attention.q_lin",
    "key": "transformer.layer.{}.attention.k_lin",
    "value": "transformer.layer.{}.attention.v_lin",
    "mix": "transformer.layer.{}.attention.out_lin",
    "mix_norm": "transformer.layer.{}.sa_layer_norm",
    "expand": "transformer.layer.{}.ffn.lin1",
    "shrink": "transformer.layer.{}.ffn.lin2",
    "norm": "transformer.layer.{}.output_layer_norm",
}
_MODULE_PATHS_BY_MODEL_TYPE = {
    **dict.fromkeys(("bert", "camembert", "roberta", "xlm-roberta"), _BERT_MODULE_PATHS),
    "distilbert": _DISTILBERT_MODULE_PATHS,
}
_MASK_POOL_SIZE = 1 << 22
# With less padding in the mean row, computing it costs less than attending to each row separately.
_MIN_PADDING_TOKENS_TO_REMOVE = 40


@dataclass(frozen=True)
class BertConfig:
    """The sizes of a `Bert`.

    Attributes:
        n_words: The vocabulary size.
        n_positions: The maximum number of tokens in a sequence.
        n_layers: The number of transformer layers.
        n_heads: The number of attention heads in a layer.
        width: The hidden size.
        inner_width: The number of feed-forward units in a layer.
        norm_epsilon: The epsilon of layer normalization.
        head_width: The size of one attention head in a pruned encoder. None means `width / n_heads`. It is unrelated to
            `Settings.head_width`, which sizes a classification head.
    """

    n_words: int
    n_positions: int
    n_layers: int
    n_heads: int
    width: int
    inner_width: int
    norm_epsilon: float
    head_width: int | None = None

    @property
    def attention_width(self) -> int:
        """The total size of the attention heads of a layer."""
        return self.n_heads * self.head_width if self.head_width else self.width


class Bert(nn.Module):
    """The encoder. The caller looks up `words`, so that it can add a speaker embedding to the result.

    Attributes:
        config: The sizes.
        dropout: The dropout rate of the embeddings and of both residual branches of each layer.
        words: The word embeddings.
        positions: The position embeddings, from position 0, including the embedding of token type 0.
        norm: The normalization of the summed embeddings.
        layers: The `BertLayer`s, from the bottom.
    """

    def __init__(self, config: BertConfig, dropout: float) -> None:
        """Create an encoder with random weights."""
        super().__init__()
        self.config = config
        self.dropout = dropout
        self.words = nn.Embedding(config.n_words, config.width)
        self.positions = nn.Embedding(config.n_positions, config.width)
        self.norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.layers = nn.ModuleList(BertLayer(config, dropout) for _ in range(config.n_layers))

    @property
    def width(self) -> int:
        """The hidden size."""
        return self.config.width

    @property
    def layer_count(self) -> int:
        """The number of transformer layers."""
        return self.config.n_layers

    @property
    def max_positions(self) -> int:
        """The maximum number of tokens in a sequence."""
        return self.config.n_positions

    def forward(
        self, embedded: Tensor, positions: Tensor, attention_bias: Tensor, output_mask: Tensor | None = None
    ) -> Tensor:
        """Encode a batch of sequences.

        Args:
            embedded: Word vectors with shape (row_count, token_count, width).
            positions: The position of each token, with shape (row_count, token_count).
            attention_bias: Added to the attention scores, with shape (row_count, 1, token_count, token_count). It is 0
                where a query (third axis) may attend to a key (fourth axis), and very negative elsewhere. A token to
                which no query may attend is padding, and must be at the end of its row.
            output_mask: Selects the tokens whose hidden states are needed, with shape (row_count, token_count). The
                last layer skips the others after its attention.

        Returns:
            Hidden states with the shape of `embedded`, in which those of padding tokens are unspecified; or with
            `output_mask`, those of the selected tokens, with shape (selected_count, width).
        """
        inputs = embedded + self.positions(positions)
        is_token = attention_bias[:, 0].amax(dim=1) == 0
        if not inputs.is_cpu or (~is_token).sum() < _MIN_PADDING_TOKENS_TO_REMOVE * len(inputs):
            return self._apply_layers(inputs, [attention_bias], output_mask)
        # Rows of very different lengths, as with `batch_dialogues`, are concatenated without their padding.
        lengths = is_token.sum(dim=1).tolist()
        row_biases = [attention_bias[[row], :, :length, :length] for row, length in enumerate(lengths)]
        if output_mask is not None:
            return self._apply_layers(inputs[is_token][None], row_biases, output_mask[is_token][None])
        hidden = self._apply_layers(inputs[is_token][None], row_biases, None)[0]
        return hidden.new_zeros(inputs.shape).index_put((is_token,), hidden)

    def _apply_layers(self, inputs: Tensor, attention_biases: Sequence[Tensor], output_mask: Tensor | None) -> Tensor:
        """Normalize the summed embeddings, and apply every layer."""
        hidden = _apply_dropout(self.norm(inputs), self.dropout, self.training)
        for layer in self.layers:
            hidden = layer(hidden, attention_biases, output_mask if layer is self.layers[-1] else None)
        return hidden

    def keep_layers(self, indices: Sequence[int]) -> None:
        """Remove, in place, all layers except those at `indices`."""
        self.layers = nn.ModuleList(self.layers[index] for index in indices)
        self.config = replace(self.config, n_layers=len(indices))

    def serialize_config(self) -> dict[str, Any]:
        """Return the value of `encoder` in `model.json`."""
        return {"bert": asdict(self.config)}

    @staticmethod
    def supports_config(config: Any) -> bool:
        """Return whether this class computes the same function as a transformers model with `config`."""
        return (
            config.model_type in _MODULE_PATHS_BY_MODEL_TYPE
            and getattr(config, "hidden_act", getattr(config, "activation", None)) == "gelu"
            and getattr(config, "position_embedding_type", "absolute") == "absolute"
        )

    @classmethod
    def from_transformers(cls, model: Any, first_position: int, dropout: float) -> Bert:
        """Convert a transformers model.

        Args:
            model: A base model whose configuration satisfies `supports_config`.
            first_position: The row of its position embeddings that belongs to the first token: 2 for RoBERTa.
            dropout: The dropout rate.

        Returns:
            An encoder with a copy of the weights, without the pooler.
        """
        source = model.state_dict()
        module_paths = _MODULE_PATHS_BY_MODEL_TYPE[model.config.model_type]
        positions = source["embeddings.position_embeddings.weight"][first_position:]
        if "embeddings.token_type_embeddings.weight" in source:
            positions = positions + source["embeddings.token_type_embeddings.weight"][0]
        state = {"words.weight": source["embeddings.word_embeddings.weight"], "positions.weight": positions}
        for suffix in ("weight", "bias"):
            state[f"norm.{suffix}"] = source[f"embeddings.LayerNorm.{suffix}"]
            for index in range(model.config.num_hidden_layers):
                tensors = {name: source[f"{path.format(index)}.{suffix}"] for name, path in module_paths.items()}
                tensors["qkv"] = torch.cat([tensors.pop(name) for name in ("query", "key", "value")])
                state |= {f"layers.{index}.{name}.{suffix}": tensor for name, tensor in tensors.items()}
        config = BertConfig(
            n_words=len(state["words.weight"]),
            n_positions=len(positions),
            n_layers=model.config.num_hidden_layers,
            n_heads=model.config.num_attention_heads,
            width=model.config.hidden_size,
            inner_width=len(state["layers.0.expand.bias"]),
            norm_epsilon=model.embeddings.LayerNorm.eps,
        )
        encoder = cls(config, dropout)
        encoder.load_state_dict(state)
        return encoder


class BertLayer(nn.Module):
    """A post-normalization transformer layer. The module docstring describes its submodules."""

    def __init__(self, config: BertConfig, dropout: float) -> None:
        """Create a layer with random weights."""
        super().__init__()
        self.head_count = config.n_heads
        self.dropout = dropout
        self.qkv = nn.Linear(config.width, 3 * config.attention_width)
        self.mix = nn.Linear(config.attention_width, config.width)
        self.mix_norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.expand = nn.Linear(config.width, config.inner_width)
        self.shrink = nn.Linear(config.inner_width, config.width)
        self.norm = nn.LayerNorm(config.width, config.norm_epsilon)

    def forward(self, hidden: Tensor, attention_biases: Sequence[Tensor], output_mask: Tensor | None) -> Tensor:
        """Apply self-attention and the feed-forward network.

        Args:
            hidden: Hidden states with shape (row_count, token_count, width).
            attention_biases: One bias for each consecutive span of the token axis, with shape
                (row_count, 1, span_length, span_length). Tokens attend only within their span, while the projections
                run over all spans at once.
            output_mask: Selects the tokens to compute, with shape (row_count, token_count), or None for all.

        Returns:
            Hidden states with the shape of `hidden`, or with `output_mask`, (selected_count, width).
        """
        spans = self.qkv(hidden).split([bias.shape[-1] for bias in attention_biases], dim=1)
        span_outputs = [self._apply_attention(span, bias) for span, bias in zip(spans, attention_biases, strict=True)]
        head_outputs = torch.cat(span_outputs, dim=1) if len(span_outputs) > 1 else span_outputs[0]
        if output_mask is not None:
            head_outputs = head_outputs[output_mask]
            hidden = hidden[output_mask]
        hidden = self.mix_norm(hidden + _apply_dropout(self.mix(head_outputs), self.dropout, self.training))
        feed_forward_output = self.shrink(functional.gelu(self.expand(hidden)))
        output: Tensor = self.norm(hidden + _apply_dropout(feed_forward_output, self.dropout, self.training))
        return output

    def _apply_attention(self, qkv: Tensor, bias: Tensor) -> Tensor:
        """Attend within one span. The last axis goes from `3 * attention_width` to `attention_width`."""
        # Each has shape (row_count, head_count, span_length, head_width).
        query, key, value = qkv.unflatten(-1, (3, self.head_count, -1)).permute(2, 0, 3, 1, 4)
        if qkv.is_cpu:
            # On a CPU, the fused kernel's bf16 backward pass is several times slower than plain matrix products.
            scores = (query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2)
            head_outputs: Tensor = scores.add_(bias.to(query.dtype)).softmax(-1) @ value
        else:
            head_outputs = functional.scaled_dot_product_attention(query, key, value, bias.to(query.dtype))
        return head_outputs.transpose(1, 2).flatten(2)


def _apply_dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Apply dropout.

    On a CPU, sampling a mask takes longer than the layer itself, so the mask is a slice of a fixed pool at a random
    offset. A tensor of more than half the pool's size would have too few offsets, and uses torch's dropout.
    """
    if not (training and rate and values.is_cpu and values.numel() <= _MASK_POOL_SIZE // 2):
        return functional.dropout(values, rate, training)
    offset = int(torch.randint(_MASK_POOL_SIZE - values.numel(), ()))
    return values * _build_mask_pool(rate, values.dtype)[offset : offset + values.numel()].view(values.shape)


@cache
def _build_mask_pool(rate: float, dtype: torch.dtype) -> Tensor:
    """Build a vector of zeros and of `1 / (1 - rate)`, with a private generator that leaves the run's seed unused."""
    keep_mask = torch.rand(_MASK_POOL_SIZE, generator=torch.Generator().manual_seed(0)) >= rate
    return (keep_mask / (1 - rate)).to(dtype)
