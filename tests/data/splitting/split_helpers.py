"""Constraints for the tests of splits, and the assertions that every split must pass."""

import numpy as np
from hypothesis import strategies as st

from unseen.data.splitting import SplitConstraints
from unseen.messages import Message

SEEDS = st.integers(-(2**40), 2**70)


def make_class_constraints(class_codes, **fields):
    class_codes = np.asarray(class_codes)
    classes = tuple(f"class {code}" for code in range(class_codes.max() + 1))
    return SplitConstraints(len(class_codes), class_codes.astype(float), classes, **fields)


def make_group_constraints(group_sizes, **fields):
    groups = np.repeat(np.arange(len(group_sizes)), group_sizes)
    return SplitConstraints(len(groups), groups=groups, **fields)


def make_panel_constraints(group_count, time_count, **fields):
    timestamps = np.tile(np.arange(float(time_count)), group_count)
    return make_group_constraints([time_count] * group_count, timestamps=timestamps, **fields)


@st.composite
def draw_constraints(draw, is_temporal=False):
    """Draw any combination of target, unequal groups and duplicates, with at least 8 units."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    group_count = draw(st.integers(12, 60))
    sizes_by_grouping = {
        "none": np.ones(group_count, dtype=int),
        "equal": np.full(group_count, 4),
        "unequal": np.minimum(rng.zipf(1.6, group_count), 80),
    }
    grouping = draw(st.sampled_from(list(sizes_by_grouping)))
    groups = rng.permutation(np.repeat(np.arange(group_count), sizes_by_grouping[grouping]))
    row_count = len(groups)
    fields = {}
    if grouping != "none":
        fields["groups"] = groups
    if draw(st.booleans()):
        duplicate_codes = np.arange(row_count)
        duplicate_codes[rng.integers(row_count, size=3)] = rng.integers(row_count, size=3)
        fields["duplicate_codes"] = duplicate_codes
    if is_temporal:
        group_duration = draw(st.sampled_from([1, 4, 60]))
        group_starts = rng.permutation(group_count)[groups]
        fields["timestamps"] = (group_starts + rng.integers(group_duration, size=row_count)) * 1.0
        fields["gap"] = draw(st.sampled_from([0, 1]))
    target_type = draw(st.sampled_from(["none", "numbers", "classes"]))
    if target_type == "classes":
        codes = np.append([0, 0, 1, 1, 2, 2], rng.choice(3, row_count - 6, p=[0.8, 0.17, 0.03]))
        return make_class_constraints(rng.permutation(codes), **fields)
    target = rng.normal(size=row_count) if target_type == "numbers" else None
    return SplitConstraints(row_count, target, **fields)


def assert_disjoint_and_ordered(constraints, earlier_indices, later_indices):
    """Assert that both sets have rows, share no row, group or duplicate, and are in time order."""
    assert len(earlier_indices)
    assert len(later_indices)
    for codes in (
        np.arange(constraints.row_count),
        constraints.groups,
        constraints.duplicate_codes,
    ):
        if codes is not None:
            assert not np.isin(codes[earlier_indices], codes[later_indices]).any()
    if (timestamps := constraints.timestamps) is not None:
        assert timestamps[earlier_indices].max() < timestamps[later_indices].min() - constraints.gap


def assert_valid_folds(constraints, folds):
    """Assert that each fold respects `constraints`, and that no repeat validates a row twice."""
    for train_indices, validation_indices in folds:
        assert_disjoint_and_ordered(constraints, train_indices, validation_indices)
        assert (np.diff(train_indices) > 0).all()
        assert (np.diff(validation_indices) > 0).all()
    for start in range(0, len(folds), folds.folds_per_repeat):
        repeat = folds[start : start + folds.folds_per_repeat]
        validated = np.concatenate([fold.validation_indices for fold in repeat])
        assert len(np.unique(validated)) == len(validated)
        if folds.scheme in ("kfold", "loo"):
            assert len(validated) == constraints.row_count


def get_validation_sizes(folds):
    return np.array([len(fold.validation_indices) for fold in folds])


def describe_groups(count, column=None):
    """Return the expected result of `SplitConstraints.describe_units` for unmerged groups."""
    return Message("units-groups", count=count, column=column, is_merged=False)


def describe_times(count, column=None):
    """Return the expected result of `Timeline.describe_times` with no gap and no groups."""
    return Message("units-timestamps", count=count, column=column, gap=0, units=None)
