"""A one-dimensional grid that makes a user's estimator simpler and more flexible."""

import math
from numbers import Real
from typing import Any

from unseen.estimators.fitting import flatten_pipeline

# Conventional scikit-learn and LightGBM parameter names, in order of preference.
_PENALTY_PARAMETERS = ("alpha", "C")
_MIN_SIZES = {"n_neighbors": 1, "num_leaves": 2, "max_leaf_nodes": 2, "max_depth": 1}
_PARAMETERS = ("degree", *_PENALTY_PARAMETERS, *_MIN_SIZES)

_DEGREE_OFFSETS = (-2, -1, 0, 1, 2)
_PENALTY_FACTORS = (0.01, 0.1, 10, 100)
_SIZE_FACTORS = (0.25, 0.5, 1, 2, 4)
_DEPTHS_IF_UNLIMITED = (2, 4, 8)
_MAX_TERMS = 1_000


def build_local_grid(estimator: Any, row_count: int, column_count: int) -> dict[str, list[Any]]:
    """Return a grid of one hyperparameter of `estimator`, on both sides of its current value.

    The current value comes first. The grid is empty if `estimator` has no known hyperparameter.
    """
    active_params = {
        name: (prefix + name, value)
        for prefix, step in flatten_pipeline(estimator)
        for name, value in step.get_params(deep=False).items()
        if _is_active_parameter(step, name, value)
    }
    for name in _PARAMETERS:
        if name in active_params:
            qualified_name, current = active_params[name]
            values = _generate_nearby_values(name, current, row_count, column_count)
            return {qualified_name: list(dict.fromkeys([current, *values]))}
    return {}


def _is_active_parameter(step: Any, name: str, value: Any) -> bool:
    """Return whether parameter `name` controls the flexibility of `step` as it is configured."""
    params = step.get_params(deep=False)
    if name == "degree" and params.get("kernel", "poly") not in ("poly", "polynomial"):
        return False
    if name == "alpha" and "max_depth" in params:  # In gradient boosting, it is a quantile.
        return False
    if name == "alpha" and isinstance(params.get("C"), Real):  # The deprecated C overrides alpha.
        return False
    is_positive_number = isinstance(value, Real) and 0 < float(value) < math.inf
    return is_positive_number or (name == "max_depth" and value is None)


def _generate_nearby_values(
    name: str, current: Any, row_count: int, column_count: int
) -> list[Any]:
    if current is None:
        return list(_DEPTHS_IF_UNLIMITED)
    if name == "degree":
        degrees = [1, 2, 3, *(current + offset for offset in _DEGREE_OFFSETS)]
        return [
            degree
            for degree in degrees
            if degree >= 1 and (degree <= current or column_count**degree <= _MAX_TERMS)
        ]
    if name in _PENALTY_PARAMETERS:
        return [float(f"{current * factor:.3g}") for factor in _PENALTY_FACTORS]
    sizes = [round(current * factor) for factor in _SIZE_FACTORS]
    return [size for size in sizes if _MIN_SIZES[name] <= size <= row_count / 2]
