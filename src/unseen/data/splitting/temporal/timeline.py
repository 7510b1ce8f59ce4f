"""The distinct timestamps of a table, and the cuts between them."""

import numpy as np

from unseen._typing import IntArray
from unseen.data.splitting.constraints import SplitConstraints
from unseen.data.splitting.ordering import compute_min_by_code
from unseen.messages import Message


class Timeline:
    """The sorted distinct timestamps. A *cut* is the index of the first timestamp after it.

    Attributes
    ----------
    constraints : SplitConstraints
    time_count : int
        The number of distinct timestamps.
    time_indices : ndarray of shape (n_rows,)
        The index of each row's timestamp.
    rows_before : ndarray of shape (time_count + 1,)
        The number of rows before each cut.
    gap_starts : ndarray of shape (time_count,)
        For each cut, the number of timestamps that precede it by more than the gap.
    """

    def __init__(self, constraints: SplitConstraints) -> None:
        assert constraints.timestamps is not None
        self.constraints = constraints
        times, self.time_indices, row_counts = np.unique(
            constraints.timestamps, return_inverse=True, return_counts=True
        )
        self.time_count = len(times)
        self.rows_before = np.append(0, np.cumsum(row_counts))
        # Without the tolerance, rounding would decide about times that are exactly one gap apart.
        self.gap_starts = np.searchsorted(times, times - constraints.gap * (1 + 1e-9))

    def find_cut_after_gap(self, time_index: int) -> int:
        """Return the first cut whose gap does not include the timestamp at `time_index`."""
        return int(np.searchsorted(self.gap_starts, time_index, side="right"))

    def find_nearest_cut(self, row_count: float, min_cut: int, max_cut: int) -> int:
        """Return the cut within the bounds that has closest to `row_count` rows before it."""
        cut = int(np.clip(np.searchsorted(self.rows_before, row_count), 1, self.time_count))
        if row_count - self.rows_before[cut - 1] <= self.rows_before[cut] - row_count:
            cut -= 1
        return max(min_cut, min(cut, max_cut))

    def compute_period_cuts(self, first_cut: int, period_count: int) -> list[int]:
        """Return the bounds of periods with similar row counts, from `first_cut` to the end."""
        cuts = [first_cut]
        for remaining_periods in range(period_count, 1, -1):
            assigned_rows = self.rows_before[cuts[-1]]
            period_size = (self.constraints.row_count - assigned_rows) / remaining_periods
            max_cut = self.time_count - remaining_periods + 1
            cuts.append(self.find_nearest_cut(assigned_rows + period_size, cuts[-1] + 1, max_cut))
        return [*cuts, self.time_count]

    def compute_unit_starts(self) -> IntArray:
        """Return the first time index of each unit."""
        return compute_min_by_code(self.constraints.unit_codes, self.time_indices)

    def has_spanning_units(self) -> bool:
        """Return whether a unit has several timestamps, so that a cut could divide it."""
        unit_starts = self.compute_unit_starts()[self.constraints.unit_codes]
        return bool((unit_starts != self.time_indices).any())

    def describe_times(self) -> Message:
        """Return the count of distinct timestamps as a phrase, with the gap and spanning units."""
        constraints = self.constraints
        return Message(
            "units-timestamps",
            count=self.time_count,
            column=constraints.column_names.get("time"),
            gap=constraints.gap,
            units=constraints.describe_units() if self.has_spanning_units() else None,
        )
