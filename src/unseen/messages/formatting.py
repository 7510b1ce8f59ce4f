"""Formatting of metrics, models, scores and splits, for messages and for reporting."""

import math
from collections.abc import Mapping
from typing import Any

from unseen.messages.message import Message
from unseen.messages.rendering import format_number
from unseen.results import Params

_MAX_FIXED_DECIMALS = 8

METRIC_DISPLAY_NAMES = {
    "rmse": "RMSE",
    "mse": "MSE",
    "mae": "MAE",
    "r2": "R²",
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "f1": "F1",
    "average_precision": "average precision",
    "brier": "Brier score",
    "precision": "precision",
    "recall": "recall",
    "rmsle": "RMSLE",
    "poisson_deviance": "Poisson deviance",
}


def format_model_name(family: str, params: Params) -> str:
    """Return a name such as "ridge (degree 2, alpha 0.1)"."""
    hyperparameters = ", ".join(
        f"{name} {format_number(value) if isinstance(value, float) else value}"
        for name, value in params.items()
    )
    return f"{family} ({hyperparameters})" if hyperparameters else family


def capitalize_first(text: str) -> str:
    """Return `text` with its first character in upper case and the rest unchanged."""
    return text[:1].upper() + text[1:]


def compute_margin(interval: Mapping[str, Any]) -> float:
    """Return half the distance from "low" to "high", or 0 if either is None."""
    if interval["low"] is None or interval["high"] is None:
        return 0.0
    return float(interval["high"] - interval["low"]) / 2


def format_rounded(value: float | None, margin: float) -> str:
    """Return `value` rounded at the second significant digit of its `margin` of error.

    A nonzero `value` keeps at least one significant digit, however wide `margin` is.
    """
    if value is None or not math.isfinite(value) or not 0 < margin < math.inf:
        return format_number(value)
    decimal_count = 1 - math.floor(math.log10(margin))
    if value:
        decimal_count = max(decimal_count, -math.floor(math.log10(abs(value))))
    if abs(decimal_count) > _MAX_FIXED_DECIMALS:
        return format_number(value)
    return f"{round(value, decimal_count):z,.{max(decimal_count, 0)}f}"


def format_interval(interval: Mapping[str, Any]) -> str:
    """Return the "low" and "high" of `interval`, as in "95% CI 3.1 to 5.2"."""
    margin = compute_margin(interval)
    low, high = (format_rounded(interval[key], margin) for key in ("low", "high"))
    return f"95% CI {low} to {high}"


def format_score(score: Mapping[str, Any]) -> str:
    """Return the "value" of `score`, with the digits that its "low" and "high" support."""
    return format_rounded(score["value"], compute_margin(score))


def format_score_interval(metric: str, score: Mapping[str, Any]) -> str:
    """Return the "value", "low" and "high" of `score`, as in "RMSE 4.0 (95% CI 3.1 to 5.2)"."""
    return f"{METRIC_DISPLAY_NAMES[metric]} {format_score(score)} ({format_interval(score)})"


def describe_split(split: Mapping[str, Any]) -> Message:
    """Return the phrase that follows "Rows are split"."""
    match split["kind"]:
        case "group":
            return Message("split-phrase-group", group=split["group"])
        case "time":
            return Message("split-phrase-time", time=split["time"])
        case "group-time":
            return Message("split-phrase-group-time", group=split["group"], time=split["time"])
        case _:
            return Message("split-phrase-random")
