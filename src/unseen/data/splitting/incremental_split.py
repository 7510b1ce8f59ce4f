"""Splitting of a table that was split before, such that its known rows keep their subsets."""

from typing import NamedTuple

import numpy as np

from unseen._typing import BoolArray, IntArray
from unseen.data.splitting.assignment.class_coverage import ensure_classes_in_first_subset
from unseen.data.splitting.assignment.stratified import UNASSIGNED
from unseen.data.splitting.assignment.units import assign_units
from unseen.data.splitting.constraints import SplitConstraints
from unseen.data.splitting.temporal.periods import UNUSED
from unseen.data.splitting.temporal.timeline import Timeline

DEVELOPMENT = 0
TEST = 1
# The previous split is abandoned if keeping it would discard more of the earlier selection rows.
MAX_DISCARDED_FRACTION = 0.1


class SplitHistory(NamedTuple):
    """The use of each row in earlier runs, as masks of shape (n_rows,)."""

    seen_mask: BoolArray
    """Rows that were in an earlier version of the table."""
    test_mask: BoolArray
    """Rows that were held out for testing."""
    selection_mask: BoolArray
    """Rows that were used for model selection, and are not test rows."""


def extend_previous_split(
    constraints: SplitConstraints, history: SplitHistory, new_split: IntArray, seed: int
) -> IntArray | None:
    """Split a table consistently with its earlier splits.

    No row that was used for selection becomes a test row. No test row becomes a development row,
    unless the test period has moved past it.

    Parameters
    ----------
    constraints : SplitConstraints
    history : SplitHistory
    new_split : ndarray of shape (n_rows,)
        The split that the table would get if it had no history.
    seed : int

    Returns
    -------
    ndarray of shape (n_rows,) or None
        `DEVELOPMENT`, `TEST` or `UNUSED` for each row. None if the previous split conflicts with
        the groups or the time order.
    """
    new_test_mask = new_split == TEST
    if np.array_equal(new_test_mask, history.test_mask):
        return new_split
    groups = constraints.groups
    timestamps = constraints.timestamps
    conflict_mask = np.zeros(constraints.row_count, dtype=bool)
    if groups is not None:
        conflict_mask |= np.isin(groups, groups[history.test_mask])
    if timestamps is not None and history.test_mask.any():
        conflict_mask |= timestamps >= timestamps[history.test_mask].min()
    discarded_count = np.sum(conflict_mask & history.selection_mask)
    if discarded_count > MAX_DISCARDED_FRACTION * history.selection_mask.sum():
        return None
    if timestamps is None:
        return _extend_unit_split(constraints, history, float(np.mean(new_test_mask)), seed)
    return _extend_temporal_split(constraints, history, new_test_mask)


def _extend_unit_split(
    constraints: SplitConstraints, history: SplitHistory, test_fraction: float, seed: int
) -> IntArray:
    unit_codes = constraints.unit_codes
    fixed_assignment = np.full(constraints.unit_count, UNASSIGNED if test_fraction else DEVELOPMENT)
    fixed_assignment[unit_codes[history.selection_mask]] = DEVELOPMENT
    fixed_assignment[unit_codes[history.test_mask]] = TEST
    subsets = fixed_assignment[unit_codes]
    if (fixed_assignment == UNASSIGNED).any():
        weights = np.array([1 - test_fraction, test_fraction])
        subsets = assign_units(
            constraints, weights, seed, ensure_classes_in_first_subset, fixed_assignment
        )
    return np.where((subsets == TEST) & history.selection_mask, UNUSED, subsets)


def _extend_temporal_split(
    constraints: SplitConstraints, history: SplitHistory, new_test_mask: BoolArray
) -> IntArray:
    timeline = Timeline(constraints)
    time_indices = timeline.time_indices
    test_mask = history.test_mask
    for start in _list_test_period_starts(time_indices, history, new_test_mask):
        is_late_unit = timeline.compute_unit_starts()[constraints.unit_codes] >= start
        is_eligible = is_late_unit | _expand_to_units(constraints, new_test_mask)
        is_eligible &= ~_expand_to_units(constraints, history.selection_mask)
        is_eligible |= _expand_to_units(constraints, history.test_mask)
        test_mask = is_eligible & ~history.selection_mask & (time_indices >= start)
        if test_mask.any():
            break
    if not test_mask.any():
        return np.full(constraints.row_count, DEVELOPMENT)
    gap_start = timeline.gap_starts[time_indices[test_mask].min()]
    development_mask = (time_indices < gap_start) & ~_expand_to_units(constraints, test_mask)
    return np.select([test_mask, development_mask], [TEST, DEVELOPMENT], UNUSED)


def _list_test_period_starts(
    time_indices: IntArray, history: SplitHistory, new_test_mask: BoolArray
) -> list[int]:
    """Return the time indices at which the test period may start, in order of preference."""
    had_test_rows = history.test_mask.any()
    if had_test_rows:
        earliest_start = int(time_indices[history.test_mask].min())
        starts = [earliest_start]
    else:
        earliest_start = int(time_indices[history.selection_mask].max(initial=-1)) + 1
        starts = []
    if not new_test_mask.any():
        return starts
    # An existing test period moves only if the table has gained later rows.
    if not had_test_rows or time_indices.max() > time_indices[history.seen_mask].max():
        starts.insert(0, max(earliest_start, int(time_indices[new_test_mask].min())))
    return starts


def _expand_to_units(constraints: SplitConstraints, row_mask: BoolArray) -> BoolArray:
    """Return, for each row, whether its unit has a row in `row_mask`."""
    return (np.bincount(constraints.unit_codes, row_mask) > 0)[constraints.unit_codes]
