"""Order the turns of a table by a column of turn numbers or timestamps."""

import logging

import polars as pl

from readair.dialog.formats.timestamps import cast_to_numbers, parse_timestamp_candidates
from readair.errors import InputError, format_option

logger = logging.getLogger(__name__)


def compute_turn_order(
    source_name: str,
    conversation_keys: pl.Series,
    turn_numbers: pl.Series | None,
    timestamps: pl.Series | None,
    date_order: str | None = None,
) -> tuple[pl.Series, str | None]:
    """Sort rows by conversation, and then by turn number, timestamp or row index: the first that is usable.

    Args:
        source_name: The table's name in messages.
        conversation_keys: For each row, a value that identifies and sorts its conversation.
        turn_numbers: For each row, its number within the conversation.
        timestamps: For each row, its time.
        date_order: As in `ReadOptions`.

    Returns:
        The row indices in order, and the name of the column that was used, or None for the row order.

    Raises:
        InputError: If the order depends on whether the dates are day-first or month-first.
    """
    rows = pl.DataFrame({"conversation": conversation_keys}).with_row_index("row")
    if turn_numbers is not None and (numbers := cast_to_numbers(turn_numbers)) is not None:
        if not rows.select("conversation", key=numbers).is_duplicated().any():
            return _sort_rows(rows, numbers), turn_numbers.name
        logger.warning(
            "%s: the column %r repeats within a conversation, so it is not used to order the turns. If several "
            "columns identify a conversation, set %s.",
            source_name,
            turn_numbers.name,
            format_option("conversation_column", "A,B"),
        )
    file_order = rows.sort("conversation", "row")["row"]
    if timestamps is None or not timestamps.count():
        return file_order, None
    orders = [_sort_rows(rows, keys) for keys in parse_timestamp_candidates(timestamps, date_order)]
    if not orders:
        logger.warning(
            "%s: the column %r has values that are not times, so the row order is kept.", source_name, timestamps.name
        )
        return file_order, None
    if any(order.equals(file_order) for order in orders):
        return file_order, timestamps.name
    if not orders[0].equals(orders[-1]):
        raise InputError(
            f"the dates in {timestamps.name!r} could be day-first or month-first, which changes the turn order.",
            location=source_name,
            hint=f"Set {format_option('date_order')}, or {format_option('order_column', 'none')} for the row order.",
        )
    return orders[0], timestamps.name


def _sort_rows(rows: pl.DataFrame, keys: pl.Series) -> pl.Series:
    """Sort by `keys` within each conversation. A null key takes the previous row's; ties reverse if newest is first."""
    filled_key = pl.col("key").forward_fill().backward_fill().over("conversation")
    keyed_rows = rows.with_columns(key=keys).with_columns(filled_key)
    differences = keyed_rows.select(pl.col("key").diff().over("conversation")).to_series()
    is_newest_first = (differences < 0).any() and not (differences > 0).any()
    return keyed_rows.sort("conversation", "key", "row", descending=[False, False, is_newest_first])["row"]
