"""Assignment of whole units without time order: round robin, balancing, then class coverage."""

from collections.abc import Callable

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.data.splitting.assignment.balancing import balance_subsets
from unseen.data.splitting.assignment.stratified import (
    UNASSIGNED,
    apportion_total,
    assign_round_robin,
)
from unseen.data.splitting.constraints import SplitConstraints

type ClassCoverageRule = Callable[
    [SplitConstraints, IntArray, IntArray, BoolArray], tuple[IntArray, BoolArray]
]


def assign_units(
    constraints: SplitConstraints,
    weights: FloatArray,
    seed: int,
    ensure_classes: ClassCoverageRule,
    fixed_assignment: IntArray | None = None,
) -> IntArray:
    """Assign whole units to stratified subsets.

    Parameters
    ----------
    constraints : SplitConstraints
    weights : ndarray of shape (n_subsets,)
        The relative size of each subset.
    seed : int
    ensure_classes : callable
        A rule from `class_coverage`.
    fixed_assignment : ndarray of shape (n_units,), optional
        The subset of each unit that must not move, and `UNASSIGNED` for the others.

    Returns
    -------
    ndarray of shape (n_rows,)
        The subset of each row.
    """
    if fixed_assignment is None:
        fixed_assignment = np.full(constraints.unit_count, UNASSIGNED)
    quotas = _compute_quotas(constraints.row_count, weights)

    def refine_assignment(assignment: IntArray, movable: BoolArray) -> IntArray:
        assignment = _fill_empty_subsets(assignment, constraints.unit_sizes, quotas, movable)
        return balance_subsets(constraints, assignment, quotas, movable, seed)

    movable = fixed_assignment == UNASSIGNED
    assignment = assign_round_robin(constraints, quotas, fixed_assignment, seed)
    assignment = refine_assignment(assignment, movable)
    if constraints.class_codes is not None:
        assignment, pinned = ensure_classes(constraints, assignment, quotas, movable)
        if pinned.any():
            assignment = refine_assignment(assignment, movable & ~pinned)
    return assignment[constraints.unit_codes]


def _compute_quotas(row_count: int, weights: FloatArray) -> IntArray:
    """Return the requested row count of each subset: at least 1 if its weight is positive."""
    quotas = apportion_total(row_count, weights)
    for subset in np.flatnonzero((quotas == 0) & (weights > 0)):
        if quotas.max() > 1:
            quotas[quotas.argmax()] -= 1
            quotas[subset] = 1
    return quotas


def _fill_empty_subsets(
    assignment: IntArray, unit_sizes: IntArray, quotas: IntArray, movable: BoolArray
) -> IntArray:
    """Give each empty subset the best-fitting unit from a subset that has several."""
    assignment = assignment.copy()
    unit_counts = np.bincount(assignment, minlength=len(quotas))
    for subset in np.flatnonzero((unit_counts == 0) & (quotas > 0)):
        candidates = np.flatnonzero(movable & (unit_counts[assignment] > 1))
        if len(candidates):
            unit = candidates[np.abs(unit_sizes[candidates] - quotas[subset]).argmin()]
            unit_counts[assignment[unit]] -= 1
            unit_counts[subset] = 1
            assignment[unit] = subset
    return assignment
