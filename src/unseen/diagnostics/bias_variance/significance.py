"""Paired tests of whether one model's out-of-fold predictions beat another's."""

import numpy as np
from scipy.special import ndtr, stdtrit

from unseen.diagnostics.bias_variance.context import DiagnosisContext
from unseen.diagnostics.bias_variance.reference_models import ComparisonModel
from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.scoring import CandidateResult

# These thresholds are high because the best of many models is tested, and folds share rows.
_MIN_SQUARED_ERROR_Z_SCORE = 2.6
_MIN_COVARIANCE_Z_SCORE = 3.2
_MIN_METRIC_Z_SCORE = 3.5
_TYPICAL_Z_SCORE = 2.5


def has_signal(context: DiagnosisContext, model: ComparisonModel) -> bool:
    """Return whether `model` is significantly better than the baseline.

    Squared error is tested as well as the metric, because accuracy, for example, cannot detect
    signal about a rare class.
    """
    oof_indices = model.oof_indices
    baseline_predictions = context.baseline.predictions[oof_indices]
    model_losses = context.compute_squared_losses(oof_indices, model.predictions)
    baseline_losses = context.compute_squared_losses(oof_indices, baseline_predictions)
    # The loss reduction plus the squared deviation from the baseline is twice the covariance of
    # that deviation with the baseline's residual. It detects a weak signal with a quarter of the
    # rows that the loss reduction needs.
    squared_deviations = context.compute_squared_distance(model.predictions, baseline_predictions)
    deviations = context.sum_by_block(oof_indices, squared_deviations)
    covariance_sums = baseline_losses.sums - model_losses.sums + deviations.sums
    covariance = BlockLosses(covariance_sums, deviations.weights)
    covariance_z_score = _compute_z_score(
        float(covariance.means), float(covariance.standard_errors), covariance.block_count
    )
    has_lower_loss = float(model_losses.means) < float(baseline_losses.means)
    return (
        (has_lower_loss and covariance_z_score > _MIN_COVARIANCE_Z_SCORE)
        or _compute_paired_z_score(model_losses, baseline_losses) > _MIN_SQUARED_ERROR_Z_SCORE
        or compute_improvement_z_score(context, model, context.baseline) > _MIN_METRIC_Z_SCORE
    )


def compute_improvement_z_score(
    context: DiagnosisContext, model: ComparisonModel, other: CandidateResult
) -> float:
    """Return the z-score by which `model` beats `other` in the metric, or 0 if it does not."""
    oof_indices = model.oof_indices
    model_losses = context.compute_metric_losses(oof_indices, model.predictions, model.decision)
    other_losses = context.compute_metric_losses(
        oof_indices, other.predictions[oof_indices], other.decision
    )
    min_standard_error = 0.0
    if context.metric.is_bounded:
        # The few rows of a rare class may all be correct by chance, which gives a zero error.
        class_sizes = np.bincount(context.dataset.y[context.validated_rows[oof_indices]])
        min_standard_error = 0.5 / max(int(class_sizes.sum() - class_sizes.max()), 1)
    return _compute_paired_z_score(model_losses, other_losses, min_standard_error)


def _compute_paired_z_score(
    model_losses: BlockLosses, other_losses: BlockLosses, min_standard_error: float = 0
) -> float:
    difference = BlockLosses(other_losses.sums - model_losses.sums, model_losses.weights)
    # Without this cap, an erratic other model would tie because of its own large variance.
    standard_error = min(float(difference.standard_errors), float(model_losses.standard_errors))
    standard_error = max(standard_error, min_standard_error)
    return _compute_z_score(float(difference.means), standard_error, model_losses.block_count)


def _compute_z_score(improvement: float, standard_error: float, block_count: int) -> float:
    if not improvement > 0:  # Includes NaN.
        return 0.0
    # Few blocks estimate the standard error poorly, so it is scaled as Student's t requires.
    t_correction = stdtrit(max(block_count - 1, 1), ndtr(_TYPICAL_Z_SCORE)) / _TYPICAL_Z_SCORE
    return improvement / (standard_error * t_correction) if standard_error else np.inf
