"""Message templates: the bias-variance diagnosis."""

from unseen.messages.rendering import Template


def _build_variance_evidence(fraction: float) -> str:
    percentage = "under 1%" if fraction < 0.01 else "{fraction:.0%}"
    return (
        "Variance, the part that changes from one training sample to another, is "
        f"{percentage} of its squared error."
    )


def _with_optional_example(instruction: str) -> Template:
    return lambda example: f"{instruction}, such as {{example}}." if example else f"{instruction}."


def _build_more_rows_advice(has_groups: bool, forecast: str | None) -> str:
    instruction = "Collect more rows, from new groups." if has_groups else "Collect more rows."
    return f"{instruction} {{forecast}}" if forecast else instruction


def _build_better_features_advice(forecast: str | None) -> str:
    instruction = "Find better features: columns with new information."
    return f"{instruction} {{forecast}}" if forecast else instruction


TEMPLATES: dict[str, Template] = {
    # Summaries.
    "diagnosis-exact-fit": "The model fits exactly, on validation rows too.",
    "diagnosis-no-signal": "No model predicts the target better than the baseline does.",
    "diagnosis-underfit": "The model is not flexible enough: it misses a pattern in the data.",
    "diagnosis-overfit": "The model fits noise in its training rows, and does worse on new rows.",
    "diagnosis-balanced": "The model is about as flexible as these rows can support.",
    # Evidence.
    "diagnosis-scores": (
        "Its {metric} is {train:number} on the training rows and {validation:number} on the "
        "validation rows. The baseline {metric} is {baseline:number}."
    ),
    "diagnosis-scored-model": "{model} with {metric} {score:number}",
    "diagnosis-best-not-significant": (
        "The best model, {model}, is not significantly better than the baseline."
    ),
    "diagnosis-none-beats-baseline": "No other model beats the baseline either.",
    "diagnosis-better-model": "Clearly better on the same rows: {model}.",
    "diagnosis-none-clearly-better": "No model is clearly better: the best is {model}.",
    "diagnosis-none-better": "No other model that was tried does better.",
    "diagnosis-variance-fraction": _build_variance_evidence,
    "diagnosis-method-jackknife": (
        "{refit_count} refits, each leaving out a different part of the rows"
    ),
    "diagnosis-method-disjoint-samples": (
        "{refit_count} refits on disjoint samples, scaled to the full size"
    ),
    # Cautions.
    "diagnosis-few-rows-per-parameter": (
        "There are fewer than {min_ratio} rows per parameter: {row_count:count row} for "
        "{parameter_count:count parameter}."
    ),
    "diagnosis-optimum-at-edge": (
        "For {family}, the best value of {parameter} is at the edge of the grid: {value:number} "
        "is the {edge} that was tried, and a value beyond it may do better."
    ),
    # Next steps.
    "next-step-find-signal": (
        "Find better features: columns that are related to the target. A weak effect would also "
        "need far more rows to detect."
    ),
    "next-step-check-features": "Check the features: one of them may be computed from the target.",
    "next-step-more-flexible": _with_optional_example("Use a more flexible model"),
    "next-step-more-regularization": _with_optional_example("Use more regularisation"),
    "next-step-simpler": _with_optional_example("Use a simpler model with lower variance"),
    "next-step-more-rows": _build_more_rows_advice,
    "next-step-better-features": _build_better_features_advice,
    "next-step-forecast-gain": (
        "Twice as many should move {metric} from {current:number} to {forecast:number}."
    ),
    "next-step-forecast-small-gain": (
        "Twice the rows would only move {metric} from {current:number} to {forecast:number}."
    ),
    "next-step-forecast-no-gain": "More rows would change little.",
}
