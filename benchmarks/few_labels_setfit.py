"""The SetFit process of few_labels.py: python benchmarks/few_labels_setfit.py ENCODER WORK_DIRECTORY

The settings are those of SetFit's paper: 20 positive and 20 negative pairs per text, batches of 16, and one epoch.
The last line of the output is JSON: the predictions for test.csv, and the CPU seconds that they took.
"""

import argparse
import csv
import json
import os
import time
from pathlib import Path


def read_columns(path: Path) -> dict[str, list[str]]:
    """Read the columns `text` and `label` of a CSV file."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return {column: [row[column] for row in rows] for column in ("text", "label")}


def main() -> None:
    """Train on train.csv, and print the predictions for test.csv."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoder")
    parser.add_argument("work_directory", type=Path, help="the directory that holds train.csv and test.csv")
    arguments = parser.parse_args()
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

    import torch
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(arguments.encoder)
    training_arguments = TrainingArguments(
        output_dir=str(arguments.work_directory / "setfit"),
        num_iterations=20,
        save_strategy="no",
        report_to="none",
        show_progress_bar=False,
    )
    # Like readair, train in bfloat16 if the CPU supports it.
    autocast = torch.autocast("cpu", enabled=torch.cpu.get_capabilities().get("avx512_bf16", False))
    model.model_body.forward = autocast(model.model_body.forward)
    train_dataset = Dataset.from_dict(read_columns(arguments.work_directory / "train.csv"))
    Trainer(model, training_arguments, train_dataset=train_dataset).train()

    start_time = time.process_time()
    test_texts = read_columns(arguments.work_directory / "test.csv")["text"]
    predictions = [str(label) for label in model.predict(test_texts)]
    print("\n" + json.dumps([predictions, time.process_time() - start_time]))


if __name__ == "__main__":
    main()
