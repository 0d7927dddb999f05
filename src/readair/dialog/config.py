"""The settings of a training run, and their loading from TOML. This module does not import torch."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from readair.dialog.metrics import METRICS
from readair.dialog.windowing import CONTEXTS, Context, Pooling
from readair.errors import InputError, format_option, format_quoted_list
from readair.io.config import read_toml, validate_config

AUTO = "auto"
_MAX_LISTED_VARIANTS = 40

PositiveCount = Annotated[int, Field(ge=1)]
PositiveNumber = Annotated[float, Field(gt=0)]
DropoutRate = Annotated[float, Field(ge=0, lt=1)]
Fraction = Annotated[float, Field(ge=0, le=1)]
_WRAP_STRING = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


def _convert_to_name_table(names: object) -> object:
    """Convert a list of names to a table by 0-based index, and the keys of a table to strings."""
    if isinstance(names, list | tuple):
        names = dict(enumerate(names))
    return {str(label).strip(): name for label, name in names.items()} if isinstance(names, Mapping) else names


LabelNameTable = Annotated[
    dict[str, Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]],
    BeforeValidator(_convert_to_name_table),
]


class Settings(BaseModel):
    """The settings of `train` and `distil`. The field names are also the keys of a TOML settings file.

    Every field is optional. Some defaults depend on the data, the encoder or the teacher, and are resolved when the run
    starts; a saved model lists the resolved values in `model.json`. A field that you set keeps its value.

    Attributes:
        encoder: The pretrained encoder: a Hugging Face hub name, a directory, a readair model, `builtin` or
            `multilingual`. `auto` selects one by the size and language of the data.
        tuning: `tuned` trains the encoder, `frozen` does not, and `gradual` unfreezes its layers from the top during
            the first half of the run.
        frozen_layers: The number of lower encoder layers that stay frozen.
        keep_layers: The indices of the encoder layers to keep, such as `[0, 2, 4]`. Empty keeps all. Needs a BERT,
            RoBERTa or DistilBERT encoder, as do `keep_heads` and `keep_units`.
        keep_heads: Prune each layer to this number of attention heads: those that matter most on the training data.
        keep_units: Prune each layer to this number of feed-forward units, in the same way.
        reset_weights: Start from random encoder weights.
        tune_word_embeddings: Train the word embeddings too, which is slower.
        encoder_dropout: The dropout rate inside the encoder.
        architecture: `window` encodes several turns together, with a speaker embedding. `turn` encodes each turn
            alone, and adds the earlier turns with a GRU. `auto` is `turn` if `encoder` is a readair model of that
            architecture and `recurrent` is `none`, and otherwise `window`.
        context: One or more of `full` (earlier and later turns), `past` (earlier turns) and `none`. Each batch uses
            one, and the model rejects the others. If unset, a run on under 1,500 labelled turns may select `none`.
        pooling: How token vectors become a turn vector: their `mean`, or the `cls` token. If unset, a run that starts
            from a `turn` model keeps that model's pooling, unless it trains a bundled model on new tasks.
        window_tokens: The maximum number of tokens in a window, limited to the encoder's number of positions.
        training_window_tokens: A lower limit for the windows that the `turn` architecture trains on, so that a batch
            mixes more conversations. It does not divide turns, or affect tagging.
        recurrent: The recurrent layer over the turn vectors of the `window` architecture: `none`, `rnn`, `lstm` or
            `gru`.
        recurrent_width: The hidden size of that layer, or of the GRU of the `turn` architecture. If unset, a run that
            starts from a `turn` model keeps that model's size.
        recurrent_layers: The number of stacked recurrent layers.
        bidirectional: Run the recurrent layers in both directions, which is not valid with the context `past`. In the
            `turn` architecture, add a backward GRU that only the context `full` uses. If unset, a run that starts from
            a `turn` model keeps that model's value.
        recurrent_dropout: The dropout rate between recurrent layers.
        head: Each task's classification head: `linear` or `two-layer`.
        head_width: The hidden size of a `two-layer` head.
        head_dropout: The dropout rate in the heads.
        labels: The label columns, one for each task. Empty selects `emotion`, `act`, `sentiment` and each column NAME
            for which there is also a column `pred_NAME`.
        label_names: For each task, the names of its integer labels: a list for 0, 1, 2 and so on, as in
            `{"intent": ["billing", "delivery"]}`, or a table, as in `{"stars": {1: "low", 5: "high"}}`. The model
            outputs the names, and `evaluate` and `distil` accept both. Labels with the same name are merged.
        loss_weights: The weight of each task's loss, such as `{"act": 0.5}`. The default weight is 1, and a task with
            weight 0 gets no head.
        label_smoothing: The fraction of each label's probability that the loss spreads over all labels. If unset, it is
            0.1 when a bundled model is trained on new tasks.
        neutral: `class` treats neutral as a label. `masked` gives neutral turns no loss, and the model no such label.
        max_turns: Truncate each conversation to this number of turns.
        vary_speakers: The fraction of conversations in which a turn is split or dropped, or speakers are added or
            removed. If unset, it is 0.4 for `distil` and for data in which two speakers always alternate, and
            otherwise 0.1.
        vary_typing: The fraction of conversations that lose their case or punctuation, or gain typos. If unset, it is
            0.3 for `distil`, 0.15 for data in which two speakers always alternate, and otherwise 0.05.
        epochs: The number of passes over the data. By default it depends on the size of the data.
        max_steps: The maximum number of optimizer steps. With `epochs`, the limit that is reached first applies.
        patience: In the second half of the run, stop after this number of validations without improvement. For
            `train` it is 4 if neither `epochs` nor `max_steps` is set; otherwise early stopping is off by default.
        batch_tokens: The number of tokens in a batch, including padding. By default it depends on the size of the data.
        batch_dialogues: The number of conversations in a batch, instead of `batch_tokens`.
        learning_rate: The encoder's peak learning rate, with AdamW. By default it depends on the sizes of the data and
            the encoder.
        head_learning_rate: The peak learning rate of all layers outside the encoder.
        weight_decay: AdamW's weight decay, applied to matrices only.
        warmup: The fraction of the steps over which the learning rate rises to its peak.
        decay: The learning rate schedule after the warm-up: `linear`, `cosine` or `none`.
        clip: The maximum norm of the gradient.
        select: The validation score that selects the checkpoint: `loss`, `allacc`, a metric such as `accuracy`,
            `micro_f1`, `macro_f1` or `weighted_f1`, or one task's metric, such as `emotion.macro_f1`. If unset,
            `distil` uses `accuracy`, and `train` keeps the last checkpoint when there are under 100 validation turns.
        validate_every: The number of steps between validations. The default is a tenth of the run, or up to half if the
            validation data is large relative to small training data.
        folds: `train` only. The number of cross-validation folds, or 0 to hold out a validation split. With folds,
            the saved model trains on all of the data. By default, up to 500 labelled turns without validation data
            are cross-validated, unless `select`, `patience` or `validate_every` is set.
        seed: The seed of initialization, batch order, augmentation and dropout.
        copies: `distil` only. The number of copies of the conversations that the teacher labels; all but the first are
            augmented. The default is 2, or more for little data.
        teacher_weight: `distil` only. The weight of the teacher's outputs in the loss; true labels have the remainder.
        teacher_temperature: `distil` only. The softmax temperature of the distillation loss.
        device: `cpu`, `cuda` or `mps`. `auto` prefers a GPU.
        precision: The arithmetic of training, `bf16` or `fp32`. `auto` is `bf16` where the hardware supports it.
        export: The precision of the saved graph, `int8` or `fp32`. `auto` is `int8` unless that changes the validation
            probabilities by more than 0.02 on average.
        tune_neutral: Shift the neutral logit to maximize the validation F1: the kind in `select`, or else micro-F1.
            If unset, it is off for `distil`.
        balance_labels: Shift the logits in favor of rare labels, as far as that raises the validation macro-F1 and
            weighted F1 and keeps the probabilities calibrated. If unset, it is on for `train` on up to 50,000 labelled
            turns, unless `tune_neutral` is false.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    encoder: str = AUTO
    tuning: Literal["tuned", "frozen", "gradual"] = "tuned"
    frozen_layers: Annotated[int, Field(ge=0)] = 0
    keep_layers: tuple[Annotated[int, Field(ge=0)], ...] = ()
    keep_heads: PositiveCount | None = None
    keep_units: PositiveCount | None = None
    reset_weights: bool = False
    tune_word_embeddings: bool = False
    encoder_dropout: DropoutRate = 0.1

    architecture: Literal["auto", "window", "turn"] = "auto"
    context: Annotated[tuple[Context, ...], _WRAP_STRING, Field(min_length=1)] = ("full", "past")
    pooling: Pooling = "mean"
    window_tokens: Annotated[int, Field(ge=24)] = 384
    training_window_tokens: PositiveCount | None = None

    recurrent: Literal["none", "rnn", "lstm", "gru"] = "none"
    recurrent_width: PositiveCount = 256
    recurrent_layers: PositiveCount = 1
    bidirectional: bool = False
    recurrent_dropout: DropoutRate = 0.0

    head: Literal["linear", "two-layer"] = "linear"
    head_width: PositiveCount = 256
    head_dropout: DropoutRate = 0.1

    labels: Annotated[tuple[str, ...], _WRAP_STRING] = ()
    label_names: dict[str, LabelNameTable] = {}
    loss_weights: dict[str, Annotated[float, Field(ge=0)]] = {}
    label_smoothing: DropoutRate = 0.0
    neutral: Literal["class", "masked"] = "class"
    max_turns: PositiveCount | None = None
    vary_speakers: Fraction = 0.4
    vary_typing: Fraction = 0.15

    epochs: PositiveCount | None = None
    max_steps: PositiveCount | None = None
    patience: PositiveCount | None = None
    batch_tokens: PositiveCount | None = None
    batch_dialogues: PositiveCount | None = None
    learning_rate: PositiveNumber | None = None
    head_learning_rate: PositiveNumber = 1e-3
    weight_decay: Annotated[float, Field(ge=0)] = 0.01
    warmup: Fraction = 0.06
    decay: Literal["linear", "cosine", "none"] = "linear"
    clip: PositiveNumber = 1.0
    select: str = "weighted_f1"
    validate_every: PositiveCount | None = None
    folds: Annotated[int, Field(ge=0)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0

    copies: PositiveCount | None = None
    teacher_weight: Fraction = 0.8
    teacher_temperature: PositiveNumber = 2.0

    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    export: Literal["auto", "int8", "fp32"] = "auto"
    tune_neutral: bool = True
    balance_labels: bool = True

    @property
    def contexts(self) -> tuple[Context, ...]:
        """The distinct values of `context`, widest first."""
        return tuple(context for context in CONTEXTS if context in self.context)

    @model_validator(mode="after")
    def _validate_combinations(self) -> Self:
        """Reject settings that contradict each other."""
        if self.architecture == "turn" and self.recurrent != "none":
            raise ValueError(
                f'recurrent must be "none" with architecture "turn", which includes a GRU, got {self.recurrent!r}. '
                'Remove recurrent, or set architecture = "window"'
            )
        if self.bidirectional and self.recurrent == "none" and self.architecture != "turn":
            raise ValueError(
                'bidirectional needs a recurrent layer. Set recurrent to rnn, lstm or gru, or architecture = "turn"'
            )
        if self.bidirectional and self.recurrent != "none" and "past" in self.context:
            raise ValueError('context cannot be past with bidirectional, which reads later turns. Set context = "full"')
        if self.recurrent_dropout and (self.recurrent == "none" or self.recurrent_layers == 1):
            raise ValueError("recurrent_dropout applies between recurrent layers. Set recurrent_layers to 2 or more")
        if self.batch_dialogues and self.batch_tokens:
            raise ValueError("batch_tokens and batch_dialogues are mutually exclusive. Remove one of them")
        if self.folds == 1:
            raise ValueError("folds must be 0 or at least 2, got 1")
        if self.folds and self.patience:
            raise ValueError("patience needs a validation split, which folds replaces. Remove one of them")
        if self.select not in ("loss", "allacc") and self.select.rpartition(".")[2] not in METRICS:
            raise ValueError(
                f"select is {self.select!r}. Use 'loss', 'allacc', or one of {format_quoted_list(METRICS)}, "
                "alone or after a task, as in 'emotion.macro_f1'"
            )
        return self


class _StudyFile(BaseModel):
    """The keys of a study file that define its named variants. The `study` package validates the other keys."""

    kind: Literal["dialog"]
    base: dict[str, Any] = {}
    variants: dict[str, dict[str, Any]] = Field(min_length=1)
    grid: Any = None


def load_settings(
    config: str | PathLike[str] | None = None, /, *, variant: str | int | None = None, **overrides: Any
) -> Settings:
    """Load settings from a TOML settings file, or from one variant of a study file.

    Args:
        config: The TOML file, or None to use only `overrides`.
        variant: For a study file, the name of one of its `[variants.NAME]` tables, which is applied over `[base]`; or
            its 1-based index, if the study has no grid. The study's `data` and `seeds` are ignored.
        **overrides: Fields of `Settings`, which replace the values in the file.

    Returns:
        The validated settings.

    Raises:
        InputError: The file is unreadable, a setting is unknown or invalid, or `variant` does not match the file.
    """
    location = str(config or "settings")
    values = read_toml(Path(config)) if config else {}
    if "kind" in values:
        values = _get_variant_settings(values, variant, location)
    elif variant is not None:
        raise InputError(
            f"variant {variant!r} needs a study file.",
            location=location,
            hint=f"Pass one as {format_option('config')}, or remove {format_option('variant')}.",
        )
    return validate_config(Settings, values | overrides, location)


def _get_variant_settings(document: dict[str, Any], variant: str | int | None, location: str) -> dict[str, Any]:
    """Return the base settings of the study file `document`, merged with those of `variant`."""
    study = validate_config(_StudyFile, document, location)
    # A study also numbers the points of its grids, so indices would differ from those of `study run`.
    names_by_index = {} if study.grid else {str(index): name for index, name in enumerate(study.variants, start=1)}
    name = str(variant) if str(variant) in study.variants else names_by_index.get(str(variant))
    if variant is None or name is None:
        variant_names = format_quoted_list(study.variants, _MAX_LISTED_VARIANTS)
        raise InputError(
            "a study file needs a variant." if variant is None else f"the study has no variant {variant!r}.",
            location=location,
            hint=f"Set {format_option('variant')} to one of {variant_names}.",
        )
    values = dict(study.base)
    for key, value in study.variants[name].items():
        is_table = isinstance(value, dict) and isinstance(values.get(key), dict)
        values[key] = values[key] | value if is_table else value
    values.pop("seeds", None)
    return values
