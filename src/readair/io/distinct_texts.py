"""Parse or check each distinct cell of a column once. Readings, dates and station names repeat in most rows."""

from functools import cached_property

import polars as pl

from readair.io.conversion import cast_to_text


class DistinctTexts:
    """The distinct cells of a column, as text.

    Attributes:
        cells: The column, as strings or categories.
        texts: Its non-null values as strings, in order of first occurrence.
    """

    def __init__(self, column: pl.Series) -> None:
        """Find the distinct cells. A categorical column is not converted, because its codes are faster to compare."""
        self.cells = column if column.dtype == pl.Categorical else cast_to_text(column)
        self._distinct_cells = self.cells.unique(maintain_order=True).drop_nulls()
        self.texts = self._distinct_cells.cast(pl.String)

    def broadcast(self, values: pl.Series) -> pl.Series:
        """Return each row's element of `values`, which has one for each of `texts`. A null cell gives null."""
        if self.texts.is_empty():
            return values.clear(len(self.cells))
        if self.cells.dtype == pl.Categorical:
            codes = self._distinct_cells.to_physical()
            values = values.clear(int(codes.to_numpy().max()) + 1).scatter(codes, values)
        return values.gather(self._codes)

    @cached_property
    def _codes(self) -> pl.Series:
        """Each row's category code, or for strings, its index in `texts`."""
        categories = self.cells if self.cells.dtype == pl.Categorical else self.cells.cast(pl.Enum(self.texts))
        return categories.to_physical().rechunk()
