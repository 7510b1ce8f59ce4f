from itertools import pairwise

import numpy as np
from data.splitting.split_helpers import SEEDS, draw_constraints, make_class_constraints
from hypothesis import given

from unseen.data.splitting import SplitConstraints, draw_nested_subsets


@given(draw_constraints() | draw_constraints(is_temporal=True), SEEDS)
def test_subsets_are_nested_and_contain_whole_units(constraints, seed):
    subsets = draw_nested_subsets(constraints, [0.01, 0.3, 0.6, 1], seed)
    assert len(subsets[0])
    assert subsets[-1].tolist() == list(range(constraints.row_count))
    for smaller, larger in pairwise(subsets):
        assert np.isin(smaller, larger).all()
        if constraints.timestamps is not None:
            expected_mask = constraints.timestamps >= constraints.timestamps[smaller].min()
        else:
            expected_mask = np.isin(constraints.unit_codes, constraints.unit_codes[smaller])
            assert not constraints.classes or len(np.unique(constraints.target[smaller])) == 3
        assert smaller.tolist() == np.flatnonzero(expected_mask).tolist()


@given(SEEDS)
def test_sorted_classes_give_stratified_subsets_of_whole_groups(seed):
    constraints = make_class_constraints(np.arange(60) // 30, groups=np.arange(60) // 3)
    subsets = draw_nested_subsets(constraints, [0.1, 0.2, 0.5, 1], seed)
    assert [len(row_indices) for row_indices in subsets] == [6, 12, 30, 60]
    assert [constraints.target[row_indices].mean() for row_indices in subsets] == [0.5] * 4


@given(SEEDS)
def test_subsets_are_stratified_by_numeric_target(seed):
    (row_indices,) = draw_nested_subsets(SplitConstraints(1000, np.arange(1000.0)), [0.04], seed)
    assert np.abs(np.bincount(row_indices // 250) - 10).max() <= 2
