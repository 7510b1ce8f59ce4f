"""Prediction intervals cover new rows, adapt to them, and obey groups and time."""

import numpy as np
import polars as pl
import pytest
from message_codes import raises_code
from quick_selection import select_quickly

import unseen
from unseen.data.splitting import SplitConstraints
from unseen.evaluation.conformal import ConformalCalibration, make_calibration_folds


def make_skewed_table(seed, row_count):
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 5, row_count)
    is_noisy = rng.random(row_count) < 0.5
    noise = (rng.exponential(size=row_count) - 1) * x * np.where(is_noisy, 2, 0.5)
    return pl.DataFrame({"x": x, "kind": np.where(is_noisy, "noisy", "exact"), "y": 4 * x + noise})


def test_intervals_cover_each_subset_and_adapt_to_the_row(tmp_path):
    study = select_quickly(make_skewed_table(0, 3000), study=tmp_path / "study")
    new = make_skewed_table(1, 6000)
    bounds = study.predict_interval(new)
    lower, upper = bounds.T
    y, predictions = new["y"].to_numpy(), study.predict(new)
    is_covered = (lower <= y) & (y <= upper)
    is_noisy = (new["kind"] == "noisy").to_numpy()
    assert 0.87 < is_covered.mean() < 0.93
    for rows in [*np.array_split(np.argsort(predictions), 3), is_noisy]:
        assert is_covered[rows].mean() > 0.85
    assert np.mean((upper - lower)[is_noisy]) > 2.5 * np.mean((upper - lower)[~is_noisy])
    assert np.mean(upper - predictions) > 1.1 * np.mean(predictions - lower)

    narrow_lower, narrow_upper = study.predict_interval(new, level=0.5).T
    assert (np.diff([lower, narrow_lower, predictions, narrow_upper, upper], axis=0) >= 0).all()
    ((table, _),) = unseen.load(tmp_path / "study").predict_in_pieces(new, interval=0.9)
    np.testing.assert_allclose(table.select("lower", "upper").to_numpy(), bounds)
    unknown = {"x": [None, 2.0], "kind": ["other", None]}
    assert np.isfinite(study.predict_interval(unknown)).all()


def test_intervals_cover_new_groups():
    coverages = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        groups = np.repeat(np.arange(30), 20)
        X, y = rng.normal(size=(30, 2))[groups], rng.normal(size=30)[groups]
        constraints = SplitConstraints(600, groups=groups)
        calibration = ConformalCalibration(X, y, np.zeros(600), np.ones(600), constraints)
        lower, upper = calibration.predict_bounds(rng.normal(size=(500, 2)), np.zeros(500), 0.9).T
        new_y = rng.normal(size=500)
        coverages.append(np.mean((lower <= new_y) & (new_y <= upper)))
    assert 0.87 < np.mean(coverages) < 0.97


def test_calibration_folds_train_on_earlier_rows_and_leave_the_gap():
    timestamps = np.random.default_rng(0).integers(50, size=300).astype(float)
    folds = make_calibration_folds(SplitConstraints(300, timestamps=timestamps, gap=3))
    assert len(folds) == 4
    for train, validation in folds:
        assert timestamps[train].max() + 3 < timestamps[validation].min()


@pytest.mark.parametrize("groups", [None, np.zeros(50, dtype=int)])
def test_exact_predictions_give_zero_width(groups):
    y = np.arange(50.0)
    constraints = SplitConstraints(50, groups=groups)
    calibration = ConformalCalibration(y[:, None], y, y, np.ones(50), constraints)
    np.testing.assert_array_equal(calibration.predict_bounds(y[:, None], y, 0.9).T, [y, y])


def test_invalid_requests_are_refused():
    table = make_skewed_table(0, 80)
    study = select_quickly(table)
    for level in (0, 1, 90, float("nan"), "0.9"):
        with raises_code("interval-level-invalid"):
            study.predict_interval(table, level)
    with raises_code("interval-too-few-rows", minimum=999):
        study.predict_interval(table, 0.999)
    classifier = unseen.select(table, target="kind", models=["logistic"], degrees=[1], cv=2)
    with raises_code("interval-needs-regression"):
        classifier.predict_interval(table)
