"""Merged block statistics, against the statistics of each set's own rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unseen.solvers.blocks import iter_block_batches
from unseen.solvers.least_squares.moments import Moments


@given(seed=st.integers(0, 10**6))
def test_batched_block_moments_match_each_row_set(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 2)) + 50
    y = rng.normal(size=200)
    splits = [np.split(rng.permutation(200)[:150], [rng.integers(2, 140)]) for _ in range(9)]

    def compute_moments(row_indices):
        return Moments.from_rows(X.__getitem__, y, None, row_indices)

    batches = list(iter_block_batches(splits, row_count=200, statistic_size=16))
    set_moments = []
    for blocks, set_indices in batches:
        set_moments += blocks.iter_set_statistics(
            compute_moments, Moments.merge, set_indices.ravel()
        )
    assert len(batches) > 1
    row_sets = [row_indices for split in splits for row_indices in split]
    for moments, row_indices in zip(set_moments, row_sets, strict=True):
        expected = np.cov(X[row_indices].T, y[row_indices], bias=True)
        assert moments.scatter / len(row_indices) == pytest.approx(expected)
