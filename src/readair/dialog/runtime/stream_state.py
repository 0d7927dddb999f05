"""The serializable state of a live conversation, for each architecture. The field names are stored JSON keys."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeInt


class StoredState(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False, str_max_length=1000):
    """A part of a session's stored state, in which an unknown key is an error."""


class RecurrentStreamState(StoredState, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    """The state of a `RecurrentStream`.

    Attributes:
        architecture: The model's architecture.
        hidden_state: The GRU's state as little-endian float32 values, or None before the first turn.
        last_speaker: The speaker of the last turn.
        second_last_speaker: The last speaker other than `last_speaker`.
    """

    architecture: Literal["turn"] = "turn"
    hidden_state: bytes | None
    last_speaker: str | None
    second_last_speaker: str | None


class WindowStreamState(StoredState, frozen=True):
    """The state of a `WindowStream`.

    Attributes:
        architecture: The model's architecture.
        segments: The turn index, speaker and token ids of each segment of the last window.
    """

    architecture: Literal["window"] = "window"
    segments: list[tuple[NonNegativeInt, str | None, Annotated[list[NonNegativeInt], Field(min_length=1)]]]


type StreamState = Annotated[RecurrentStreamState | WindowStreamState, Field(discriminator="architecture")]
