"""The transformers loop of training.py: python benchmarks/training_peer.py ENCODER WORK_DIRECTORY LEARNING_RATE

It encodes each turn alone, in shuffled batches of turns of similar length, with a fused optimizer, a linear schedule,
and bfloat16 if the CPU supports it. Like readair, it does not train the word embeddings, which saves time. The last
line of the output is JSON: for each epoch, the CPU seconds of the process so far without validation, and the
predictions for validation.csv.
"""

import argparse
import json
import time
from collections.abc import Sequence
from pathlib import Path
from random import Random

import torch
import transformers
from few_labels_setfit import read_columns

EPOCH_COUNT = 4
MAX_BATCH_TOKENS = 512
WARMUP_FRACTION = 0.06


def batch_by_length(token_ids: Sequence[list[int]]) -> list[list[int]]:
    """Group the indices of texts of similar length into batches of at most `MAX_BATCH_TOKENS` padded tokens."""
    batches: list[list[int]] = [[]]
    for index in sorted(range(len(token_ids)), key=lambda index: len(token_ids[index])):
        if batches[-1] and (len(batches[-1]) + 1) * len(token_ids[index]) > MAX_BATCH_TOKENS:
            batches.append([])
        batches[-1].append(index)
    return batches


def main() -> None:
    """Train on train.csv, and print the time and the predictions after each epoch."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoder")
    parser.add_argument("work_directory", type=Path, help="the directory that holds train.csv and validation.csv")
    parser.add_argument("learning_rate", type=float)
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    rng = Random(0)

    train = read_columns(arguments.work_directory / "train.csv")
    labels = sorted(set(train["label"]))
    label_indices = torch.tensor([labels.index(label) for label in train["label"]])
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.encoder)
    train_ids = tokenizer(train["text"])["input_ids"]
    validation_ids = tokenizer(read_columns(arguments.work_directory / "validation.csv")["text"])["input_ids"]
    batches = batch_by_length(train_ids)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(arguments.encoder, num_labels=len(labels))
    model.get_input_embeddings().requires_grad_(False)
    optimizer = torch.optim.AdamW(model.parameters(), arguments.learning_rate, fused=True)
    step_count = EPOCH_COUNT * len(batches)
    scheduler = transformers.get_linear_schedule_with_warmup(optimizer, round(WARMUP_FRACTION * step_count), step_count)

    @torch.autocast("cpu", enabled=torch.cpu.get_capabilities().get("avx512_bf16", False))
    def compute_logits(token_ids: Sequence[list[int]], batch: list[int]) -> torch.Tensor:
        """Run the model on the texts at the indices `batch`."""
        return model(**tokenizer.pad({"input_ids": [token_ids[index] for index in batch]}, return_tensors="pt")).logits

    epochs = []
    validation_seconds = 0.0
    for _ in range(EPOCH_COUNT):
        model.train()
        for batch in rng.sample(batches, len(batches)):
            torch.nn.functional.cross_entropy(compute_logits(train_ids, batch).float(), label_indices[batch]).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
        start_time = time.process_time()
        model.eval()
        predicted_indices = torch.zeros(len(validation_ids), dtype=torch.long)
        with torch.inference_mode():
            for batch in batch_by_length(validation_ids):
                predicted_indices[batch] = compute_logits(validation_ids, batch).argmax(dim=1)
        epochs.append([start_time - validation_seconds, [labels[index] for index in predicted_indices]])
        validation_seconds += time.process_time() - start_time
    print("\n" + json.dumps(epochs))


if __name__ == "__main__":
    main()
