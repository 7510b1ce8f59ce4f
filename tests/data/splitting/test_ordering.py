import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from unseen.data.splitting import SplitConstraints, compute_canonical_order, make_folds

CELLS = st.sampled_from([-1.0, -0.0, 0.0, 2.0, np.inf, np.nan])
SMALL_TABLES = st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=40).map(np.array)


@given(SMALL_TABLES)
def test_canonical_order_is_lexicographic_and_scale_invariant(table):
    assert_array_equal(compute_canonical_order(table.T), np.lexsort(table.T[::-1]))
    assert_array_equal(
        compute_canonical_order(table.T), compute_canonical_order(table.T * 1e6 + 1990)
    )


def test_canonical_order_stops_reading_once_rows_are_distinct():
    columns = iter([np.array([1.0, 1, 0]), np.array([5.0, 4, 4]), "unread"])
    assert compute_canonical_order(columns).tolist() == [2, 1, 0]
    assert next(columns) == "unread"


def test_canonical_order_makes_folds_independent_of_row_order():
    rng = np.random.default_rng(0)
    table = np.column_stack([np.sort(rng.integers(20, size=200)), rng.normal(size=200)])

    def get_validation_rows(table):
        table = table[compute_canonical_order(table.T)]
        return [
            table[fold.validation_indices]
            for fold in make_folds(SplitConstraints(200, table[:, 0]), 5)
        ]

    assert_array_equal(get_validation_rows(table), get_validation_rows(rng.permutation(table)))
