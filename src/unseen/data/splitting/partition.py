"""Partitioning by fractions: into development and test, or training, validation and test."""

from collections.abc import Sequence

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting.assignment.class_coverage import ensure_classes_in_first_subset
from unseen.data.splitting.assignment.units import assign_units
from unseen.data.splitting.constraints import SplitConstraints
from unseen.data.splitting.temporal.periods import UNUSED, split_into_periods
from unseen.exceptions import InputError


def partition_rows(
    constraints: SplitConstraints, fractions: Sequence[float], seed: int
) -> IntArray:
    """Partition the rows into subsets.

    Without timestamps the subsets are stratified. With them they are consecutive periods.

    Parameters
    ----------
    constraints : SplitConstraints
    fractions : sequence of float
        The relative size of each subset.
    seed : int

    Returns
    -------
    ndarray of shape (n_rows,)
        The subset of each row, or -1 if no subset may use it.
    """
    weights = _validate_fractions(fractions)
    nonempty_subsets = np.flatnonzero(weights)
    if constraints.unit_count < len(nonempty_subsets):
        raise InputError(
            "split-too-few-units",
            subset_count=len(nonempty_subsets),
            units=constraints.describe_units(),
        )
    if len(nonempty_subsets) == 1:
        return np.full(constraints.row_count, nonempty_subsets[0])
    if constraints.timestamps is None:
        return assign_units(constraints, weights, seed, ensure_classes_in_first_subset)
    periods = split_into_periods(constraints, weights[nonempty_subsets], seed)
    return np.where(periods == UNUSED, UNUSED, nonempty_subsets[periods])


def _validate_fractions(fractions: Sequence[float]) -> FloatArray:
    weights = np.asarray(fractions, dtype=float)
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise InputError("split-weights-invalid", fractions=weights.tolist())
    return weights
