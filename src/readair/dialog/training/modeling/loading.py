"""Loading of a pretrained encoder from the Hugging Face hub, a transformers directory, or a readair model."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import onnx
import safetensors.torch
import torch
from torch import Tensor

from readair.dialog.config import Settings
from readair.dialog.hub import disable_hub_telemetry
from readair.dialog.model_io import WEIGHTS_FILE, SavedModel, Task, is_saved_model
from readair.dialog.tokenizer import TurnTokenizer
from readair.dialog.training.export.quantization import extract_weights
from readair.dialog.training.modeling.bert import Bert, BertConfig
from readair.dialog.training.modeling.transformers_encoder import TransformersEncoder
from readair.dialog.windowing import Architecture
from readair.errors import InputError, format_quoted_list

type Encoder = Bert | TransformersEncoder

# Without the second, transformers asks the hub to convert a repository without safetensors, which opens a pull request.
_HUB_OPT_OUT_VARIABLES = ("HF_HUB_DISABLE_TELEMETRY", "DISABLE_SAFETENSORS_CONVERSION")
_INHERITED_TURN_SETTINGS = ("pooling", "recurrent_width", "bidirectional")


class EncoderUnavailableError(InputError):
    """An encoder can be neither loaded from this machine nor downloaded."""


@dataclass(frozen=True)
class PretrainedEncoder:
    """An encoder and its tokenizer. The other attributes are set only for a readair model.

    Attributes:
        encoder: The transformer.
        tokenizer: Its tokenizer.
        weights: The tensors outside the encoder, by name.
        tasks: The tasks whose heads can be reused: none if they follow recurrent layers.
        license: The license that derived models inherit, if any.
        architecture: The architecture that the weights were trained in.
        architecture_settings: The settings of a `turn` model that a new `turn` model keeps by default.
    """

    encoder: Encoder
    tokenizer: TurnTokenizer
    weights: dict[str, Tensor] = field(default_factory=dict)
    tasks: list[Task] = field(default_factory=list)
    license: str | None = None
    architecture: Architecture = "window"
    architecture_settings: dict[str, Any] = field(default_factory=dict)

    def find_head_weights(self, task: str, labels: Sequence[str]) -> dict[str, Tensor] | None:
        """Return the rows for `labels` of the linear head named `task`, or None if no head has all of them."""
        folded_labels = [label.casefold() for label in labels]
        for index, saved_task in enumerate(self.tasks):
            saved_labels = [label.casefold() for label in saved_task.labels]
            is_match = saved_task.name.casefold() == task.casefold() and set(folded_labels) <= set(saved_labels)
            if is_match and f"heads.{index}.hidden.weight" not in self.weights:
                rows = [saved_labels.index(label) for label in folded_labels]
                return {name: self.weights[f"heads.{index}.{name}"][rows] for name in ("output.weight", "output.bias")}
        return None


def load_pretrained_encoder(settings: Settings) -> PretrainedEncoder:
    """Load `settings.encoder`, and apply `encoder_dropout`, `reset_weights` and `keep_layers`.

    Raises:
        EncoderUnavailableError: transformers cannot load the encoder.
        InputError: The encoder is incomplete, is of an unsupported type, or does not support the settings.
    """
    if not is_saved_model(settings.encoder):
        with _configure_transformers():
            pretrained = _load_transformers_encoder(settings)
    elif settings.reset_weights:
        raise InputError(
            "reset_weights would discard all weights of this trained model.",
            location=settings.encoder,
            hint="Set encoder to a hub name or a transformers directory.",
        )
    else:
        pretrained = load_saved_encoder(SavedModel.load(settings.encoder, for_training=True), settings.encoder_dropout)
    encoder = pretrained.encoder
    if settings.keep_layers:
        _keep_layers(encoder, settings)
    layer_count = len(encoder.layers)
    if settings.frozen_layers > layer_count:
        raise InputError(
            f"frozen_layers must be at most {layer_count} for {settings.encoder}, got {settings.frozen_layers}.",
            location="settings",
        )
    vocabulary_size = pretrained.tokenizer.backend.get_vocab_size()
    if vocabulary_size > encoder.words.num_embeddings:
        raise InputError(
            f"the tokenizer has {vocabulary_size} tokens, but the encoder embeds {encoder.words.num_embeddings}.",
            location=settings.encoder,
            hint="Save both from the same model.",
        )
    return pretrained


def load_saved_encoder(model: SavedModel, dropout: float) -> PretrainedEncoder:
    """Load the encoder and the other weights of a readair model. `dropout` applies to a `Bert` only."""
    manifest = model.manifest
    encoder: Encoder
    if "bert" in manifest.encoder:
        encoder = Bert(BertConfig(**manifest.encoder["bert"]), dropout)
    else:
        import transformers

        config = transformers.AutoConfig.for_model(**manifest.encoder["transformers"])
        base_model = transformers.AutoModel.from_config(config, attn_implementation="eager")
        encoder = TransformersEncoder(base_model, manifest.encoder["first_position"])
    weights = _load_saved_weights(model)
    encoder.load_state_dict({name: weights.pop(f"encoder.{name}") for name in encoder.state_dict()})
    inherited_keys = _INHERITED_TURN_SETTINGS if manifest.architecture == "turn" else ()
    return PretrainedEncoder(
        encoder=encoder,
        tokenizer=model.load_tokenizer(),
        weights=weights,
        tasks=[] if manifest.recurrent else manifest.tasks,
        license=manifest.inherited_licence,
        architecture=manifest.architecture,
        architecture_settings={key: manifest.settings[key] for key in inherited_keys},
    )


def _load_saved_weights(model: SavedModel) -> dict[str, Tensor]:
    """Load the float weights, or dequantize them from the graphs of a model without any, such as the built-in one."""
    if WEIGHTS_FILE in model.manifest.checksums:
        return safetensors.torch.load(model.read_file(WEIGHTS_FILE))
    weights: dict[str, Tensor] = {}
    for graph in model.read_graphs().values():
        weights |= {name: torch.tensor(array) for name, array in extract_weights(onnx.load_from_string(graph)).items()}
    return weights


def _keep_layers(encoder: Encoder, settings: Settings) -> None:
    """Validate `settings.keep_layers`, and remove the other layers from `encoder`."""
    if not isinstance(encoder, Bert):
        raise InputError(
            f"keep_layers needs a BERT, RoBERTa or DistilBERT encoder, got {settings.encoder}.",
            location="settings",
            hint="Remove keep_layers.",
        )
    if max(settings.keep_layers) >= encoder.layer_count:
        raise InputError(
            f"keep_layers must be below {encoder.layer_count} for {settings.encoder}, got {max(settings.keep_layers)}.",
            location="settings",
        )
    encoder.keep_layers(sorted(set(settings.keep_layers)))


@contextmanager
def _configure_transformers() -> Iterator[None]:
    """Disable telemetry, hub conversions, warnings and progress bars, and restore their previous state on exit."""
    import transformers

    with ExitStack() as cleanup:
        for variable in _HUB_OPT_OUT_VARIABLES:
            if variable in os.environ:
                cleanup.callback(os.environ.__setitem__, variable, os.environ[variable])
            else:
                cleanup.callback(os.environ.pop, variable, None)
            os.environ[variable] = "1"
        cleanup.enter_context(disable_hub_telemetry())
        cleanup.callback(transformers.logging.set_verbosity, transformers.logging.get_verbosity())
        transformers.logging.set_verbosity_error()
        if transformers.logging.is_progress_bar_enabled():
            cleanup.callback(transformers.logging.enable_progress_bar)
            transformers.logging.disable_progress_bar()
        yield


def _load_transformers_encoder(settings: Settings) -> PretrainedEncoder:
    """Load an encoder with transformers, and convert it to a `Bert` if possible."""
    model, tokenizer = _load_model_and_tokenizer(settings)
    if tokenizer.get_vocab_size(with_added_tokens=False) <= len(tokenizer.get_added_tokens_decoder()):
        raise InputError(
            "the encoder has no tokenizer.", location=settings.encoder, hint="Save its tokenizer in the same directory."
        )
    # RoBERTa and its derivatives number positions from the padding token's id plus one.
    position_embeddings = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding_index = getattr(position_embeddings, "padding_idx", None)
    first_position = 0 if padding_index is None else padding_index + 1
    if Bert.supports_config(model.config):
        bert = Bert.from_transformers(model, first_position, settings.encoder_dropout)
        return PretrainedEncoder(bert, TurnTokenizer(tokenizer))
    if not model.config.is_encoder_decoder:
        encoder = TransformersEncoder(model, first_position)
        if encoder.supports_attention_mask():
            return PretrainedEncoder(encoder, TurnTokenizer(tokenizer))
    raise InputError(
        f"a {model.config.model_type} model is not an encoder that accepts an attention mask for each pair of tokens.",
        location=settings.encoder,
        hint="Choose an encoder such as BERT, RoBERTa, MPNet or DeBERTa.",
    )


def _load_model_and_tokenizer(settings: Settings) -> tuple[Any, Any]:
    """Return the transformers base model and its `tokenizers.Tokenizer`, without loading remote code or a pickle."""
    import transformers

    name = settings.encoder
    model_options: dict[str, Any] = {"trust_remote_code": False, "attn_implementation": "eager", "dtype": torch.float32}
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        for key, value in config.to_dict().items():
            if "dropout" in key and isinstance(value, float) and value:
                setattr(config, key, settings.encoder_dropout)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False).backend_tokenizer
        if settings.reset_weights:
            return transformers.AutoModel.from_config(config, **model_options), tokenizer
        # The other format, pytorch_model.bin, is a pickle.
        model, loading_info = transformers.AutoModel.from_pretrained(
            name, config=config, use_safetensors=True, output_loading_info=True, **model_options
        )
    except Exception as error:  # transformers and the hub raise many exception types for an unusable encoder.
        cause = str(error).strip().split("\n")[0]
        raise EncoderUnavailableError(
            f"the encoder cannot be loaded ({cause}).",
            location=name,
            hint="Use a hub name, or a directory with config.json, model.safetensors and a tokenizer.",
        ) from error
    # transformers initializes missing tensors randomly. Many files omit the pooler, which is unused here.
    missing_keys = sorted(key for key in loading_info.get("missing_keys", ()) if "pooler" not in key)
    if missing_keys:
        raise InputError(
            f"the weights file is missing {format_quoted_list(missing_keys, 3)}.",
            location=name,
            hint="Save the encoder again, with the matching config.json.",
        )
    return model, tokenizer
