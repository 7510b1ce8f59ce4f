"""Partitioning into consecutive periods, with a gap between them and no unit in two."""

from functools import partial

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting.assignment.strata import draw_stratified_order
from unseen.data.splitting.assignment.stratified import apportion_total
from unseen.data.splitting.constraints import SplitConstraints
from unseen.data.splitting.temporal.boundary_units import (
    BoundaryAssignment,
    assign_boundary_units,
    split_preserving_classes,
)
from unseen.data.splitting.temporal.timeline import Timeline
from unseen.exceptions import InputError

UNUSED = -1
CUT_GRID_SIZE = 9
CUT_SEARCH_ITERATIONS = 4
MAX_REWEIGHTING_ITERATIONS = 3
MAX_SIZE_RATIO = 1.01  # Reweighting stops when the periods match their weights this closely.


def split_into_periods(constraints: SplitConstraints, weights: FloatArray, seed: int) -> IntArray:
    """Return the period of each row, or `UNUSED`, for the positive relative sizes `weights`."""
    timeline = Timeline(constraints)
    min_cuts = [0]
    for _ in weights[1:]:
        min_cuts.append(timeline.find_cut_after_gap(min_cuts[-1]))
    periods = None
    if min_cuts[-1] < timeline.time_count:
        if timeline.has_spanning_units():
            unit_order = draw_stratified_order(constraints, seed)
            split_rows = partial(_split_spanning_units, timeline, weights, min_cuts)
            periods = split_preserving_classes(timeline, unit_order, split_rows)
        else:
            periods = _split_timestamps(timeline, weights, min_cuts)
    if periods is None:
        raise InputError(
            "split-too-few-times",
            period_count=len(weights),
            times=timeline.describe_times(),
            gap=constraints.gap,
        )
    return periods


def _split_timestamps(timeline: Timeline, weights: FloatArray, min_cuts: list[int]) -> IntArray:
    """Cut from the last period to the first, so that the gaps shorten only the first."""
    quotas = apportion_total(timeline.constraints.row_count, weights)
    period_by_time = np.full(timeline.time_count, UNUSED)
    end = timeline.time_count
    for period in range(len(weights) - 1, 0, -1):
        rows_before = timeline.rows_before[end] - quotas[period]
        cut = timeline.find_nearest_cut(rows_before, min_cuts[period], end - 1)
        period_by_time[cut:end] = period
        end = int(timeline.gap_starts[cut])
    period_by_time[:end] = 0
    return period_by_time[timeline.time_indices]


def _split_spanning_units(
    timeline: Timeline, weights: FloatArray, min_cuts: list[int], unit_order: IntArray
) -> IntArray | None:
    """Match `weights` among the retained rows, and retain as many rows as possible."""
    best_periods = None
    best_score = 0.0
    adjusted_weights = weights
    for _ in range(MAX_REWEIGHTING_ITERATIONS if len(weights) > 2 else 1):
        periods = _assign_periods_backwards(timeline, adjusted_weights, min_cuts, unit_order)
        if periods is None:
            break
        relative_sizes = np.bincount(periods + 1)[1:] / weights
        if relative_sizes.min() > best_score:
            best_periods = periods
            best_score = relative_sizes.min()
        if relative_sizes.max() < relative_sizes.min() * MAX_SIZE_RATIO:
            break
        # A late period is cut before the losses of the earlier ones are known. Correct for them.
        adjusted_weights = adjusted_weights * relative_sizes[0] / relative_sizes
    return best_periods


def _assign_periods_backwards(
    timeline: Timeline, weights: FloatArray, min_cuts: list[int], unit_order: IntArray
) -> IntArray | None:
    """Split one period at a time off the end of the remaining rows."""
    periods = np.full(timeline.constraints.row_count, UNUSED)
    remaining_rows = np.argsort(timeline.time_indices)
    for period in range(len(weights) - 1, 0, -1):
        time_indices = timeline.time_indices[remaining_rows]
        unit_codes = timeline.constraints.unit_codes[remaining_rows]
        best = _find_best_cut(
            timeline,
            time_indices,
            unit_codes,
            unit_order,
            size_ratio=weights[period] / np.cumsum(weights)[period - 1],
            min_cut=min_cuts[period],
            min_early_units=period,
        )
        if best is None:
            return None
        cut, boundary = best
        is_late = boundary.is_late[unit_codes]
        periods[remaining_rows[(time_indices >= cut) & is_late]] = period
        remaining_rows = remaining_rows[(time_indices < timeline.gap_starts[cut]) & ~is_late]
    periods[remaining_rows] = 0
    return periods


def _find_best_cut(
    timeline: Timeline,
    time_indices: IntArray,
    unit_codes: IntArray,
    unit_order: IntArray,
    *,
    size_ratio: float,
    min_cut: int,
    min_early_units: int,
) -> tuple[int, BoundaryAssignment] | None:
    """Find the cut that retains most rows with `size_ratio` late rows per early row.

    The rows must be sorted by time. Each iteration refines a grid around the best cuts so far.
    """
    unit_count = timeline.constraints.unit_count

    def score_sizes(early_sizes: FloatArray, late_sizes: FloatArray) -> FloatArray:
        # The relatively smaller period decides, and the total of retained rows breaks ties.
        return np.minimum(early_sizes, late_sizes / size_ratio) + (early_sizes + late_sizes) * 1e-6

    def evaluate_cut(cut: int) -> BoundaryAssignment | None:
        early_end, late_start = np.searchsorted(time_indices, [int(timeline.gap_starts[cut]), cut])
        early_counts = np.bincount(unit_codes[:early_end], minlength=unit_count)
        late_counts = np.bincount(unit_codes[late_start:], minlength=unit_count)
        return assign_boundary_units(
            early_counts, late_counts, unit_order, score_sizes, min_early_units=min_early_units
        )

    low = int(np.searchsorted(time_indices, min_cut))
    high = len(time_indices) - 1
    if low > high:
        return None
    evaluated: dict[int, BoundaryAssignment | None] = {}
    for _ in range(CUT_SEARCH_ITERATIONS):
        grid = low + (high - low) * np.arange(CUT_GRID_SIZE) // (CUT_GRID_SIZE - 1)
        cuts = time_indices[grid].tolist()
        evaluated |= {cut: evaluate_cut(cut) for cut in set(cuts) - evaluated.keys()}
        scores = np.array([boundary.score if (boundary := evaluated[cut]) else 0 for cut in cuts])
        best_indices = np.flatnonzero(scores == scores.max())
        low = int(grid[max(int(best_indices[0]) - 1, 0)])
        high = int(grid[min(int(best_indices[-1]) + 1, CUT_GRID_SIZE - 1)])
    feasible = [(cut, boundary) for cut, boundary in sorted(evaluated.items()) if boundary]
    return max(feasible, key=lambda candidate: candidate[1].score, default=None)
