"""The figures of the multilingual model's card: python benchmarks/multilingual_scores.py MPDD_ZIP

Its English figures come from `builtin_scores.py --model multilingual`.
"""

import argparse
import logging
from pathlib import Path

import polars as pl
from builtin_scores import print_scores

from readair.dialog import Tagger, evaluate

CHAT_DIRECTORY = Path(__file__).parents[1] / "recipes" / "builtin" / "multilingual-chat"


def print_chat_scores(name: str, turns: pl.DataFrame, tagger: Tagger) -> None:
    """Print one row of the card's table."""
    scores = evaluate(turns, tagger)["tasks"]
    values = (
        scores["emotion"]["macro_f1"],
        scores["act"]["accuracy"],
        scores["sentiment"]["labels"]["negative"]["f1"],
    )
    calibration_error = max(task_scores["calibration_error"] for task_scores in scores.values())
    cells = [name, f"{len(turns):,}", *(f"{100 * value:.1f}" for value in values), f"{calibration_error:.3f}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    """Print the scores for each language's held-out chat, and for MPDD."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mpdd", type=Path, nargs="?", help="MPDD's zip archive, which is for testing only")
    parser.add_argument("--model", default="multilingual")
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    tagger = Tagger(arguments.model, any_language=True)
    frames = {
        path.stem: pl.read_csv(path, infer_schema=False)
        .filter(split=arguments.split)
        .with_columns(conversation=pl.lit(path.stem) + pl.col("conversation"))
        for path in sorted(CHAT_DIRECTORY.glob("*.csv"))
    }
    print("| Language | Turns | Emotion macro-F1 | Act accuracy | Negative F1 | Largest calibration error |")
    for language, turns in (frames | {"all": pl.concat(frames.values())}).items():
        print_chat_scores(language, turns, tagger)
    if arguments.mpdd:
        print_scores("MPDD", arguments.mpdd, tagger)


if __name__ == "__main__":
    main()
