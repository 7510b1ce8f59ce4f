"""Forward-chaining folds: each validates one period and trains on the rows before it."""

from functools import partial
from itertools import pairwise

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.data.splitting.assignment.strata import draw_stratified_order
from unseen.data.splitting.temporal.boundary_units import (
    assign_boundary_units,
    split_preserving_classes,
)
from unseen.data.splitting.temporal.timeline import Timeline


def assign_forward_folds(
    timeline: Timeline, fold_count: int, seed: int
) -> tuple[IntArray, BoolArray] | None:
    """Assign rows to forward folds, or return None if the table cannot give `fold_count`.

    Returns
    -------
    labels : ndarray of shape (n_rows,)
        The fold that validates each row, or -1.
    train_masks : ndarray of shape (fold_count, n_rows)
    """
    constraints = timeline.constraints
    time_indices = timeline.time_indices
    unit_codes = constraints.unit_codes
    first_cut = _find_first_cut(timeline, fold_count)
    if first_cut is None:
        return None
    unit_order = draw_stratified_order(constraints, seed) if timeline.has_spanning_units() else None
    validation_counts = np.zeros(constraints.unit_count, dtype=np.intp)
    labels = np.full(constraints.row_count, -1)
    train_masks = np.empty((fold_count, constraints.row_count), dtype=bool)
    cuts = timeline.compute_period_cuts(first_cut, fold_count)
    for fold_index, (start, end) in enumerate(pairwise(cuts)):
        train_mask = time_indices < timeline.gap_starts[start]
        validation_mask = (time_indices >= start) & (time_indices < end)
        if unit_order is not None:
            split_rows = partial(
                _separate_units, unit_codes, train_mask, validation_mask, validation_counts
            )
            subsets = split_preserving_classes(timeline, unit_order, split_rows)
            if subsets is None:
                return None
            train_mask = subsets == 0
            validation_mask = subsets == 1
            validation_counts[unit_codes[validation_mask]] += 1
        labels[validation_mask] = fold_index
        train_masks[fold_index] = train_mask
    return labels, train_masks


def _separate_units(
    unit_codes: IntArray,
    train_mask: BoolArray,
    validation_mask: BoolArray,
    validation_counts: IntArray,
    unit_order: IntArray,
) -> IntArray | None:
    """Return, for each row, 0 for training, 1 for validation, or -1 if it is not used."""
    unit_count = len(validation_counts)
    early_counts = np.bincount(unit_codes[train_mask], minlength=unit_count)
    late_counts = np.bincount(unit_codes[validation_mask], minlength=unit_count)
    boundary = assign_boundary_units(
        early_counts, late_counts, unit_order, _score_fold_sizes, validation_counts
    )
    if boundary is None:
        return None
    is_late = boundary.is_late[unit_codes]
    return np.select([train_mask & ~is_late, validation_mask & is_late], [0, 1], -1)


def _score_fold_sizes(train_sizes: FloatArray, validation_sizes: FloatArray) -> FloatArray:
    """If every group spans the cut, the score is highest with a third of them in validation."""
    return train_sizes * train_sizes * validation_sizes


def _find_first_cut(timeline: Timeline, fold_count: int) -> int | None:
    """Return the cut that makes the first training set as large as each validation set."""
    constraints = timeline.constraints
    if constraints.unit_count < 2:
        return None
    # Nothing can be validated until a second unit has appeared.
    second_unit_start = int(np.partition(timeline.compute_unit_starts(), 1)[1])
    min_cut = max(timeline.find_cut_after_gap(0), second_unit_start)
    max_cut = timeline.time_count - fold_count
    if min_cut > max_cut:
        return None
    cuts = np.arange(min_cut, max_cut + 1)
    train_sizes = timeline.rows_before[timeline.gap_starts[cuts]]
    total_validation_sizes = constraints.row_count - timeline.rows_before[cuts]
    return int(cuts[np.abs(train_sizes * fold_count - total_validation_sizes).argmin()])
