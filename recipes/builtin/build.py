"""Rebuild the bundled models: python recipes/builtin/build.py [STAGE ...]

Each stage keeps its result in the build directory and is skipped when that result exists. An interrupted training run
resumes. README.md describes the stages.
"""

import argparse
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import dataset
import multilingual
import multilingual_encoder
import numpy as np
import polars as pl
import student_encoder
import teacher_outputs
from installation import install_model

from readair.dialog import model_io
from readair.dialog.training import Settings, load_settings
from readair.dialog.training.api import fit_model
from readair.dialog.training.augmentation import ConversationAugmenter
from readair.dialog.training.device import DeviceConfig
from readair.dialog.training.export.saving import save_model
from readair.dialog.training.model_selection import build_model
from readair.dialog.training.modeling.loading import load_pretrained_encoder
from readair.dialog.training.train_dataset import DistillationDataset
from readair.dialog.training.trainer import Trainer
from readair.dialog.types import Conversation
from readair.io.atomic import write_file_atomically
from readair.io.config import read_toml

logger = logging.getLogger("readair.recipe")

RECIPE_DIRECTORY = Path(__file__).parent
STAGES = ("data", "teachers", "student", "multilingual", "install")
DEFAULT_STAGES = ("data", "student", "multilingual", "install")  # The teachers need a GPU.
TEACHER_SEEDS = (0, 1)
COPY_COUNT = 4
# The stored teacher outputs are keyed by the augmented text, so changing these values invalidates them.
COPY_SEED = 0
COPY_VARY_SPEAKERS = 0.25


class Build:
    """The stages of the recipe.

    Attributes:
        directory: The directory of the intermediate results.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._turns_path = directory / "turns.parquet"
        self._encoder_directory = directory / "student-encoder"
        self._student_directory = directory / "student"
        self._multilingual_encoder_directory = directory / "multilingual-encoder"
        self._multilingual_directory = directory / "multilingual"

    def prepare_data(self) -> None:
        """Download the corpora and the pretrained encoders, and join the corpora with their labels."""
        if not self._turns_path.exists():
            turns = dataset.load_turns(self.directory / "downloads")
            with write_file_atomically(self._turns_path) as path:
                turns.write_parquet(path)
        if not self._encoder_directory.exists():
            student_encoder.save_student_encoder(self._encoder_directory)
        if not self._multilingual_encoder_directory.exists():
            multilingual_encoder.save_multilingual_encoder(self._multilingual_encoder_directory)

    def run_teachers(self) -> None:
        """Train the teachers and store their mean outputs, unless those are stored already."""
        if _has_teacher_outputs():
            logger.info("Using the teacher outputs in %s.", teacher_outputs.OUTPUT_DIRECTORY)
            return
        paths = [
            self.train_teacher(load_settings(RECIPE_DIRECTORY / "teacher.toml", seed=seed)) for seed in TEACHER_SEEDS
        ]
        for index, conversations in enumerate(self._distinct_copies):
            probabilities = np.mean([np.load(path)[f"copy_{index}"] for path in paths], axis=0, dtype=np.float32)
            teacher_outputs.write_outputs(teacher_outputs.get_output_path(index), conversations, probabilities)

    def train_teacher(self, settings: Settings) -> Path:
        """Train one teacher on the labelled turns, and return the file of its probabilities for every copy."""
        path = self.directory / f"teacher-{settings.seed}.npz"
        if path.exists():
            return path
        teacher = fit_model(dataset.build_training_data(self._turns), settings, path.with_suffix(""))
        logger.info("Teacher %d, validation scores: %s", settings.seed, teacher.state.curves[-1])
        arrays = {}
        for index, conversations in enumerate(self._distinct_copies):
            logger.info("Teacher %d is labelling copy %d.", settings.seed, index)
            probabilities = teacher.predict_probabilities(conversations)
            arrays[f"copy_{index}"] = np.hstack(list(probabilities.values()), dtype=np.float32)
        with write_file_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            np.savez(file, **arrays)
        if teacher.checkpoint:
            teacher.checkpoint.delete()
        return path

    def train_student(self) -> None:
        """Train the student and save it in int8: on the teacher outputs if they are stored, or else on the labels."""
        if self._student_directory.exists():
            return
        overrides = read_toml(RECIPE_DIRECTORY / "distillation.toml") if _has_teacher_outputs() else {}
        settings = load_settings(RECIPE_DIRECTORY / "student.toml", encoder=str(self._encoder_directory), **overrides)
        if _has_teacher_outputs():
            self._distil_student(settings)
            return
        data = dataset.build_training_data(self._turns)
        save_model(fit_model(data, settings, self._student_directory), data, self._student_directory)

    def _distil_student(self, settings: Settings) -> None:
        """Train the student on every augmented copy, with the stored teacher outputs as soft targets."""
        log_probabilities = [
            np.concatenate(teacher_outputs.read_outputs(teacher_outputs.get_output_path(index), conversations))
            for index, conversations in enumerate(self._copies)
        ]
        train_dataset = DistillationDataset(lambda index: self._copies[index], log_probabilities)
        data = replace(dataset.build_training_data(self._turns), train=self._copies[0])
        DeviceConfig.from_settings(settings).configure_process()
        model, settings = build_model(data, settings)
        output = Trainer(model, settings, train_dataset, data.validation).train(self._student_directory)
        save_model(output, data, self._student_directory)

    def train_multilingual(self) -> None:
        """Run the two training stages of the multilingual model."""
        english_directory = self.directory / "multilingual-english"
        if not english_directory.exists():
            multilingual.train_on_english(self._turns, self._multilingual_encoder_directory, english_directory)
        if not self._multilingual_directory.exists():
            multilingual.train_on_all_languages(self._turns, english_directory, self._multilingual_directory)

    def install_models(self, output_directory: Path) -> None:
        """Calibrate each trained model, and copy it to its subdirectory of `output_directory`."""
        validation = dataset.select_labeled(self._turns, "validation")
        is_made_up = pl.col("source") == dataset.MADE_UP_SOURCE
        public_turns = validation.filter(~is_made_up)
        if self._student_directory.exists():
            install_model(
                self._student_directory,
                output_directory / "builtin",
                validation_sets=[public_turns, validation.filter(is_made_up)],
                encoder_name=student_encoder.ENCODER_NAME,
                languages=["en"],
            )
        if self._multilingual_directory.exists():
            install_model(
                self._multilingual_directory,
                output_directory / "multilingual",
                validation_sets=[public_turns, dataset.load_multilingual_turns().filter(split="validation")],
                encoder_name=multilingual_encoder.ENCODER_NAME,
                languages=multilingual_encoder.LANGUAGES,
            )

    @cached_property
    def _turns(self) -> pl.DataFrame:
        """All turns of all splits."""
        return pl.read_parquet(self._turns_path)

    @cached_property
    def _copies(self) -> list[Sequence[Conversation]]:
        """The distillation conversations, followed by their augmented copies."""
        pretrained = load_pretrained_encoder(Settings(encoder=str(self._encoder_directory)))
        augmenter = ConversationAugmenter(
            dataset.select_for_distillation(self._turns),
            pretrained.tokenizer,
            pretrained.encoder.words.weight,
            seed=COPY_SEED,
            vary_speakers=COPY_VARY_SPEAKERS,
        )
        return [augmenter.create_copy(index) for index in range(COPY_COUNT)]

    @cached_property
    def _distinct_copies(self) -> list[list[Conversation]]:
        """Each copy without its duplicate conversations."""
        return list(map(teacher_outputs.drop_duplicates, self._copies))


def _has_teacher_outputs() -> bool:
    """Return whether the teachers' outputs are stored for every copy."""
    return all(teacher_outputs.get_output_path(index).exists() for index in range(COPY_COUNT))


def main() -> None:
    """Run the stages that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", choices=STAGES, help=f"default: {' '.join(DEFAULT_STAGES)}")
    parser.add_argument("--build-directory", type=Path, default=Path("build/builtin"))
    parser.add_argument("--output", type=Path, default=model_io.BUILTIN_DIRECTORY.parent)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("readair").setLevel(logging.INFO)
    build = Build(arguments.build_directory)
    stages = {
        "data": build.prepare_data,
        "teachers": build.run_teachers,
        "student": build.train_student,
        "multilingual": build.train_multilingual,
        "install": lambda: build.install_models(arguments.output),
    }
    for name in arguments.stages or DEFAULT_STAGES:
        logger.info("Stage: %s", name)
        stages[name]()


if __name__ == "__main__":
    main()
