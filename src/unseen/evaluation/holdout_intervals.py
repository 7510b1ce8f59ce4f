"""A fixed model's score on held-out rows, with a 95% confidence interval."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.special import betaincinv, expit, logit

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting.deterministic_random import draw_permutation, draw_uniform
from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.intervals import compute_score_interval, compute_t_quantile
from unseen.evaluation.metrics import Metric, TargetValues

_RESAMPLE_COUNT = 999
_MAX_BOOTSTRAP_BLOCKS = 200
# The bootstrap of a few blocks can give an arbitrarily wide interval.
_MAX_LOG_OFFSET = 3.0
_MAX_AUTOCORRELATION = 0.7


def compute_holdout_interval(
    metric: Metric,
    target: TargetValues,
    predictions: FloatArray,
    block_ids: IntArray,
    in_time: bool = False,
) -> tuple[float, float, float] | None:
    """Score `predictions`, and bound the score.

    Each bound is the most extreme of several methods': closed forms miss skewness, and the
    bootstrap misses a tail that a small sample does not contain.

    Parameters
    ----------
    metric : Metric
    target : TargetValues
        The held-out targets and their weights.
    predictions : ndarray of shape (n_rows,) or (n_rows, n_classes)
        Of the type that `metric` requires.
    block_ids : ndarray of shape (n_rows,)
        Each row's group or period.
    in_time : bool, default=False
        Whether the blocks are consecutive periods, which may be autocorrelated.

    Returns
    -------
    (score, low, high) or None
        None if the metric is undefined on these rows.
    """
    row_losses = metric.compute_row_losses(target, predictions[None])[0]
    if not np.isfinite(row_losses).all():
        return None
    if not np.ptp(block_ids):  # One block has no variance, so each row becomes a block.
        block_ids = np.arange(len(block_ids))
        in_time = False
    losses = BlockLosses.from_row_losses(row_losses, target.sample_weight, block_ids)
    inflation = compute_autocorrelation_inflation(losses) if in_time else 1.0
    score, *score_bounds = compute_score_interval(metric, losses, inflation)

    if metric.is_bounded:
        # The denominator of precision is the predicted class, and of the others the true class.
        counted = replace(target, y=predictions) if metric.name == "precision" else target
        loss_bounds = _compute_proportion_bounds(metric, counted, block_ids, losses, inflation)
    else:
        log_offsets = np.append(
            _compute_bootstrap_bounds(losses), _compute_bonett_bounds(losses, len(row_losses))
        )
        log_offsets = np.clip(log_offsets * inflation, -_MAX_LOG_OFFSET, _MAX_LOG_OFFSET)
        loss_bounds = max(float(losses.means), 0) * np.exp(log_offsets)
    if metric.prediction_type == "probabilities":
        rare_error_bound = _compute_rare_error_bound(metric, target, predictions, losses)
        loss_bounds = np.append(loss_bounds, rare_error_bound)
    score_bounds += metric.convert_to_score(loss_bounds).tolist()
    return score, min(score_bounds), max(score_bounds)


def _compute_bootstrap_bounds(losses: BlockLosses) -> FloatArray:
    """Return the studentized bootstrap's bounds, as offsets from the log of the mean loss."""
    loss = float(losses.means)
    standard_error = float(losses.standard_errors)
    if losses.block_count < 3 or loss <= 0 or standard_error <= 1e-12 * loss:
        return np.zeros(2)
    order = draw_permutation(losses.block_count, seed=0)  # Rows arrive sorted by the target.
    normalized = BlockLosses(losses.sums[order] / loss, losses.weights[order])
    normalized = normalized.merge_blocks(_MAX_BOOTSTRAP_BLOCKS)
    sums = normalized.sums
    weights = normalized.weights
    block_count = normalized.block_count

    block_moments = np.array([sums, weights, sums**2, sums * weights, weights**2])
    resampled_moments = block_moments @ _draw_bootstrap_counts(block_count).T
    loss_totals, weight_totals, loss_squares, cross_products, weight_squares = resampled_moments
    loss_totals = np.maximum(loss_totals, 1e-12)
    means = loss_totals / weight_totals
    squared_deviations = loss_squares - 2 * means * cross_products + means**2 * weight_squares
    total_variances = squared_deviations * block_count / (block_count - 1)
    t_statistics = np.log(means) * loss_totals / np.sqrt(np.maximum(total_variances, 1e-24))
    return -np.quantile(t_statistics, [0.975, 0.025]) * standard_error / loss


@lru_cache(maxsize=4)
def _draw_bootstrap_counts(block_count: int) -> FloatArray:
    """Return how often each resample contains each block, shape (n_resamples, n_blocks)."""
    uniforms = draw_uniform(_RESAMPLE_COUNT * block_count, seed=0)
    drawn_blocks = (uniforms * block_count).astype(np.intp).reshape(-1, block_count)
    flat_indices = drawn_blocks + block_count * np.arange(_RESAMPLE_COUNT)[:, None]
    counts = np.bincount(flat_indices.ravel(), minlength=drawn_blocks.size)
    return counts.reshape(drawn_blocks.shape).astype(float)


def _compute_bonett_bounds(losses: BlockLosses, row_count: int) -> FloatArray:
    """Return Bonett's bounds as log offsets. They shift upwards, as few losses miss the tail."""
    loss = float(losses.means)
    if losses.block_count < 5 or loss <= 0:
        return np.zeros(2)
    # A block of many rows contains more of the tail than a single row does.
    effective_size = np.sqrt(losses.block_count * row_count)
    small_sample_factor = effective_size / (effective_size - 1.96)
    log_variance = (losses.standard_errors / loss) ** 2 + 3 / effective_size / (effective_size - 1)
    log_error = small_sample_factor * np.sqrt(log_variance)
    t_quantile = compute_t_quantile(losses.block_count)
    return np.log(small_sample_factor) + np.array([-t_quantile, t_quantile]) * log_error


def _compute_proportion_bounds(
    metric: Metric, target: TargetValues, block_ids: IntArray, losses: BlockLosses, inflation: float
) -> FloatArray:
    """Return loss bounds that allow for few errors, and for few rows of a scored class."""
    loss = float(np.clip(losses.means, 0, 1))
    standard_error = float(losses.standard_errors) * inflation
    effective_size: float = losses.block_count
    if metric.name != "accuracy":
        uses_all_classes = metric.name in ("auc", "balanced_accuracy")
        classes = np.unique(target.y) if uses_all_classes else target.get_scored_classes()
        class_blocks = [block_ids[target.y == class_code] for class_code in classes]
        row_counts = np.maximum([len(ids) for ids in class_blocks], 1)
        block_counts = np.maximum([len(np.unique(ids)) for ids in class_blocks], 1)
        effective_size = min(effective_size, len(block_counts) ** 2 / np.sum(1 / block_counts))
        if uses_all_classes and standard_error:
            # The sample variance of a class with few rows may be zero.
            extra_variance = loss * (1 - loss) * np.sum(1 / (row_counts * block_counts))
            standard_error = np.sqrt(standard_error**2 + extra_variance)
    if standard_error < 1e-12 or not 0 < loss < 1:
        return _compute_clopper_pearson_bounds(loss * effective_size, effective_size)
    t_quantile = compute_t_quantile(effective_size)
    offsets = np.array([-t_quantile, t_quantile]) * standard_error / (loss * (1 - loss))
    return expit(logit(loss) + offsets)


def _compute_clopper_pearson_bounds(error_count: float, sample_size: float) -> FloatArray:
    correct_count = sample_size - error_count
    low = betaincinv(error_count, correct_count + 1, 0.025) if error_count > 1e-9 else 0
    high = betaincinv(error_count + 1, correct_count, 0.975) if correct_count > 1e-9 else 1
    return np.array([low, high])


def _compute_rare_error_bound(
    metric: Metric, target: TargetValues, probabilities: FloatArray, losses: BlockLosses
) -> float:
    """Return the log loss or the Brier score after adding two confident errors.

    Such errors are rare and dominate the loss, and a small sample may contain none.
    """
    loss = float(losses.means)
    error_probabilities = np.maximum(1 - probabilities.max(axis=1), np.finfo(float).eps)
    if metric.name == "brier":
        error_losses = (1 - error_probabilities) ** 2 * (1 if probabilities.shape[1] == 2 else 2)
    else:
        error_losses = -np.log(error_probabilities)
    loss_per_error = float(target.average(error_losses))
    return loss + 2 * max(loss_per_error - loss, 0) / (len(target.y) + 2)


def compute_autocorrelation_inflation(losses: BlockLosses) -> float:
    """Return the AR(1) factor on the standard error of the mean of consecutive periods."""
    deviations = losses.sums - losses.means * losses.weights
    if losses.block_count < 3 or not deviations.any():
        return 1.0
    sample_correlation = deviations[1:] @ deviations[:-1] / (deviations @ deviations)
    # Centering a short series biases its autocorrelation down by about one over its length.
    unbiased_correlation = sample_correlation + 1 / losses.block_count
    correlation = float(np.clip(unbiased_correlation, 0, _MAX_AUTOCORRELATION))
    return float(np.sqrt((1 + correlation) / (1 - correlation)))
