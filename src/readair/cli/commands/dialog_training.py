"""`readair dialog train` and `readair dialog distil`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

from readair.cli.console import print_result, show_progress
from readair.cli.dialog_options import LabeledDataArgument, LabelsOption, build_read_options
from readair.cli.options import JsonOption, add_option_group, split_names
from readair.errors import InputError

if TYPE_CHECKING:
    from readair.dialog import ReadOptions
    from readair.dialog.config import Settings
    from readair.dialog.training.export.saving import ValidationReport

logger = logging.getLogger(__name__)

_MODEL_SAVED_MESSAGE = "Saved the model. Use it with: readair dialog tag FILE --model %s"

ModelOutputOption = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The directory to save the model in.")]
EncoderOption = Annotated[
    str | None,
    Option(
        "--encoder",
        metavar="NAME",
        help="The pretrained encoder: a Hugging Face model name, a directory, builtin or multilingual. "
        "[default: automatic]",
    ),
]
EpochsOption = Annotated[
    int | None,
    Option("--epochs", metavar="N", min=1, help="The number of passes over the training data. [default: automatic]"),
]
ConfigOption = Annotated[
    Path | None, Option("--config", metavar="TOML", help="A file of training settings. Other options override it.")
]
SeedOption = Annotated[int | None, Option("--seed", metavar="N", min=0, help="The random seed. [default: 0]")]
ValidationOption = Annotated[
    Path | None,
    Option(
        "--validation",
        metavar="FILE",
        help="The validation data. [default: the validation split of DATA, or else 10% of DATA]",
    ),
]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace an existing model in DIR.")]


@add_option_group(build_read_options)
def train_model(
    data_paths: LabeledDataArgument,
    output_directory: ModelOutputOption,
    labels: LabelsOption = None,
    label_name_assignments: Annotated[
        list[str] | None,
        Option(
            "--label-names",
            metavar="COLUMN=NAME,...",
            help="The names of a column's integer labels from 0, as in intent=billing,delivery, or by label, as in "
            "stars=1=low,5=high. Repeatable.",
        ),
    ] = None,
    encoder: EncoderOption = None,
    epoch_count: EpochsOption = None,
    config_path: ConfigOption = None,
    variant: Annotated[
        str | None,
        Option(
            "--variant",
            metavar="NAME|INDEX",
            help="The variant to train, if --config is a study file. Indices start at 1.",
        ),
    ] = None,
    seed: SeedOption = None,
    validation_path: ValidationOption = None,
    fold_count: Annotated[
        int | None,
        Option(
            "--folds",
            metavar="N",
            min=0,
            help="The number of cross-validation folds, or 0 to hold out validation data. "
            "[default: 5 up to 50 labelled turns, 3 up to 500, and otherwise 0]",
        ),
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    options: ReadOptions,
) -> None:
    """Train a model on labelled conversations.

    Repeat the command to resume an interrupted run.
    """
    # Invalid settings are reported before the slow import of torch.
    settings = _load_settings(
        config_path,
        variant=variant,
        labels=split_names(labels) or None,
        label_names=_parse_label_names(label_name_assignments or []) or None,
        encoder=encoder,
        epochs=epoch_count,
        seed=seed,
        folds=fold_count,
    )

    from readair.cli.renderers.dialog_training import render_validation
    from readair.dialog import training

    with show_progress("Training", "steps") as progress:
        result = training.train(
            data_paths,
            output_directory,
            settings,
            validation=validation_path,
            overwrite=overwrite,
            options=options,
            progress=progress,
        )
    print_result(cast("ValidationReport", result.validation), render_validation, as_json=as_json)
    logger.info(_MODEL_SAVED_MESSAGE, output_directory)


@add_option_group(build_read_options)
def distil_model(
    teacher_directory: Annotated[
        Path,
        Argument(metavar="MODEL", help="The teacher: a model directory, builtin, multilingual or hf://OWNER/NAME."),
    ],
    data_paths: Annotated[list[Path], Argument(metavar="DATA...", help="Conversations, with or without labels.")],
    output_directory: ModelOutputOption,
    encoder: EncoderOption = None,
    epoch_count: EpochsOption = None,
    config_path: ConfigOption = None,
    seed: SeedOption = None,
    validation_path: ValidationOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    options: ReadOptions,
) -> None:
    """Train a small, fast model to reproduce the predictions of MODEL.

    Repeat the command to resume an interrupted run.
    """
    settings = _load_settings(config_path, encoder=encoder, epochs=epoch_count, seed=seed)

    from readair.cli.renderers.dialog_training import render_distillation
    from readair.dialog import training

    with show_progress("Distilling", "steps") as progress:
        result = training.distil(
            teacher_directory,
            data_paths,
            output_directory,
            settings,
            validation=validation_path,
            overwrite=overwrite,
            options=options,
            progress=progress,
        )
    print_result(result.comparison, render_distillation, as_json=as_json)
    logger.info(_MODEL_SAVED_MESSAGE, output_directory)


def _load_settings(config_path: Path | None, **overrides: Any) -> Settings:
    """Load the training settings, and apply the `overrides` that are not None."""
    from readair.dialog.config import load_settings

    return load_settings(config_path, **{name: value for name, value in overrides.items() if value is not None})


def _parse_label_names(assignments: list[str]) -> dict[str, list[str] | dict[str, str]]:
    """Parse values such as `intent=billing,delivery` and `stars=1=low,5=high`."""
    label_names: dict[str, list[str] | dict[str, str]] = {}
    for assignment in assignments:
        task, _, text = assignment.partition("=")
        # An empty name is kept for the settings to reject, because dropping it would shift the later names.
        names = text.split(",")
        pairs = [name.partition("=") for name in names if "=" in name]
        if not text or len(pairs) not in (0, len(names)):
            raise InputError(
                f"--label-names must be COLUMN=NAME,... or COLUMN=LABEL=NAME,..., got {assignment!r}.",
                hint="For example: --label-names intent=billing,delivery or --label-names stars=1=low,5=high.",
            )
        label_names[task.strip()] = {label: name for label, _, name in pairs} or names
    return label_names
