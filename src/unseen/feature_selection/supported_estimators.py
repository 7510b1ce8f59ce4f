"""The scikit-learn estimators whose stepwise search can use shared statistics."""

from typing import Any, NamedTuple

from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from unseen.evaluation.fast_paths import (
    FastPathUnsupportedError,
    find_fast_path,
    find_unknown_parameter,
)
from unseen.evaluation.pipeline_steps import build_step_lists


class SupportedLinearModel(NamedTuple):
    """The final step of a pipeline, and whether a `StandardScaler` precedes it."""

    estimator: Any
    is_scaled: bool


def extract_linear_model(estimator: Any) -> SupportedLinearModel:
    """Return the linear model of `estimator`, or raise `FastPathUnsupportedError`."""
    (steps,) = build_step_lists(estimator, [{}])
    *transformers, model = steps
    if type(model) not in (LinearRegression, Ridge, LogisticRegression):
        raise FastPathUnsupportedError("fast-path-unregistered", estimator=type(model).__name__)
    fast_path = find_fast_path(model)
    if isinstance(fast_path, FastPathUnsupportedError):
        raise fast_path
    if len(transformers) > 1 or not all(map(_is_default_scaler, transformers)):
        raise FastPathUnsupportedError("selector-preprocessing-unsupported")
    if not model.fit_intercept and (transformers or type(model) is LogisticRegression):
        raise FastPathUnsupportedError("selector-intercept-required")
    return SupportedLinearModel(model, is_scaled=bool(transformers))


def _is_default_scaler(step: Any) -> bool:
    if find_unknown_parameter(step):
        return False
    return type(step) is StandardScaler and step.with_mean is True and step.with_std is True
