"""The classifier: an encoder, pooling by segment, an optional recurrent layer, and one head for each task.

The attribute names of the modules are tensor names in saved models. The order in which the modules are created
determines the initial weights of a seeded run.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from readair.dialog.config import Settings
from readair.dialog.training.batching import ModelBatch, TurnBatch
from readair.dialog.training.modeling.context_layer import ContextLayer, reverse_sequences
from readair.dialog.training.modeling.loading import Encoder
from readair.dialog.windowing import ATTENTION_MASK_VALUE, NO_SPEAKER, SPEAKER_EMBEDDING_COUNT, Batch

_RECURRENT_CLASSES = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}


class TurnClassifier(nn.Module):
    """Predicts the labels of every segment of a batch of windows.

    Attributes:
        encoder: The transformer.
        speakers: The speaker embedding, added to the word embeddings. The `turn` architecture does not use it.
        context: The context layer of the `turn` architecture, or None.
        recurrent: The recurrent layers of the `window` architecture, or None.
        heads: One `ClassificationHead` for each task.
        output_count: The total number of labels of all tasks.
    """

    def __init__(self, encoder: Encoder, label_counts: Sequence[int], settings: Settings) -> None:
        """Add new layers to `encoder`, for tasks with `label_counts` labels."""
        super().__init__()
        self.encoder = encoder
        # Zeros leave the pretrained encoder's outputs unchanged. The row NO_SPEAKER stays zero.
        self.speakers = nn.Embedding(SPEAKER_EMBEDDING_COUNT, encoder.words.embedding_dim, padding_idx=NO_SPEAKER)
        nn.init.zeros_(self.speakers.weight)
        self.speakers.requires_grad_(settings.contexts != ("none",) and settings.architecture != "turn")
        self.recurrent: nn.RNNBase | None = None
        self.context: ContextLayer | None = None
        if settings.architecture == "turn":
            self.context = ContextLayer(encoder.width, settings.recurrent_width, bidirectional=settings.bidirectional)
        feature_width = encoder.width
        if settings.recurrent != "none":
            self.recurrent = _RECURRENT_CLASSES[settings.recurrent](
                encoder.width,
                settings.recurrent_width,
                settings.recurrent_layers,
                batch_first=True,
                dropout=settings.recurrent_dropout,
                bidirectional=settings.bidirectional,
            )
            feature_width = settings.recurrent_width * (2 if settings.bidirectional else 1)
        self.output_count = sum(label_counts)
        self.heads = nn.ModuleList(ClassificationHead(feature_width, count, settings) for count in label_counts)

    @property
    def device(self) -> torch.device:
        """The device of the weights."""
        return self.speakers.weight.device

    def forward(self, batch: ModelBatch) -> Tensor:
        """Return float32 logits with shape (window_count, segment_count, output_count)."""
        vectors = self.encode_segments(batch)
        with torch.autocast(vectors.device.type, enabled=False):
            if self.recurrent is not None:
                assert isinstance(batch, Batch)
                vectors = apply_recurrent_layers(self.recurrent, vectors, torch.from_numpy(batch.n_pieces))
            return torch.cat([head(vectors) for head in self.heads], dim=-1)

    def encode_segments(self, batch: ModelBatch) -> Tensor:
        """Return float32 segment vectors with shape (window_count, segment_count, width)."""
        return self._encode_packed_segments(batch) if isinstance(batch, TurnBatch) else self._encode_windows(batch)

    def _encode_windows(self, batch: Batch) -> Tensor:
        """Encode each window as one sequence, and pool the tokens of each segment."""
        arrays = (batch.ids, batch.positions, batch.speakers, batch.attention_bias, batch.pooling)
        ids, positions, speakers, attention_bias, pooling = (
            torch.from_numpy(array).to(self.device) for array in arrays
        )
        hidden = self.encoder(self.encoder.words(ids) + self.speakers(speakers), positions, attention_bias)
        with torch.autocast(self.device.type, enabled=False):
            vectors: Tensor = pooling @ hidden.float()
        return vectors

    def _encode_packed_segments(self, batch: TurnBatch) -> Tensor:
        """Encode each segment alone, and apply the context layer."""
        assert self.context is not None
        arrays = (batch.ids, batch.positions, batch.segment_indices, batch.pooling_weights, batch.relations)
        ids, positions, segment_indices, weights, relations = (
            torch.from_numpy(array).to(self.device) for array in arrays
        )
        attention_bias = (segment_indices[:, None, :, None] != segment_indices[:, None, None, :]) * ATTENTION_MASK_VALUE
        is_pooled = weights > 0
        hidden = self.encoder(self.encoder.words(ids), positions, attention_bias, is_pooled)
        with torch.autocast(self.device.type, enabled=False):
            weighted = hidden.float() * weights[is_pooled][:, None]
            sums = weighted.new_zeros(relations.numel(), weighted.shape[-1])
            vectors = sums.index_add(0, segment_indices[is_pooled], weighted).unflatten(0, relations.shape)
            contextual_vectors: Tensor = self.context(vectors, relations, batch.context)
        return contextual_vectors

    def set_trainable_layers(self, layer_count: int, *, word_embeddings: bool) -> None:
        """Freeze all of the encoder except its top `layer_count` layers.

        The embeddings are trainable only if all layers are, and the word embeddings only with `word_embeddings` too.
        """
        layers = list(self.encoder.layers)
        trains_all_layers = layer_count >= len(layers)
        self.encoder.requires_grad_(trains_all_layers)
        self.encoder.words.requires_grad_(trains_all_layers and word_embeddings)
        for layer in layers[max(len(layers) - layer_count, 0) :]:
            layer.requires_grad_(True)


class ClassificationHead(nn.Module):
    """The output layer of one task, after an optional ReLU layer."""

    def __init__(self, width: int, label_count: int, settings: Settings) -> None:
        """Create a head for vectors of size `width`."""
        super().__init__()
        self.dropout = nn.Dropout(settings.head_dropout)
        self.hidden = nn.Linear(width, settings.head_width) if settings.head == "two-layer" else None
        self.output = nn.Linear(width if self.hidden is None else settings.head_width, label_count)

    def forward(self, vectors: Tensor) -> Tensor:
        """Map (..., width) vectors to (..., label_count) logits."""
        if self.hidden is not None:
            vectors = self.hidden(self.dropout(vectors)).relu()
        logits: Tensor = self.output(self.dropout(vectors))
        return logits


def apply_recurrent_layers(layers: nn.RNNBase, vectors: Tensor, lengths: Tensor) -> Tensor:
    """Run `layers` over (row_count, step_count, width) `vectors`, so that padding after `lengths` affects no step."""
    if not layers.bidirectional:
        outputs: Tensor = layers(vectors)[0]
        return outputs
    if vectors.is_cpu and isinstance(layers, nn.LSTM):
        return _apply_bidirectional_lstm(layers, vectors, lengths)
    packed = pack_padded_sequence(vectors, lengths, batch_first=True, enforce_sorted=False)
    return pad_packed_sequence(layers(packed)[0], batch_first=True)[0]


def _apply_bidirectional_lstm(lstm: nn.LSTM, vectors: Tensor, lengths: Tensor) -> Tensor:
    """Run each layer and direction separately, with the padding last, since oneDNN's LSTM takes no packed sequence."""
    initial_state = [vectors.new_zeros(1, len(vectors), lstm.hidden_size)] * 2
    direction_weights = iter(lstm.all_weights)

    def run_next_direction(inputs: Tensor) -> Tensor:
        """Run a one-layer forward LSTM with the next set of weights."""
        weights = tuple(next(direction_weights))
        # The arguments after `weights`: has_biases, num_layers, dropout, train, bidirectional, batch_first.
        return torch.lstm(inputs, initial_state, weights, True, 1, 0.0, lstm.training, False, True)[0]

    for layer_index in range(lstm.num_layers):
        vectors = functional.dropout(vectors, lstm.dropout, lstm.training and layer_index > 0)
        forward_outputs = run_next_direction(vectors)
        backward_outputs = reverse_sequences(run_next_direction(reverse_sequences(vectors, lengths)), lengths)
        vectors = torch.cat([forward_outputs, backward_outputs], dim=-1)
    return vectors
