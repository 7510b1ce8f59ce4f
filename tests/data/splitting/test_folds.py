import numpy as np
import pytest
from data.splitting.split_helpers import (
    SEEDS,
    assert_valid_folds,
    describe_groups,
    describe_times,
    draw_constraints,
    get_validation_sizes,
    make_class_constraints,
    make_group_constraints,
    make_panel_constraints,
)
from hypothesis import given
from hypothesis import strategies as st
from message_codes import raises_code
from numpy.testing import assert_array_equal

from unseen.data.splitting import Folds, SplitConstraints, make_folds
from unseen.exceptions import InputError
from unseen.messages import Message


def assert_folds_equal(folds, expected_folds):
    for fold, expected in zip(folds, expected_folds, strict=True):
        assert_array_equal(fold.train_indices, expected.train_indices)
        assert_array_equal(fold.validation_indices, expected.validation_indices)


@given(draw_constraints(), st.sampled_from(["auto", "holdout", "loo", 2, 3, 7]), SEEDS)
def test_folds_are_valid_reproducible_and_train_on_every_class(constraints, cv, seed):
    folds = make_folds(constraints, cv, seed=seed)
    assert_valid_folds(constraints, folds)
    assert_folds_equal(folds, make_folds(constraints, cv, seed=seed))
    for code in range(len(constraints.classes or ())):
        if len(np.unique(constraints.unit_codes[constraints.target == code])) > 1:
            assert all(code in constraints.target[fold.train_indices] for fold in folds)


@given(draw_constraints(is_temporal=True), st.sampled_from(["auto", "holdout", 2, 3]), SEEDS)
def test_temporal_folds_are_valid(constraints, cv, seed):
    folds = make_folds(constraints, cv, seed=seed)
    assert folds.scheme == ("holdout" if cv == "holdout" else "forward")
    assert_valid_folds(constraints, folds)


@given(
    draw_constraints() | draw_constraints(is_temporal=True), st.sampled_from(["auto", "holdout", 3])
)
def test_folds_round_trip_through_arrays(constraints, cv):
    folds = make_folds(constraints, cv)
    arrays = folds.to_arrays()
    assert {array.shape for array in arrays.values()} == {(constraints.row_count,)}
    assert_folds_equal(folds, Folds.from_arrays(arrays, scheme=folds.scheme, reason=folds.reason))


@given(draw_constraints() | draw_constraints(is_temporal=True), SEEDS)
def test_nested_folds_are_valid(constraints, seed):
    inner = constraints.take_rows(make_folds(constraints, 3, seed=seed)[-1].train_indices)
    assert_valid_folds(inner, make_folds(inner, seed=seed, allow_singleton_classes=True))


# Very large groups can leave only one way to balance the folds.
@given(
    draw_constraints().filter(
        lambda constraints: constraints.unit_sizes.max() < constraints.row_count / 6
    )
)
def test_seeds_and_repeats_change_folds(constraints):
    def get_validation_sets(folds):
        return {frozenset(fold.validation_indices.tolist()) for fold in folds}

    sets_by_seed = [get_validation_sets(make_folds(constraints, 3, seed=seed)) for seed in range(4)]
    assert len(set().union(*sets_by_seed)) > 3
    assert len(get_validation_sets(make_folds(constraints, 3, repeats=4))) > 3


@given(st.lists(st.integers(2, 60), min_size=2, max_size=6), st.integers(2, 4), SEEDS)
def test_ungrouped_folds_balance_sizes_and_classes(class_sizes, fold_count, seed):
    codes = np.repeat(np.arange(len(class_sizes)), class_sizes)
    folds = make_folds(make_class_constraints(codes), fold_count, seed=seed)
    assert np.ptp(get_validation_sizes(folds)) <= 1
    class_counts = [
        np.bincount(codes[fold.validation_indices], minlength=len(class_sizes)) for fold in folds
    ]
    assert np.ptp(class_counts, axis=0).max() <= 1


@given(SEEDS)
def test_groups_of_rare_class_are_balanced_across_folds(seed):
    groups = np.repeat(np.arange(100), np.arange(100) % 4 + 3)
    folds = make_folds(make_class_constraints((groups < 10) * 1, groups=groups), 5, seed=seed)
    assert [len(set(groups[fold.validation_indices]) & set(range(10))) for fold in folds] == [2] * 5
    assert np.ptp(get_validation_sizes(folds)) <= 1


def test_six_groups_allow_three_outer_and_two_inner_folds():
    constraints = make_group_constraints([4] * 6, target=np.arange(24.0))
    outer = make_folds(constraints, 3)
    assert_valid_folds(constraints, outer)
    for train_indices, _ in outer:
        inner = make_folds(constraints.take_rows(train_indices), 2)
        assert_valid_folds(constraints.take_rows(train_indices), inner)
        assert get_validation_sizes(inner).tolist() == [8, 8]


def test_unequal_groups_leave_no_fold_empty():
    sizes = np.sort(
        get_validation_sizes(make_folds(make_group_constraints([1000, 300] + [1] * 40), 10))
    )
    assert sizes.tolist() == [5] * 8 + [300, 1000]


@given(st.permutations([1, 1, 1, 2, 2, 2, 3, 3, 3, 3]))
def test_forward_folds_cut_between_dates_for_any_row_order(dates):
    timestamps = np.array(dates, dtype=float)
    folds = make_folds(SplitConstraints(10, timestamps=timestamps))
    periods = [(set(timestamps[train]), set(timestamps[validation])) for train, validation in folds]
    assert periods == [({1}, {2}), ({1, 2}, {3})]


def test_forward_folds_do_not_validate_first_period():
    folds = make_folds(SplitConstraints(12, timestamps=np.arange(12.0)), 3)
    assert folds.labels[0].tolist() == [-1] * 3 + [0] * 3 + [1] * 3 + [2] * 3
    assert [len(fold.train_indices) for fold in folds] == [3, 6, 9]


def test_panel_folds_validate_every_group():
    constraints = make_panel_constraints(30, 60)
    folds = make_folds(constraints, 5)
    assert_valid_folds(constraints, folds)
    assert get_validation_sizes(folds).tolist() == [100] * 5
    assert len(np.unique(constraints.groups[folds.labels[0] >= 0])) == 30


@given(SEEDS)
def test_panel_folds_train_on_class_present_in_two_groups(seed):
    groups = np.repeat(np.arange(12), 12)
    timestamps = np.tile(np.arange(12.0), 12) + 3 * (groups < 2)
    constraints = make_class_constraints((groups < 2) * 1, groups=groups, timestamps=timestamps)
    for cv in (2, "holdout"):
        assert all(
            constraints.target[train_indices].any()
            for train_indices, _ in make_folds(constraints, cv, seed=seed)
        )


def test_duplicates_at_different_times_stay_in_one_subset():
    constraints = SplitConstraints(
        60, timestamps=np.arange(60.0), duplicate_codes=np.arange(60) % 50
    )
    assert_valid_folds(constraints, make_folds(constraints, 5))


def test_leave_one_out_indices_are_computed_on_demand():
    folds = make_folds(SplitConstraints(200_000), "loo")
    assert (len(folds), folds.is_row_wise_loo) == (200_000, True)
    assert folds[-2].validation_indices.tolist() == [199_998]
    assert make_folds(
        SplitConstraints(3, duplicate_codes=np.array([7, 2, 5])), "loo"
    ).is_row_wise_loo
    by_group = make_folds(make_group_constraints([2, 1, 3]), "loo")
    assert (get_validation_sizes(by_group).tolist(), by_group.is_row_wise_loo) == ([2, 1, 3], False)


@pytest.mark.parametrize(
    ("constraints", "loo_is_cheap", "expected"),
    [
        (SplitConstraints(10, np.arange(10.0)), True, ("loo", 10, 1)),
        (SplitConstraints(50, np.arange(50.0)), False, ("kfold", 10, 3)),
        (make_class_constraints([0] * 46 + [1] * 4), True, ("kfold", 4, 3)),
        (SplitConstraints(100), True, ("kfold", 10, 1)),
        (make_group_constraints([50] * 4), False, ("kfold", 4, 1)),
        (SplitConstraints(50_000), False, ("kfold", 5, 1)),
        (SplitConstraints(200_000), False, ("kfold", 3, 1)),
        (SplitConstraints(500_000), False, ("holdout", 1, 1)),
        (make_group_constraints([10_000] * 50), False, ("kfold", 5, 1)),
        (SplitConstraints(50, timestamps=np.arange(50.0)), True, ("forward", 5, 1)),
    ],
)
def test_default_scheme_depends_on_table_size(constraints, loo_is_cheap, expected):
    folds = make_folds(constraints, loo_is_cheap=loo_is_cheap)
    assert (folds.scheme, folds.folds_per_repeat, folds.repeat_count) == expected


def test_reason_gives_design_and_rationale():
    constraints = make_group_constraints(
        [50] * 4, target=np.arange(200.0), column_names={"group": "ward"}
    )
    reason = make_folds(constraints).reason
    design = reason.values["design"].values
    assert (design["scheme"], design["fold_count"]) == ("kfold", 4)
    assert design["is_stratified"]
    assert design["is_grouped"]
    rationale = reason.values["rationale"]
    assert rationale.code == "folds-limited-by-units"
    assert rationale.values["units"] == describe_groups(4, "ward")


def test_rationale_parameter_replaces_default_rationale():
    constraints = SplitConstraints(20)
    assert make_folds(constraints, 4).reason.values["rationale"].code == "folds-as-requested"
    rationale = Message("folds-limited-by-budget")
    assert make_folds(constraints, 4, rationale=rationale).reason.values["rationale"] is rationale


FOUR_DAYS = SplitConstraints(8, timestamps=np.arange(8.0) // 2, column_names={"time": "day"})


@pytest.mark.parametrize(
    ("constraints", "options", "code", "values"),
    [
        (
            SplitConstraints(4),
            {"cv": 5},
            "folds-exceed-units",
            {"units": Message("units-rows", count=4), "max_folds": 4},
        ),
        (
            make_group_constraints([9, 9], column_names={"group": "ward"}),
            {"cv": 3},
            "folds-exceed-units",
            {"units": describe_groups(2, "ward")},
        ),
        (
            make_group_constraints([9]),
            {},
            "validation-too-few-units",
            {"units": describe_groups(1), "is_grouped": True},
        ),
        (
            SplitConstraints(0),
            {},
            "validation-too-few-units",
            {"units": Message("units-rows", count=0)},
        ),
        (
            FOUR_DAYS,
            {"cv": 5},
            "forward-folds-too-few-times",
            {"times": describe_times(4, "day"), "max_folds": 3},
        ),
        (FOUR_DAYS, {"cv": "loo"}, "loo-with-time-order", {"column": "day"}),
        (FOUR_DAYS, {"repeats": 2}, "repeats-with-time-order", {"repeats": 2}),
        (
            SplitConstraints(8, timestamps=np.arange(8.0), gap=7),
            {},
            "forward-folds-too-few-times",
            {"gap": 7},
        ),
        (SplitConstraints(9), {"cv": "loo", "repeats": 2}, "repeats-with-loo", {"repeats": 2}),
        (SplitConstraints(9), {"cv": 1}, "fold-scheme-invalid", {"cv": 1}),
        (SplitConstraints(9), {"cv": "ten"}, "fold-scheme-invalid", {"cv": "ten"}),
        (SplitConstraints(9), {"repeats": 0}, "fold-repeats-invalid", {"repeats": 0}),
        (
            SplitConstraints(9),
            {"cv": "holdout", "holdout_fraction": 1},
            "holdout-fraction-invalid",
            {"fraction": 1},
        ),
        (
            SplitConstraints(
                5, np.array([0.0, 0, 0, 0, 1]), ("fine", "fraud"), column_names={"target": "label"}
            ),
            {},
            "folds-singleton-class",
            {"class_name": "fraud", "column": "label"},
        ),
    ],
)
def test_impossible_folds_are_rejected(constraints, options, code, values):
    with raises_code(code, InputError, **values):
        make_folds(constraints, **options)
