"""Paired differences have the right sign, units and coverage."""

import numpy as np
import pytest
from scipy.signal import lfilter

from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.metrics import METRICS
from unseen.evaluation.paired_difference import compute_paired_difference


def sum_by_block(row_losses, block_size=1):
    row_count = len(row_losses)
    block_ids = np.arange(row_count) // block_size
    return BlockLosses.from_row_losses(row_losses, np.ones(row_count), block_ids)


@pytest.mark.parametrize(("metric", "expected"), [("rmse", 0.2), ("mse", 0.16), ("auc", 0.16)])
def test_worse_model_has_positive_difference_in_metric_units(metric, expected):
    worse, better = sum_by_block(np.full(10, 0.25)), sum_by_block(np.full(10, 0.09))
    result = compute_paired_difference(METRICS[metric], worse, better)
    assert result == pytest.approx((expected,) * 3)


def test_interval_covers_true_rmse_difference_with_groups():
    rng = np.random.default_rng(0)
    covered_count = 0
    for _ in range(300):
        errors = np.repeat(rng.normal(size=(2, 40)), 10, axis=1) * [[3], [2]]
        losses = [sum_by_block(row_errors**2, 10) for row_errors in errors]
        _, low, high = compute_paired_difference(METRICS["rmse"], *losses)
        covered_count += low <= 1 <= high
        assert high - low < 4
    assert covered_count >= 285


def test_autocorrelated_periods_widen_interval():
    noise = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=20))
    losses = sum_by_block(20 + noise), sum_by_block(np.full(20, 20.0))
    independent = compute_paired_difference(METRICS["mae"], *losses)
    temporal = compute_paired_difference(METRICS["mae"], *losses, in_time=True)
    assert temporal.high - temporal.low > 1.5 * (independent.high - independent.low)
