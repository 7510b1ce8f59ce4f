"""Rules that move the few units needed for every training set to contain every class.

Both rules take the arguments of `balance_subsets`, without the seed. They return the new subset of
each unit and a mask of the units that must not move again.
"""

import numpy as np
from scipy.sparse import csr_array

from unseen._typing import BoolArray, IntArray
from unseen.data.splitting.constraints import SplitConstraints


def ensure_classes_in_first_subset(
    constraints: SplitConstraints, assignment: IntArray, quotas: IntArray, movable: BoolArray
) -> tuple[IntArray, BoolArray]:
    """Give subset 0 every class: two rows of each if they fit, to allow cross-validation."""
    class_by_unit = _count_class_rows_by_unit(constraints)
    class_sizes = class_by_unit.sum(axis=1)
    required_rows = np.minimum(class_sizes, 2)
    if required_rows.sum() > quotas[0]:
        required_rows = np.minimum(class_sizes, 1)
    assignment = assignment.copy()
    pinned = np.zeros(len(assignment), dtype=bool)
    if not quotas[0] or (class_by_unit @ (assignment == 0) >= required_rows).all():
        return assignment, pinned

    spare_unit_count = np.count_nonzero(movable) - np.count_nonzero(quotas[1:])
    for min_rows in (1, 2):
        for class_code in np.argsort(class_sizes, kind="stable"):
            units, row_counts = _get_sparse_row(class_by_unit, class_code)
            is_fixed = (assignment[units] == 0) & (pinned[units] | ~movable[units])
            is_covered = row_counts[is_fixed].sum() >= min(min_rows, required_rows[class_code])
            candidates = units[movable[units] & ~pinned[units]]
            if is_covered or not len(candidates) or spare_unit_count <= 0:
                continue
            # Prefer a unit that is in subset 0 already, and then the smallest.
            order = np.lexsort((constraints.unit_sizes[candidates], assignment[candidates] != 0))
            unit = candidates[order[0]]
            assignment[unit] = 0
            pinned[unit] = True
            spare_unit_count -= 1
    return assignment, pinned


def ensure_classes_in_training_folds(
    constraints: SplitConstraints, assignment: IntArray, quotas: IntArray, movable: BoolArray
) -> tuple[IntArray, BoolArray]:
    """Put each class in at least two folds, so that no training set lacks it."""
    class_by_unit = _count_class_rows_by_unit(constraints)
    assignment = assignment.copy()
    pinned = np.zeros(len(assignment), dtype=bool)
    is_single_fold = _find_single_fold_classes(class_by_unit, assignment)
    if not is_single_fold.any():
        return assignment, pinned

    unit_by_class = class_by_unit.T.tocsr()
    for class_code in np.flatnonzero(is_single_fold):
        units, _ = _get_sparse_row(class_by_unit, class_code)
        if np.ptp(assignment[units]) == 0:
            units = units[np.argsort(constraints.unit_sizes[units], kind="stable")]
            candidates = units[movable[units]]
            _move_one_unit(candidates, assignment, len(quotas), class_by_unit, unit_by_class)
    for class_code in np.flatnonzero(np.diff(class_by_unit.indptr) > 1):
        units, _ = _get_sparse_row(class_by_unit, class_code)
        pinned[units[assignment[units].argmin()]] = True
        pinned[units[assignment[units].argmax()]] = True
    return assignment, pinned


def _move_one_unit(
    candidates: IntArray,
    assignment: IntArray,
    fold_count: int,
    class_by_unit: csr_array,
    unit_by_class: csr_array,
) -> None:
    """Move, in place, the first candidate whose move confines no other class to one fold."""
    for unit in candidates:
        class_codes, _ = _get_sparse_row(unit_by_class, unit)
        affected_classes = class_by_unit[class_codes]
        original_fold = assignment[unit]
        was_single_fold = _find_single_fold_classes(affected_classes, assignment)
        for offset in range(1, fold_count):
            assignment[unit] = (original_fold + offset) % fold_count
            is_single_fold = _find_single_fold_classes(affected_classes, assignment)
            if not (is_single_fold & ~was_single_fold).any():
                return
        assignment[unit] = original_fold


def _find_single_fold_classes(class_by_unit: csr_array, assignment: IntArray) -> BoolArray:
    """Return, for each class, whether it has several units that are all in one fold."""
    unit_counts = np.diff(class_by_unit.indptr)
    class_codes = np.repeat(np.arange(len(unit_counts)), unit_counts)
    first_units = class_by_unit.indices[class_by_unit.indptr[class_codes]]
    is_in_other_fold = assignment[class_by_unit.indices] != assignment[first_units]
    other_fold_counts = np.bincount(class_codes[is_in_other_fold], minlength=len(unit_counts))
    return (unit_counts > 1) & (other_fold_counts == 0)


def _count_class_rows_by_unit(constraints: SplitConstraints) -> csr_array:
    """Return row counts of shape (n_classes, n_units)."""
    ones = np.ones(constraints.row_count, dtype=np.int64)
    return csr_array((ones, (constraints.class_codes, constraints.unit_codes)))


def _get_sparse_row(matrix: csr_array, row: int | np.integer) -> tuple[IntArray, IntArray]:
    """Return the column indices and the values of the entries in `row`."""
    entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return matrix.indices[entries], matrix.data[entries]
