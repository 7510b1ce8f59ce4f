"""Lasso and elastic-net paths: minimizers of b'Gb/2 - b'X'y + l1*|b| + l2*b'b/2, with G = X'X."""

import numpy as np
from scipy.linalg import eigvalsh, lapack

from unseen._typing import BoolArray, FloatArray, IntArray

# Proximal gradient steps on all penalties at once are faster than sequential active-set solves
# when there are many penalties and the columns are nearly independent.
_MIN_BATCHED_PENALTIES = 16
_MAX_BATCHED_CONDITION = 100
_TOLERANCE = 1e-9
# With this on the diagonal, a step among dependent columns continues until one becomes inactive.
_JITTER = 1e-13


def solve_lasso_path(
    gram: FloatArray, xty: FloatArray, l1: FloatArray, l2: FloatArray
) -> FloatArray:
    """Solve the elastic net for each pair of penalties, from a Gram matrix.

    Each active-set iteration costs O(a^3 + p^2) for a active columns, and each penalty starts
    from the previous solution. A batched gradient step costs O(p^2) per penalty.

    Parameters
    ----------
    gram : ndarray of shape (n_features, n_features)
        No column may be constant.
    xty : ndarray of shape (n_features,)
    l1, l2 : ndarray of shape (n_penalties,)

    Returns
    -------
    ndarray of shape (n_features, n_penalties)
        NaN in the column of a pair of penalties that could not be solved.
    """
    scale = np.sqrt(gram.diagonal())
    gram = gram / np.outer(scale, scale)
    xty = xty / scale
    l1 = l1 / scale[:, None]
    l2 = l2 / scale[:, None] ** 2
    if l1.shape[1] >= _MIN_BATCHED_PENALTIES:
        min_eigenvalue, max_eigenvalue = eigvalsh(gram, check_finite=False, driver="ev")[[0, -1]]
        if max_eigenvalue < _MAX_BATCHED_CONDITION * min_eigenvalue:
            path = _run_proximal_gradient(gram, xty, l1, l2, min_eigenvalue, max_eigenvalue)
            return path / scale[:, None]
    path = np.full(l1.shape, np.nan)
    coefficients = np.zeros(len(gram))
    is_duplicate = _find_duplicate_columns(np.abs(gram), scale)
    for index in np.argsort(-l1[0], kind="stable"):
        column_l1 = l1[:, index] if l2[0, index] else np.where(is_duplicate, np.inf, l1[:, index])
        if not _run_active_set(gram, xty, column_l1, l2[:, index], coefficients):
            break
        path[:, index] = coefficients
    return path / scale[:, None]


def solve_wide_lasso_path(
    X: FloatArray, y: FloatArray, l1: FloatArray, l2: FloatArray
) -> FloatArray:
    """Solve the problem of `solve_lasso_path` from centered rows, for more columns than rows.

    The Gram matrix is formed only for a working set of w columns: O(n p + n w^2) per iteration.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
    y : ndarray of shape (n_rows,)
    l1, l2 : ndarray of shape (n_penalties,)

    Returns
    -------
    ndarray of shape (n_features, n_penalties)
    """
    scale = np.sqrt(np.einsum("ij,ij->j", X, X))
    columns = np.ascontiguousarray(X.T / scale[:, None])
    path = np.full((len(scale), len(l1)), np.nan)
    coefficients = np.zeros(len(scale))
    xty = columns @ y
    correlations = xty
    for index in np.argsort(-l1, kind="stable"):
        column_l1 = l1[index] / scale
        has_solved = False
        while True:
            max_entering = 20 + int(np.count_nonzero(coefficients)) // 2
            entering = _find_entering_columns(correlations, column_l1, coefficients, max_entering)
            if has_solved and not entering.size:
                break
            working_set = np.union1d(np.flatnonzero(coefficients), entering)
            working_columns = columns[working_set]
            working_coefficients = coefficients[working_set]
            was_active = coefficients != 0
            has_converged = _run_active_set(
                working_columns @ working_columns.T,
                xty[working_set],
                column_l1[working_set],
                l2[index] / scale[working_set] ** 2,
                working_coefficients,
            )
            if not has_converged:
                return path / scale[:, None]
            coefficients[working_set] = working_coefficients
            if has_solved and np.array_equal(was_active, coefficients != 0):
                break  # The optimality conditions were violated only by rounding error.
            correlations = columns @ (y - working_coefficients @ working_columns)
            has_solved = True
        path[:, index] = coefficients
    return path / scale[:, None]


def _run_proximal_gradient(
    gram: FloatArray,
    xty: FloatArray,
    l1: FloatArray,
    l2: FloatArray,
    min_eigenvalue: float,
    max_eigenvalue: float,
) -> FloatArray:
    """Solve all penalties together, with the momentum that is optimal for the eigenvalue range."""
    sqrt_condition = np.sqrt(max_eigenvalue / min_eigenvalue)
    if sqrt_condition < 2:
        step_size = 2 / (max_eigenvalue + min_eigenvalue)
        momentum = 0.0
    else:
        step_size = 1 / max_eigenvalue
        momentum = (sqrt_condition - 1) / (sqrt_condition + 1)
    iteration_matrix = np.eye(len(gram)) - step_size * gram
    constant_term = step_size * xty[:, None]
    upper_threshold = step_size * l1
    lower_threshold = -upper_threshold
    shrinkage = 1 / (1 + step_size * l2)
    tolerance = _TOLERANCE * np.abs(xty).max()
    path = np.zeros(l1.shape)
    extrapolated = path
    for _ in range(int(60 * sqrt_condition)):
        updated = iteration_matrix @ extrapolated
        updated += constant_term
        updated -= np.minimum(np.maximum(updated, lower_threshold), upper_threshold)
        updated *= shrinkage
        change = updated - path
        path = updated
        if max(change.max(), -change.min()) <= tolerance:
            return path
        extrapolated = path + momentum * change if momentum else path
    return np.full(l1.shape, np.nan)


def _run_active_set(
    gram: FloatArray, xty: FloatArray, l1: FloatArray, l2: FloatArray, coefficients: FloatArray
) -> bool:
    """Move `coefficients` to the minimum in place, and return whether that succeeded."""
    signs = np.sign(coefficients)
    for _ in range(100 + 10 * len(gram)):
        active = np.flatnonzero(signs)
        if active.size:
            current = coefficients[active]
            active_signs = signs[active]
            system = gram[active][:, active]
            system.flat[:: len(active) + 1] += l2[active] + _JITTER
            _, solution, info = lapack.dposv(system, xty[active] - l1[active] * active_signs)
            if info:
                return False
            flipped = np.flatnonzero(solution * active_signs <= 0)
            if flipped.size:
                # Stop where the first coefficient crosses zero. The last term prevents 0 / 0.
                distances = current[flipped] - solution[flipped] - active_signs[flipped] * 1e-300
                step_fractions = current[flipped] / distances
                step_fraction = step_fractions.min()
                coefficients[active] = current + step_fraction * (solution - current)
                leaving = active[flipped[step_fractions == step_fraction]]
                coefficients[leaving] = 0
                signs[leaving] = 0
                continue
            coefficients[active] = solution
        correlations = xty - gram @ coefficients
        entering = _find_entering_columns(correlations, l1, coefficients, 5 + len(active) // 2)
        if not entering.size:
            return True
        signs[entering] = np.sign(correlations[entering])
    return False


def _find_entering_columns(
    correlations: FloatArray, l1: FloatArray, coefficients: FloatArray, max_count: int
) -> IntArray:
    """Return the inactive columns whose correlation with the residual exceeds `l1` the most."""
    violations = np.abs(correlations) - l1 * (1 + 100 * _TOLERANCE)
    violating = np.flatnonzero((violations > 0) & (coefficients == 0))
    if len(violating) <= max_count:
        return violating
    return violating[np.argsort(-violations[violating])[:max_count]]


def _find_duplicate_columns(abs_correlation: FloatArray, scale: FloatArray) -> BoolArray:
    """Mark the columns that repeat an earlier one, which coordinate descent leaves at zero."""
    later, earlier = np.nonzero(np.tril(abs_correlation > 1 - 1e-12, -1))
    has_same_scale = np.isclose(scale[later], scale[earlier], rtol=1e-10, atol=0)
    is_duplicate = np.zeros(len(scale), dtype=bool)
    is_duplicate[later[has_same_scale]] = True
    return is_duplicate
