"""Round-robin assignment of units in target order: one pass that nearly meets the quotas."""

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting.assignment.strata import enumerate_within_runs, rank_units_by_target
from unseen.data.splitting.constraints import SplitConstraints
from unseen.data.splitting.deterministic_random import (
    BOUNDARY_JITTER_STREAM,
    LARGE_UNIT_STREAM,
    ROUND_ROBIN_STREAM,
    UNIT_ORDER_STREAM,
    argsort_with_random_ties,
    derive_seed,
    draw_uniform,
)

UNASSIGNED = -1
LARGE_UNIT_FACTOR = 6  # A large unit exceeds this multiple of the mean unit size.
MAX_LARGE_UNITS = 2000


def apportion_total(total: int, weights: FloatArray | IntArray) -> IntArray:
    """Return integers that sum to `total` in proportion to `weights`, by largest remainder."""
    exact_counts = np.round(weights / np.cumsum(weights)[-1] * total, 6)
    counts = exact_counts.astype(np.intp)
    by_remainder = np.argsort(counts - exact_counts, kind="stable")
    counts[by_remainder[: total - counts.sum()]] += 1
    return counts


def assign_round_robin(
    constraints: SplitConstraints, quotas: IntArray, fixed_assignment: IntArray, seed: int
) -> IntArray:
    """Assign the unassigned units to subsets in turn, in order of the target.

    Parameters
    ----------
    constraints : SplitConstraints
    quotas : ndarray of shape (n_subsets,)
        The requested row count of each subset.
    fixed_assignment : ndarray of shape (n_units,)
        The subset of each unit that already has one, and `UNASSIGNED` for the others.
    seed : int

    Returns
    -------
    ndarray of shape (n_units,)
        The subset of each unit.
    """
    unit_sizes = constraints.unit_sizes
    large_unit_seed = derive_seed(seed, LARGE_UNIT_STREAM)
    assignment = _assign_large_units(unit_sizes, quotas, fixed_assignment, large_unit_seed)
    units = np.flatnonzero(assignment == UNASSIGNED)
    if not len(units):
        return assignment
    deficits = quotas - count_subset_rows(assignment, unit_sizes, len(quotas))
    capacities = _compute_capacities(deficits, int(unit_sizes[units].sum()))

    unit_ranks = rank_units_by_target(constraints)[units]
    order = argsort_with_random_ties(unit_ranks, derive_seed(seed, UNIT_ORDER_STREAM))
    units = units[order]
    unit_ranks = unit_ranks[order]
    # The units of a class are already shuffled, and a strict rotation spreads them most evenly.
    # A numeric target is in sorted order, so there the rotation must be randomized.
    has_classes = constraints.class_codes is not None
    rotation_seed = None if has_classes else derive_seed(seed, ROUND_ROBIN_STREAM)
    subsets = _interleave_subsets(len(units), capacities, rotation_seed)

    if unit_sizes[units].max() > 1:
        # Sort the units by subset and cut again by row count. Units near a boundary may change
        # subset, so those of rare classes get less jitter and stay away from the boundaries.
        jitter_scale = np.bincount(unit_ranks)[unit_ranks] / len(units) if has_classes else 1.0
        draws = draw_uniform(len(units), derive_seed(seed, BOUNDARY_JITTER_STREAM))
        jitter = (draws - 0.5) * jitter_scale
        units = units[np.argsort(subsets + jitter, kind="stable")]
        midpoints = np.cumsum(unit_sizes[units]) - unit_sizes[units] / 2
        subsets = np.searchsorted(np.cumsum(capacities), midpoints)
    assignment[units] = subsets
    return assignment


def count_subset_rows(assignment: IntArray, unit_sizes: IntArray, subset_count: int) -> IntArray:
    """Return the row count of each subset, ignoring unassigned units."""
    counts = np.bincount(assignment + 1, weights=unit_sizes, minlength=subset_count + 1)
    return counts[1:].astype(np.int64)


def _interleave_subsets(length: int, capacities: IntArray, seed: int | None) -> IntArray:
    """Return a sequence of `length` subset indices in which each subset is evenly spaced."""
    counts = apportion_total(length, capacities)
    subsets = np.repeat(np.arange(len(capacities)), counts)
    offsets = 0.5 if seed is None else draw_uniform(length, seed)
    positions = enumerate_within_runs(subsets) + offsets
    if np.ptp(counts[counts > 0]) > 1:
        positions = positions / counts[subsets]
    return subsets[np.argsort(positions, kind="stable")]


def _compute_capacities(deficits: IntArray, row_count: int) -> IntArray:
    """Divide the rows so that, if some subsets are overfull, the others fall equally short."""
    if deficits.min() >= 0:
        return deficits
    descending = np.sort(deficits)[::-1]
    shortfall = ((np.cumsum(descending) - row_count) / np.arange(1, len(deficits) + 1)).max()
    return apportion_total(row_count, np.maximum(deficits - shortfall, 0))


def _assign_large_units(
    unit_sizes: IntArray, quotas: IntArray, fixed_assignment: IntArray, seed: int
) -> IntArray:
    """Assign the large units first, so that the many small ones can fill the remaining capacity."""
    assignment = fixed_assignment.copy()
    is_large = unit_sizes > LARGE_UNIT_FACTOR * unit_sizes.sum() / len(unit_sizes)
    large_units = np.flatnonzero((assignment == UNASSIGNED) & is_large)
    if not len(large_units):
        return assignment
    large_units = large_units[np.argsort(-unit_sizes[large_units], kind="stable")[:MAX_LARGE_UNITS]]
    subset_sizes = count_subset_rows(assignment, unit_sizes, len(quotas))
    for unit, draw in zip(large_units, draw_uniform(len(large_units), seed), strict=True):
        capacities = quotas - subset_sizes
        has_capacity = unit_sizes[unit] <= capacities
        if has_capacity.any():
            # Always taking the emptiest subset would keep the largest groups out of the test set.
            cumulative = np.cumsum(np.where(has_capacity, capacities, 0))
            subset = np.searchsorted(cumulative, draw * cumulative[-1], side="right")
        else:
            subset = np.argmax(capacities)
        assignment[unit] = subset
        subset_sizes[subset] += unit_sizes[unit]
    return assignment
