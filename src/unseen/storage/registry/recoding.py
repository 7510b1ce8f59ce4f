"""Extends a column alignment to recoded columns, such as one-hot or rescaled ones."""

import numpy as np

from unseen._typing import IntArray
from unseen.storage.registry.fingerprints import Fingerprint
from unseen.storage.registry.row_matching import ColumnAlignment

_MAX_SAMPLED_PAIRS = 4000
_MIN_PAIRS_PER_VALUE = 3


def align_recoded_columns(
    old: Fingerprint, new: Fingerprint, columns: ColumnAlignment
) -> tuple[Fingerprint, ColumnAlignment]:
    """Return `old` and `columns`, extended by each new column that is a function of an old one.

    The functions are learned from the rows that `columns` identifies, and distinguish the others.
    """
    old_keys, old_rows = _find_unique_keys(old.hash_rows(columns.old))
    new_keys, new_rows = _find_unique_keys(new.hash_rows(columns.new))
    if len(old_rows) == old.row_count:
        return old, columns
    _, old_positions, new_positions = np.intersect1d(old_keys, new_keys, return_indices=True)
    old_rows = old_rows[old_positions[:_MAX_SAMPLED_PAIRS]]
    new_rows = new_rows[new_positions[:_MAX_SAMPLED_PAIRS]]
    pending_columns = np.setdiff1d(np.arange(new.column_count), columns.new)
    new_cells = new.cell_hashes[:, new_rows]
    recoded_cells: dict[int, IntArray] = {}
    for old_column in np.setdiff1d(np.arange(old.column_count), columns.old):
        values, first_indices, codes = np.unique(
            old.cell_hashes[old_column, old_rows], return_index=True, return_inverse=True
        )
        if len(values) < 2 or _MIN_PAIRS_PER_VALUE * len(values) > len(old_rows):
            continue
        for new_column in pending_columns.tolist():
            outputs = new_cells[new_column, first_indices]
            if np.ptp(outputs) and np.array_equal(outputs[codes], new_cells[new_column]):
                mapping = np.zeros(2**16, dtype=np.uint16)
                mapping[values] = outputs
                recoded_cells.setdefault(new_column, mapping[old.cell_hashes[old_column]])
    if not recoded_cells:
        return old, columns
    new_columns = np.array(list(recoded_cells))
    extended = Fingerprint(
        cell_hashes=np.vstack([old.cell_hashes, *recoded_cells.values()]),
        name_hashes=np.append(old.name_hashes, new.name_hashes[new_columns]),
        is_designed=np.append(old.is_designed, new.is_designed[new_columns]),
        trend_hashes=np.pad(old.trend_hashes, (0, len(new_columns))),
        jump_hashes=np.pad(old.jump_hashes, (0, len(new_columns))),
    )
    return extended, ColumnAlignment(
        old=np.append(columns.old, np.arange(old.column_count, extended.column_count)),
        new=np.append(columns.new, new_columns),
        agreement=np.append(columns.agreement, np.ones(len(new_columns))),
    )


def _find_unique_keys(keys: IntArray) -> tuple[IntArray, IntArray]:
    """Return the keys that occur once, and their indices."""
    distinct_keys, indices, counts = np.unique(keys, return_index=True, return_counts=True)
    return distinct_keys[counts == 1], indices[counts == 1]
