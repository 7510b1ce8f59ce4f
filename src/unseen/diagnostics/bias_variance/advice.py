"""The messages of a diagnosis: its summary, evidence, cautions and next step."""

import math
from typing import Any

from unseen.diagnostics.bias_variance.context import DiagnosisContext
from unseen.diagnostics.bias_variance.reference_models import ComparisonModel
from unseen.diagnostics.bias_variance.verdict import FitAssessment
from unseen.messages import Message
from unseen.messages.formatting import format_model_name
from unseen.results import Decomposition, Estimate, FlexibilityCurve, Forecast, NextStep, Params
from unseen.search.families import get_hyperparameter_spec

_MIN_ROWS_PER_PARAMETER = 10
# Fractions of the loss that doubling the rows would remove.
_WORTHWHILE_GAIN = 0.06
_NEGLIGIBLE_GAIN = 0.002
_ROUND_OFF_LOSS_RATIO = 1e-20  # Relative to the baseline loss.
_SUMMARY_CODES = {
    "no-signal": "diagnosis-no-signal",
    "underfit": "diagnosis-underfit",
    "overfit": "diagnosis-overfit",
    "balanced": "diagnosis-balanced",
}


def build_summary(assessment: FitAssessment) -> Message:
    """Return the verdict as one sentence."""
    if assessment.is_exact_fit:
        return Message("diagnosis-exact-fit")
    return Message(_SUMMARY_CODES[assessment.verdict])


def build_evidence(
    context: DiagnosisContext, assessment: FitAssessment, decomposition: Decomposition | None
) -> list[str]:
    """Return the messages that support the verdict."""
    scores = Message(
        "diagnosis-scores",
        metric=context.metric.display_name,
        train=_convert_to_score(context, context.result.training_loss),
        validation=_convert_to_score(context, context.validation_loss),
        baseline=_convert_to_score(context, context.baseline_loss),
    )
    evidence: list[str] = [scores, _describe_comparison(context, assessment)]
    if decomposition and decomposition["total"] and not assessment.is_exact_fit:
        fraction = decomposition["variance"] / decomposition["total"]
        evidence.append(Message("diagnosis-variance-fraction", fraction=fraction))
    return evidence


def build_cautions(
    context: DiagnosisContext, parameter_count: int | None, curves: list[FlexibilityCurve]
) -> list[str]:
    """Return warnings about too few rows per parameter, and about optima at a grid's edge."""
    cautions: list[str] = []
    row_count = len(context.dataset)
    if parameter_count and row_count < _MIN_ROWS_PER_PARAMETER * parameter_count:
        cautions.append(
            Message(
                "diagnosis-few-rows-per-parameter",
                min_ratio=_MIN_ROWS_PER_PARAMETER,
                row_count=row_count,
                parameter_count=parameter_count,
            )
        )
    cautions += [
        Message(
            "diagnosis-optimum-at-edge",
            family=curve["family"],
            parameter=curve["parameter"],
            value=curve["values"][curve["best"]],
            edge=curve["edge"],
        )
        for curve in curves
        if curve["still_improving"] and curve["family"] == context.result.candidate.family
    ]
    return cautions


def choose_next_step(
    context: DiagnosisContext,
    assessment: FitAssessment,
    estimate: Estimate,
    forecast: Forecast | None,
) -> NextStep:
    """Return the one action that is most likely to improve the model."""
    if assessment.verdict == "no-signal":
        return NextStep(action="better-features", message=Message("next-step-find-signal"))
    if assessment.is_exact_fit:
        return NextStep(action="better-features", message=Message("next-step-check-features"))
    if assessment.better_model:
        return _recommend_model(context, assessment, assessment.better_model)

    def describe_forecast(code: str) -> Message | None:
        if not forecast:
            return None
        metric = context.metric.display_name
        return Message(code, metric=metric, current=estimate["value"], forecast=forecast["value"])

    if assessment.verdict == "overfit" or (forecast and forecast["gain"] >= _WORTHWHILE_GAIN):
        message = Message(
            "next-step-more-rows",
            has_groups=context.constraints.groups is not None,
            forecast=describe_forecast("next-step-forecast-gain"),
        )
        return NextStep(action="more-rows", message=message)
    if forecast and forecast["gain"] < _NEGLIGIBLE_GAIN:
        forecast_message: Message | None = Message("next-step-forecast-no-gain")
    else:
        forecast_message = describe_forecast("next-step-forecast-small-gain")
    message = Message("next-step-better-features", forecast=forecast_message)
    return NextStep(action="better-features", message=message)


def _recommend_model(
    context: DiagnosisContext, assessment: FitAssessment, better_model: ComparisonModel
) -> NextStep:
    example = None if better_model.is_oracle else _describe_model(context, better_model)
    if assessment.verdict == "underfit":
        message = Message("next-step-more-flexible", example=example)
        return NextStep(action="more-flexible", message=message)
    if _differs_by_penalty(context, better_model):
        message = Message("next-step-more-regularization", example=example)
        return NextStep(action="more-regularisation", message=message)
    return NextStep(action="simpler", message=Message("next-step-simpler", example=example))


def _describe_comparison(context: DiagnosisContext, assessment: FitAssessment) -> Message:
    best_model = assessment.best_model
    if assessment.verdict == "no-signal":
        if best_model.loss < context.baseline_loss:
            model = _describe_model(context, best_model)
            return Message("diagnosis-best-not-significant", model=model)
        return Message("diagnosis-none-beats-baseline")
    if assessment.better_model:
        model = _describe_model(context, assessment.better_model)
        return Message("diagnosis-better-model", model=model)
    if best_model.loss < context.validation_loss and not assessment.is_exact_fit:
        return Message("diagnosis-none-clearly-better", model=_describe_model(context, best_model))
    return Message("diagnosis-none-better")


def _differs_by_penalty(context: DiagnosisContext, other: ComparisonModel) -> bool:
    """Return whether `other` differs from the diagnosed model by a penalty, not by fewer terms."""
    candidate = context.result.candidate
    params = _strip_step_prefixes(candidate.params)
    other_params = _strip_step_prefixes(other.params)
    has_different_penalty = any(
        get_hyperparameter_spec(other.family, name).is_penalty and value != params.get(name)
        for name, value in other_params.items()
    )
    if not has_different_penalty:
        return False
    if other.family == candidate.family:
        return True
    return params.get("degree", math.inf) <= other_params.get("degree", 0)


def _strip_step_prefixes(params: Params) -> dict[str, Any]:
    return {name.rpartition("__")[2]: value for name, value in params.items()}


def _describe_model(context: DiagnosisContext, model: ComparisonModel) -> Message:
    return Message(
        "diagnosis-scored-model",
        model=format_model_name(model.family, model.params),
        metric=context.metric.display_name,
        score=_convert_to_score(context, model.loss),
    )


def _convert_to_score(context: DiagnosisContext, loss: float) -> float | None:
    if math.isnan(loss):
        return None
    is_round_off = loss < _ROUND_OFF_LOSS_RATIO * context.baseline_loss
    return float(context.metric.convert_to_score(0 if is_round_off else loss))
