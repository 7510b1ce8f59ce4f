"""Decides whether two tables have rows in common, or only values, as unrelated tables do."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtr, comb, rel_entr

from unseen._typing import BoolArray, IntArray
from unseen.storage.registry.fingerprints import Fingerprint, compute_name_tokens
from unseen.storage.registry.recoding import align_recoded_columns
from unseen.storage.registry.row_matching import (
    UNMATCHED,
    ColumnAlignment,
    compute_kappa,
    match_rows,
    propose_alignments,
    refine_alignment,
)

# Fractions of the smaller table's rows.
_MIN_PARTIAL_OVERLAP = 0.25
_MIN_FULL_OVERLAP = 0.98
_MIN_NEGATIVE_LOG_P = 20  # A p-value of about 2e-9.
_MIN_IDENTIFYING_VALUES = 20
_MIN_RELATED_OVERLAP = 0.02
_MIN_KEY_COLUMNS = 2
_MIN_COMMON_NAMES = 2
_MIN_UNCHANGED_SIMILARITY = 0.5
_MIN_RECODED_TARGET_KAPPA = 0.9


@dataclass(frozen=True)
class TableMatch:
    """The correspondence between the rows of a new table and those of an old one."""

    old_row_indices: IntArray
    """Each new row's index in the old table, or UNMATCHED."""
    is_unedited: BoolArray
    common_column_count: int
    same_target: bool
    """False if the tables have the same rows, but different targets."""
    columns: ColumnAlignment | None = None
    """The columns on which the rows were paired. None if they were paired by position."""
    paired_fingerprint: Fingerprint | None = None
    """The old fingerprint with its recoded columns, which `columns` refers to."""


def match_tables(old: Fingerprint, new: Fingerprint) -> TableMatch | None:
    """Return the match between two tables, or None if they are unrelated."""
    position_match = _match_by_position(old, new)
    if position_match and position_match.same_target:
        return position_match
    value_match = _match_by_value(old, new)
    if value_match and (value_match.same_target or not position_match):
        return value_match
    return position_match or _match_after_rounding(old, new)


def is_possibly_derived(old: Fingerprint, new: Fingerprint) -> bool:
    """Return whether two tables that `match_tables` rejects may still have rows in common.

    One common column, or common column names, is evidence for a warning but not for a match.
    """
    if _find_common_trends(old, new):
        return True
    columns = _drop_designed_columns(old, new, propose_alignments(old, new)[0])
    for index in np.argsort(-new.entropies[columns.new])[:_MIN_KEY_COLUMNS]:
        if _has_common_values(old, new, columns.take_pairs(np.array([index]))):
            return True
    old_names, new_names = compute_name_tokens(old), compute_name_tokens(new)
    common_count = len(old_names & new_names)
    if common_count < _MIN_COMMON_NAMES or 2 * common_count < min(len(old_names), len(new_names)):
        return False
    return not _has_disjoint_rows(old, new, columns)


def _find_common_trends(old: Fingerprint, new: Fingerprint) -> set[int]:
    return (set(old.trend_hashes.tolist()) & set(new.trend_hashes.tolist())) - {0}


def _has_common_values(old: Fingerprint, new: Fingerprint, column: ColumnAlignment) -> bool:
    """Return whether one column has the same rare values in both tables, equally often."""
    small_counts, large_counts = sorted(_count_distinct_rows(old, new, column), key=np.sum)
    overlap = np.minimum(small_counts, large_counts).sum() / small_counts.sum()
    has_rare_values = 2 * np.count_nonzero(small_counts) > small_counts.sum()
    min_overlap = 2 * _MIN_PARTIAL_OVERLAP if has_rare_values else _MIN_FULL_OVERLAP
    return bool(overlap >= min_overlap) and _is_overlap_significant(old, new, column, min_overlap)


def _has_disjoint_rows(old: Fingerprint, new: Fingerprint, columns: ColumnAlignment) -> bool:
    """Return whether unchanged columns identify the rows, and show that none is common."""
    has_same_name = old.name_hashes[columns.old] == new.name_hashes[columns.new]
    key = columns.take_pairs(has_same_name & (columns.agreement > _MIN_UNCHANGED_SIMILARITY))
    if new.entropies[key.new].sum() < np.log(max(old.row_count, new.row_count)) + 2:
        return False
    old_counts, new_counts = _count_distinct_rows(old, new, key)
    overlap = np.minimum(old_counts, new_counts).sum() / min(old.row_count, new.row_count)
    return bool(overlap < _MIN_RELATED_OVERLAP)


def _match_by_position(old: Fingerprint, new: Fingerprint) -> TableMatch | None:
    """Match the same rows in the same order, even if every column was rescaled."""
    if old.row_count != new.row_count:
        return None
    old_columns = {column.tobytes() for column in old.cell_hashes}
    common_count = sum(column.tobytes() in old_columns for column in new.cell_hashes)
    has_all_columns = common_count == old.column_count == new.column_count
    if not (has_all_columns or _find_common_majority(old.trend_hashes, new.trend_hashes)):
        return None
    has_same_trend = bool(old.trend_hashes[0] == new.trend_hashes[0] != 0)
    same_target = has_same_trend or _is_recoded(old.cell_hashes[0], new.cell_hashes[0])
    return _make_identity_match(new.row_count, common_count, same_target)


def _match_after_rounding(old: Fingerprint, new: Fingerprint) -> TableMatch | None:
    """Match the same rows in the same order, with fewer digits. This is the weakest evidence."""
    if old.row_count != new.row_count:
        return None
    common_jumps = _find_common_majority(old.jump_hashes, new.jump_hashes)
    if not common_jumps:
        return None
    has_same_trend = old.trend_hashes[0] == new.trend_hashes[0] != 0
    same_target = bool(old.jump_hashes[0] == new.jump_hashes[0] != 0 or has_same_trend)
    return _make_identity_match(new.row_count, common_column_count=0, same_target=same_target)


def _make_identity_match(row_count: int, common_column_count: int, same_target: bool) -> TableMatch:
    is_unedited = np.ones(row_count, dtype=bool)
    return TableMatch(np.arange(row_count), is_unedited, common_column_count, same_target)


def _find_common_majority(old_hashes: IntArray, new_hashes: IntArray) -> set[int]:
    """Return the common nonzero hashes, if they are at least two and most of one table's."""
    common = (set(old_hashes.tolist()) & set(new_hashes.tolist())) - {0}
    min_count = min(np.count_nonzero(old_hashes), np.count_nonzero(new_hashes))
    return common if len(common) >= 2 and 2 * len(common) > min_count else set()


def _match_by_value(old: Fingerprint, new: Fingerprint) -> TableMatch | None:
    proposals = propose_alignments(old, new)
    min_column_count = min(old.column_count, new.column_count)
    if len(proposals[0].old) < min_column_count and not _is_identifying(old, new, proposals[0]):
        return None
    columns = refine_alignment(old, new, proposals)
    if not _has_common_rows(old, new, columns):
        return None
    paired_fingerprint, key = align_recoded_columns(old, new, columns)
    old_row_indices, is_unedited = match_rows(paired_fingerprint, new, key)
    return TableMatch(
        old_row_indices=old_row_indices,
        is_unedited=is_unedited,
        common_column_count=len(columns.old),
        same_target=_has_same_target(old, new, columns, old_row_indices),
        columns=key,
        paired_fingerprint=paired_fingerprint,
    )


def _has_common_rows(old: Fingerprint, new: Fingerprint, columns: ColumnAlignment) -> bool:
    if len(columns.old) < _MIN_KEY_COLUMNS:
        return False
    is_fully_aligned = len(columns.old) == min(old.column_count, new.column_count)
    if is_fully_aligned and _has_equal_rows(old, new, columns):
        return True
    if is_fully_aligned and _is_joint_overlap(old, new, columns, _MIN_FULL_OVERLAP):
        return True
    observed_columns = _drop_designed_columns(old, new, columns)
    if len(observed_columns.old) < _MIN_KEY_COLUMNS or not _is_identifying(old, new, columns):
        return False
    stable_columns = observed_columns.take_least_edited(_MIN_KEY_COLUMNS)
    return _is_joint_overlap(old, new, stable_columns, _MIN_PARTIAL_OVERLAP)


def _is_joint_overlap(
    old: Fingerprint, new: Fingerprint, columns: ColumnAlignment, min_overlap: float
) -> bool:
    """Return whether the overlap is significant, and not explained by common sets of values."""
    if not _is_overlap_significant(old, new, columns, min_overlap):
        return False
    if old.row_count > new.row_count:
        old, new = new, old
        columns = ColumnAlignment(columns.new, columns.old, columns.agreement)
    # Permuting each column on its own keeps its values, and destroys the rows.
    permuted_cells = np.random.default_rng(0).permuted(old.cell_hashes[columns.old], axis=1)
    permuted = replace(old, cell_hashes=permuted_cells)
    permuted_columns = columns._replace(old=np.arange(len(columns.old)))
    common_count = np.minimum(*_count_distinct_rows(old, new, columns)).sum()
    chance_count = np.minimum(*_count_distinct_rows(permuted, new, permuted_columns)).sum()
    excess_count = common_count - chance_count
    return bool(
        excess_count > 0 and excess_count >= min_overlap * (old.row_count - chance_count) / 2
    )


def _has_equal_rows(old: Fingerprint, new: Fingerprint, columns: ColumnAlignment) -> bool:
    has_same_shape = old.cell_hashes.shape == new.cell_hashes.shape
    return has_same_shape and old.hash_rows(columns.old).sum() == new.hash_rows(columns.new).sum()


def _drop_designed_columns(
    old: Fingerprint, new: Fingerprint, columns: ColumnAlignment
) -> ColumnAlignment:
    return columns.take_pairs(~old.is_designed[columns.old] & ~new.is_designed[columns.new])


def _is_identifying(old: Fingerprint, new: Fingerprint, columns: ColumnAlignment) -> bool:
    """Return whether a non-designed column has many values, or most such columns are aligned."""
    observed_columns = _drop_designed_columns(old, new, columns).new
    value_counts = np.count_nonzero(new.bin_frequencies[observed_columns], axis=1)
    if (value_counts >= _MIN_IDENTIFYING_VALUES).any():
        return True
    min_observed_count = min(np.sum(~old.is_designed), np.sum(~new.is_designed))
    return bool(2 * len(observed_columns) > min_observed_count)


def _is_overlap_significant(
    old: Fingerprint, new: Fingerprint, columns: ColumnAlignment, min_overlap: float
) -> bool:
    """Return whether the tables overlap more than two samples of one distribution would."""
    small_counts, large_counts = sorted(_count_distinct_rows(old, new, columns), key=np.sum)
    small_total = small_counts.sum()
    large_total = large_counts.sum()
    overlap = small_counts[large_counts > 0].sum() / small_total
    if overlap < min_overlap:
        return False
    # An independent row would be found about as often as the larger table repeats its own rows.
    chance_overlap = (large_counts[large_counts > 1].sum() + 1) / (large_total + 2)
    divergence = rel_entr(overlap, chance_overlap) + rel_entr(1 - overlap, 1 - chance_overlap)
    exceeds_chance = overlap - chance_overlap >= min_overlap * (1 - chance_overlap)
    if exceeds_chance and small_total * divergence >= _MIN_NEGATIVE_LOG_P:
        return True
    # If most rows repeat, the evidence is that their counts agree too well. Integer counts can be
    # equal by chance, which the constant added to each square corrects for.
    total_counts = small_counts + large_counts
    small_fraction = small_total / (small_total + large_total)
    squared_residuals = (small_counts - small_fraction * total_counts) ** 2 + 1 / 48
    chi_square = np.sum(squared_residuals / total_counts) / (small_fraction * (1 - small_fraction))
    degrees_of_freedom = len(total_counts) - 1
    return bool(
        2 * small_total >= large_total
        and chi_square < degrees_of_freedom / 4
        and chdtr(degrees_of_freedom, chi_square) < np.exp(-_MIN_NEGATIVE_LOG_P)
    )


def _count_distinct_rows(
    old: Fingerprint, new: Fingerprint, columns: ColumnAlignment
) -> tuple[IntArray, IntArray]:
    """Return how often each distinct row occurs in the old table and in the new one."""
    # The lowest bit marks the table, so that one sort counts both.
    table_bit = np.uint64(1)
    old_keys = old.hash_rows(columns.old) & ~table_bit
    new_keys = new.hash_rows(columns.new) | table_bit
    keys = np.sort(np.append(old_keys, new_keys))
    run_starts = np.flatnonzero(np.append(True, np.diff(keys >> table_bit) != 0))
    total_counts = np.diff(run_starts, append=len(keys))
    new_counts = np.add.reduceat(keys & table_bit, run_starts).astype(int)
    return total_counts - new_counts, new_counts


def _has_same_target(
    old: Fingerprint, new: Fingerprint, columns: ColumnAlignment, old_row_indices: IntArray
) -> bool:
    is_matched = old_row_indices != UNMATCHED
    if _is_recoded(old.cell_hashes[0, old_row_indices[is_matched]], new.cell_hashes[0, is_matched]):
        return True
    targets = columns.take_pairs((columns.old == 0) & (columns.new == 0))
    old_cells = old.cell_hashes[targets.old][:, old_row_indices[is_matched]]
    agreement = (old_cells == new.cell_hashes[targets.new][:, is_matched]).mean(axis=1)
    collision_rates = new.collision_rates[targets.new]
    # Class labels that are redrawn for the same rows still mostly agree; numbers do not.
    min_kappa = np.where(collision_rates > 0.1, 0.9, 0.4)
    return bool((compute_kappa(agreement, collision_rates) >= min_kappa).any())


def _is_recoded(old_cells: IntArray, new_cells: IntArray) -> bool:
    """Return whether two columns of paired rows are equal, or have the same rows in each class."""
    if np.array_equal(old_cells, new_cells):
        return True
    # Two rows that are equal in one column must be equal in the other.
    pair_cells = old_cells.astype(np.int64) << 16 | new_cells
    old_count, new_count, joint_count = map(_count_equal_pairs, (old_cells, new_cells, pair_cells))
    if joint_count < len(old_cells) / 2:
        return False
    agreement = joint_count / max(old_count, new_count)
    chance_agreement = min(old_count, new_count) / comb(len(old_cells), 2)
    return bool(compute_kappa(agreement, chance_agreement) >= _MIN_RECODED_TARGET_KAPPA)


def _count_equal_pairs(cells: IntArray) -> float:
    return float(comb(np.unique(cells, return_counts=True)[1], 2).sum())
