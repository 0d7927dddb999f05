"""Means and order statistics of many groups of values.

`numpy.quantile` and polars' `quantile` lack the rank definitions of the US and European regulations.
"""

from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from readair.array_types import FloatArray, IntArray

type PercentileMethod = Literal["linear", "nearest_rank", "next_rank"]

_RANK_DECIMALS = 9  # 0.98 * 50 must be 49, not 48.999....


class GroupedValues:
    """Values in consecutive groups. Every result has shape (group_count,), with NaN for an empty group.

    Attributes:
        groups: The group of each value, in ascending order.
        values: The values, without NaN.
        counts: The number of values in each group.
    """

    def __init__(self, groups: IntArray, values: FloatArray, group_count: int) -> None:
        """Drop the NaN elements of `values`. `groups` has the same shape and is in ascending order."""
        is_valid = ~np.isnan(values)
        is_complete = is_valid.all()
        self.groups = groups if is_complete else groups[is_valid]
        self.values = values if is_complete else values[is_valid]
        self._offsets = np.searchsorted(self.groups, np.arange(group_count + 1))
        self.counts = np.diff(self._offsets)

    @cached_property
    def means(self) -> FloatArray:
        """The mean of each group."""
        totals = np.bincount(self.groups, self.values, len(self.counts))
        return totals / np.where(self.counts > 0, self.counts, np.nan)

    def compute_percentile(self, percentile: float, method: PercentileMethod) -> FloatArray:
        """Compute a percentile, from 0 to 100.

        With `n` values in ascending order and `p = percentile / 100`, `linear` interpolates at rank `1 + (n - 1) p`,
        `nearest_rank` takes rank `n p` rounded half up, and `next_rank` takes rank `floor(n p) + 1`.
        """
        fraction = percentile / 100
        if method == "linear":
            indices, weights = np.divmod(((self.counts - 1) * fraction).round(_RANK_DECIMALS), 1)
            lower_values = self._get_at_rank(indices + 1)
            return np.asarray(lower_values + weights * (self._get_at_rank(indices + 2) - lower_values))
        ranks = (self.counts * fraction).round(_RANK_DECIMALS)
        return self._get_at_rank(np.floor(ranks + (0.5 if method == "nearest_rank" else 1)))

    def get_nth_highest(self, rank: int) -> FloatArray:
        """Return each group's value at `rank`, where 1 is the highest. It is NaN for a group with fewer values."""
        return np.where(self.counts >= rank, self._get_at_rank(self.counts + 1.0 - rank), np.nan)

    def _get_at_rank(self, ranks: FloatArray) -> FloatArray:
        """Return each group's value at a rank from 1 in ascending order. The rank is clipped to the group."""
        indices = self._offsets[:-1] + np.minimum(ranks.clip(1), self.counts).astype(np.int64) - 1
        return self._sorted_values[np.where(self.counts > 0, indices, -1)]

    @cached_property
    def _sorted_values(self) -> FloatArray:
        """The values, sorted within each group, followed by one NaN for the empty groups."""
        values = np.append(self.values, np.nan)
        for start, stop in pairwise(self._offsets.tolist()):
            values[start:stop].sort()
        return values
