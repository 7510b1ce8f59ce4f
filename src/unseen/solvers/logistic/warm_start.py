"""One fold's logistic path as a warm start for the other folds, which differ by a few rows.

With its solutions as initial points and its Hessians as preconditioners, all penalties iterate
together, in one pass over the rows per iteration.
"""

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.solvers.logistic.objective import LogLoss, build_penalty_mask

_TOLERANCE = 1e-5
_MAX_ITERATIONS = 8
_MAX_STORED_ELEMENTS = 5_000_000
# A Hessian is reused until a typical row's logit has moved this far.
_HESSIAN_REFRESH_DISTANCE = 0.15
# Solutions as close as this have the same difference in every fold, so only one is iterated.
_SHARED_UPDATE_DISTANCE = 2e-5


class WarmStart:
    """The solution and the inverse Hessian of each penalty in one fold."""

    def __init__(self) -> None:
        self._solutions: dict[float, FloatArray] = {}
        self._inverse_hessians: dict[float, FloatArray] = {}

    @property
    def is_empty(self) -> bool:
        return not self._solutions

    def record_solution(
        self, loss: LogLoss, penalty: float, fit_intercept: bool, solution: FloatArray
    ) -> None:
        """Store `solution`, memory permitting. The last gradient of `loss` must be close to it."""
        if (len(self._solutions) + 1) * solution.size**2 > _MAX_STORED_ELEMENTS:
            return
        if (
            self.is_empty
            or _compute_step_size(solution - self._hessian_point, loss) > _HESSIAN_REFRESH_DISTANCE
        ):
            upper = np.triu(loss.compute_hessian())
            self._hessian = upper + np.triu(upper, 1).T
            self._hessian_point: FloatArray = solution
            self._column_rms = loss.column_rms
            self._total_weight = loss.total_weight
        ridge = np.diag(penalty * build_penalty_mask(solution.shape, fit_intercept).ravel())
        self._inverse_hessians[penalty] = np.linalg.inv(self._hessian + ridge)
        self._solutions[penalty] = solution

    def fill_path(
        self, loss: LogLoss, penalties: FloatArray, fit_intercept: bool, path: FloatArray
    ) -> None:
        """Write the minimizers of `loss` that the iteration converges to into `path`.

        `path` has shape (n_penalties, n_classes - 1, n_columns), and NaN where it is unsolved.
        """
        is_similar_problem = (
            path.shape[1:] == self._hessian_point.shape
            and np.allclose(loss.column_rms, self._column_rms, rtol=0.2, atol=0)
            and abs(loss.total_weight / self._total_weight - 1) < 0.1
        )
        starts = {
            index: self._solutions[penalties[index]]
            for index in np.argsort(penalties)
            if penalties[index] in self._solutions
        }
        if not is_similar_problem or not starts:
            return
        representatives = {}
        representative = next(iter(starts))
        for index, start in starts.items():
            distance = _compute_step_size(start - starts[representative], loss)
            representative = representative if distance < _SHARED_UPDATE_DISTANCE else index
            representatives[index] = representative
        pending = np.unique(list(representatives.values()))
        self._run_chord_iterations(loss, penalties, pending, fit_intercept, path)
        for index, representative in representatives.items():
            path[index] = path[representative] + (starts[index] - starts[representative])

    def _run_chord_iterations(
        self,
        loss: LogLoss,
        penalties: FloatArray,
        pending: IntArray,
        fit_intercept: bool,
        path: FloatArray,
    ) -> None:
        """Take Newton steps with the stored Hessians for the penalties at the indices `pending`."""
        points = np.array([self._solutions[penalty] for penalty in penalties[pending]])
        inverses = np.array([self._inverse_hessians[penalty] for penalty in penalties[pending]])
        penalty_mask = build_penalty_mask(points.shape[1:], fit_intercept)
        previous_sizes = np.full(len(pending), np.nan)
        for _ in range(_MAX_ITERATIONS):
            penalty_gradients = penalties[pending, None, None] * penalty_mask * points
            gradients = loss.compute_gradients(points) + penalty_gradients
            steps = (inverses @ gradients.reshape(len(pending), -1, 1)).reshape(points.shape)
            points = points - steps
            step_sizes = _compute_step_size(steps, loss)
            # The error after a step is about its size times the rate of convergence.
            rates = step_sizes / previous_sizes
            has_converged = (rates < 0.5) & (step_sizes * rates < _TOLERANCE)
            path[pending[has_converged]] = points[has_converged]
            # The rate is NaN in the first iteration, which must continue.
            is_active = ~has_converged & ~(rates >= 0.5) & (step_sizes > 0)
            pending = pending[is_active]
            if not pending.size:
                return
            points = points[is_active]
            inverses = inverses[is_active]
            previous_sizes = step_sizes[is_active]


def _compute_step_size(steps: FloatArray, loss: LogLoss) -> FloatArray:
    """Return the effect of each of `steps` on a typical row's logit."""
    return np.sqrt(np.square(steps * loss.column_rms).sum(axis=(-2, -1)))
