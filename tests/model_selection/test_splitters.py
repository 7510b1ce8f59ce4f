"""The splitters obey time order, groups and numeric strata."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import sklearn
from message_codes import raises_code
from sklearn.linear_model import Ridge

from unseen.model_selection import (
    GridSearchCV,
    GroupTimeSplit,
    StratifiedNumericKFold,
    TimeSplit,
    cross_val_score,
)

rng = np.random.default_rng(0)
DAYS = rng.integers(0, 30, 200)
X = rng.normal(size=(200, 2))
y = rng.exponential(size=200)
DATES = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS, "D"))


@pytest.mark.parametrize(
    ("time", "gap"),
    [
        (DAYS, 2),
        (DAYS.tolist(), 2),
        (DATES, 2),
        (DATES.dt.date, 2),
        (DATES.to_numpy(), np.timedelta64(48, "h")),
        ("day", timedelta(days=2)),
    ],
)
def test_time_split_keeps_ties_together_and_applies_gap(time, gap):
    splits = list(TimeSplit(3, time=time, gap=gap).split(pd.DataFrame({"day": DATES})))
    assert [DAYS[test].min() - DAYS[train].max() for train, test in splits] == [3, 3, 3]
    for _, test in splits:
        assert np.isin(DAYS, DAYS[test]).sum() == len(test)


def test_time_split_with_column_name_supports_nesting():
    cv = TimeSplit(2, time="day")
    frame = pd.DataFrame({"day": DAYS, "x": X[:, 0]})
    scores = cross_val_score(GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=cv), frame, y, cv=cv)
    assert np.isfinite(scores).tolist() == [True, True]


def test_group_time_split_obeys_groups_and_time():
    groups = np.array(list("abcdefghijklmnopqrst") * 10)
    cv = GroupTimeSplit(3, time=DAYS)
    splits = list(cv.split(X, groups=groups))
    assert len(splits) == cv.get_n_splits() == 3
    for train, test in splits:
        assert DAYS[train].max() < DAYS[test].min()
        assert not set(groups[train]) & set(groups[test])
    with sklearn.config_context(enable_metadata_routing=True):
        assert len(cross_val_score(Ridge(), X, y, cv=cv, params={"groups": groups})) == 3


def test_stratified_numeric_k_fold_spans_target_range():
    test_subsets = [test for _, test in StratifiedNumericKFold(5).split(X, y)]
    assert sorted(np.concatenate(test_subsets)) == list(range(200))
    quartiles = np.argsort(np.argsort(y)) // 50
    assert all(np.ptp(np.bincount(quartiles[test])) <= 2 for test in test_subsets)


@pytest.mark.parametrize(
    ("cv", "target", "code", "values"),
    [
        (StratifiedNumericKFold(), None, "splitter-target-not-numeric", {}),
        (TimeSplit(time="when"), y, "splitter-time-column-missing", {"column": "when"}),
        (
            TimeSplit(time=DAYS[:9]),
            y,
            "split-length-mismatch",
            {"value_count": 9, "row_count": 200},
        ),
        (TimeSplit(time=DAYS.astype(str)), y, "splitter-time-type", {"dtype": "String"}),
        (TimeSplit(50, time=DAYS), y, "forward-folds-too-few-times", {}),
        (GroupTimeSplit(time=DAYS), y, "splitter-groups-missing", {}),
    ],
)
def test_splitter_rejects_invalid_input(cv, target, code, values):
    with raises_code(code, **values):
        list(cv.split(X, target))
