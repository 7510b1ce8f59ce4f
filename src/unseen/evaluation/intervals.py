"""95% confidence intervals for a mean loss."""

import numpy as np
from scipy.special import stdtrit

from unseen._typing import FloatArray
from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.metrics import Metric

_MAX_RELATIVE_ERROR = 10


def compute_score_interval(
    metric: Metric, losses: BlockLosses, inflation: float = 1
) -> tuple[float, float, float]:
    """Return one model's score with its lower and upper bounds, in the metric's units.

    `losses` has shape (n_blocks,). `inflation` multiplies its standard error.
    """
    loss = max(float(losses.means), 0)
    standard_error = float(losses.standard_errors) * inflation
    t_quantile = compute_t_quantile(losses.block_count)
    if metric.is_bounded:
        # The effective sample size is the number of independent rows with this standard error.
        if standard_error > 1e-12 and 0 < loss < 1:
            effective_size = loss * (1 - loss) / standard_error**2
        else:
            effective_size = losses.block_count / inflation**2
        bounds = _compute_wilson_bounds(loss, effective_size, t_quantile)
    else:
        # Losses are skewed, and the logarithm of their mean is much less so.
        relative_error = min(standard_error / loss, _MAX_RELATIVE_ERROR) if loss else 0
        bounds = loss * np.exp(np.array([-t_quantile, t_quantile]) * relative_error)
    low, high = sorted(metric.convert_to_score(bounds).tolist())
    return float(metric.convert_to_score(loss)), low, high


def compute_t_quantile(sample_size: float) -> float:
    """Return the 97.5% quantile of Student's t for the mean of `sample_size` observations."""
    return float(stdtrit(max(sample_size - 1, 1), 0.975))


def _compute_wilson_bounds(proportion: float, sample_size: float, quantile: float) -> FloatArray:
    shrinkage = quantile**2 / sample_size
    half_width = np.sqrt(max(shrinkage * proportion * (1 - proportion), 0) + shrinkage**2 / 4)
    center = proportion + shrinkage / 2
    return np.clip((center + np.array([-half_width, half_width])) / (1 + shrinkage), 0, 1)
