"""The complete diagnosis of one validated model, with as few refits as possible."""

import warnings
from dataclasses import dataclass

import numpy as np

from unseen.diagnostics.bias_variance import advice
from unseen.diagnostics.bias_variance.context import DiagnosisContext, is_least_squares
from unseen.diagnostics.bias_variance.decomposition import decompose_squared_error
from unseen.diagnostics.bias_variance.forecast import forecast_score
from unseen.diagnostics.bias_variance.learning_curve import (
    build_learning_curve,
    compute_learning_points,
)
from unseen.diagnostics.bias_variance.parameter_count import ParameterCount, count_parameters
from unseen.diagnostics.bias_variance.reference_models import (
    ComparisonModel,
    collect_searched_models,
    fit_reference_models,
    score_oracle,
)
from unseen.diagnostics.bias_variance.significance import has_signal
from unseen.diagnostics.bias_variance.validation_curves import build_flexibility_curves
from unseen.diagnostics.bias_variance.variance import (
    VarianceEstimate,
    estimate_variance_by_disjoint_samples,
    estimate_variance_by_jackknife,
)
from unseen.diagnostics.bias_variance.verdict import assess_fit
from unseen.results import DiagnosisRecord, Estimate, LeaderboardEntry, ReferenceModel

_MIN_TRAIN_ROWS = 3
# A polynomial search makes reference models redundant from this degree and this much data.
_SUFFICIENT_DEGREE = 4
_SUFFICIENT_ROWS_PER_PARAMETER = 20


@dataclass(frozen=True)
class DiagnosisConfig:
    """How much computation a diagnosis may use."""

    fit_references: bool
    """Whether to fit reference models. They are redundant after a search of every family."""
    repeat_refits: bool = False
    """Whether to repeat the refits several times, for more stable estimates."""
    allow_costly_refits: bool = True
    """False if the time budget allows only least-squares refits."""


def diagnose_model(
    context: DiagnosisContext,
    entries: list[LeaderboardEntry],
    estimate: Estimate,
    config: DiagnosisConfig,
) -> DiagnosisRecord:
    """Diagnose the bias and variance of `context.result`.

    Parameters
    ----------
    context : DiagnosisContext
    entries : list of LeaderboardEntry
        The leaderboard, from which the validation curves are read.
    estimate : Estimate
        The estimated generalization score, which the forecast extrapolates.
    config : DiagnosisConfig
    """
    # A refit on few rows may fail to converge or may overflow, and is then ignored.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return _build_diagnosis(context, entries, estimate, config)


def _build_diagnosis(
    context: DiagnosisContext,
    entries: list[LeaderboardEntry],
    estimate: Estimate,
    config: DiagnosisConfig,
) -> DiagnosisRecord:
    metric = context.metric
    row_count = len(context.dataset)
    parameters = count_parameters(context.fitted_pipeline)

    searched_models = collect_searched_models(context)
    found_signal = any(has_signal(context, model) for model in searched_models)
    is_search_sufficient = found_signal and _is_degree_bracketed(context, parameters)
    references: list[ComparisonModel] = []
    if config.fit_references and config.allow_costly_refits and not is_search_sufficient:
        references += fit_reference_models(context)
    if oracle := score_oracle(context):
        references.append(oracle)
    found_signal = found_signal or any(has_signal(context, model) for model in references)
    models = [*searched_models, *references]

    repeat_count = _choose_repeat_count(context, config)
    variance = _estimate_variance(context, parameters, repeat_count) if repeat_count else None
    decomposition = decompose_squared_error(context, variance, models) if variance else None
    points = compute_learning_points(
        context, repeat_count, _get_min_train_size(context, parameters)
    )
    variance_gain = 0.0
    if variance and decomposition and decomposition["total"]:
        variance_fraction = decomposition["variance"] / decomposition["total"]
        variance_gain = variance_fraction * (1 - 2**-variance.decay_exponent)
    forecast = None
    if repeat_count:
        forecast = forecast_score(
            metric, points, estimate, 2 * row_count, variance_gain, context.has_time
        )

    assessment = assess_fit(context, models, found_signal, decomposition)
    curves = build_flexibility_curves(entries, metric)
    parameter_count = parameters.total if parameters else None
    return DiagnosisRecord(
        verdict=assessment.verdict,
        summary=advice.build_summary(assessment),
        evidence=advice.build_evidence(context, assessment, decomposition),
        cautions=advice.build_cautions(context, parameter_count, curves),
        next_step=advice.choose_next_step(context, assessment, estimate, forecast),
        parameters=parameter_count,
        rows_per_parameter=row_count / parameter_count if parameter_count else None,
        references=[
            ReferenceModel(
                family=model.family,
                params=model.params,
                validation=float(metric.convert_to_score(model.loss)),
            )
            for model in references
            if np.isfinite(model.loss)
        ],
        flexibility=curves,
        learning_curve=build_learning_curve(metric, points),
        twice_the_rows=forecast,
        decomposition=decomposition,
    )


def _is_degree_bracketed(context: DiagnosisContext, parameters: ParameterCount | None) -> bool:
    """Return whether the model is a polynomial with ample rows, and higher degrees were tried."""
    candidate = context.result.candidate
    degree = candidate.params.get("degree")
    if not (is_least_squares(candidate) and degree and parameters):
        return False
    max_searched_degree = max(
        result.candidate.params.get("degree", 0)
        for result in context.search_results
        if result.is_eligible
    )
    has_ample_rows = len(context.dataset) >= _SUFFICIENT_ROWS_PER_PARAMETER * parameters.total
    return has_ample_rows and max_searched_degree >= max(degree + 1, _SUFFICIENT_DEGREE)


def _estimate_variance(
    context: DiagnosisContext, parameters: ParameterCount | None, repeat_count: int
) -> VarianceEstimate | None:
    if parameters and parameters.are_coefficients and not context.predicts_labels_only:
        return estimate_variance_by_jackknife(context, parameters.total)
    return estimate_variance_by_disjoint_samples(context, repeat_count)


def _get_min_train_size(context: DiagnosisContext, parameters: ParameterCount | None) -> int:
    """Unpenalized least squares needs more rows than coefficients."""
    candidate = context.result.candidate
    _, first_step = candidate.steps[0]
    if parameters and is_least_squares(candidate) and not first_step.alpha:
        return parameters.total + 1 + parameters.total // 10
    return _MIN_TRAIN_ROWS


def _choose_repeat_count(context: DiagnosisContext, config: DiagnosisConfig) -> int:
    """Small datasets are noisy, and forward folds score few rows, so both need more repeats."""
    row_count = len(context.dataset)
    min_count = 2 if context.has_time else 1
    if is_least_squares(context.result.candidate):
        repeat_count = int(np.clip(500 // row_count, min_count, 4))
    elif not config.allow_costly_refits:
        repeat_count = 0
    elif config.repeat_refits:
        repeat_count = int(np.clip(10_000 // row_count, min_count, 5))
    else:
        repeat_count = 2 if row_count < 300 else min_count
    if context.has_time:
        return min(repeat_count, max(len(context.refit_folds) // 2, 1))
    return repeat_count
