from itertools import combinations, product

import numpy as np
import pytest
from data.splitting.split_helpers import (
    SEEDS,
    assert_disjoint_and_ordered,
    describe_groups,
    describe_times,
    draw_constraints,
    make_class_constraints,
    make_group_constraints,
    make_panel_constraints,
)
from hypothesis import given
from hypothesis import strategies as st
from message_codes import raises_code
from numpy.testing import assert_allclose, assert_array_equal

from unseen.data.splitting import SplitConstraints, partition_rows
from unseen.data.splitting.incremental_split import SplitHistory, extend_previous_split
from unseen.exceptions import InputError
from unseen.messages import Message

THREE_WAY = [0.6, 0.2, 0.2]
TYPICAL_FRACTIONS = st.sampled_from([THREE_WAY, [0.7, 0.3], [0.8, 0.2], [0.99, 0.01]])


@given(draw_constraints() | draw_constraints(is_temporal=True), TYPICAL_FRACTIONS, SEEDS)
def test_subsets_are_disjoint_and_reproducible(constraints, fractions, seed):
    subsets = partition_rows(constraints, fractions, seed)
    for earlier, later in combinations(range(len(fractions)), 2):
        assert_disjoint_and_ordered(
            constraints, np.flatnonzero(subsets == earlier), np.flatnonzero(subsets == later)
        )
    assert_array_equal(subsets, partition_rows(constraints, fractions, seed))
    if constraints.timestamps is None:
        assert subsets.min() == 0
        size_errors = np.abs(np.bincount(subsets) - np.multiply(fractions, constraints.row_count))
        assert size_errors.max() <= 2 * constraints.unit_sizes.max()
        if constraints.classes:
            assert np.isin(constraints.target, constraints.target[subsets == 0]).all()


@given(SEEDS)
def test_numeric_target_is_stratified_by_quantile(seed):
    subsets = partition_rows(SplitConstraints(20, np.arange(20) + 0.5), THREE_WAY, seed)
    for quarter in subsets.reshape(4, 5):
        assert np.bincount(quarter).tolist() == [3, 1, 1]


@given(st.lists(st.integers(5, 200), min_size=2, max_size=6), SEEDS)
def test_ungrouped_rows_match_fractions_overall_and_per_class(counts, seed):
    codes = np.repeat(np.arange(len(counts)), counts)
    subsets = partition_rows(make_class_constraints(codes), THREE_WAY, seed)
    assert np.abs(np.bincount(subsets) - np.multiply(THREE_WAY, len(codes))).max() < 1
    for code, count in enumerate(counts):
        class_counts = np.bincount(subsets[codes == code], minlength=3)
        assert np.abs(class_counts - np.multiply(THREE_WAY, count)).max() < 2


def test_partition_is_stable_across_releases():
    subsets = partition_rows(SplitConstraints(20, np.arange(20.0)), THREE_WAY, 0)
    assert "".join(map(str, subsets)) == "02100010200120002001"
    subsets = partition_rows(make_group_constraints(range(1, 13)), THREE_WAY, 0)
    assert "".join(map(str, subsets[np.cumsum(range(1, 13)) - 1])) == "010201010020"


@given(st.lists(st.integers(1, 40), min_size=3, max_size=8), SEEDS)
def test_few_groups_match_fraction_optimally(sizes, seed):
    expected_size = round(0.3 * sum(sizes))
    assignments = np.array(list(product([0, 1], repeat=len(sizes)))[1:-1])
    min_error = np.abs(assignments @ sizes - expected_size).min()
    error = abs(
        partition_rows(make_group_constraints(sizes), [0.7, 0.3], seed).sum() - expected_size
    )
    assert error <= min_error + 1  # A size that ends in .5 may be rounded either way.


def test_small_groups_compensate_for_very_large_group():
    subsets = partition_rows(make_group_constraints([5000, 700] + [1] * 4300), THREE_WAY, 0)
    assert np.bincount(subsets).tolist() == [6000, 2000, 2000]


def test_large_groups_are_tested_about_as_often_as_small_ones():
    constraints = make_group_constraints([30] * 5 + [2] * 400)
    test_rates = [partition_rows(constraints, [0.8, 0.2], seed)[:150].mean() for seed in range(100)]
    assert np.mean(test_rates) == pytest.approx(0.2, abs=0.06)


@given(SEEDS)
def test_first_subset_keeps_two_rows_of_rare_class(seed):
    codes = np.array([0] * 30 + [1] * 2 + [2] * 3 + [3])
    subsets = partition_rows(make_class_constraints(codes), [0.5, 0.5], seed)
    assert (np.bincount(codes[subsets == 0]) >= [2, 2, 2, 1]).all()
    assert np.bincount(subsets).tolist() == [18, 18]


@pytest.mark.parametrize("timestamps", [None, np.arange(10.0)])
def test_zero_fraction_gets_no_rows(timestamps):
    constraints = SplitConstraints(10, timestamps=timestamps)
    assert np.bincount(partition_rows(constraints, [0.7, 0, 0.3], 0)).tolist() == [7, 0, 3]
    assert not partition_rows(constraints, [1, 0], 0).any()


def test_single_fraction_gets_every_row_of_panel():
    row_indices = np.arange(40)
    constraints = SplitConstraints(
        40, row_indices % 2, ("a", "b"), groups=row_indices % 5, timestamps=row_indices // 5 * 1.0
    )
    assert not partition_rows(constraints, [1, 0], 0).any()


def split_with_history(constraints, test_mask, selection_mask, seed):
    new_split = partition_rows(constraints, [0.8, 0.2], seed)
    history = SplitHistory(test_mask | selection_mask, test_mask, selection_mask)
    return extend_previous_split(constraints, history, new_split, seed)


def test_appended_row_does_not_move_existing_rows():
    target = np.random.default_rng(0).normal(size=1001)
    before = np.append(partition_rows(SplitConstraints(1000, target[:1000]), [0.8, 0.2], 0), -1)
    after = split_with_history(SplitConstraints(1001, target), before == 1, before == 0, 5)
    assert_array_equal(after[:1000], before[:1000])


@given(draw_constraints(), SEEDS, st.floats(0, 1))
def test_units_with_seen_rows_keep_their_subset(constraints, seed, seen_fraction):
    before = partition_rows(constraints, [0.7, 0.3], seed + 1)
    is_seen = np.random.default_rng(0).random(constraints.row_count) < seen_fraction
    subsets = split_with_history(
        constraints, is_seen & (before == 1), is_seen & (before == 0), seed
    )
    is_in_seen_unit = np.isin(constraints.unit_codes, constraints.unit_codes[is_seen])
    if is_seen[before == 1].any():
        assert_array_equal(subsets[is_in_seen_unit], before[is_in_seen_unit])
    assert (subsets[is_seen & (before == 0)] == 0).all()


@pytest.mark.parametrize(("test_row_count", "expected_sizes"), [(10, [80, 20]), (40, [60, 40])])
def test_new_rows_complete_fractions_around_existing_test_rows(test_row_count, expected_sizes):
    subsets = split_with_history(
        SplitConstraints(100), np.arange(100) < test_row_count, np.zeros(100, dtype=bool), 0
    )
    assert np.bincount(subsets).tolist() == expected_sizes


@pytest.mark.parametrize(("timestamps", "gap"), [(np.arange(100.0), 5), (np.arange(100) / 10, 0.5)])
def test_gaps_shorten_only_first_subset(timestamps, gap):
    subsets = partition_rows(SplitConstraints(100, timestamps=timestamps, gap=gap), THREE_WAY, 0)
    assert subsets.tolist() == [0] * 50 + [-1] * 5 + [1] * 20 + [-1] * 5 + [2] * 20


@pytest.mark.parametrize(
    ("fractions", "min_retained_fraction"), [([0.8, 0.2], 0.54), (THREE_WAY, 0.34)]
)
def test_panel_matches_fractions_and_retains_near_maximum(fractions, min_retained_fraction):
    # A full panel retains at most 1 / (sum of the fractions' square roots)²: 56% and 36%.
    sizes = np.bincount(partition_rows(make_panel_constraints(100, 60), fractions, 0) + 1)[1:]
    assert sizes.sum() >= min_retained_fraction * 6000
    assert_allclose(sizes / sizes.sum(), fractions, atol=0.02)


def test_staggered_groups_lose_few_rows():
    timestamps = (np.arange(200)[:, None] + np.arange(5.0)).ravel()
    sizes = np.bincount(
        partition_rows(make_group_constraints([5] * 200, timestamps=timestamps), THREE_WAY, 0) + 1
    )
    assert sizes[0] <= 20
    assert_allclose(sizes[1:] / sizes[1:].sum(), THREE_WAY, atol=0.01)


@pytest.mark.parametrize(
    ("constraints", "fractions", "code", "values"),
    [
        (
            make_group_constraints([5, 5], column_names={"group": "ward"}),
            THREE_WAY,
            "split-too-few-units",
            {"units": describe_groups(2, "ward")},
        ),
        (
            SplitConstraints(0),
            THREE_WAY,
            "split-too-few-units",
            {"units": Message("units-rows", count=0)},
        ),
        (
            SplitConstraints(9, timestamps=np.zeros(9)),
            THREE_WAY,
            "split-too-few-times",
            {"times": describe_times(1)},
        ),
        (
            SplitConstraints(9, timestamps=np.arange(9.0), gap=4),
            THREE_WAY,
            "split-too-few-times",
            {"gap": 4},
        ),
        (SplitConstraints(9), [0.5, -0.1], "split-weights-invalid", {"fractions": [0.5, -0.1]}),
    ],
)
def test_impossible_partition_is_rejected(constraints, fractions, code, values):
    with raises_code(code, InputError, **values):
        partition_rows(constraints, fractions, 0)
