"""The recurrent layer of the `turn` architecture."""

import torch
from torch import Tensor, nn

from readair.dialog.speaker_relations import NO_CONTEXT, RELATION_COUNT
from readair.dialog.windowing import Context


class ContextLayer(nn.Module):
    """GRUs over turn vectors and speaker relations, whose projected outputs are added to each vector.

    The projections start at zero, so a new layer leaves the vectors of a pretrained encoder unchanged. The attribute
    names are stored as tensor names.

    Attributes:
        relations: The embedding of the speaker relations.
        gru: The forward GRU.
        projection: Maps its states to the width of the vectors.
        backward_gru: A GRU of half the size over the later turns, which only the context `full` uses, or None.
        backward_projection: Maps its states to the width of the vectors, or None.
    """

    def __init__(self, width: int, hidden_size: int, *, bidirectional: bool) -> None:
        """Create a layer for vectors of size `width`, with a forward state of size `hidden_size`."""
        super().__init__()
        self.relations = nn.Embedding(RELATION_COUNT, width)
        self.gru, self.projection = _create_direction(width, hidden_size)
        nn.init.normal_(self.relations.weight, std=0.2)
        self.backward_gru: nn.GRU | None = None
        self.backward_projection: nn.Linear | None = None
        if bidirectional:
            self.backward_gru, self.backward_projection = _create_direction(width, max(hidden_size // 2, 1))

    def forward(self, vectors: Tensor, relations: Tensor, context: Context) -> Tensor:
        """Add context to `vectors`, (window_count, segment_count, width), given the speaker relation of each.

        With the context `none`, each vector is a sequence of its own.
        """
        inputs = vectors + self.relations(relations)
        sequences = inputs.flatten(0, 1)[:, None] if context == "none" else inputs
        outputs: Tensor = vectors + self.projection(self.gru(sequences)[0]).view_as(vectors)
        if context == "full" and self.backward_gru is not None and self.backward_projection is not None:
            lengths = (relations != NO_CONTEXT).sum(dim=1)
            states = self.backward_gru(reverse_sequences(inputs, lengths))[0]
            outputs = outputs + self.backward_projection(reverse_sequences(states, lengths))
        return outputs


def reverse_sequences(values: Tensor, lengths: Tensor) -> Tensor:
    """Reverse the first `lengths` steps of each row of (row_count, step_count, width) `values`. Padding stays last."""
    rows = torch.arange(len(values), device=values.device)[:, None]
    # The negative indices of the padding wrap around.
    return values[rows, lengths[:, None] - 1 - torch.arange(values.shape[1], device=values.device)]


def _create_direction(width: int, hidden_size: int) -> tuple[nn.GRU, nn.Linear]:
    """Create a GRU and its zero projection."""
    gru = nn.GRU(width, hidden_size, batch_first=True)
    projection = nn.Linear(hidden_size, width)
    nn.init.zeros_(projection.weight)
    nn.init.zeros_(projection.bias)
    return gru, projection
