"""The decomposition of the squared error into variance, squared bias and noise."""

import numpy as np

from unseen.diagnostics.bias_variance.context import DiagnosisContext
from unseen.diagnostics.bias_variance.noise import estimate_noise
from unseen.diagnostics.bias_variance.reference_models import ComparisonModel
from unseen.diagnostics.bias_variance.variance import VarianceEstimate
from unseen.results import Decomposition


def decompose_squared_error(
    context: DiagnosisContext, variance_estimate: VarianceEstimate, models: list[ComparisonModel]
) -> Decomposition | None:
    """Decompose the out-of-fold squared error, or return None if it is not finite.

    The lowest squared error among `models` is an upper bound on the noise.
    """
    predictions = context.harden_scores(context.result.predictions)
    targets = context.encode_targets(context.scorer.row_indices)
    squared_errors = context.compute_squared_distance(predictions, targets)
    total = float(context.scorer.target.average(squared_errors))
    if not np.isfinite(total + variance_estimate.value):
        return None
    variance = min(variance_estimate.value, total)
    bias_and_noise = total - variance
    model_errors = [
        float(context.compute_squared_losses(model.oof_indices, model.predictions).means)
        for model in models
    ]
    noise = estimate_noise(context)
    return Decomposition(
        loss="mse" if context.dataset.classes is None else "brier",
        total=total,
        variance=variance,
        bias_and_noise=bias_and_noise,
        squared_bias=max(bias_and_noise - noise.value, 0) if noise else None,
        noise=min(noise.value, bias_and_noise) if noise else None,
        noise_from=noise.source if noise else None,
        noise_at_most=min(bias_and_noise, *model_errors),
        method=variance_estimate.method,
    )
