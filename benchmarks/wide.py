"""Time each command through each interface, at three sizes: python benchmarks/wide.py MELD CHENGDU [PATTERN]

The CLI's time and peak memory are those of the whole process. The Python and HTTP times follow a warm-up. Nothing was
tuned on these inputs. The largest conversation input repeats MELD's training split, and the built-in model encodes a
repeated text once, so use tagging.py for the throughput on distinct texts.
"""

import argparse
import logging
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import polars as pl
from conversation_files import write_transcript_directory, write_whatsapp_chat, write_zendesk_export
from measure import READAIR_EXECUTABLE, describe_environment, measure_call, measure_command
from serving import run_server

from readair import aqi, dialog
from readair.aqi.readings.loader import load_readings
from readair.io import write_table

if TYPE_CHECKING:
    import httpx

type FrameBuilder = Callable[[int], pl.DataFrame]
type InputWriter = Callable[[int, Path], Path]
type TurnWriter = Callable[[pl.DataFrame, Path], Path]

TURN_COUNTS = (20, 2000, 20_000)
STATION_COUNTS = (1, 3, 30)
DAYS_PER_STATION = 3 * 365
TURNS_PER_LONG_TURN = 200
CONVERSATION_IDS_PER_COPY = 10_000  # Above MELD's largest dialogue ID.
REPORT_ROUTE = "dialog/report"
INPUT_NUMBERS = count()


class Case(NamedTuple):
    """One operation and its input.

    Attributes:
        sizes: The input sizes, in turns or stations.
        write_input: Takes a size and a directory, writes the input there, and returns its path.
        command: The CLI arguments, with `{}` for the input's file name.
        call_api: Performs the operation on an input path through the Python API.
        route: The HTTP route below `/v1`, if there is one.
        server_options: The options of `readair serve` that correspond to `command`.
    """

    sizes: tuple[int, ...]
    write_input: InputWriter
    command: str
    call_api: Callable[[Path], object]
    route: str | None = None
    server_options: tuple[str, ...] = ()


def write_frame(build_frame: FrameBuilder, file_name: str, size: int, directory: Path) -> Path:
    """Write a table of `size` in the format of `file_name`."""
    path = directory / file_name
    write_table(build_frame(size), path)
    return path


def build_turns(corpus: pl.DataFrame, turn_count: int) -> pl.DataFrame:
    """Repeat `corpus` under new conversation IDs, up to `turn_count` turns.

    Every call appends another number to the texts, so that a tagger's cache has none of them from an earlier input.
    """
    corpus = corpus.with_columns(pl.col("text") + f" {next(INPUT_NUMBERS)}")
    copies = [
        corpus.with_columns(pl.col("conversation") + CONVERSATION_IDS_PER_COPY * copy_index)
        for copy_index in range(turn_count // corpus.height + 1)
    ]
    return pl.concat(copies).head(turn_count)


def build_long_turns(corpus: pl.DataFrame, turn_count: int) -> pl.DataFrame:
    """Join every `TURNS_PER_LONG_TURN` of `turn_count` turns into one."""
    group_index = pl.int_range(pl.len()) // TURNS_PER_LONG_TURN
    groups = build_turns(corpus, turn_count).group_by(group_index, maintain_order=True)
    return groups.agg(pl.first("speaker"), pl.col("text").str.join(" ")).select("speaker", "text")


def write_turns(write_file: TurnWriter, corpus: pl.DataFrame, turn_count: int, directory: Path) -> Path:
    """Write `turn_count` turns with `write_file`."""
    return write_file(build_turns(corpus, turn_count), directory)


def write_transcript_archive(turns: pl.DataFrame, directory: Path) -> Path:
    """Write a zip archive with one plain transcript for each conversation."""
    transcript_directory = write_transcript_directory(turns, directory)
    return Path(shutil.make_archive(str(transcript_directory), "zip", transcript_directory))


def build_table_case(
    sizes: tuple[int, ...],
    command: str,
    route: str,
    transform: Callable[[Path], pl.DataFrame],
    write_input: InputWriter,
    output_name: str = "out.csv",
) -> Case:
    """Build a case that writes a table to `output_name`. `transform` is the Python equivalent of `command`."""
    return Case(
        sizes,
        write_input,
        f"{command} {{}} -o {output_name}",
        lambda path: write_table(transform(path), path.with_name(output_name)),
        route,
    )


def build_dialog_cases(meld_directory: Path) -> dict[str, Case]:
    """Build the cases of the `dialog` commands, by name."""
    corpus = pl.read_csv(meld_directory / "train_sent_emo.csv", encoding="utf8-lossy").select(
        conversation="Dialogue_ID", speaker="Speaker", text="Utterance", emotion="Emotion"
    )
    tagger = dialog.Tagger()

    write_csv = partial(write_frame, partial(build_turns, corpus), "in.csv")
    write_xlsx = partial(write_frame, partial(build_turns, corpus), "in.xlsx")
    write_long_turns = partial(write_frame, partial(build_long_turns, corpus), "in.csv")
    build_tag_case = partial(build_table_case, TURN_COUNTS, "dialog tag", "dialog/tag-file", tagger.tag_table)
    build_csv_case = partial(Case, TURN_COUNTS, write_csv)
    return {
        "tag, CSV": build_tag_case(write_csv),
        "tag, xlsx": build_tag_case(write_xlsx, "out.xlsx"),
        f"tag, {TURNS_PER_LONG_TURN} turns as one": build_tag_case(write_long_turns),
        "tag, one WhatsApp chat": build_tag_case(partial(write_turns, write_whatsapp_chat, corpus)),
        "tag, one file per conversation": build_tag_case(partial(write_turns, write_transcript_archive, corpus)),
        "tag, Zendesk": build_tag_case(partial(write_turns, write_zendesk_export, corpus)),
        "tag, multilingual": build_table_case(
            TURN_COUNTS,
            "dialog tag --model multilingual",
            "dialog/tag-file",
            dialog.Tagger("multilingual").tag_table,
            write_csv,
        )._replace(server_options=("--model", "multilingual")),
        "summarize": build_table_case(
            TURN_COUNTS,
            "dialog summarize",
            "dialog/summarize",
            lambda path: dialog.summarize(path, tagger).frame,
            write_csv,
        ),
        "report": build_csv_case(
            "dialog report {} -o out.html", lambda path: dialog.report(path, tagger).save("out.html"), REPORT_ROUTE
        ),
        "evaluate": build_csv_case("dialog evaluate {} --json", lambda path: dialog.evaluate(path, tagger)),
        "dialog stats": build_csv_case("dialog stats {} --json", dialog.stats),
    }


def build_aqi_cases(chengdu: str) -> dict[str, Case]:
    """Build the cases of the `aqi` commands, by name."""
    readings = load_readings(chengdu).table.frame.tail(DAYS_PER_STATION)
    fit_model = cache(partial(aqi.fit, readings))

    def build_stations(station_count: int) -> pl.DataFrame:
        """Repeat the readings under `station_count` station names."""
        return pl.concat(readings.with_columns(station=pl.lit(f"s{index}")) for index in range(station_count))

    write_csv = partial(write_frame, build_stations, "in.csv")

    def write_csv_and_model(station_count: int, directory: Path) -> Path:
        """Write the CSV input, and the fitted model beside it."""
        fit_model().save(directory / "model.json")
        return write_csv(station_count, directory)

    build_index_case = partial(build_table_case, STATION_COUNTS, "aqi index", "aqi/index", aqi.index)
    build_csv_case = partial(Case, STATION_COUNTS, write_csv)
    return {
        "index, CSV": build_index_case(write_csv),
        "index, xlsx": build_index_case(partial(write_frame, build_stations, "in.xlsx"), "out.xlsx"),
        "aqi stats": build_table_case(STATION_COUNTS, "aqi stats", "aqi/stats", aqi.stats, write_csv),
        "forecast": build_csv_case("aqi forecast {}", aqi.forecast, "aqi/forecast"),
        "backtest": build_csv_case("aqi backtest {} --json", aqi.backtest),
        "compare": build_csv_case("aqi compare {} --station s0", partial(aqi.compare, station="s0")),
        "fit": build_csv_case("aqi fit {} -o out.json", aqi.fit),
        "predict": Case(
            STATION_COUNTS,
            write_csv_and_model,
            "aqi predict {} --model model.json",
            lambda path: fit_model().predict(path),
        ),
    }


def upload_file(client: httpx.Client, route: str, path: Path) -> None:
    """Post `path` to `route`, and request CSV unless the response is a report."""
    form = {} if route == REPORT_ROUTE else {"output": "csv"}
    client.post(route, files={"file": (path.name, path.read_bytes())}, data=form).raise_for_status()


@contextmanager
def write_temporary_input(case: Case, size: int) -> Iterator[Path]:
    """Write a new input of `case`, and make its directory the working directory."""
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        yield case.write_input(size, Path(directory))


def measure_case(case: Case, size_count: int) -> list[str]:
    """Return the table cells of `case`. Each cell has one value for each of its first `size_count` sizes."""
    import httpx

    with ExitStack() as stack:
        interfaces = [case.call_api]
        if case.route:
            server = stack.enter_context(run_server(READAIR_EXECUTABLE, "serve", "--port", "0", *case.server_options))
            client = httpx.Client(base_url=f"http://127.0.0.1:{server.port}/v1", timeout=None, trust_env=False)
            interfaces.append(partial(upload_file, stack.enter_context(client), case.route))
        with write_temporary_input(case, case.sizes[0]) as path:
            for call_interface in interfaces:
                call_interface(path)  # Warm-up.
        values_by_size = []
        for size in case.sizes[:size_count]:
            with write_temporary_input(case, size) as path:
                arguments = case.command.format(path.name).split()
                result = measure_command(READAIR_EXECUTABLE, *arguments, discard_stderr=True)
                warm_times = [f"{measure_call(call_interface, path):.2f}" for call_interface in interfaces]
                values_by_size.append([f"{result.seconds:.1f}", f"{result.peak_megabytes:.0f}", *warm_times])
    return [" / ".join(column) for column in zip(*values_by_size, strict=True)]


def main() -> None:
    """Print a Markdown table with one row for each selected case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meld", type=Path, help="the directory that holds train_sent_emo.csv")
    parser.add_argument("chengdu", help="its CSV file, or the name chengdu after `readair data get`")
    parser.add_argument(
        "pattern",
        nargs="?",
        default="",
        help="a regular expression that selects cases by name, such as 'summarize|Zendesk|multilingual|aqi stats'",
    )
    parser.add_argument("--sizes", type=int, choices=[1, 2, 3], default=3, help="how many of the sizes to time")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    cases = build_dialog_cases(arguments.meld) | build_aqi_cases(arguments.chengdu)
    print(describe_environment("readair"))
    print(f"Turns: {TURN_COUNTS}. Stations, with three years each: {STATION_COUNTS}.")
    help_seconds = min(measure_command(READAIR_EXECUTABLE, "--help").seconds for _ in range(5))
    print(f"--help: {help_seconds:.2f} s\n")
    print("| | CLI, seconds | Peak MB | Python, seconds | HTTP, seconds |\n|---|---|---|---|---|")
    for name, case in cases.items():
        if re.search(arguments.pattern, name):
            print(f"| {name} | {' | '.join(measure_case(case, arguments.sizes))} |", flush=True)


if __name__ == "__main__":
    main()
