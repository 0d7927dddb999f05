"""The readair process of training.py: python benchmarks/training_readair.py WORK_DIRECTORY

The last line of the output is JSON: for each validation of a run with the default settings, its weighted F1, and the
CPU seconds of the process so far.
"""

import argparse
import json
import time
from pathlib import Path

from readair.dialog.training import Settings, train


def main() -> None:
    """Train on train.csv, and print the scores on validation.csv with their times."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_directory", type=Path, help="the directory that holds train.csv and validation.csv")
    work_directory = parser.parse_args().work_directory
    seconds_by_step = {}

    def record_step(completed_steps: int, _total_steps: int) -> None:
        """Record the time at which a step, and its validation if it has one, ended."""
        seconds_by_step[completed_steps] = time.process_time()

    result = train(
        work_directory / "train.csv",
        work_directory / "model",
        Settings(labels="label"),
        validation=work_directory / "validation.csv",
        progress=record_step,
    )
    curve = result.curves.select("validation.weighted_f1", "step").rows()
    print("\n" + json.dumps([(score, seconds_by_step[step]) for score, step in curve]))


if __name__ == "__main__":
    main()
