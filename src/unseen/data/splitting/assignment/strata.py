"""Strata of rows and units by target, so that every subset has a similar target distribution."""

import numpy as np

from unseen._typing import IntArray
from unseen.data.splitting.constraints import SplitConstraints
from unseen.data.splitting.deterministic_random import (
    GOLDEN_RATIO_STEP,
    LOW_DISCREPANCY_OFFSET_STREAM,
    STRATIFIED_ORDER_STREAM,
    argsort_with_random_ties,
    derive_seed,
    draw_uniform,
)
from unseen.data.splitting.ordering import compute_dense_ranks, compute_min_by_code

QUANTILE_COUNT = 4
MAX_STRATA = 24


def rank_units_by_target(constraints: SplitConstraints) -> IntArray:
    """Rank each unit by its rarest class, rarest first, or by its mean target quantile."""
    row_ranks = _rank_rows_by_target(constraints)
    if constraints.unit_count == constraints.row_count:
        return row_ranks
    if constraints.class_codes is None:
        rank_sums = np.bincount(constraints.unit_codes, weights=_count_smaller_codes(row_ranks))
        return compute_dense_ranks(rank_sums / constraints.unit_sizes)
    return compute_min_by_code(constraints.unit_codes, row_ranks)


def compute_row_strata(constraints: SplitConstraints) -> IntArray:
    """Return dense stratum codes: quantiles, or classes with the most frequent merged if many."""
    row_ranks = _rank_rows_by_target(constraints)
    if constraints.class_codes is None:
        quantiles = _count_smaller_codes(row_ranks) * QUANTILE_COUNT // constraints.row_count
        return compute_dense_ranks(quantiles)
    return np.minimum(compute_dense_ranks(row_ranks), MAX_STRATA - 1)


def draw_stratified_order(constraints: SplitConstraints, seed: int) -> IntArray:
    """Return a random permutation of the units in which every prefix is stratified.

    For classification, it starts with one unit for each class.
    """
    unit_ranks = rank_units_by_target(constraints)
    order = argsort_with_random_ties(unit_ranks, derive_seed(seed, STRATIFIED_ORDER_STREAM))
    if constraints.class_codes is None:
        # Every prefix of the golden ratio sequence, modulo 2**64, is evenly spaced.
        sequence = np.arange(len(order), dtype=np.uint64) * GOLDEN_RATIO_STEP
        offset = np.uint64(derive_seed(seed, LOW_DISCREPANCY_OFFSET_STREAM))
        return order[np.argsort(sequence + offset)]
    sorted_ranks = unit_ranks[order]
    index_in_class = enumerate_within_runs(sorted_ranks)
    class_sizes = np.bincount(sorted_ranks)[sorted_ranks]
    fraction_of_class = (index_in_class + draw_uniform(len(order), seed)) / class_sizes
    sort_keys = np.where(index_in_class == 0, -1, fraction_of_class)
    return order[np.argsort(sort_keys, kind="stable")]


def enumerate_within_runs(sorted_codes: IntArray) -> IntArray:
    """Return the index of each element within its run of equal codes."""
    return np.arange(len(sorted_codes)) - _count_smaller_codes(sorted_codes)


def _rank_rows_by_target(constraints: SplitConstraints) -> IntArray:
    if constraints.target is None:
        return np.zeros(constraints.row_count, dtype=np.intp)
    if constraints.class_codes is None:
        return compute_dense_ranks(constraints.target)
    classes_by_size = np.argsort(np.bincount(constraints.class_codes), kind="stable")
    return np.argsort(classes_by_size)[constraints.class_codes]


def _count_smaller_codes(codes: IntArray) -> IntArray:
    """Return, for each element, the number of elements with a smaller code."""
    counts = np.bincount(codes)
    return (np.cumsum(counts) - counts)[codes]
