"""Extrapolation of the learning curve to more rows."""

import numpy as np

from unseen._typing import FloatArray
from unseen.diagnostics.bias_variance.learning_curve import LearningPoint
from unseen.evaluation.metrics import Metric
from unseen.results import Estimate, Forecast

# Bounds on the gain from doubling the rows, relative to the gain from the previous doubling.
_MIN_SLOPE_RATIO = 0.4
_MAX_SLOPE_RATIO = 1.0
# The uncertainty of the extrapolation, relative to the gain and to the loss.
_GAIN_UNCERTAINTY = 0.75
_LOSS_UNCERTAINTY = 0.02


def forecast_score(
    metric: Metric,
    points: list[LearningPoint],
    estimate: Estimate,
    row_count: int,
    variance_gain: float,
    has_time: bool,
) -> Forecast | None:
    """Extrapolate `estimate` to `row_count` rows, and widen its interval accordingly.

    Parameters
    ----------
    metric : Metric
    points : list of LearningPoint
    estimate : Estimate
    row_count : int
    variance_gain : float
        The fraction of the loss that lower variance removes. It is a lower bound on the gain,
        however noisy the curve is.
    has_time : bool
        If true, `variance_gain` is also an upper bound. A short history also misses seasons, and
        the gain from adding them does not continue.

    Returns
    -------
    Forecast or None
        None if the curve cannot be extrapolated.
    """
    variance_log_gain = -np.log1p(-variance_gain)
    curve_log_gain = _extrapolate_log_gain(points, row_count / points[-1].train_size)
    log_gain = max(curve_log_gain, variance_log_gain)
    if not np.isfinite(log_gain):
        return None
    uncertainty = np.hypot(_GAIN_UNCERTAINTY * log_gain, _LOSS_UNCERTAINTY)
    if has_time:
        log_gain = variance_log_gain
    scores = (estimate["low"], estimate["value"], estimate["high"])
    low, current_loss, high = sorted(_convert_to_loss(metric, score) for score in scores)
    loss = current_loss * np.exp(-log_gain)
    if current_loss > 0:
        low = loss * np.exp(-np.hypot(np.log(current_loss / low), uncertainty)) if low > 0 else 0.0
        high = loss * np.exp(np.hypot(np.log(high / current_loss), uncertainty))
    if metric.is_bounded:
        high = min(high, 1)
    low_score, high_score = sorted(metric.convert_to_score(np.array([low, high])).tolist())
    return Forecast(
        rows=row_count,
        value=float(metric.convert_to_score(loss)),
        low=low_score,
        high=high_score,
        gain=float(1 - np.exp(-log_gain)),
    )


def _convert_to_loss(metric: Metric, score: float) -> float:
    if metric.score_transform == "root":
        return score**2
    return 1 - score if metric.higher_is_better else score


def _extrapolate_log_gain(points: list[LearningPoint], growth_factor: float) -> float:
    """Return the decrease in log(loss) when the rows grow by `growth_factor`; inf if unknown."""
    train_sizes, train_losses, validation_losses = np.array(points).T
    if not (validation_losses > 0).all():
        return 0.0
    # Least squares with leverage h has a training loss of s(1 - h) and a validation loss of
    # s / (1 - h), and h is inversely proportional to the rows. No model converges faster.
    loss_ratio = np.nan_to_num(train_losses[-1] / validation_losses[-1])
    leverage_complement = np.sqrt(np.clip(loss_ratio, 0, 1))
    max_log_gain = np.log((1 - (1 - leverage_complement) / growth_factor) / leverage_complement)
    if len(points) == 1:
        return float(max_log_gain)
    *earlier_slopes, last_slope = _compute_log_log_slopes(train_sizes, validation_losses)
    slope_ratio = _MIN_SLOPE_RATIO
    if earlier_slopes and earlier_slopes[-1] > 0:
        slope_ratio = np.clip(last_slope / earlier_slopes[-1], _MIN_SLOPE_RATIO, _MAX_SLOPE_RATIO)
    # A fixed penalty has less effect with more rows, so the training loss can also decrease.
    train_slope = np.nan_to_num(_compute_log_log_slopes(train_sizes, train_losses)[-1])
    max_log_gain += train_slope * np.log(growth_factor)
    return float(min(last_slope * slope_ratio * np.log(growth_factor), max_log_gain))


def _compute_log_log_slopes(train_sizes: FloatArray, losses: FloatArray) -> FloatArray:
    """Return the rate at which the loss decreases in each segment, clipped at 0."""
    return np.maximum(-np.diff(np.log(losses)) / np.diff(np.log(train_sizes)), 0)
