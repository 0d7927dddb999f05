"""`readair dialog summarize` and `readair dialog report`."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from readair.cli.console import print_json, should_render, show_progress, write_output
from readair.cli.dialog_options import AnyLanguageOption, build_read_options
from readair.cli.options import JsonOption, TableOutputOption, add_option_group, split_names
from readair.errors import InputError

if TYPE_CHECKING:
    from readair.dialog import ReadOptions, Summary, Tagger

logger = logging.getLogger(__name__)

InputsArgument = Annotated[list[Path], Argument(metavar="FILE...", help="Any input or output of `readair dialog tag`.")]
RetagModelOption = Annotated[
    Path | None,
    Option(
        "--model",
        metavar="MODEL",
        help="Label the turns with this model, even if the input has pred_ columns. "
        "[default: those columns, or else a bundled model by language]",
    ),
]
LabelsOption = Annotated[
    str | None, Option("--labels", metavar="COLUMN,...", help="Further columns of your own labels, one per task.")
]
NegativeOption = Annotated[
    str | None,
    Option(
        "--negative",
        metavar="LABEL,...",
        help="The labels that count as negative, each as LABEL or TASK=LABEL. "
        "[default: common negative labels, such as anger and sadness]",
    ),
]
CustomerOption = Annotated[
    list[str] | None,
    Option(
        "--customer",
        metavar="NAME,...",
        help="The speakers, or values of the role column, that are customers. Repeatable. [default: detected]",
    ),
]
AgentOption = Annotated[
    list[str] | None,
    Option(
        "--agent",
        metavar="NAME,...",
        help="The speakers, or values of the role column, that are agents. Repeatable. [default: detected]",
    ),
]
StartOption = Annotated[
    str | None,
    Option("--from", metavar="DATE", help="Use only conversations that start at or after this date or time."),
]
EndOption = Annotated[
    str | None, Option("--to", metavar="DATE", help="Use only conversations that start on or before this date or time.")
]


@add_option_group(build_read_options)
def write_summary(
    input_paths: InputsArgument,
    output_path: TableOutputOption = None,
    group_by: Annotated[
        list[str] | None,
        Option(
            "--group-by",
            metavar="COLUMN,...",
            help="Aggregate by agent, or by columns that are constant in a conversation. Repeatable.",
        ),
    ] = None,
    interval: Annotated[
        str | None, Option("--interval", metavar="day|week|month", help="Aggregate by the period of the first turn.")
    ] = None,
    start: StartOption = None,
    end: EndOption = None,
    customer: CustomerOption = None,
    agent: AgentOption = None,
    model_directory: RetagModelOption = None,
    labels: LabelsOption = None,
    negative: NegativeOption = None,
    any_language: AnyLanguageOption = False,
    as_json: JsonOption = False,
    *,
    options: ReadOptions,
) -> None:
    """Write a row for each conversation, with its priority, sentiment, unanswered questions and commitments.

    Without -o, the output is the highest priorities on a terminal, and CSV when it is redirected.
    """
    from readair.dialog import summarize
    from readair.io.writers import validate_table_output

    if output_path:
        validate_table_output(output_path, input_paths)
    with show_progress("Tagging", "turns") as progress:
        summary = summarize(
            input_paths,
            _select_model(model_directory, any_language=any_language),
            customer=customer or (),
            agent=agent or (),
            start=start,
            end=end,
            group_by=split_names(",".join(group_by or ())),
            interval=interval,
            retag=model_directory is not None,
            labels=split_names(labels),
            negative=split_names(negative) or None,
            options=options,
            progress=progress,
        )
    if as_json:
        _print_summary_json(summary)
    if output_path or not (as_json or should_render(output_path)):
        write_output(summary.frame, output_path)
    elif not as_json:
        from readair.cli.renderers.summary import render_aggregates, render_conversations

        render = render_conversations if summary.frame is summary.conversations else render_aggregates
        render(summary.frame)


@add_option_group(build_read_options)
def write_report(
    input_paths: InputsArgument,
    output_path: Annotated[
        Path | None, Option("--output", "-o", metavar="HTML", help="The HTML file to write. Required without --json.")
    ] = None,
    interval: Annotated[
        str | None,
        Option(
            "--interval", metavar="day|week|month", help="The period of the trend. [default: by the range of dates]"
        ),
    ] = None,
    start: StartOption = None,
    end: EndOption = None,
    customer: CustomerOption = None,
    agent: AgentOption = None,
    model_directory: RetagModelOption = None,
    labels: LabelsOption = None,
    negative: NegativeOption = None,
    any_language: AnyLanguageOption = False,
    as_json: JsonOption = False,
    *,
    options: ReadOptions,
) -> None:
    """Write a self-contained HTML report.

    It shows the conversations that need a manager, the agents who turn conversations round, the trend, unanswered
    questions, commitments, the label distributions and the transcripts.
    """
    from readair.dialog.reporting import builder

    if output_path:
        builder.validate_report_path(output_path, input_paths)
    elif not as_json:
        raise InputError("An output is required.", hint="Pass -o report.html, or --json for the statistics.")
    with show_progress("Tagging", "turns") as progress:
        report = builder.report(
            input_paths,
            _select_model(model_directory, any_language=any_language),
            customer=customer or (),
            agent=agent or (),
            start=start,
            end=end,
            interval=interval,
            retag=model_directory is not None,
            labels=split_names(labels),
            negative=split_names(negative) or None,
            options=options,
            progress=progress,
        )
    if output_path:
        report.save(output_path)
        logger.info("Wrote %s.", output_path)
    if as_json:
        print_json(report.figures)


def _select_model(model_directory: Path | None, *, any_language: bool) -> Tagger | Path | None:
    """Return the argument `model` of the Python API, which loads a path only if an input has no predictions."""
    from readair.dialog import Tagger

    return Tagger(model_directory, any_language=True) if any_language else model_directory


def _print_summary_json(summary: Summary) -> None:
    """Print the rows, the roles and the source of the labels as one JSON object."""
    from readair.io.conversion import iter_rows, to_json

    column_names = summary.frame.columns
    rows = [dict(zip(column_names, row, strict=True)) for row in iter_rows(summary.frame)]
    # `to_json` converts dates and other cell types that `json` does not accept.
    print_json({"rows": json.loads(to_json(rows)), "roles": summary.roles, "source": summary.source})
