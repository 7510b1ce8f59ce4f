"""Least squares, ridge, lasso and elastic net, from the moments of the training rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge, enet_path

from unseen._typing import FloatArray, IntArray
from unseen.evaluation.fast_paths.base import (
    FastPath,
    FastPathUnsupportedError,
    FoldData,
    ParameterCheck,
    PredictFunction,
    Responses,
    convert_to_dense,
    is_boolean,
    is_nonnegative_number,
    is_positive_integer,
    is_positive_number,
    is_random_state,
    make_choice_check,
)
from unseen.evaluation.fast_paths.convergence import (
    check_near_minimum,
    check_same_predictions,
    fit_to_convergence,
    is_tight_tolerance,
    require_convergence,
)
from unseen.solvers.lasso import solve_lasso_path, solve_wide_lasso_path
from unseen.solvers.least_squares.moments import Moments, take_matrix_rows
from unseen.solvers.least_squares.ridge import (
    has_full_rank,
    solve_kernel_ridge_path,
    solve_minimum_norm,
    solve_well_conditioned_ridges,
)

_MAX_LASSO_GRAM_COLUMNS = 300
_MAX_SPARSE_COLUMNS = 500


@dataclass(frozen=True)
class PrecisionLimits:
    """Above these, rounding affects scikit-learn's scores or ours, so the fit is left to it."""

    max_condition: float
    max_cancellation: float

    @classmethod
    def from_dtype(cls, dtype: np.dtype) -> Self:
        return cls(1e3, 30) if dtype == np.float32 else cls(1e7, 1e5)


class NormalEquations(NamedTuple):
    """``gram @ coefficients = xty`` for the columns that vary, each divided by its scale."""

    column_indices: IntArray
    scales: FloatArray
    gram: FloatArray
    xty: FloatArray


def build_normal_equations(moments: Moments, standardize: bool) -> NormalEquations:
    """Extract the normal equations from `moments`, whose last column is the target."""
    column_indices = np.flatnonzero(moments.is_varying[:-1])
    scales = moments.std[column_indices] if standardize else np.ones(len(column_indices))
    gram = moments.scatter[:-1, :-1]
    if len(column_indices) < len(gram):
        gram = gram[column_indices][:, column_indices]
    gram = gram / np.outer(scales, scales) if standardize else np.ascontiguousarray(gram)
    xty = moments.scatter[column_indices, -1] / scales
    return NormalEquations(column_indices, scales, gram, xty)


def fit_from_moments(
    estimators: Sequence[Any],
    moments: Moments,
    limits: PrecisionLimits,
    standardize: bool = False,
    is_sparse: bool = False,
) -> tuple[FloatArray, FloatArray]:
    """Fit linear regressors that differ only in their penalty, at a cost of O(n_features^3).

    Parameters
    ----------
    estimators : sequence of estimators
    moments : Moments
        Of the training features and, in the last column, the target.
    limits : PrecisionLimits
    standardize : bool, default=False
        Whether to fit as if after a `StandardScaler`.
    is_sparse : bool, default=False
        Whether scikit-learn would receive a sparse matrix, for which it uses other solvers.

    Returns
    -------
    coefficients : ndarray of shape (n_features, n_estimators)
    intercepts : ndarray of shape (n_estimators,)
        NaN for the estimators that must be refitted.
    """
    template = estimators[0]
    if not template.fit_intercept:
        moments = moments.uncenter_scatter()
    feature_count = len(moments.mean) - 1
    coefficients = np.zeros((feature_count, len(estimators)))
    column_indices, scales, gram, xty = build_normal_equations(moments, standardize)
    # With a constant column and alpha=0, the result of Ridge depends on rounding.
    is_singular = len(column_indices) < feature_count and any(
        getattr(estimator, "alpha", 1) == 0 for estimator in estimators
    )
    is_imprecise = moments.cancellation_ratio > limits.max_cancellation
    if is_singular or not column_indices.size or is_imprecise:
        coefficients[:] = np.nan
    elif is_sparse and (standardize or not isinstance(template, ElasticNet)):
        # On sparse rows, only Ridge's default solver is reproduced, and a scaler may fail.
        uses_cg = getattr(template, "solver", None) == "auto" and not standardize
        if uses_cg and feature_count <= moments.row_count:
            coefficients[column_indices] = _solve_conjugate_gradient(estimators, gram, xty)
        else:
            coefficients[column_indices] = np.nan
    else:
        solutions = _solve_normal_equations(estimators, gram, xty, moments.total_weight, limits)
        coefficients[column_indices] = solutions / scales[:, None]
    return coefficients, moments.mean[-1] - moments.mean[:-1] @ coefficients


def verify_coordinate_descent(
    estimators: Sequence[Any], moments: Moments, standardize: bool = False
) -> None:
    """Raise if scikit-learn's coordinate descent would stop well short of the exact solutions.

    It runs for three of the weaker penalties on the Gram matrix, at a negligible cost.
    """
    template = estimators[0]
    if not isinstance(template, ElasticNet):
        return
    if not template.fit_intercept:
        moments = moments.uncenter_scatter()
    _, _, gram, xty = build_normal_equations(moments, standardize)
    if not len(gram):
        return
    by_l1_penalty = sorted(estimators, key=lambda each: each.alpha * each.l1_ratio)
    probe_indices = sorted({0, len(estimators) // 4, len(estimators) // 2})
    probes = [by_l1_penalty[index] for index in probe_indices]
    exact_solutions = solve_lasso_path(gram, xty, *_compute_penalties(probes, moments.total_weight))
    # Given a Gram matrix, `enet_path` reads only the shape of X and the norm of y.
    X_placeholder = np.zeros((1, len(gram)))
    y_norm = np.sqrt(moments.scatter[-1, -1:])
    for probe, exact in zip(probes, exact_solutions.T, strict=True):
        with require_convergence(probe):
            _, iterative_solutions, _ = enet_path(
                X_placeholder,
                y_norm,
                alphas=[probe.alpha * moments.total_weight],
                l1_ratio=probe.l1_ratio,
                tol=probe.tol,
                max_iter=probe.max_iter,
                precompute=gram,
                Xy=xty,
                check_input=False,
            )
        difference = iterative_solutions[:, 0] - exact
        squared_error = y_norm[0] ** 2 - exact @ (2 * xty - gram @ exact)
        check_near_minimum(probe, difference @ gram @ difference, squared_error)


def check_lasso_path_cost(alpha_count: int, row_count: int, column_count: int) -> None:
    """Raise if coordinate descent is faster: exact solves are cubic in the active columns."""
    path_cost = (2 * alpha_count + 12) * min(row_count, column_count) ** 2
    descent_cost = 600 * alpha_count * max(row_count, column_count) + 1e5
    if path_cost > descent_cost:
        raise FastPathUnsupportedError("fast-path-lasso-slower")


def get_alphas(estimators: Sequence[Any]) -> FloatArray:
    """Return the `alpha` of each estimator, which is 0 for `LinearRegression`."""
    return np.array([getattr(estimator, "alpha", 0) for estimator in estimators], dtype=float)


def is_wide_problem(estimator: Any, row_count: int, column_count: int) -> bool:
    """Whether there are too many columns to solve from the Gram matrix."""
    is_small_lasso = isinstance(estimator, ElasticNet) and column_count <= _MAX_LASSO_GRAM_COLUMNS
    return column_count >= row_count and not is_small_lasso


def _solve_normal_equations(
    estimators: Sequence[Any],
    gram: FloatArray,
    xty: FloatArray,
    total_weight: float,
    limits: PrecisionLimits,
) -> FloatArray:
    template = estimators[0]
    if isinstance(template, ElasticNet):
        penalties = _compute_penalties(estimators, total_weight)
        return _solve_distinct_penalties(partial(solve_lasso_path, gram, xty), *penalties)
    if isinstance(template, LinearRegression) and not has_full_rank(gram, template.tol):
        # In float32, whether it truncates even an exactly repeated column depends on rounding.
        is_float64 = limits == PrecisionLimits.from_dtype(np.dtype(float))
        cutoff = template.tol if is_float64 else 0
        solution = solve_minimum_norm(gram, xty, cutoff, limits.max_condition)
        return np.tile(solution[:, None], len(estimators))
    solve = partial(solve_well_conditioned_ridges, gram, xty, max_condition=limits.max_condition)
    return _solve_distinct_penalties(solve, get_alphas(estimators))


def _compute_penalties(
    estimators: Sequence[Any], total_weight: float
) -> tuple[FloatArray, FloatArray]:
    """Return the L1 and the L2 penalties, on the scale of the summed squared error."""
    alphas = total_weight * get_alphas(estimators)
    l1_ratios = np.array([estimator.l1_ratio for estimator in estimators])
    return alphas * l1_ratios, alphas * (1 - l1_ratios)


def _solve_distinct_penalties(
    solve: Callable[..., FloatArray], *penalties: FloatArray
) -> FloatArray:
    """Solve once for each distinct combination, so that equal candidates tie exactly."""
    combinations = list(zip(*(values.tolist() for values in penalties), strict=True))
    distinct_combinations = list(dict.fromkeys(combinations))
    solutions = solve(*np.array(distinct_combinations).T)
    column_of = {combination: index for index, combination in enumerate(distinct_combinations)}
    return solutions[:, [column_of[combination] for combination in combinations]]


def _solve_conjugate_gradient(
    estimators: Sequence[Any], gram: FloatArray, xty: FloatArray
) -> FloatArray:
    """Take the same steps as Ridge on sparse rows, and so stop at the same point."""
    template = estimators[0]
    solutions = [
        cg(gram + alpha * np.eye(len(gram)), xty, rtol=template.tol, maxiter=template.max_iter)[0]
        for alpha in get_alphas(estimators)
    ]
    return np.column_stack(solutions)


def _compute_moments(X: FloatArray, fold: FoldData) -> Moments:
    get_rows = partial(take_matrix_rows, X)
    return Moments.from_rows(get_rows, fold.y, fold.sample_weight, np.arange(len(X)))


def _fit_wide_problem(
    estimators: Sequence[Any], X: FloatArray, fold: FoldData
) -> tuple[FloatArray, FloatArray]:
    template = estimators[0]
    y = fold.y
    weights = np.ones(len(y)) if fold.sample_weight is None else fold.sample_weight
    centering_weights = weights / weights.sum() if template.fit_intercept else np.zeros(len(y))
    X_mean = centering_weights @ X
    y_mean = centering_weights @ y
    is_plain_ridge = (
        isinstance(template, Ridge) and template.fit_intercept and fold.sample_weight is None
    )
    if isinstance(template, ElasticNet):
        is_usable = np.ptp(X, axis=0) if template.fit_intercept else X.any(axis=0)
        column_indices = np.flatnonzero(is_usable)
        root_weights = np.sqrt(weights)
        X_weighted = (X - X_mean)[:, column_indices] * root_weights[:, None]
        solve_lassos = partial(solve_wide_lasso_path, X_weighted, (y - y_mean) * root_weights)
        penalties = _compute_penalties(estimators, float(weights.sum()))
        coefficients: FloatArray = np.zeros((X.shape[1], len(estimators)))
        coefficients[column_indices] = _solve_distinct_penalties(solve_lassos, *penalties)
    elif is_plain_ridge and get_alphas(estimators).all():
        X_centered = X - X_mean
        max_condition = PrecisionLimits.from_dtype(X.dtype).max_condition

        def solve_ridges(alphas: FloatArray) -> FloatArray:
            duals, _ = solve_kernel_ridge_path(X_centered @ X_centered.T, y, alphas, max_condition)
            return X_centered.T @ duals

        coefficients = _solve_distinct_penalties(solve_ridges, get_alphas(estimators))
    else:
        raise FastPathUnsupportedError("fast-path-more-columns-than-rows")
    return coefficients, y_mean - X_mean @ coefficients


def _fit_linear_path(estimators: Sequence[Any], fold: FoldData) -> PredictFunction:
    template = estimators[0]
    X_train = convert_to_dense(fold.X)
    row_count, column_count = X_train.shape
    is_sparse = sparse.issparse(fold.X)
    has_many_columns = column_count > min(row_count - 1, _MAX_SPARSE_COLUMNS)
    needs_own_solver = has_many_columns or X_train.dtype == np.float32
    if is_sparse and needs_own_solver and not isinstance(template, ElasticNet):
        raise FastPathUnsupportedError("fast-path-sparse-solver")
    if is_wide_problem(template, row_count, column_count):
        coefficients, intercepts = _fit_wide_problem(estimators, X_train, fold)
    else:
        moments = _compute_moments(X_train, fold)
        limits = PrecisionLimits.from_dtype(X_train.dtype)
        coefficients, intercepts = fit_from_moments(
            estimators, moments, limits, is_sparse=is_sparse
        )

    def predict(X: Any, methods: Collection[str]) -> list[Responses | None]:
        predictions = coefficients.T @ convert_to_dense(X).T + intercepts[:, None]
        return [
            None if needs_refit else {"predict": values}
            for needs_refit, values in zip(np.isnan(intercepts), predictions, strict=True)
        ]

    return predict


def _verify_lasso_path(estimators: Sequence[Any], fold: FoldData, predict: PredictFunction) -> None:
    X = convert_to_dense(fold.X)
    check_lasso_path_cost(len(estimators), *X.shape)
    if is_wide_problem(estimators[0], *X.shape):
        weakest_index = int(get_alphas(estimators).argmin())
        model = fit_to_convergence(estimators[weakest_index], fold)
        check_same_predictions(model, weakest_index, fold, predict)
    else:
        verify_coordinate_descent(estimators, _compute_moments(X, fold))


_COMMON_CHECKS: dict[str, ParameterCheck] = {
    "fit_intercept": is_boolean,
    "copy_X": is_boolean,
    "positive": make_choice_check(False),
    "tol": is_nonnegative_number,
    "random_state": is_random_state,
}
_LEAST_SQUARES_PATH = FastPath(
    name="least squares",
    path_parameters=(),
    fit=_fit_linear_path,
    parameter_checks={**_COMMON_CHECKS, "n_jobs": make_choice_check(None, 1, -1)},
)
_RIDGE_PATH = FastPath(
    name="ridge path",
    path_parameters=("alpha",),
    fit=_fit_linear_path,
    parameter_checks={
        **_COMMON_CHECKS,
        "alpha": is_nonnegative_number,
        "solver": make_choice_check("auto", "cholesky", "svd"),
        "max_iter": lambda max_iter: max_iter is None or is_positive_integer(max_iter),
    },
)
_LASSO_PATH = FastPath(
    name="lasso path",
    path_parameters=("alpha", "l1_ratio"),
    fit=_fit_linear_path,
    parameter_checks={
        **_COMMON_CHECKS,
        "alpha": is_positive_number,
        "l1_ratio": lambda l1_ratio: is_positive_number(l1_ratio) and l1_ratio <= 1,
        "tol": is_tight_tolerance,
        "max_iter": is_positive_integer,
        "precompute": is_boolean,
        "warm_start": is_boolean,
        "selection": make_choice_check("cyclic", "random"),
    },
    verify=_verify_lasso_path,
)

FAST_PATHS: dict[type, FastPath] = {
    LinearRegression: _LEAST_SQUARES_PATH,
    Ridge: _RIDGE_PATH,
    Lasso: _LASSO_PATH,
    ElasticNet: _LASSO_PATH,
}
