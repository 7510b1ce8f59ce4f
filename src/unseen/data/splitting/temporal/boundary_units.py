"""Assignment of the units that have rows both before and after a cut in time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.data.splitting.temporal.timeline import Timeline

MAX_CLASS_RETRIES = 3

type Objective = Callable[[FloatArray, FloatArray], FloatArray]
"""The score of each candidate, from its row counts before and after the cut. Higher is better."""


class BoundaryAssignment(NamedTuple):
    score: float
    is_late: BoolArray
    """For each unit, whether it is assigned to the period after the cut."""


def assign_boundary_units(
    early_counts: IntArray,
    late_counts: IntArray,
    unit_order: IntArray,
    objective: Objective,
    late_use_counts: IntArray | int = 0,
    min_early_units: int = 1,
) -> BoundaryAssignment | None:
    """Assign each unit to the period before a cut or to the period after it.

    A unit loses its rows in the other period. Units are therefore moved to the late period in
    descending order of their fraction of late rows, up to the maximum of `objective`.

    Parameters
    ----------
    early_counts, late_counts : ndarray of shape (n_units,)
        Each unit's row count before and after the cut.
    unit_order : ndarray
        Breaks ties. A unit that spans the cut and is absent from `unit_order` stays early.
    objective : callable
    late_use_counts : ndarray of shape (n_units,), optional
        How often each unit was late before. Earlier use lowers its priority.
    min_early_units : int, default=1

    Returns
    -------
    BoundaryAssignment or None
        None if no assignment has `min_early_units` early units and one late unit.
    """
    is_late = (early_counts == 0) & (late_counts > 0)
    spans_cut = (early_counts > 0) & (late_counts > 0)
    candidates = unit_order[spans_cut[unit_order]]
    priorities = late_counts / (np.maximum(early_counts + late_counts, 1) * (1 + late_use_counts))
    candidates = candidates[np.argsort(-priorities[candidates], kind="stable")]

    # Element k describes the result of moving the first k candidates.
    early_rows = early_counts.sum() - np.append(0.0, np.cumsum(early_counts[candidates]))
    late_rows = late_counts[is_late].sum() + np.append(0.0, np.cumsum(late_counts[candidates]))
    early_units = np.count_nonzero(early_counts) - np.arange(len(candidates) + 1)
    is_feasible = (early_units >= min_early_units) & (late_rows > 0)
    if not is_feasible.any():
        return None
    scores = np.where(is_feasible, objective(early_rows, late_rows), 0)
    moved_count = int(scores.argmax())
    is_late[candidates[:moved_count]] = True
    return BoundaryAssignment(float(scores[moved_count]), is_late)


def split_preserving_classes(
    timeline: Timeline, unit_order: IntArray, split_rows: Callable[[IntArray], IntArray | None]
) -> IntArray | None:
    """Return ``split_rows(unit_order)``, retried if the boundary units cost subset 0 a class.

    Each retry keeps the unit with the earliest row of each lost class in the early period.
    """
    constraints = timeline.constraints
    class_codes = constraints.class_codes
    time_indices = timeline.time_indices
    subsets = split_rows(unit_order)
    if class_codes is None:
        return subsets
    best_subsets = subsets
    min_lost_count = constraints.row_count
    for _ in range(1 + MAX_CLASS_RETRIES):
        if subsets is None:
            break
        is_covered = np.bincount(class_codes[subsets == 0], minlength=class_codes.max() + 1) > 0
        is_early = time_indices < time_indices[subsets > 0].min()
        lost_rows = np.flatnonzero(~is_covered[class_codes] & is_early)
        lost_rows = lost_rows[np.argsort(time_indices[lost_rows], kind="stable")]
        earliest_rows = lost_rows[np.unique(class_codes[lost_rows], return_index=True)[1]]
        if len(earliest_rows) < min_lost_count:
            best_subsets = subsets
            min_lost_count = len(earliest_rows)
        must_stay_early = np.isin(unit_order, constraints.unit_codes[earliest_rows])
        if not must_stay_early.any():
            break
        unit_order = unit_order[~must_stay_early]
        subsets = split_rows(unit_order)
    return best_subsets
