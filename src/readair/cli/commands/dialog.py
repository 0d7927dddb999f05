"""`readair dialog`: tag, export, evaluate and stats. `dialog_analysis` and `dialog_training` have the others."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from readair.cli.commands import dialog_analysis, dialog_training
from readair.cli.console import print_result, should_render, show_progress, write_output
from readair.cli.dialog_options import AnyLanguageOption, LabeledDataArgument, LabelsOption, build_read_options
from readair.cli.options import (
    JsonOption,
    ModelOption,
    TableOutputOption,
    add_option_group,
    split_names,
)
from readair.errors import InputError, format_count

if TYPE_CHECKING:
    from readair.dialog import ReadOptions, Tagger

logger = logging.getLogger(__name__)
app = Typer(no_args_is_help=True, help="Label the emotion, dialogue act and sentiment of each turn of a conversation.")

ContextOption = Annotated[
    str | None,
    Option(
        "--context",
        metavar="full|past|none",
        help="The other turns that a label can depend on: earlier and later turns (full), earlier turns (past), "
        "or none. [default: the widest that the model supports]",
    ),
]
ThreadsOption = Annotated[
    int | None, Option("--threads", metavar="N", min=1, help="The number of CPU threads. [default: one per CPU]")
]


@app.command("tag")
@add_option_group(build_read_options)
def tag_turns(
    input_paths: Annotated[
        list[Path] | None,
        Argument(metavar="FILE...", help="Tables, chat exports, transcripts or directories. [default: standard input]"),
    ] = None,
    output_path: TableOutputOption = None,
    model_directory: ModelOption = None,
    context: ContextOption = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add the probability of every label, as prob_<task>_<label>.")
    ] = False,
    follow: Annotated[
        bool, Option("--follow", help="Label each line of standard input as it arrives, with context past.")
    ] = False,
    thread_count: ThreadsOption = None,
    any_language: AnyLanguageOption = False,
    *,
    options: ReadOptions,
) -> None:
    """Label each turn.

    Without -o, the output is a colored table on a terminal, and CSV when it is redirected.
    """
    from readair.dialog import Tagger
    from readair.dialog.formats import load_transcripts
    from readair.io.encoding import STANDARD_INPUT
    from readair.io.writers import validate_table_output

    if follow:
        _validate_follow_options(input_paths, output_path, context)
        _tag_stream(Tagger(model_directory, any_language=any_language), options.encoding, probabilities)
        return
    if not input_paths and sys.stdin.isatty():
        raise InputError(
            "There is no input.", hint="Pass a file, as in `readair dialog tag chat.csv`, or pipe text in."
        )
    input_paths = input_paths or [STANDARD_INPUT]
    if output_path:
        validate_table_output(output_path, input_paths)
    transcripts = load_transcripts(input_paths, options)
    if output_path:
        for transcript in transcripts:
            validate_table_output(output_path, frame=transcript.frame)
    tagger = Tagger(model_directory, context=context, threads=thread_count, any_language=any_language)
    with show_progress("Tagging", "turns") as progress:
        frame = tagger.tag_table(transcripts, probabilities=probabilities, progress=progress)
    if should_render(output_path):
        from readair.cli.renderers.turns import render_transcripts

        render_transcripts(
            transcripts, frame, tagger.tasks, probabilities=probabilities, language_column=frame.columns[-1]
        )
    else:
        write_output(frame, output_path)


app.command("summarize")(dialog_analysis.write_summary)
app.command("report")(dialog_analysis.write_report)


@app.command("export")
@add_option_group(build_read_options)
def export_tasks(
    input_paths: Annotated[list[Path], Argument(metavar="FILE...", help="Any input of `readair dialog tag`.")],
    output_path: Annotated[Path, Option("--output", "-o", metavar="JSON", help="The JSON file of tasks to write.")],
    model_directory: ModelOption = None,
    context: ContextOption = None,
    thread_count: ThreadsOption = None,
    any_language: AnyLanguageOption = False,
    *,
    options: ReadOptions,
) -> None:
    """Write a Label Studio task for each turn, with predictions, least certain first.

    Label Studio's export of the annotated tasks is an input of `readair dialog train`.
    """
    from readair import dialog

    tagger = dialog.Tagger(model_directory, context=context, threads=thread_count, any_language=any_language)
    with show_progress("Tagging", "turns") as progress:
        task_count = dialog.export_tasks(input_paths, output_path, tagger, options=options, progress=progress)
    logger.info("Wrote %s to %s.", format_count(task_count, "task"), output_path)


app.command("train")(dialog_training.train_model)
app.command("distil")(dialog_training.distil_model)


@app.command("evaluate")
@add_option_group(build_read_options)
def evaluate_model(
    data_paths: LabeledDataArgument,
    model_directory: ModelOption = None,
    split: Annotated[
        str | None,
        Option("--split", metavar="NAME", help="The split to score: train, validation or test. [default: test]"),
    ] = None,
    context: ContextOption = None,
    as_json: JsonOption = False,
    thread_count: ThreadsOption = None,
    any_language: AnyLanguageOption = False,
    *,
    options: ReadOptions,
) -> None:
    """Score a model and simple baselines on labelled conversations."""
    from readair import dialog
    from readair.cli.renderers.dialog import render_evaluation

    tagger = dialog.Tagger(model_directory, context=context, threads=thread_count, any_language=any_language)
    with show_progress("Tagging", "turns") as progress:
        report = dialog.evaluate(data_paths, tagger, split=split, options=options, progress=progress)
    print_result(report, render_evaluation, as_json=as_json)


@app.command("stats")
@add_option_group(build_read_options)
def compute_stats(
    data_paths: Annotated[list[Path], Argument(metavar="DATA...", help="Any input of `readair dialog tag`.")],
    split: Annotated[
        str | None,
        Option("--split", metavar="NAME", help="The split to count: train, validation or test. [default: all]"),
    ] = None,
    labels: LabelsOption = None,
    model_directory: Annotated[
        Path | None,
        Option(
            "--model", metavar="MODEL", help="Count tokens with this model's tokenizer. [default: the built-in model]"
        ),
    ] = None,
    plot_path: Annotated[
        Path | None,
        Option("--plot", metavar="IMAGE", help="Plot the lengths and label counts to a .png, .svg or .pdf file."),
    ] = None,
    as_json: JsonOption = False,
    *,
    options: ReadOptions,
) -> None:
    """Count labels, turns per conversation and tokens per turn."""
    from readair import dialog
    from readair.cli.renderers.dialog import render_stats
    from readair.reports.dialog_plots import plot_stats
    from readair.reports.plotting import validate_plot_path

    if plot_path:
        validate_plot_path(plot_path, data_paths)
    stats = dialog.stats(data_paths, split=split, labels=split_names(labels), model=model_directory, options=options)
    if plot_path:
        plot_stats(stats, plot_path)
    print_result(stats, render_stats, as_json=as_json)


def _validate_follow_options(input_paths: list[Path] | None, output_path: Path | None, context: str | None) -> None:
    """Reject the options that conflict with `--follow`."""
    from readair.io.encoding import STANDARD_INPUT

    if output_path or (input_paths and input_paths != [STANDARD_INPUT]):
        raise InputError(
            "--follow reads only standard input, and writes only standard output.",
            hint="Use pipes or redirection instead of FILE and -o.",
        )
    if context not in (None, "past"):
        raise InputError(f"--follow requires --context past, got {context!r}.")


def _tag_stream(tagger: Tagger, encoding: str | None, probabilities: bool) -> None:
    """Label each turn of standard input as it arrives, and flush its row to standard output."""
    import polars as pl

    from readair.cli.renderers.turns import render_stream_turn
    from readair.dialog.formats.stream import StreamReader
    from readair.dialog.predictions import build_prediction_fields
    from readair.io.writers import write_delimited

    reader = StreamReader(sys.stdin.buffer, "standard input", encoding)
    session = tagger.session()
    for turn in reader:
        predictions = build_prediction_fields(session.tag(turn), tagger.tasks, by_label=probabilities)
        row = {"conversation": 1, "turn": session.turn_count, "speaker": turn.speaker, "text": turn.text, **predictions}
        if sys.stdout.isatty():
            render_stream_turn(row, tagger.tasks, probabilities=probabilities)
        else:
            write_delimited(pl.DataFrame([row]), sys.stdout.buffer, header=session.turn_count == 1)
        sys.stdout.flush()
    logger.info("%s", reader.format_summary())
    if reader.invalid_line_count and not session.turn_count:
        raise InputError("no line is a valid turn.", location="standard input")
