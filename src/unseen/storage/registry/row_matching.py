"""Matches the columns and rows of a new table to those of an old one, by their fingerprints."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import comb

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.storage.registry.fingerprints import Fingerprint

UNMATCHED = -1
_MIN_PROFILE_SIMILARITY = 0.08  # Five times the similarity of unrelated columns.
_HINT_BONUS = 0.05
_SAMPLED_ROW_COUNT = 400
_MIN_COLUMN_KAPPA = 0.4
_MIN_ROW_KAPPA = 0.45
_MIN_UNEDITED_ROW_FRACTION = 0.6
_MAX_FALSE_MATCH_RATE = 0.05
_MAX_KEY_SUBSETS = 4
_MAX_LEAVE_ONE_OUT_KEYS = 40


class ColumnAlignment(NamedTuple):
    """Pairs of column indices, in the old and in the new table."""

    old: IntArray
    new: IntArray
    agreement: FloatArray
    """The fraction of rows in which each pair of columns is equal."""

    def take_pairs(self, selector: IntArray | BoolArray) -> ColumnAlignment:
        return ColumnAlignment(self.old[selector], self.new[selector], self.agreement[selector])

    def take_least_edited(self, min_count: int = 1) -> ColumnAlignment:
        """Return as many pairs as leave most rows unedited, and at least `min_count`."""
        order = np.argsort(-self.agreement, kind="stable")
        unedited_fractions = np.cumprod(self.agreement[order])
        pair_count = max(np.sum(unedited_fractions >= _MIN_UNEDITED_ROW_FRACTION), min_count)
        return self.take_pairs(order[:pair_count])


def propose_alignments(old: Fingerprint, new: Fingerprint) -> list[ColumnAlignment]:
    """Align columns by their value distributions.

    Ties are broken by name, by position and by frequencies, each of which gives one proposal.
    """
    similarity = old.profiles @ new.profiles.T
    is_allowed = similarity > _MIN_PROFILE_SIMILARITY
    offsets = np.subtract.outer(np.arange(old.column_count), np.arange(new.column_count))
    has_same_name = np.equal.outer(old.name_hashes, new.name_hashes)
    proposals = {}
    for hint in (has_same_name, offsets == 0, 0):
        scores = similarity + _HINT_BONUS * hint - 1e-13 * offsets**2
        proposal = _solve_assignment(scores, is_allowed, similarity)
        proposals[proposal.old.tobytes(), proposal.new.tobytes()] = proposal
    return list(proposals.values())


def refine_alignment(
    old: Fingerprint, new: Fingerprint, proposals: list[ColumnAlignment]
) -> ColumnAlignment:
    """Pair sampled rows on proposed columns, then align all columns by agreement in those rows."""
    best_alignment = proposals[0].take_pairs(np.arange(0))
    best_score = 0.0
    chance_agreement = old.bin_frequencies @ new.bin_frequencies.T
    min_row_count = min(old.row_count, new.row_count)
    stride = math.ceil(min_row_count / _SAMPLED_ROW_COUNT)
    key_subsets = (
        subset
        for proposal in proposals[:2]
        for subset in _iter_identifying_subsets(proposal, new, new.row_count)
    )
    for key in chain(proposals, key_subsets):
        if old.row_count < new.row_count:
            old_rows, new_rows = _pair_sampled_rows(old, key.old, new, key.new, stride)
        else:
            new_rows, old_rows = _pair_sampled_rows(new, key.new, old, key.old, stride)
        if not len(old_rows):
            continue
        old_cells = old.cell_hashes.take(old_rows, axis=1)
        new_cells = new.cell_hashes.take(new_rows, axis=1)
        agreement = (old_cells[:, None] == new_cells).sum(axis=2, dtype=np.uint16) / len(old_rows)
        kappa = compute_kappa(agreement, chance_agreement)
        kappa[key.old, key.new] += 1e-6  # Ties go to the proposed pairs.
        alignment = _solve_assignment(kappa, kappa >= _MIN_COLUMN_KAPPA, agreement)
        paired_fraction = len(old_rows) * stride / min_row_count
        if len(alignment.old) >= len(proposals[0].old) and paired_fraction > 0.95:
            return alignment
        score = paired_fraction * float(new.entropies[alignment.new] @ alignment.agreement)
        if score > best_score:
            best_alignment = alignment
            best_score = score
    return best_alignment


def match_rows(
    old: Fingerprint, new: Fingerprint, columns: ColumnAlignment
) -> tuple[IntArray, BoolArray]:
    """Return each new row's index in the old table, or UNMATCHED, and whether it is unedited."""
    old_row_indices = np.full(new.row_count, UNMATCHED)
    is_old_unmatched = np.ones(old.row_count, dtype=bool)

    def record_pairs(old_rows: IntArray, new_rows: IntArray) -> None:
        old_row_indices[new_rows] = old_rows
        is_old_unmatched[old_rows] = False

    def pair_unmatched_rows(key: ColumnAlignment) -> tuple[IntArray, IntArray]:
        old_rows = np.flatnonzero(is_old_unmatched)
        new_rows = np.flatnonzero(old_row_indices == UNMATCHED)
        old_positions, new_positions = pair_equal_keys(
            old.hash_rows(key.old, old_rows), new.hash_rows(key.new, new_rows)
        )
        return old_rows[old_positions], new_rows[new_positions]

    has_same_row_count = old.row_count == new.row_count
    if has_same_row_count:
        is_cell_equal = old.cell_hashes[columns.old] == new.cell_hashes[columns.new]
        is_row_equal = is_cell_equal.all(axis=0)
        if is_row_equal.mean() > 0.5:  # Edited in place, so equal rows must keep their positions.
            equal_rows = np.flatnonzero(is_row_equal)
            record_pairs(equal_rows, equal_rows)
    record_pairs(*pair_unmatched_rows(columns))
    is_unedited = old_row_indices != UNMATCHED

    for key in _iter_edit_tolerant_keys(columns, new, int(is_old_unmatched.sum())):
        candidate_count = int(is_old_unmatched.sum())
        if not candidate_count or (old_row_indices != UNMATCHED).all():
            break
        old_rows, new_rows = pair_unmatched_rows(key)
        is_edit = _is_edited_row(old, new, columns, old_rows, new_rows, candidate_count)
        record_pairs(old_rows[is_edit], new_rows[is_edit])

    if has_same_row_count and np.mean(old_row_indices == np.arange(new.row_count)) > 0.5:
        is_unmatched = is_old_unmatched & (old_row_indices == UNMATCHED)
        edited_rows = np.flatnonzero(is_unmatched & is_cell_equal.any(axis=0))
        record_pairs(edited_rows, edited_rows)
    return old_row_indices, is_unedited


def pair_equal_keys(old_keys: IntArray, new_keys: IntArray) -> tuple[IntArray, IntArray]:
    """Return the indices of equal keys. The k-th occurrences of a key are paired."""
    old_order = argsort_stable(old_keys)
    new_order = argsort_stable(new_keys)
    old_sorted = old_keys[old_order]
    new_sorted = new_keys[new_order]
    partners = np.searchsorted(old_sorted, new_sorted) + count_earlier_repeats(new_sorted)
    paired = np.flatnonzero(partners < len(old_sorted))
    paired = paired[old_sorted[partners[paired]] == new_sorted[paired]]
    return old_order[partners[paired]], new_order[paired]


def argsort_stable(keys: IntArray) -> IntArray:
    """Try the unstable sort first: it is several times faster, and equal if there are no ties."""
    order = np.argsort(keys)
    return order if np.diff(keys[order]).all() else np.argsort(keys, kind="stable")


def count_earlier_repeats(sorted_keys: IntArray) -> IntArray:
    """Return, for each key, the number of equal keys before it."""
    indices = np.arange(len(sorted_keys))
    is_run_start = sorted_keys != np.roll(sorted_keys, 1)
    return indices - np.maximum.accumulate(indices * is_run_start)


def compute_kappa(agreement: FloatArray | float, chance_agreement: FloatArray) -> FloatArray:
    """Return Cohen's kappa: 1 for full agreement, and 0 for `chance_agreement`."""
    return 1 - (1 - agreement) / np.maximum(1 - chance_agreement, 1e-9)


def _solve_assignment(
    scores: FloatArray, is_allowed: BoolArray, agreement: FloatArray
) -> ColumnAlignment:
    old, new = linear_sum_assignment(np.where(is_allowed, scores, 0), maximize=True)
    return ColumnAlignment(old, new, agreement[old, new]).take_pairs(is_allowed[old, new])


def _pair_sampled_rows(
    small: Fingerprint,
    small_columns: IntArray,
    large: Fingerprint,
    large_columns: IntArray,
    stride: int,
) -> tuple[IntArray, IntArray]:
    """Pair every `stride`-th row of the smaller table, without sorting all of the larger."""
    sampled_keys = small.hash_rows(small_columns, slice(None, None, stride))
    large_keys = large.hash_rows(large_columns)
    # A bitmap of the low 16 bits excludes most rows of the larger table.
    bitmap = np.zeros(2**16, dtype=bool)
    bitmap[sampled_keys.astype(np.uint16)] = True
    candidate_rows = np.flatnonzero(bitmap[large_keys.astype(np.uint16)])
    sampled_indices, candidate_indices = pair_equal_keys(sampled_keys, large_keys[candidate_rows])
    return sampled_indices * stride, candidate_rows[candidate_indices]


def _iter_identifying_subsets(
    columns: ColumnAlignment, new: Fingerprint, row_count: int
) -> Iterator[ColumnAlignment]:
    """Yield small column sets that identify rows, so that edits elsewhere do not matter."""
    order = np.argsort(-new.entropies[columns.new], kind="stable")
    entropies = new.entropies[columns.new[order]]
    required_entropy = np.log(row_count + 1) + 2
    subset_labels = (np.cumsum(entropies) - entropies) // required_entropy
    for label in np.unique(subset_labels)[:_MAX_KEY_SUBSETS]:
        yield columns.take_pairs(order[subset_labels == label])
    for index in order[entropies > required_entropy / 3][:_MAX_KEY_SUBSETS]:
        yield columns.take_pairs(np.array([index]))


def _iter_edit_tolerant_keys(
    columns: ColumnAlignment, new: Fingerprint, row_count: int
) -> Iterator[ColumnAlignment]:
    """Yield column sets on which to pair edited rows, from the strictest to the loosest."""
    pair_count = len(columns.old)
    if pair_count > 1:
        for index in np.argsort(columns.agreement, kind="stable")[:_MAX_LEAVE_ONE_OUT_KEYS]:
            yield columns.take_pairs(np.arange(pair_count) != index)
    yield columns.take_least_edited()
    yield from _iter_identifying_subsets(columns, new, row_count)


def _is_edited_row(
    old: Fingerprint,
    new: Fingerprint,
    columns: ColumnAlignment,
    old_rows: IntArray,
    new_rows: IntArray,
    candidate_count: int,
) -> BoolArray:
    """Return whether each pair is an edit, not a chance match among `candidate_count` old rows."""
    old_cells = old.cell_hashes[np.ix_(columns.old, old_rows)]
    is_equal = old_cells == new.cell_hashes[np.ix_(columns.new, new_rows)]
    weights = new.entropies[columns.new] + 1e-9
    collision_rates = new.collision_rates[columns.new]
    kappa = compute_kappa(
        weights @ is_equal / weights.sum(), weights @ collision_rates / weights.sum()
    )
    edit_counts = np.sum(~is_equal, axis=0)
    # Any subset of that many cells could have been the one that differs.
    log_trial_counts = np.log(candidate_count * comb(len(weights), edit_counts))
    log_collision_rates = np.log(np.maximum(collision_rates - 1 / new.row_count, 1e-5))
    log_false_match_rates = log_trial_counts + log_collision_rates @ is_equal
    is_significant = log_false_match_rates < np.log(_MAX_FALSE_MATCH_RATE)
    return (kappa >= _MIN_ROW_KAPPA) & ((edit_counts == 1) | is_significant)
