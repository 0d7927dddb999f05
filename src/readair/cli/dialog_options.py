"""The options that every `readair dialog` command uses to read conversations."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from readair.cli.options import EncodingOption, SheetOption

if TYPE_CHECKING:
    from readair.dialog import ReadOptions

LabeledDataArgument = Annotated[
    list[Path], Argument(metavar="DATA...", help="Labelled files or directories, or the name of a dataset.")
]
LabelsOption = Annotated[
    str | None,
    Option(
        "--labels",
        metavar="COLUMN,...",
        help="The label columns of a table, one per task. [default: emotion,act,sentiment]",
    ),
]
AnyLanguageOption = Annotated[
    bool, Option("--any-language", help="Also label turns in languages that the model does not support.")
]


def build_read_options(
    text_column: Annotated[
        str | None, Option("--text-column", metavar="NAME", help="The table column of turn texts. [default: detected]")
    ] = None,
    speaker_column: Annotated[
        str | None,
        Option(
            "--speaker-column",
            metavar="NAME|none",
            help="The table column of speakers, or none. Setting it keeps a transcript in a cell as one turn. "
            "[default: detected]",
        ),
    ] = None,
    role_column: Annotated[
        str | None,
        Option(
            "--role-column",
            metavar="NAME|none",
            help="The table column that says whether a turn is by a customer or an agent, or none. [default: detected]",
        ),
    ] = None,
    conversation_column: Annotated[
        str | None,
        Option(
            "--conversation-column",
            metavar="NAME,...",
            help="The table columns that together identify a conversation. [default: detected]",
        ),
    ] = None,
    order_column: Annotated[
        str | None,
        Option(
            "--order-column",
            metavar="NAME|none",
            help="The table column of turn numbers or timestamps, or none to keep the row order. [default: detected]",
        ),
    ] = None,
    date_order: Annotated[
        str | None,
        Option(
            "--date-order", metavar="dmy|mdy|ymd", help="The order of a date such as 01/02/2026. [default: detected]"
        ),
    ] = None,
    file_format: Annotated[
        str | None,
        Option(
            "--format",
            metavar="NAME",
            help="The input format, such as table, plain, messages, subtitles, whatsapp, email, zendesk or slack. "
            "docs/files.md lists all of them. [default: detected]",
        ),
    ] = None,
    sheet: SheetOption = None,
    encoding: EncodingOption = None,
) -> ReadOptions:
    """Convert the reading flags of every `dialog` command to `ReadOptions`."""
    from readair.dialog import ReadOptions

    return ReadOptions(
        text_column=text_column,
        speaker_column=speaker_column,
        role_column=role_column,
        conversation_column=conversation_column,
        order_column=order_column,
        date_order=date_order,
        format=file_format,
        sheet=sheet,
        encoding=encoding,
    )
