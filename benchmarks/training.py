"""Compare the CPU time to a validation score with a transformers loop: python benchmarks/training.py CORPUS TASK

Both train on the same sample of the training split, and are scored by weighted F1 on the validation split. The target
is the best score of the loop, over its epochs and learning rates. Each time runs from the start of a process to its
first validation at or above the target. readair has its default settings, and its time includes selecting an encoder
and validating, whereas the loop's excludes validation and its other learning rates.
"""

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path

from few_labels import ENCODER, Corpus, load_corpus, score_predictions
from measure import describe_environment, measure_command

type Curve = list[tuple[float, float]]  # The weighted F1 and the CPU seconds at each validation.

READAIR_SCRIPT_PATH = Path(__file__).with_name("training_readair.py")
PEER_SCRIPT_PATH = Path(__file__).with_name("training_peer.py")


def evaluate_peer(corpus: Corpus, work_directory: Path, learning_rate: float) -> Curve:
    """Run the transformers loop, which validates after each epoch."""
    result = measure_command(sys.executable, PEER_SCRIPT_PATH, ENCODER, work_directory, str(learning_rate))
    epochs = json.loads(result.stdout.splitlines()[-1])
    return [(score_predictions(corpus.test, predictions).weighted_f1, seconds) for seconds, predictions in epochs]


def format_curve(curve: Curve) -> str:
    """Format each score of `curve` with its time."""
    return ", ".join(f"{100 * score:.1f} in {seconds:.0f} s" for score, seconds in curve)


def find_time_to_score(curve: Curve, target_score: float) -> float:
    """Return the earliest time at which `curve` reaches `target_score`, or infinity."""
    return min((seconds for score, seconds in curve if score >= target_score), default=math.inf)


def main() -> None:
    """Print the scores and times of both, and the ratio of the times."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a path, or a name such as meld after `readair data get`")
    parser.add_argument("task", help="the label column, such as emotion")
    parser.add_argument("--turns", type=int, default=2000, help="the number of training turns")
    parser.add_argument("--learning-rates", type=float, nargs="+", default=[1e-4, 3e-4], help="those of the loop")
    arguments = parser.parse_args()

    corpus = load_corpus(arguments.corpus, arguments.task, "validation")
    corpus = corpus._replace(train=corpus.train.head(arguments.turns))
    print(describe_environment("torch", "transformers"))
    peer_points: Curve = []
    with tempfile.TemporaryDirectory() as directory_name:
        work_directory = Path(directory_name)
        corpus.train.write_csv(work_directory / "train.csv")
        corpus.test.write_csv(work_directory / "validation.csv")
        for learning_rate in arguments.learning_rates:
            curve = evaluate_peer(corpus, work_directory, learning_rate)
            print(f"transformers, learning rate {learning_rate}: {format_curve(curve)}", flush=True)
            peer_points += curve
        result = measure_command(sys.executable, READAIR_SCRIPT_PATH, work_directory)
    curve = json.loads(result.stdout.splitlines()[-1])
    print(f"readair: {format_curve(curve)}; {result.cpu_seconds:.0f} s until the model is exported and saved")
    target_score = max(score for score, _ in peer_points)
    speedup = find_time_to_score(peer_points, target_score) / find_time_to_score(curve, target_score)
    print(f"To a weighted F1 of {100 * target_score:.1f}, readair is {speedup:.2f} times as fast.")


if __name__ == "__main__":
    main()
