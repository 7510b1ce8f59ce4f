"""Separation of duplicate rows, which leak across a split, from rows that are equal by chance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.data.splitting.ordering import compute_dense_ranks, renumber_by_appearance, sort_rows

# Up to this count, the frequency of a row is no evidence against its being duplicated.
MAX_TYPICAL_DUPLICATES = 10
POINT_MASS_FRACTION = 0.05  # Half of a default fold.
MIN_COLLISION_RATE = 0.01
NEARLY_UNIQUE_FRACTION = 0.9


@dataclass(frozen=True, eq=False)
class DuplicateRows:
    """The identical rows of a table."""

    codes: IntArray
    """Equal for rows that must stay in one subset."""
    duplicate_count: int
    """The number of rows that repeat an earlier row and stay with it."""
    coincidental_count: int
    """The number of rows that repeat an earlier row by chance, and are split freely."""


def find_duplicate_rows(columns: Sequence[FloatArray]) -> DuplicateRows:
    """Find the identical rows, except those that new data would repeat just as often.

    Parameters
    ----------
    columns : sequence of ndarray of shape (n_rows,)

    Returns
    -------
    DuplicateRows
    """
    order, is_run_start = sort_rows(columns)
    row_count = len(order)
    if is_run_start.all():
        return DuplicateRows(np.arange(row_count), duplicate_count=0, coincidental_count=0)
    distinct_codes = np.empty(row_count, dtype=np.intp)
    distinct_codes[order] = np.cumsum(is_run_start) - 1
    counts = np.bincount(distinct_codes)
    is_coincidental = _find_coincidental_repeats(columns, order[is_run_start], counts)
    unique_codes = len(counts) + np.arange(row_count)
    codes = np.where(is_coincidental[distinct_codes], unique_codes, distinct_codes)
    return DuplicateRows(
        renumber_by_appearance(codes),
        duplicate_count=int((counts[~is_coincidental] - 1).sum()),
        coincidental_count=int((counts[is_coincidental] - 1).sum()),
    )


def _find_coincidental_repeats(
    columns: Sequence[FloatArray], row_indices: IntArray, counts: IntArray
) -> BoolArray:
    """Return whether chance explains each distinct row, given one index and its count."""
    row_count = int(counts.sum())
    distinct_count = len(counts)
    # How often independent columns would produce each row: in the whole table, and among the
    # distinct rows, where duplication cannot have made its values look frequent.
    expected_counts = np.full(distinct_count, float(row_count))
    collision_rates = np.full(distinct_count, float(distinct_count))
    for column in columns:
        value_codes = compute_dense_ranks(np.asarray(column)[row_indices])
        value_counts = np.bincount(value_codes)
        expected_counts *= np.bincount(value_codes, weights=counts)[value_codes] / row_count
        collision_rates *= value_counts[value_codes] / distinct_count
        if len(columns) > 1 and len(value_counts) >= NEARLY_UNIQUE_FRACTION * distinct_count:
            collision_rates[:] = 0  # A measurement that identifies rows does not repeat by chance.
        if collision_rates.max() < MIN_COLLISION_RATE and expected_counts.max() < 1:
            break
    # Chance repeats a fraction of about `collision_rates / 2`. Far more repeats are duplicates.
    repeated_fraction = np.count_nonzero(counts > 1) / distinct_count
    is_likely_collision = collision_rates >= max(MIN_COLLISION_RATE, repeated_fraction / 2)
    is_point_mass = counts > POINT_MASS_FRACTION * row_count
    is_frequent = (counts > MAX_TYPICAL_DUPLICATES) & ((expected_counts >= 1) | is_point_mass)
    return is_likely_collision | is_frequent
