"""Split the rows of a table that hold several turns: a prompt and a response, or a whole transcript in one cell."""

import re
from collections import Counter
from functools import cache

import polars as pl

from readair.dialog.content import convert_html_to_text
from readair.dialog.formats.base import ParsedTurn, report_skipped_items
from readair.dialog.formats.columns import build_column_key, convert_to_strings
from readair.dialog.formats.notices import is_header_key
from readair.dialog.formats.text_parsing import parse_text_turns
from readair.dialog.roles import parse_role

# The functions here return a frame with this column, which indexes the source row, and then the turn's own columns.
SOURCE_ROW_COLUMN = "source_row"

_SAMPLE_CELL_COUNT = 50
_INLINE_ROLE_PATTERN = re.compile(r"\s(?=(?:Agent|Customer|User|Assistant|Human|Bot|Visitor|Caller|Client): )")
_HTML_DOCUMENT_PATTERN = r"(?i)^\s*<(?:!doctype|html|head|body|meta|div|p|span|table|ul|ol|h\d)[\s>]"
_HTML_FRAGMENT_PATTERN = r"(?i)<br\s*/?>|</(?:p|div|span|a|b|i|strong|em|li|td)>"
_MIN_HTML_FRAGMENT_FRACTION = 0.25  # With fewer, the tags are probably code that people wrote about.
_FLAG_OR_NUMBER_PATTERN = r"(?i)^\s*(?:true|false|-?[\d.]*)\s*$"
_MODEL_PROMPT_KEYS = ("prompt", "instruction", "input")


def convert_html_cells(texts: pl.Series) -> pl.Series:
    """Cast `texts` to strings, and convert the cells that are HTML to plain text."""
    texts = convert_to_strings(texts)
    is_html = texts.str.contains(_HTML_DOCUMENT_PATTERN)
    has_tags = is_html | texts.str.contains(_HTML_FRAGMENT_PATTERN)
    if has_tags.sum() >= _MIN_HTML_FRAGMENT_FRACTION * texts.count():
        is_html = has_tags
    indices = is_html.arg_true()
    if indices.is_empty():
        return texts
    return texts.clone().scatter(indices, list(map(cache(convert_html_to_text), texts[indices])))


def has_transcript_cells(texts: pl.Series) -> bool:
    """Return whether at least half of the leading cells are exchanges between named speakers.

    A form such as `Order: 4`, `Size: M` also has names, so unless the column is called a transcript, some speaker
    must have a role's name or speak twice.
    """
    cells = convert_to_strings(texts).drop_nulls().head(_SAMPLE_CELL_COUNT)
    exchange_count = 0
    is_conversation = "transcript" in build_column_key(texts.name)
    for cell in cells:
        if "\n" not in cell and not _INLINE_ROLE_PATTERN.search(cell):
            continue
        speakers = [turn.speaker for turn in _parse_cell(cell, Counter()) if turn.speaker]
        speaker_counts = Counter(speaker for speaker in speakers if not is_header_key(speaker))
        if len(speaker_counts) > 1:
            exchange_count += 1
            is_conversation |= speaker_counts.total() > len(speaker_counts) or all(map(parse_role, speaker_counts))
    return is_conversation and exchange_count > 0 and 2 * exchange_count >= len(cells)


def split_transcript_cells(texts: pl.Series, source_name: str) -> pl.DataFrame:
    """Parse each cell as a text transcript. A cell without turns gives one empty turn, so that its row is kept."""
    skipped_counts: Counter[str] = Counter()
    columns: dict[str, list[object]] = {SOURCE_ROW_COLUMN: [], "speaker": [], "text": [], "time": []}
    for row_index, cell in enumerate(texts.fill_null("")):
        for turn in _parse_cell(cell, skipped_counts) or [ParsedTurn(1, None, "")]:
            values = (row_index, turn.speaker, turn.text, next(iter(turn.metadata.values()), None))
            for column, value in zip(columns.values(), values, strict=True):
                column.append(value)
    report_skipped_items(source_name, skipped_counts, has_turns=True)
    turns = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String) | {SOURCE_ROW_COLUMN: pl.UInt32})
    return turns.rename({"time": "turn_time"}) if turns["time"].count() else turns.drop("time")


def is_prompt_and_response(prompts: pl.Series, responses: pl.Series) -> bool:
    """Return whether two columns with the names of a pair hold text, and not flags, numbers or a user's name."""
    if parse_role(prompts.name) and not parse_role(responses.name):
        return False
    cells = (convert_to_strings(column).drop_nulls() for column in (prompts, responses))
    return not any(len(column) and column.str.contains(_FLAG_OR_NUMBER_PATTERN).all() for column in cells)


def split_prompts_and_responses(prompts: pl.Series, responses: pl.Series) -> pl.DataFrame:
    """Interleave two columns. A turn's speaker is the name of its column."""
    response_role = parse_role(re.split(r"[\s_\-]|(?<=[a-z])(?=[A-Z])", responses.name.strip())[0])
    if response_role is None and build_column_key(prompts.name).endswith(_MODEL_PROMPT_KEYS):
        response_role = "bot"
    frames = [
        convert_html_cells(column)
        .to_frame("text")
        .with_row_index(SOURCE_ROW_COLUMN)
        .select(SOURCE_ROW_COLUMN, speaker=pl.lit(column.name), text="text", role=pl.lit(role, pl.String))
        for column, role in ((prompts, "customer"), (responses, response_role))
    ]
    return pl.concat(frames).sort(SOURCE_ROW_COLUMN, maintain_order=True)


def _parse_cell(cell: str, skipped_counts: Counter[str]) -> list[ParsedTurn]:
    """Parse one transcript. If it is on one line, a turn starts at each role's name, such as `Agent: `."""
    return list(parse_text_turns(cell if "\n" in cell else _INLINE_ROLE_PATTERN.sub("\n", cell), skipped_counts))
