"""Training of the multilingual model: one epoch on English, and then one on all languages."""

from pathlib import Path

import dataset
import polars as pl

from readair.dialog.training import load_settings
from readair.dialog.training.api import fit_model
from readair.dialog.training.dataset import TrainingData
from readair.dialog.training.device import DeviceConfig
from readair.dialog.training.export.saving import save_model
from readair.dialog.training.model_selection import build_model
from readair.dialog.training.train_dataset import SupervisedDataset
from readair.dialog.training.trainer import Trainer

RECIPE_DIRECTORY = Path(__file__).parent
# Pruning measures the units on this many turns of every corpus and language, so that it keeps those of all languages.
_PRUNING_TURNS_PER_SOURCE = 150
# The second stage repeats the chat in other languages, which is small beside the English data.
_MULTILINGUAL_REPEAT_COUNT = 4


def train_on_english(english_turns: pl.DataFrame, encoder_directory: Path, output_directory: Path) -> None:
    """Prune the pretrained encoder, train it on the English labels, and save it."""
    settings = load_settings(RECIPE_DIRECTORY / "multilingual-english.toml", encoder=str(encoder_directory))
    all_turns = pl.concat([dataset.load_multilingual_turns(), english_turns], how="diagonal")
    sample = dataset.select_training_turns(all_turns).group_by("source", maintain_order=True)
    data = dataset.build_training_data(english_turns)
    pruning_conversations = dataset.to_conversations(sample.head(_PRUNING_TURNS_PER_SOURCE))
    DeviceConfig.from_settings(settings).configure_process()
    model, settings = build_model(TrainingData([], pruning_conversations, data.validation, dataset.TASKS), settings)
    output = Trainer(model, settings, SupervisedDataset(data.train), data.validation).train(output_directory)
    save_model(output, data, output_directory)


def train_on_all_languages(english_turns: pl.DataFrame, model_directory: Path, output_directory: Path) -> None:
    """Continue the model in `model_directory` on English and the other languages, and save it in int8."""
    settings = load_settings(RECIPE_DIRECTORY / "multilingual.toml", encoder=str(model_directory))
    english = dataset.build_training_data(english_turns)
    other = dataset.build_training_data(dataset.load_multilingual_turns())
    conversations = [*english.train, *list(other.train) * _MULTILINGUAL_REPEAT_COUNT]
    data = TrainingData([], conversations, [*english.validation, *other.validation], dataset.TASKS)
    save_model(fit_model(data, settings, output_directory), data, output_directory)
