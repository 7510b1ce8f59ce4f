"""Finds the rows of a matched table whose earlier subset the match does not determine."""

import numpy as np

from unseen._typing import BoolArray, IntArray
from unseen.storage.registry.fingerprints import Fingerprint
from unseen.storage.registry.row_matching import UNMATCHED
from unseen.storage.registry.table_matching import TableMatch

_MAX_EDIT_PATTERNS = 64


def find_unverified_rows(
    new: Fingerprint, match: TableMatch, old_test_mask: BoolArray
) -> BoolArray:
    """Return the mask of the new rows that may have been either test or development rows."""
    unverified_mask = np.zeros(new.row_count, dtype=bool)
    old, columns = match.paired_fingerprint, match.columns
    if old is None or columns is None:
        return unverified_mask
    if np.array_equal(match.old_row_indices, np.arange(old.row_count)):
        return unverified_mask
    is_matched = match.old_row_indices != UNMATCHED
    edited_rows = np.flatnonzero(is_matched & ~match.is_unedited)
    has_lost_columns = len(columns.old) < old.column_count
    if has_lost_columns or len(edited_rows):
        old_keys, new_keys = old.hash_rows(columns.old), new.hash_rows(columns.new)
        unverified_mask = _is_ambiguous(old_keys, new_keys, old_test_mask)
        if is_matched.sum() < old.row_count:  # An unmatched row may be an edit of a missing row.
            unverified_mask |= ~is_matched
    old_cells = old.cell_hashes[np.ix_(columns.old, match.old_row_indices[edited_rows])]
    is_equal = old_cells == new.cell_hashes[np.ix_(columns.new, edited_rows)]
    patterns, pattern_indices = np.unique(is_equal.T, axis=0, return_inverse=True)
    unverified_mask[edited_rows[pattern_indices >= _MAX_EDIT_PATTERNS]] = True
    for index, pattern in enumerate(patterns[:_MAX_EDIT_PATTERNS]):
        key, rows = columns.take_pairs(pattern), edited_rows[pattern_indices == index]
        old_keys, new_keys = old.hash_rows(key.old), new.hash_rows(key.new, rows)
        unverified_mask[rows] |= _is_ambiguous(old_keys, new_keys, old_test_mask)
    return unverified_mask


def _is_ambiguous(old_keys: IntArray, new_keys: IntArray, old_test_mask: BoolArray) -> BoolArray:
    """Return whether each of `new_keys` is the key of both a test row and a development row."""
    return np.isin(new_keys, old_keys[old_test_mask]) & np.isin(new_keys, old_keys[~old_test_mask])
