"""Check that an estimator's own iterative solver gets close to the minimum of a fast path."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import _safe_indexing as take_rows  # Public despite its name.

from unseen.evaluation.candidate import subsample_training_rows
from unseen.evaluation.fast_paths.base import (
    FastPathUnsupportedError,
    FoldData,
    PredictFunction,
    is_nonnegative_number,
)

_DEFAULT_TOLERANCE = 1e-4
# The RMS difference between the two sets of predictions, as a fraction of their RMS error.
_MAX_RELATIVE_DIFFERENCE = 0.01
_MAX_COMPARED_ROWS = 2_000


def is_tight_tolerance(tol: Any) -> bool:
    """Whether `tol` is at most scikit-learn's default."""
    return is_nonnegative_number(tol) and tol <= _DEFAULT_TOLERANCE


@contextmanager
def require_convergence(estimator: Any) -> Iterator[None]:
    """Turn a `ConvergenceWarning` within the block into `FastPathUnsupportedError`."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", ConvergenceWarning)
            yield
    except ConvergenceWarning:
        raise _make_convergence_error(estimator) from None


def check_near_minimum(estimator: Any, squared_difference: float, squared_error: float) -> None:
    """Raise unless the solvers' `squared_difference` is small against the `squared_error`."""
    if not squared_difference <= _MAX_RELATIVE_DIFFERENCE**2 * squared_error:
        raise FastPathUnsupportedError(
            "fast-path-solver-stops-early", estimator=type(estimator).__name__, tol=estimator.tol
        )


def fit_to_convergence(estimator: Any, fold: FoldData) -> Any:
    """Fit `estimator` by its own solver, and raise if that does not converge.

    `fold` keeps the model, so that a fallback does not fit it again.
    """
    with warnings.catch_warnings(record=True, action="always") as caught_warnings:
        model = fold.fit_estimator(estimator)
    fold.verification_fits[id(estimator)] = model
    for warning in caught_warnings:
        warnings.warn(warning.message, stacklevel=2)
    if any(issubclass(warning.category, ConvergenceWarning) for warning in caught_warnings):
        raise _make_convergence_error(estimator)
    return model


def check_same_predictions(
    model: Any, estimator_index: int, fold: FoldData, predict: PredictFunction
) -> None:
    """Raise unless `model` predicts its training rows as `predict` does at `estimator_index`."""
    method = "predict_proba" if is_classifier(model) else "predict"
    row_indices = subsample_training_rows(np.arange(len(fold.y)), _MAX_COMPARED_ROWS)
    X = take_rows(fold.X, row_indices)
    y = fold.y[row_indices]
    responses = predict(X, [method])[estimator_index]
    if responses is None:
        raise FastPathUnsupportedError("fast-path-ill-conditioned")
    path_predictions = responses[method]
    y_true = y[:, None] == model.classes_ if is_classifier(model) else y
    check_near_minimum(
        model,
        squared_difference=np.mean((path_predictions - getattr(model, method)(X)) ** 2),
        squared_error=np.mean((path_predictions - y_true) ** 2),
    )


def _make_convergence_error(estimator: Any) -> FastPathUnsupportedError:
    return FastPathUnsupportedError(
        "fast-path-not-converged", estimator=type(estimator).__name__, max_iter=estimator.max_iter
    )
