"""The registry of fast paths: which estimator classes can share the work of a fold, and how."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

from unseen.evaluation.fast_paths import builtin, ensembles, kernels, linear, logistic, neighbors
from unseen.evaluation.fast_paths.base import (
    REFIT,
    FastPath,
    FastPathUnsupportedError,
    FoldData,
    PredictFunction,
    make_cache_key,
    make_parameter_error,
)
from unseen.evaluation.fast_paths.parameters import find_unknown_parameter

_FAST_PATHS: dict[type, FastPath] = {
    **linear.FAST_PATHS,
    **logistic.FAST_PATHS,
    **neighbors.FAST_PATHS,
    **kernels.FAST_PATHS,
    **ensembles.FAST_PATHS,
    **builtin.FAST_PATHS,
}


def has_fast_path(estimator_class: type) -> bool:
    """Whether a fast path is registered for exactly `estimator_class`."""
    return estimator_class in _FAST_PATHS


def find_fast_path(estimator: Any) -> FastPath | FastPathUnsupportedError:
    """Return the fast path of `estimator`, or an unraised error that says why it has none."""
    name = type(estimator).__name__
    # The exact class only: a subclass may override any behaviour.
    fast_path = _FAST_PATHS.get(type(estimator))
    if fast_path is None:
        for parent in _FAST_PATHS:
            if isinstance(estimator, parent):
                return FastPathUnsupportedError(
                    "fast-path-subclass", estimator=name, parent=parent.__name__
                )
        return FastPathUnsupportedError("fast-path-unregistered", estimator=name)
    if unknown_parameter := find_unknown_parameter(estimator):
        return make_parameter_error(estimator, unknown_parameter)
    if fast_path is logistic.LOGISTIC_PATH and logistic.has_alpha_and_c(estimator):
        return FastPathUnsupportedError("fast-path-alpha-and-c", estimator=name)
    for parameter, is_supported in fast_path.parameter_checks.items():
        if hasattr(estimator, parameter) and not is_supported(getattr(estimator, parameter)):
            return make_parameter_error(estimator, parameter)
    return fast_path


def group_by_fast_path(estimators: Mapping[int, Any]) -> list[tuple[FastPath, list[int]]]:
    """Group the keys of `estimators` that one fit can serve. Each `REFIT` group has one key."""
    groups: dict[tuple[FastPath, Hashable], list[int]] = defaultdict(list)
    for index, estimator in estimators.items():
        fast_path = find_fast_path(estimator)
        if isinstance(fast_path, FastPath):
            groups[fast_path, make_cache_key(estimator, fast_path.path_parameters)].append(index)
        else:
            groups[REFIT, index].append(index)
    return [(fast_path, indices) for (fast_path, _), indices in groups.items()]


__all__ = [
    "REFIT",
    "FastPath",
    "FastPathUnsupportedError",
    "FoldData",
    "PredictFunction",
    "find_fast_path",
    "find_unknown_parameter",
    "group_by_fast_path",
    "has_fast_path",
    "make_cache_key",
    "make_parameter_error",
]
