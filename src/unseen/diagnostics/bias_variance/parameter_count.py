"""The number of fitted parameters, for the models in which it is well defined."""

from typing import Any, NamedTuple

import numpy as np

from unseen.estimators import PolynomialRegression, Thresholded
from unseen.estimators.fitting import flatten_pipeline

_NAIVE_BAYES_ATTRIBUTES = ("theta_", "var_", "feature_log_prob_")


class ParameterCount(NamedTuple):
    total: int
    are_coefficients: bool
    """Whether they are coefficients, which change smoothly when rows are added or removed."""


def count_parameters(fitted_pipeline: Any) -> ParameterCount | None:
    """Count the final step's nonzero coefficients, weights or leaves; None for other models."""
    _, model = flatten_pipeline(fitted_pipeline)[-1]
    if isinstance(model, Thresholded):
        return count_parameters(model.estimator_)
    if isinstance(model, PolynomialRegression):
        count = 1 + int(np.count_nonzero(model.get_basis_coefficients()[1:]))
        return ParameterCount(count, are_coefficients=True)
    if hasattr(model, "coef_"):
        count = int(np.count_nonzero(model.coef_) + np.size(getattr(model, "intercept_", ())))
        return ParameterCount(max(count, 1), are_coefficients=True)
    if hasattr(model, "class_prior_") or hasattr(model, "constant_"):
        count = 1 + sum(np.size(getattr(model, name, ())) for name in _NAIVE_BAYES_ATTRIBUTES)
        return ParameterCount(count, are_coefficients=True)
    if hasattr(model, "coefs_"):
        count = sum(np.size(layer) for layer in [*model.coefs_, *model.intercepts_])
        return ParameterCount(count, are_coefficients=False)
    if hasattr(model, "get_n_leaves"):
        return ParameterCount(int(model.get_n_leaves()), are_coefficients=False)
    return None
