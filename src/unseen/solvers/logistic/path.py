"""Logistic regression along a path of L2 penalties, for two classes or more.

Each penalty starts from the solution and the Hessian of the previous one. L-BFGS updates keep that
Hessian useful, and it is recomputed only once the iterations since have cost as much as that does.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from unseen._typing import FloatArray, IntArray
from unseen.solvers.blocks import make_chunk_slices
from unseen.solvers.logistic.objective import LogLoss, build_penalty_mask
from unseen.solvers.logistic.warm_start import WarmStart

type _Preconditioner = Callable[[FloatArray], FloatArray]

# Applies to the next step's effect on a typical row's logit. That step is then taken too.
_TOLERANCE = 3e-6
_DIAGONAL_TOLERANCE = _TOLERANCE * 0.03
_MAX_ITERATIONS = 400
_MAX_STEP_HALVINGS = 30
_MAX_HESSIAN_SIZE = 1_500
_DIAGONAL_REFRESH_INTERVAL = 30
_HISTORY_SIZE = 12
_MIN_FLOAT32_ELEMENTS = 200_000
_MIN_FLOAT32_CURVATURE = 0.01


def solve_logistic_path(
    X: FloatArray,
    class_codes: IntArray,
    sample_weight: FloatArray | None,
    penalties: FloatArray,
    fit_intercept: bool = True,
    warm_start: WarmStart | None = None,
) -> tuple[FloatArray, FloatArray]:
    """Minimize the summed log loss + penalty * |coefficients|^2 / 2 for each penalty.

    An iteration costs O(n p n_classes), and a Hessian O(n p^2 n_classes^2).

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
    class_codes : ndarray of shape (n_rows,)
    sample_weight : ndarray of shape (n_rows,) or None
    penalties : ndarray of shape (n_penalties,)
        The values of 1 / C.
    fit_intercept : bool, default=True
    warm_start : WarmStart, optional
        An empty one records this path, and a filled one initializes it.

    Returns
    -------
    coefficients : ndarray of shape (n_penalties, n_outputs, n_features)
        NaN for a penalty that did not converge. Two classes have one output. More classes have
        one each, and those sum to zero.
    intercepts : ndarray of shape (n_penalties, n_outputs)
    """
    row_count, feature_count = X.shape
    center = np.ones(row_count) @ X / row_count if fit_intercept else np.zeros(feature_count)
    rotation = None
    origin = center
    if feature_count > row_count:
        # The coefficients lie in the span of the rows, and the penalty is invariant to rotation.
        rotation, factor = np.linalg.qr((X - center).T)
        X = factor.T
        origin = np.zeros(row_count)
    contrast_count = int(class_codes.max())
    start = np.zeros((contrast_count, X.shape[1] + fit_intercept))
    path = np.full((len(penalties), *start.shape), np.nan)
    pending = np.argsort(penalties).tolist()  # A stack, with the strongest penalty on top.
    # Single precision halves the time, and is used while the Hessian is well enough conditioned.
    tries_float32 = X.size > _MIN_FLOAT32_ELEMENTS and start.size <= _MAX_HESSIAN_SIZE
    for dtype in (np.float32, np.float64) if tries_float32 else (np.float64,):
        loss = LogLoss(_build_columns(X, origin, fit_intercept, dtype), class_codes, sample_weight)
        recorder = None
        if warm_start is not None and dtype is np.float32:
            if warm_start.is_empty:
                recorder = warm_start
            else:
                warm_start.fill_path(loss, penalties, fit_intercept, path)
                pending = [index for index in pending if np.isnan(path[index]).any()]
        if pending:
            optimizer = _PathOptimizer(loss, start, fit_intercept)
        while pending:
            penalty = penalties[pending[-1]]
            solution = optimizer.minimize_loss(penalty)
            if solution is None:
                break
            if recorder is not None:
                recorder.record_solution(loss, penalty, fit_intercept, solution)
            path[pending.pop()] = solution
            start = solution
        if not pending:
            break
    path = loss.contrasts @ path
    coefficients = path[..., : X.shape[1]]
    if rotation is not None:
        coefficients = coefficients @ rotation.T
    # Multiplying, unlike substituting zeros, preserves the NaN of an unconverged penalty.
    intercepts = (path[..., -1] - coefficients @ center) * fit_intercept
    return coefficients, intercepts


def estimate_logistic_path_cost(
    row_count: int, feature_count: int, class_count: int, penalty_count: int
) -> float:
    """Return the approximate number of passes over the rows that a path takes."""
    column_count = min(row_count, feature_count)
    contrast_count = class_count - 1
    if contrast_count * column_count > _MAX_HESSIAN_SIZE:
        return 60 * penalty_count
    return 4 * penalty_count + 4 * _estimate_hessian_cost(row_count, column_count, contrast_count)


def _estimate_hessian_cost(row_count: int, column_count: int, contrast_count: int) -> float:
    """Return the cost of computing and factorizing a Hessian, in iterations."""
    size = column_count * contrast_count
    hessian_cost = row_count * size * (size + 20) + size**3 / 2
    interpreter_overhead = 2e6
    iteration_cost = 12 * row_count * (column_count + 10 * contrast_count) + interpreter_overhead
    return hessian_cost / iteration_cost


def _build_columns(
    X: FloatArray, center: FloatArray, fit_intercept: bool, dtype: type
) -> FloatArray:
    """Return `(X - center).T` as `dtype`, followed by a row of ones with `fit_intercept`."""
    row_count, feature_count = X.shape
    columns: FloatArray = np.empty((feature_count + fit_intercept, row_count), dtype)
    if fit_intercept:
        columns[-1] = 1
    for chunk in make_chunk_slices(row_count, 8 * feature_count, 64):
        columns[:feature_count, chunk] = (X[chunk] - center).T
    return columns


class _PathOptimizer:
    """L-BFGS, preconditioned by a recent Hessian, or by its diagonal for a large problem.

    The gradient, Hessian and history exclude the penalty, so they carry over between penalties.
    """

    def __init__(self, loss: LogLoss, start: FloatArray, fit_intercept: bool):
        contrast_count = len(start)
        column_count, row_count = loss.columns.shape
        self.loss = loss
        self.coefficients = start.copy()
        self.penalty_mask = build_penalty_mask(start.shape, fit_intercept).ravel()
        self.column_rms = np.tile(loss.column_rms, contrast_count)
        self.loss_gradient = loss.compute_gradient(self.coefficients).ravel()
        self.has_full_hessian = start.size <= _MAX_HESSIAN_SIZE
        if self.has_full_hessian:
            self.tolerance = _TOLERANCE
            self.hessian_refresh_interval = _estimate_hessian_cost(
                row_count, column_count, contrast_count
            )
        else:
            self.tolerance = _DIAGONAL_TOLERANCE
            self.hessian_refresh_interval = _DIAGONAL_REFRESH_INTERVAL
        self.hessian_age = np.inf
        # Pairs of a step and the change in `loss_gradient` that it caused.
        self.history: list[tuple[FloatArray, FloatArray]] = []

    def minimize_loss(self, penalty: float) -> FloatArray | None:
        """Return the minimizer for `penalty`, or None if the iteration fails."""
        ridge = penalty * self.penalty_mask
        point = self.coefficients.reshape(-1)
        precondition = None
        previous_step_size = np.inf
        is_slow = False
        for _ in range(_MAX_ITERATIONS):
            is_stale = is_slow and self.hessian_age >= self.hessian_refresh_interval
            if is_stale or self.hessian_age == np.inf:
                self._refresh_hessian()
                precondition = None
            precondition = precondition or self._build_preconditioner(ridge)
            if precondition is None:
                return None
            gradient = self.loss_gradient + ridge * point
            step = -self._apply_inverse_hessian(gradient, ridge, precondition)
            step_size = np.sqrt(np.square(step * self.column_rms).sum())
            if not np.isfinite(step_size):
                return None
            if step_size <= self.tolerance:
                return (point + step).reshape(self.coefficients.shape)
            if not self._run_line_search(point, step, ridge, gradient @ step):
                return None
            is_slow = step_size > min(previous_step_size / 20, 0.3)
            previous_step_size = step_size
            self.hessian_age += 1
        return None

    def _refresh_hessian(self) -> None:
        if self.has_full_hessian:
            self.hessian = self.loss.compute_hessian()
        else:
            self.hessian = self.loss.compute_hessian_diagonal()
        self.hessian_age = 0
        self.history = []

    def _run_line_search(
        self, point: FloatArray, step: FloatArray, ridge: FloatArray, initial_slope: float
    ) -> bool:
        """Halve `step` until it overshoots little, and add it to `point`. False if none does."""
        for _ in range(_MAX_STEP_HALVINGS):
            trial = point + step
            gradient = self.loss.compute_gradient(trial.reshape(self.coefficients.shape)).ravel()
            if (gradient + ridge * trial) @ step <= -0.4 * initial_slope:
                update = (step, gradient - self.loss_gradient)
                self.history = [*self.history[1 - _HISTORY_SIZE :], update]
                self.loss_gradient = gradient
                point[:] = trial
                return True
            step = step / 2
            initial_slope = initial_slope / 2
        return False

    def _build_preconditioner(self, ridge: FloatArray) -> _Preconditioner | None:
        """Factorize the penalized Hessian. None if it is too near singular for this precision."""
        if not self.has_full_hessian:
            return lambda vector: vector / (self.hessian + ridge)
        system = self.hessian.copy()
        system.flat[:: len(ridge) + 1] += ridge
        if self.loss.dtype == np.float32:
            if not np.isfinite(system).all():
                return None
            min_curvature = _MIN_FLOAT32_CURVATURE * self.loss.total_weight * self.column_rms**2
            _, info = lapack.dpotrf((system - np.diag(min_curvature)).T, lower=1)
            if info:
                return None
        factor, info = lapack.dpotrf(system.T, lower=1, overwrite_a=1, clean=0)
        return None if info else lambda vector: lapack.dpotrs(factor, vector, lower=1)[0]

    def _apply_inverse_hessian(
        self, gradient: FloatArray, ridge: FloatArray, precondition: _Preconditioner
    ) -> FloatArray:
        """Run the two-loop recursion of L-BFGS around `precondition`."""
        updates = []
        for step, loss_gradient_change in reversed(self.history):
            gradient_change = loss_gradient_change + ridge * step
            secant_curvature = step @ gradient_change
            if secant_curvature > 0:
                multiplier = step @ gradient / secant_curvature
                gradient = gradient - multiplier * gradient_change
                updates.append((step, gradient_change, secant_curvature, multiplier))
        direction = precondition(gradient)
        if updates and not self.has_full_hessian:
            _, gradient_change, secant_curvature, _ = updates[0]
            direction *= secant_curvature / (gradient_change @ precondition(gradient_change))
        for step, gradient_change, secant_curvature, multiplier in reversed(updates):
            direction += (multiplier - gradient_change @ direction / secant_curvature) * step
        return direction
