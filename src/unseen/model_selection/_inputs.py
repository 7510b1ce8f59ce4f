"""Check that a call's options, rows, target and weights are ones that fast paths can take."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable

from unseen._typing import FloatArray
from unseen.evaluation.fast_paths import FastPathUnsupportedError
from unseen.evaluation.fast_paths.base import is_boolean
from unseen.evaluation.metrics.sklearn_scorers import is_multimetric


@dataclass(frozen=True)
class ValidatedInput:
    """`X` and `y` as scikit-learn would index them, and the final step's weights."""

    X: Any
    y: Any
    row_count: int
    sample_weight: FloatArray | None
    target: np.ndarray | None
    """`y` as one column of numbers or class labels, or None if fast paths cannot take it."""


def make_argument_error(argument: str, value: Any) -> FastPathUnsupportedError:
    """Return the error for a value that scikit-learn rejects, or that only it supports."""
    return FastPathUnsupportedError("fast-path-argument", argument=argument, value=repr(value))


def check_options(options: Mapping[str, Any], max_verbose: int = 0) -> None:
    """Raise `FastPathUnsupportedError` for any option that must be left to scikit-learn."""
    config = get_config()
    if config["enable_metadata_routing"] or config["array_api_dispatch"]:
        raise FastPathUnsupportedError("fast-path-global-config")
    checks: dict[str, Callable[[Any], bool]] = {
        "verbose": lambda value: isinstance(value, Integral) and 0 <= int(value) <= max_verbose,
        "n_jobs": lambda value: value is None or (isinstance(value, Integral) and value != 0),
        "pre_dispatch": lambda value: isinstance(value, Integral | str),
        "error_score": lambda value: isinstance(value, Real) or str(value) == "raise",
        "params": lambda value: value is None or isinstance(value, dict),
        "cv": _is_valid_cv,
    }
    for name, value in options.items():
        is_supported = checks.get(name, is_boolean)
        if not is_supported(value):
            raise make_argument_error(name, value)


def check_single_scorer(scoring: Any) -> None:
    if is_multimetric(scoring):
        raise FastPathUnsupportedError("fast-path-multiple-scorers")


def validate_input(
    estimator: Any, final_steps: Sequence[Any], X: Any, y: Any, params: Mapping[str, Any] | None
) -> ValidatedInput:
    """Raises `FastPathUnsupportedError` for input that must be left to scikit-learn."""
    is_frame = hasattr(X, "iloc") or type(X).__module__.startswith("polars.dataframe")
    if not (type(X) in (np.ndarray, list) or sparse.issparse(X) or is_frame):
        raise FastPathUnsupportedError(
            "fast-path-input-type", argument="X", type_name=type(X).__name__
        )
    column_names = list(getattr(X, "columns", []))
    has_mixed_names = len({type(name) is str for name in column_names}) > 1
    if has_mixed_names or len(set(column_names)) < len(column_names):
        raise FastPathUnsupportedError("fast-path-column-names")
    if not (y is None or type(y) is list or hasattr(y, "shape")):
        raise FastPathUnsupportedError(
            "fast-path-input-type", argument="y", type_name=type(y).__name__
        )
    try:
        X, y = indexable(X, y)
    except (TypeError, ValueError) as error:
        raise FastPathUnsupportedError("fast-path-inconsistent-input", error=str(error)) from error
    row_count = len(X) if type(X) is list else X.shape[0]
    sample_weight = _extract_sample_weight(estimator, params or {}, row_count)
    return ValidatedInput(X, y, row_count, sample_weight, _convert_target(final_steps, y))


def _is_valid_cv(cv: Any) -> bool:
    if cv is None:
        return True
    if isinstance(cv, Integral):
        return int(cv) >= 2
    if hasattr(cv, "split"):
        return hasattr(cv, "get_n_splits")
    return hasattr(cv, "__iter__")


def _convert_target(final_steps: Sequence[Any], y: Any) -> np.ndarray | None:
    try:
        target = np.asarray(y)
    except TypeError, ValueError:
        return None
    if target.ndim != 1 or not target.size or np.ma.isMaskedArray(y):
        return None
    one_step_per_class = {type(step): step for step in final_steps}.values()
    is_numeric = target.dtype.kind in "biuf" and np.isfinite(target).all()
    if all(map(is_regressor, one_step_per_class)):
        return target.astype(np.float64, copy=False) if is_numeric else None
    if not all(map(is_classifier, one_step_per_class)):
        return None
    if target.dtype.kind in "OU":
        has_only_strings = set(map(type, target.tolist())) == {str}
        return target.astype(str) if has_only_strings else None
    is_integral = is_numeric and (target == target.astype(np.int64)).all()
    return target if is_integral else None


def _extract_sample_weight(
    estimator: Any, params: Mapping[str, Any], row_count: int
) -> FloatArray | None:
    if not params:
        return None
    prefix = f"{estimator.steps[-1][0]}__" if type(estimator) is Pipeline else ""
    parameter = f"{prefix}sample_weight"
    if set(params) != {parameter}:
        raise FastPathUnsupportedError("fast-path-fit-params")
    weights = np.asarray(params[parameter])
    is_numeric_column = weights.shape == (row_count,) and weights.dtype.kind in "iuf"
    if not is_numeric_column or not (np.isfinite(weights) & (weights > 0)).all():
        raise FastPathUnsupportedError("fast-path-invalid-weights")
    return weights.astype(np.float64)
