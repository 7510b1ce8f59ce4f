"""Finds the step that scikit-learn would take, and refits only where the score bounds overlap."""

from collections.abc import Callable

import numpy as np

from unseen._typing import FloatArray

# Finite, so that means and differences of bounds are defined.
_UNBOUNDED = 1e300


class ScoreBoundsComparison:
    """The candidates of one step, compared by bounds on scikit-learn's scores.

    Parameters
    ----------
    lower, upper : ndarray of shape (n_candidates, n_folds)
        NaN where there is no bound.
    compute_score : callable
        Maps a candidate index and a fold index to the exact score, by a refit.

    Attributes
    ----------
    best_candidate : int
        The first candidate with the highest mean score.
    """

    def __init__(
        self, lower: FloatArray, upper: FloatArray, compute_score: Callable[[int, int], float]
    ):
        is_bounded = np.isfinite(lower + upper)
        # In C order a mean is rounded as scikit-learn's is, which decides exact ties.
        self._lower = np.ascontiguousarray(np.where(is_bounded, lower, -_UNBOUNDED))
        self._upper = np.ascontiguousarray(np.where(is_bounded, upper, _UNBOUNDED))
        self._compute_score = compute_score
        self.best_candidate = self._find_best_candidate()

    def is_gain_below(self, previous: ScoreBoundsComparison, tol: float) -> bool:
        """Return whether the best mean score exceeds that of `previous` by less than `tol`."""
        while True:
            lower, upper = self._get_best_bounds()
            previous_lower, previous_upper = previous._get_best_bounds()
            if upper - previous_lower < tol:
                return True
            if lower - previous_upper >= tol:
                return False
            if not (
                self._tighten_bounds(self.best_candidate)
                or previous._tighten_bounds(previous.best_candidate)
            ):
                return False

    def _get_best_bounds(self) -> tuple[float, float]:
        return self._lower[self.best_candidate].mean(), self._upper[self.best_candidate].mean()

    def _find_best_candidate(self) -> int:
        indices = np.arange(len(self._lower))
        while True:
            lower = self._lower.mean(axis=1)
            upper = self._upper.mean(axis=1)
            best = int(lower.argmax())
            may_win_tie = (upper == lower[best]) & (indices <= best)
            may_be_best = (upper > lower[best]) | may_win_tie
            is_inexact = (self._lower < self._upper).any(axis=1)
            unresolved = np.flatnonzero(may_be_best & is_inexact)
            if may_be_best.sum() == 1 or not unresolved.size:
                return best
            self._tighten_bounds(int(unresolved[upper[unresolved].argmax()]))

    def _tighten_bounds(self, candidate: int) -> bool:
        """Refit the fold with the widest bounds. Return False if all scores are already exact."""
        widths = self._upper[candidate] - self._lower[candidate]
        fold_index = int(widths.argmax())
        if not widths[fold_index] > 0:
            return False
        score = self._compute_score(candidate, fold_index)
        self._lower[candidate, fold_index] = score
        self._upper[candidate, fold_index] = score
        return True
