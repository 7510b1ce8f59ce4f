"""Ridge coefficients for many alphas from one decomposition."""

import numpy as np
from scipy.linalg import lapack, svd

from unseen._typing import FloatArray

RANK_TOLERANCE = 1e-11
"""Singular values under this fraction of the largest are rounding error in dependent columns."""
# One tridiagonal reduction costs about as much as this many Cholesky factorizations.
_FACTORIZATIONS_PER_REDUCTION = 3
_MAX_DUAL_CONDITION = 1e9


def solve_ridge_path(
    gram: FloatArray, xty: FloatArray, alphas: FloatArray, max_condition: float
) -> FloatArray | None:
    """Solve (gram + alpha*I) b = xty for each alpha.

    With gram = Q T Q' and T tridiagonal, b = Q (T + alpha*I)^-1 Q' xty. One reduction serves all
    alphas: O(p^3) once, and O(p^2) per alpha.

    Parameters
    ----------
    gram : ndarray of shape (n_features, n_features)
    xty : ndarray of shape (n_features,)
    alphas : ndarray of shape (n_alphas,)
    max_condition : float

    Returns
    -------
    ndarray of shape (n_features, n_alphas) or None
        None if the smallest alpha leaves a condition number above `max_condition`.
    """
    size = len(gram)
    if size < 2:
        return xty[:, None] / (gram.sum() + alphas)
    packed, diagonal, off_diagonal, tau, _ = lapack.dsytrd(gram.T, lower=1, lwork=32 * size)
    min_eigenvalue = (diagonal.max() + 2 * np.abs(off_diagonal).max()) / max_condition
    if alphas.min() <= min_eigenvalue:
        # All eigenvalues exceed `min_eigenvalue` exactly if the shifted matrix is definite.
        *_, info = lapack.dpttrf(diagonal + alphas.min() - min_eigenvalue, off_diagonal)
        if info:
            return None
    reflectors = np.asfortranarray(packed[1:, :-1])

    def apply_reflectors(transpose: str, vectors: FloatArray) -> FloatArray:
        # Given a workspace, LAPACK uses its blocked algorithm, which is slower for one vector.
        workspace_size = 64 * (vectors.shape[1] + 65) if vectors.shape[1] > 1 else 1
        tail = lapack.dormqr("L", transpose, reflectors, tau, vectors[1:], workspace_size)[0]
        return np.vstack([vectors[:1], tail])

    # The systems of all alphas, concatenated, form one tridiagonal system.
    *_, solutions, info = lapack.dptsv(
        (alphas[:, None] + diagonal).ravel(),
        np.tile(np.append(off_diagonal, 0), len(alphas))[:-1],
        np.tile(apply_reflectors("T", xty[:, None]), (len(alphas), 1)),
    )
    return None if info else apply_reflectors("N", solutions.reshape(len(alphas), size).T)


def solve_ridge_from_rows(
    X: FloatArray, y: FloatArray, alphas: FloatArray
) -> tuple[FloatArray, int]:
    """Solve the ridge path by SVD, which does not square the condition number.

    Costs O(n p min(n, p)). With alpha = 0, dependent columns get the minimum-norm solution.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
        Centered rows, or their triangular factor.
    y : ndarray of shape (n_rows,)
    alphas : ndarray of shape (n_alphas,)

    Returns
    -------
    coefficients : ndarray of shape (n_features, n_alphas)
    rank : int
    """
    if X.shape[1] > len(X) and alphas.min() > 0:
        dual_coefficients = solve_ridge_path(X @ X.T, y, alphas, _MAX_DUAL_CONDITION)
        if dual_coefficients is not None:
            return X.T @ dual_coefficients, len(X)
    left_vectors, singular_values, right_vectors = compute_truncated_svd(X)
    filter_factors = singular_values[:, None] / (singular_values[:, None] ** 2 + alphas)
    coefficients = right_vectors.T @ (filter_factors * (left_vectors.T @ y)[:, None])
    return coefficients, len(singular_values)


def compute_truncated_svd(X: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return (U, s, Vt) of `X`, without the singular values under `RANK_TOLERANCE`."""
    left_vectors, singular_values, right_vectors = svd(X, full_matrices=False, check_finite=False)
    rank = int((singular_values > RANK_TOLERANCE * singular_values.max(initial=0)).sum())
    return left_vectors[:, :rank], singular_values[:rank], right_vectors[:rank]


def compute_triangular_factor(X: FloatArray) -> FloatArray:
    """Return a matrix with the Gram matrix of `X` and no more rows than columns. O(n p^2)."""
    column_count = X.shape[1]
    if len(X) <= column_count:
        return X
    return np.triu(lapack.dgeqrt(min(32, column_count), X)[0][:column_count])


def merge_triangular_factors(factors: list[FloatArray]) -> FloatArray:
    """Return the triangular factor of the union of the rows behind `factors`."""
    return compute_triangular_factor(np.vstack(factors))


def solve_well_conditioned_ridges(
    gram: FloatArray, xty: FloatArray, alphas: FloatArray, max_condition: float
) -> FloatArray:
    """Like `solve_ridge_path`, but with a column of NaN for each ill-conditioned alpha.

    It falls back to one Cholesky factorization per alpha, O(p^3) each. That is invariant to the
    columns' units, so it solves systems that the tridiagonal reduction rejects.
    """
    if len(alphas) > _FACTORIZATIONS_PER_REDUCTION and len(gram) > 1:
        path = solve_ridge_path(gram, xty, alphas, max_condition)
        if path is not None:
            return path
    path = np.full((len(gram), len(alphas)), np.nan)
    for index in np.argsort(-alphas):
        scale = np.sqrt(gram.diagonal() + alphas[index])
        system = gram / scale / scale[:, None]
        np.fill_diagonal(system, 1)
        one_norm = np.abs(system).sum(axis=0).max()
        factor, info = lapack.dpotrf(system.T, overwrite_a=1, clean=0)
        # LAPACK estimates the 1-norm condition number, which is several times the spectral one.
        if info or not lapack.dpocon(factor, one_norm)[0] * 10 * max_condition > 1:
            break
        path[:, index] = lapack.dpotrs(factor, xty / scale)[0] / scale
    return path


def has_full_rank(gram: FloatArray, tolerance: float) -> bool:
    """Return whether the rows' singular values are all well above `tolerance` times the largest."""
    min_eigenvalue = 4 * tolerance**2 * np.linalg.norm(gram)
    _, info = lapack.dpotrf(gram - min_eigenvalue * np.eye(len(gram)), clean=0)
    return not info


def solve_minimum_norm(
    gram: FloatArray, xty: FloatArray, tolerance: float, max_condition: float
) -> FloatArray:
    """Solve least squares with dependent columns, as an SVD truncated at `tolerance` does. O(p^3).

    Returns shape (n_features,). It is NaN unless `tolerance` falls in a wide gap of the spectrum
    with only exact dependencies below it.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    is_kept = eigenvalues > eigenvalues[-1] * max(1 / max_condition, 100 * tolerance**2)
    units = np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))
    has_gap = (np.abs(eigenvalues[~is_kept]) < eigenvalues[-1] * tolerance**2 / 100).all()
    # Columns in very different units also give small eigenvalues, but not after equilibration.
    if not has_gap or np.sum(np.linalg.eigvalsh(gram / units) < 1e-13) != np.sum(~is_kept):
        return np.full(len(gram), np.nan)
    kept_vectors = eigenvectors[:, is_kept]
    return kept_vectors @ (xty @ kept_vectors / eigenvalues[is_kept])


def solve_kernel_ridge_path(
    kernel: FloatArray, y: FloatArray, alphas: FloatArray, max_condition: float
) -> tuple[FloatArray, FloatArray]:
    """Solve ridge with an intercept in its dual form, for more columns than rows. O(n^3).

    Parameters
    ----------
    kernel : ndarray of shape (n_rows, n_rows)
        The inner products of the rows.
    y : ndarray of shape (n_rows,)
    alphas : ndarray of shape (n_alphas,)
    max_condition : float
        An alpha that leaves a higher condition number gets NaN.

    Returns
    -------
    dual_coefficients : ndarray of shape (n_rows, n_alphas)
    intercepts : ndarray of shape (n_alphas,)
    """
    row_count = len(y)
    means = kernel.mean(axis=0)
    if means.mean() >= 0.99 * kernel.trace() / row_count:
        # The rows are so far from the origin that centering the kernel would lose digits.
        return np.full((row_count, len(alphas)), np.nan), np.full(len(alphas), np.nan)
    # Centering makes the constant direction null. Adding curvature there changes no solution.
    row_offsets = means - means.mean() - kernel.trace() / row_count**2
    centered = kernel - means - row_offsets[:, None]
    dual_coefficients = solve_well_conditioned_ridges(centered, y - y.mean(), alphas, max_condition)
    dual_coefficients -= dual_coefficients.mean(axis=0)
    return dual_coefficients, y.mean() - means @ dual_coefficients
