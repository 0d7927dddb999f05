"""Compare the throughput and memory of tagging with its peers: python benchmarks/tagging.py DAILYDIALOG [--peers int8]

The peers run MiniLM-L6, or the encoder in the environment variable PEER_ENCODER, such as
google-bert/bert-base-uncased. The built-in model encodes a repeated text once and the peers do not, so there are two
inputs: the first turns of the corpus, and as many turns with distinct texts. A ratio compares rows of the same input.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl
import tagging_peers
from conversation_files import write_transcript_directory, write_whatsapp_chat
from measure import READAIR_EXECUTABLE, describe_environment, measure_command

from readair.dialog.formats import load_transcripts

type Command = tuple[str | Path, ...]

TURN_COUNT = 24_000
FIRST_ANSWER_REPEAT_COUNT = 7
SHORT_CONVERSATION_PATH = Path(__file__).parents[1] / "examples" / "parcel.txt"
PEER_COMMAND = (sys.executable, tagging_peers.__file__)
TAG_COMMAND = (READAIR_EXECUTABLE, "dialog", "tag")
PYTHON_API_SOURCE = "import sys; from readair.dialog import Tagger; Tagger().tag_table(sys.argv[1])"
FIRST_TAG_SOURCE = "from readair.dialog import Tagger; Tagger().tag(['Where is my parcel?', 'It left today.'])"
FIRST_ANSWER_COMMANDS: dict[str, Command] = {
    "import onnxruntime, tokenizers, polars": (sys.executable, "-c", "import onnxruntime, tokenizers, polars"),
    "readair CLI": (*TAG_COMMAND, SHORT_CONVERSATION_PATH),
    "readair Python": (sys.executable, "-c", FIRST_TAG_SOURCE),
}


class Measurement(NamedTuple):
    """The throughput and peak memory of one process."""

    turns_per_second: float
    peak_megabytes: float


def write_turns(turns: pl.DataFrame, path: Path) -> Path:
    """Write `turns` as CSV, and return `path`."""
    turns.write_csv(path)
    return path


def build_corpus_commands(turns: pl.DataFrame, work_directory: Path) -> dict[str, Command]:
    """Write `turns` in several groupings and formats, and return the readair commands that tag them, by row name."""
    dialogues_path = write_turns(turns, work_directory / "dialogues.csv")
    conversation_path = write_turns(turns.drop("conversation"), work_directory / "conversation.csv")
    messages = turns.with_columns(conversation=pl.int_range(pl.len()))
    messages_path = write_turns(messages, work_directory / "messages.csv")
    return {
        "readair CLI, dialogues": (*TAG_COMMAND, dialogues_path),
        "readair CLI, one conversation": (*TAG_COMMAND, conversation_path),
        "readair CLI, one WhatsApp chat": (*TAG_COMMAND, write_whatsapp_chat(turns, work_directory)),
        "readair CLI, a file for each conversation": (*TAG_COMMAND, write_transcript_directory(turns, work_directory)),
        "readair CLI, single messages": (*TAG_COMMAND, messages_path),
        "readair CLI, dialogues, past": (*TAG_COMMAND, dialogues_path, "--context", "past"),
        "readair CLI, dialogues, multilingual": (*TAG_COMMAND, dialogues_path, "--model", "multilingual"),
        "readair Python, dialogues": (sys.executable, "-c", PYTHON_API_SOURCE, dialogues_path),
    }


def measure_peers(turns: pl.DataFrame, peer_set: str, work_directory: Path) -> dict[str, Measurement]:
    """Measure the peers that `peer_set` selects on the texts of `turns`, by name."""
    if peer_set == "none":
        return {}
    (work_directory / tagging_peers.TEXTS_FILE).write_text(json.dumps(turns["text"].to_list()))
    measure_command(*PEER_COMMAND, "prepare", work_directory)
    names = [tagging_peers.PIPELINE_NAME, *tagging_peers.INT8_PEERS] if peer_set == "all" else tagging_peers.INT8_PEERS
    measurements = {}
    for name in names:
        result = measure_command(*PEER_COMMAND, name, work_directory, *(["--quick"] if peer_set == "int8" else []))
        measurements[name] = Measurement(float(result.stdout.split()[-1]), result.peak_megabytes)
    return measurements


def compare_with_peers(
    title: str, turns: pl.DataFrame, commands: Mapping[str, Command], peer_set: str, work_directory: Path
) -> None:
    """Measure the peers on the texts of `turns`, and then `commands`, which tag the same turns. Print a table."""
    peers = measure_peers(turns, peer_set, work_directory)
    measurements = {f"{name}, warm": measurement for name, measurement in peers.items()}
    for name, command in commands.items():
        result = measure_command(*command, discard_stderr=True)
        measurements[name] = Measurement(turns.height / result.seconds, result.peak_megabytes)

    int8_throughputs = [peers[name].turns_per_second for name in tagging_peers.INT8_PEERS if name in peers]
    first_throughput = measurements[next(iter(commands))].turns_per_second
    print(f"\n{title}: {turns.height:,} turns, {turns['text'].n_unique() / turns.height:.1%} distinct texts\n")
    print("| | Turns per second | x best int8 | x first readair row | Peak MB |\n|---|---|---|---|---|")
    for name, (throughput, peak_megabytes) in measurements.items():
        peer_ratio = f"{throughput / max(int8_throughputs):.2f}" if int8_throughputs else ""
        print(
            f"| {name} | {throughput:,.0f} | {peer_ratio} | {throughput / first_throughput:.2f} "
            f"| {peak_megabytes:,.0f} |",
            flush=True,
        )


def benchmark_first_answer() -> None:
    """Print the median time of a first answer in a new process, beside that of importing the main dependencies."""
    # The commands alternate, so that a change in the machine's load affects all of them.
    rounds = [
        [measure_command(*command, discard_stderr=True) for command in FIRST_ANSWER_COMMANDS.values()]
        for _ in range(FIRST_ANSWER_REPEAT_COUNT)
    ]
    results_by_command = list(zip(*rounds, strict=True))
    medians = [statistics.median(result.seconds for result in results) for results in results_by_command]
    print("\n| In a new process | Seconds | x imports | Peak MB |\n|---|---|---|---|")
    for name, seconds, results in zip(FIRST_ANSWER_COMMANDS, medians, results_by_command, strict=True):
        peak_megabytes = max(result.peak_megabytes for result in results)
        print(f"| {name} | {seconds:.2f} | {seconds / medians[0]:.2f} | {peak_megabytes:.0f} |", flush=True)


def main() -> None:
    """Print a table for the first answer, and one for each input."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dailydialog", help="its directory, or the name dailydialog after `readair data get`")
    parser.add_argument(
        "--peers",
        choices=["all", "int8", "none"],
        default="all",
        help="int8 omits the pipeline, and times the other peers on every fifth turn (default: %(default)s)",
    )
    arguments = parser.parse_args()
    corpus = load_transcripts(arguments.dailydialog)[0].frame

    peer_packages = () if arguments.peers == "none" else ("ctranslate2", "openvino", "transformers", "torch")
    print(describe_environment("onnxruntime", *peer_packages))
    # An installed package has cached bytecode. The first round of `benchmark_first_answer` writes what is missing.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    benchmark_first_answer()
    with tempfile.TemporaryDirectory() as directory_name:
        work_directory = Path(directory_name)
        turns = corpus.head(TURN_COUNT)
        commands = build_corpus_commands(turns, work_directory)
        compare_with_peers("The start of the corpus", turns, commands, arguments.peers, work_directory)

        distinct_turns = corpus.filter(pl.col("text").is_first_distinct()).head(TURN_COUNT)
        distinct_path = write_turns(distinct_turns, work_directory / "distinct.csv")
        commands = {"readair CLI, dialogues, distinct texts": (*TAG_COMMAND, distinct_path)}
        compare_with_peers("Distinct texts only", distinct_turns, commands, arguments.peers, work_directory)


if __name__ == "__main__":
    main()
