"""Test-set intervals cover the true score, and a small test set is reported as such."""

from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from message_codes import find_messages
from quick_selection import select_quickly
from samples import mixed_table
from scipy.stats import binomtest

from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.holdout_intervals import _compute_bootstrap_bounds, compute_holdout_interval
from unseen.evaluation.metrics import METRICS, TargetValues


@pytest.fixture
def coverage_benchmark(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath / "benchmarks")
    module = import_module("held_out_coverage")
    monkeypatch.setattr(module, "TRUTH_ROWS", 200_000)
    return module


@pytest.mark.parametrize(
    ("metric", "outcome", "sampler_name", "size", "min_coverage"),
    [
        ("rmse", "normal noise", "draw_independent", 20, 93),
        ("rmse", "t(5) noise", "draw_independent", 20, 90),
        ("accuracy", "easy classes", "draw_independent", 20, 93),
        ("auc", "20% positive", "draw_independent", 20, 93),
        ("log_loss", "easy classes", "draw_independent", 20, 93),
        ("rmse", "normal noise", "draw_grouped", 30, 92),
        ("rmse", "normal noise", "draw_autocorrelated", 200, 90),
    ],
)
def test_interval_has_target_coverage_and_bounded_width(
    coverage_benchmark, metric, outcome, sampler_name, size, min_coverage
):
    sampler = getattr(coverage_benchmark, sampler_name)
    if sampler_name == "draw_autocorrelated":
        sampler = partial(sampler, correlation=0.8)
    result = coverage_benchmark.simulate_coverage(metric, outcome, sampler, size, 300)
    assert result.naive_coverage < min_coverage <= result.coverage
    assert result.width < 2


@pytest.mark.parametrize("role", [{"group": "cluster"}, {"time": "cluster", "drop": ["cluster"]}])
def test_study_interval_covers_true_error_with_clustered_noise(role):
    """Most of the noise is common to a cluster, so resampling rows would give low coverage."""
    rng = np.random.default_rng(0)
    cluster = np.arange(800) // 8
    covered_count = 0
    for _ in range(12):
        x = rng.normal(size=800)
        y = x + rng.normal(size=100)[cluster] + rng.normal(0, 0.2, 800)
        table = pd.DataFrame({"x": x, "cluster": cluster, "y": y})
        study = select_quickly(table, split="random", test_size=0.3, **role)
        intercept, value_at_one = study.predict({"x": [0.0, 1.0]})
        slope = value_at_one - intercept
        true_rmse = np.sqrt(1.04 + intercept**2 + (slope - 1) ** 2)
        score = study.test()
        covered_count += score.low <= true_rmse <= score.high
    assert covered_count >= 10


def test_bootstrap_bounds_match_explicit_resampling():
    rng = np.random.default_rng(0)
    losses = rng.normal(size=40) ** 2

    def compute_log_mean_and_error(sample):
        return np.log(sample.mean()), sample.std(ddof=1) / np.sqrt(40) / sample.mean()

    log_mean, standard_error = compute_log_mean_and_error(losses)
    resamples = np.array([compute_log_mean_and_error(rng.choice(losses, 40)) for _ in range(4000)])
    t_statistics = (resamples[:, 0] - log_mean) / resamples[:, 1]
    expected = -np.quantile(t_statistics, [0.975, 0.025]) * standard_error
    actual = _compute_bootstrap_bounds(BlockLosses(losses, np.ones(40)))
    assert actual == pytest.approx(expected, rel=0.15)


def test_single_test_period_has_interval_and_note():
    score = select_quickly(mixed_table().assign(year=np.arange(240) // 48), time="year").test()
    assert score.low < 0.9 * score.value
    assert score.high > 1.1 * score.value
    assert find_messages(score.notes[0])["test-set-few-blocks"].values["block_count"] == 1


def test_perfect_score_has_nonzero_interval_width():
    y = (np.arange(100) < 4).astype(int)
    target = TargetValues.from_arrays(y, None, 1)
    block_ids = np.arange(100)
    exact_low = binomtest(100, 100).proportion_ci().low
    accuracy_interval = compute_holdout_interval(METRICS["accuracy"], target, y, block_ids)
    assert accuracy_interval == pytest.approx((1, exact_low, 1), abs=0.005)
    value, low, high = compute_holdout_interval(METRICS["auc"], target, np.eye(2)[y], block_ids)
    assert value == high == 1
    assert low < 0.85


@pytest.mark.parametrize("metric_name", METRICS)
@pytest.mark.parametrize(("row_count", "block_count"), [(2, 1), (2, 2), (3, 3), (6, 6), (40, 5)])
@pytest.mark.parametrize("noise", [0, 0.9])
def test_interval_is_finite_and_contains_score(metric_name, row_count, block_count, noise):
    metric = METRICS[metric_name]
    rng = np.random.default_rng(0)
    y = np.arange(row_count) % 2
    scores = np.abs(y - noise * rng.random(row_count))
    predictions_by_type = {"values": scores, "labels": scores.round()}
    predictions = predictions_by_type.get(metric.prediction_type, np.c_[1 - scores, scores])
    target = TargetValues.from_arrays(y, rng.uniform(1, 3, row_count), 1)
    block_ids = np.arange(row_count) % block_count
    value, low, high = compute_holdout_interval(metric, target, predictions, block_ids, True)
    assert np.isfinite([low, high]).all()
    assert low - 1e-12 <= value <= high + 1e-12
    if metric.is_bounded:
        assert 0 <= low < high <= 1


@pytest.mark.parametrize(
    ("options", "expected_code", "expected_values"),
    [
        ({"test_size": 10}, "test-set-few-rows", {"row_count": 10}),
        ({"group": "who", "test_size": 0.25}, "test-set-few-blocks", {"block_count": 3}),
        (
            {"target": "rare", "models": ["baseline"], "test_size": 0.2},
            "test-set-rare-class",
            {"row_count": 2},
        ),
        ({}, None, None),
    ],
)
def test_small_test_set_is_reported(options, expected_code, expected_values):
    table = mixed_table().assign(who=np.arange(240) // 20, rare=np.arange(240) % 24 == 0)
    study = select_quickly(table, split="random", **options)
    score = study.test()
    is_too_small = expected_code is not None
    assert score.too_small == is_too_small
    assert ("test-set-too-small" in find_messages(repr(study))) == is_too_small
    if is_too_small:
        messages = find_messages(score.notes[0])
        assert expected_values.items() <= messages[expected_code].values.items()
