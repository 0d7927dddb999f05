"""Installation of a trained model in the package, without the files that only training needs."""

from collections.abc import Sequence
from pathlib import Path

import dataset
import polars as pl
from operating_point import calibrate_tasks

from readair.dialog import model_io
from readair.io.atomic import write_file_atomically


def install_model(
    model_directory: Path,
    output_directory: Path,
    *,
    validation_sets: Sequence[pl.DataFrame],
    encoder_name: str,
    languages: Sequence[str],
) -> None:
    """Calibrate the model on `validation_sets`, which count equally, and copy its graphs, tokenizer and manifest."""
    model = model_io.SavedModel.load(model_directory)
    files = model.read_graphs() | {model_io.TOKENIZER_FILE: model.read_file(model_io.TOKENIZER_FILE)}
    changes = {
        "tasks": calibrate_tasks(model, list(map(dataset.to_conversations, validation_sets))),
        "languages": list(languages),
        "checksums": {file_name: model.manifest.checksums[file_name] for file_name in files},
        "settings": model.manifest.settings | {"encoder": encoder_name},
    }
    files[model_io.MANIFEST_FILE] = model.manifest.model_copy(update=changes).to_bytes()
    output_directory.mkdir(parents=True, exist_ok=True)
    for file_name, content in files.items():
        with write_file_atomically(output_directory / file_name) as path:
            path.write_bytes(content)
