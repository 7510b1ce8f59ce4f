"""The verdict of a diagnosis: underfit, overfit, balanced or no signal."""

from dataclasses import dataclass

from unseen.diagnostics.bias_variance.context import DiagnosisContext
from unseen.diagnostics.bias_variance.reference_models import ComparisonModel
from unseen.diagnostics.bias_variance.significance import compute_improvement_z_score
from unseen.results import Decomposition, Verdict

# A better model must remove a large fraction of the loss, or else a small fraction of the loss
# that is a large fraction of its own gain over the baseline.
_LARGE_LOSS_FRACTION = 0.12
_SMALL_LOSS_FRACTION = 0.02
_LARGE_GAIN_FRACTION = 0.25
_MIN_Z_SCORE = 1.8
# With no better model, overfitting requires this much variance, relative to the squared errors.
_MIN_VARIANCE_TO_ERROR = 0.35
_MIN_VARIANCE_TO_BASELINE = 0.03
_EXACT_FIT_LOSS_RATIO = 1e-16


@dataclass(frozen=True)
class FitAssessment:
    verdict: Verdict
    best_model: ComparisonModel
    """The model with the lowest loss, which may be the diagnosed model."""
    better_model: ComparisonModel | None = None
    """The best model that is clearly better than the diagnosed model."""
    is_exact_fit: bool = False


def assess_fit(
    context: DiagnosisContext,
    models: list[ComparisonModel],
    found_signal: bool,
    decomposition: Decomposition | None,
) -> FitAssessment:
    """Return the verdict on `models[0]`, the diagnosed model, by comparison with the others."""
    best_model = min(models, key=lambda model: model.loss)
    if not found_signal:
        return FitAssessment("no-signal", best_model)
    if context.validation_loss <= _EXACT_FIT_LOSS_RATIO * context.baseline_loss:
        return FitAssessment("balanced", best_model, is_exact_fit=True)
    if better_models := [model for model in models[1:] if _is_clearly_better(context, model)]:
        # The oracle comes last, because it cannot be recommended.
        better_model = min(better_models, key=lambda model: (model.is_oracle, model.loss))
        # A model underfits if its training loss exceeds another model's validation loss.
        # For least squares, this is the point at which squared bias exceeds variance.
        is_underfit = context.result.training_loss > min(model.loss for model in better_models)
        return FitAssessment("underfit" if is_underfit else "overfit", best_model, better_model)
    is_overfit = decomposition is not None and _has_high_variance(context, decomposition)
    return FitAssessment("overfit" if is_overfit else "balanced", best_model)


def _is_clearly_better(context: DiagnosisContext, model: ComparisonModel) -> bool:
    loss = context.validation_loss
    improvement = loss - model.loss
    gain_over_baseline = context.baseline_loss - model.loss
    is_substantial = improvement >= _LARGE_LOSS_FRACTION * loss or improvement >= max(
        _LARGE_GAIN_FRACTION * gain_over_baseline, _SMALL_LOSS_FRACTION * loss
    )
    if not is_substantial:
        return False
    return compute_improvement_z_score(context, model, context.result) > _MIN_Z_SCORE


def _has_high_variance(context: DiagnosisContext, decomposition: Decomposition) -> bool:
    oof_indices = context.all_oof_indices
    baseline_predictions = context.baseline.predictions[oof_indices]
    baseline_error = float(context.compute_squared_losses(oof_indices, baseline_predictions).means)
    min_variance = max(
        _MIN_VARIANCE_TO_ERROR * decomposition["total"], _MIN_VARIANCE_TO_BASELINE * baseline_error
    )
    return decomposition["variance"] >= min_variance
