"""Row orders and codes that depend only on the content of the rows."""

from collections.abc import Iterable

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray


def compute_canonical_order(columns: Iterable[FloatArray]) -> IntArray:
    """Return the row indices in lexicographic order, with missing values last.

    Only ranks are used, so shifting or rescaling a column changes nothing. `columns` is consumed
    only while some rows are still tied.
    """
    order, _ = sort_rows(columns)
    return order


def sort_rows(columns: Iterable[FloatArray]) -> tuple[IntArray, BoolArray]:
    """Sort rows lexicographically, as `compute_canonical_order` does.

    Returns
    -------
    order : ndarray of shape (n_rows,)
    is_run_start : ndarray of shape (n_rows,)
        For each position in `order`, whether the row differs from the previous one.
    """
    order = np.arange(0)
    is_run_start = np.ones(0, dtype=bool)
    for column_index, column in enumerate(columns):
        if column_index == 0:
            order = np.arange(len(column))
            tied_positions = np.arange(len(column))
            is_run_start = order == 0
        tied_rows = order[tied_positions]
        run_codes = np.cumsum(is_run_start[tied_positions])
        keys = run_codes * len(tied_rows) + compute_dense_ranks(np.asarray(column)[tied_rows])
        refined_order = np.argsort(keys, kind="stable")
        order[tied_positions] = tied_rows[refined_order]
        is_new_key = np.diff(keys[refined_order], prepend=-1) != 0
        is_run_start[tied_positions] = is_new_key
        is_unique = is_new_key & np.roll(is_new_key, -1)
        tied_positions = tied_positions[~is_unique]
        if not len(tied_positions):
            break
    return order, is_run_start


def compute_dense_ranks(values: FloatArray | IntArray) -> IntArray:
    """Return dense ranks from 0. Missing values share the last rank."""
    return np.unique(values, return_inverse=True)[1]


def renumber_by_appearance(codes: IntArray) -> IntArray:
    """Return dense codes in order of first appearance, so that the given labels do not matter."""
    dense_codes = compute_dense_ranks(codes)
    first_indices = compute_min_by_code(dense_codes, np.arange(len(dense_codes)))
    return compute_dense_ranks(first_indices)[dense_codes]


def compute_min_by_code(codes: IntArray, values: IntArray) -> IntArray:
    """Return the minimum of `values` for each code. An absent code gets the overall maximum."""
    minima = np.full(codes.max(initial=-1) + 1, values.max(initial=0))
    np.minimum.at(minima, codes, values)
    return minima
