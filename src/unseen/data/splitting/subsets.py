"""Nested samples of a table, for learning curves and for analyses that need only some rows."""

from collections.abc import Sequence

import numpy as np

from unseen._typing import IntArray
from unseen.data.splitting.assignment.strata import draw_stratified_order
from unseen.data.splitting.constraints import SplitConstraints
from unseen.data.splitting.ordering import compute_min_by_code
from unseen.data.splitting.temporal.timeline import Timeline
from unseen.exceptions import InputError


def draw_nested_subsets(
    constraints: SplitConstraints, fractions: Sequence[float], seed: int
) -> list[IntArray]:
    """Draw subsets of the rows, each of which contains every smaller one.

    A subset is a stratified set of whole units that contains every class or, with timestamps, the
    latest rows. Fractions that differ by less than one unit can give the same subset.

    Parameters
    ----------
    constraints : SplitConstraints
    fractions : sequence of float
        The size of each subset, in (0, 1].
    seed : int

    Returns
    -------
    list of ndarray
        The sorted row indices of each subset.
    """
    for fraction in fractions:
        if not 0 < fraction <= 1:
            raise InputError("subset-fraction-invalid", fraction=fraction)
    if not constraints.row_count:
        return [np.arange(0) for _ in fractions]

    # A subset is the rows whose rank is at most a threshold.
    min_threshold = 0
    if constraints.timestamps is not None:
        timeline = Timeline(constraints)
        row_ranks = timeline.time_count - 1 - timeline.time_indices
    else:
        unit_ranks = np.argsort(draw_stratified_order(constraints, seed))
        row_ranks = unit_ranks[constraints.unit_codes]
        if (class_codes := constraints.class_codes) is not None:
            first_class_ranks = compute_min_by_code(class_codes, row_ranks)
            min_threshold = int(first_class_ranks[class_codes].max())

    subset_sizes = np.cumsum(np.bincount(row_ranks))
    subsets: list[IntArray] = []
    for fraction in fractions:
        threshold = int(np.abs(subset_sizes - fraction * constraints.row_count).argmin())
        subsets.append(np.flatnonzero(row_ranks <= max(threshold, min_threshold)))
    return subsets
