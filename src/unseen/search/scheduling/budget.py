"""The time budget of a search, and forecasts of fit times."""

from collections.abc import Callable, Iterator
from time import monotonic

import numpy as np

from unseen.data.splitting import Fold
from unseen.evaluation.candidate import subsample_training_rows
from unseen.search.families import SearchContext

type Clock = Callable[[], float]

# However late it is, the first model may take this long, so that the baseline has a competitor.
GRACE_PERIOD_SECONDS = 0.25
# Reserved for the estimate, the diagnosis and writing the study, and for forecasts that are low.
_RESERVED_FRACTION = 0.1
_RESERVED_SECONDS = 0.15
# The fraction of the remaining time that one trial fit may take.
_MAX_TRIAL_FRACTION = 0.25
_MIN_TRIAL_ROWS = 250
_TRIAL_GROWTH_FACTOR = 4
# The cost of a fit on all rows, relative to one on a fold's training rows.
_REFIT_COST = 1.3
# The typical wall time of one fold of boosting, for each row, term and output.
_SECONDS_PER_CELL = 1e-6


class BudgetExceededError(Exception):
    """A batch has exceeded its forecast so far that finishing it would exceed the budget."""


class TimeBudget:
    """A deadline, less the time reserved for the steps after the search.

    Parameters
    ----------
    seconds : float or None
        The total time. None means no limit.
    started : float, optional
        The reading of `clock` at which the budget began. By default, the current one.
    clock : callable, default=time.monotonic
        Returns the current time in seconds. Every scheduling decision reads this clock.

    Attributes
    ----------
    refit_seconds : float
        The time reserved for refitting the costliest eligible candidate so far.
    """

    def __init__(
        self, seconds: float | None, started: float | None = None, *, clock: Clock = monotonic
    ):
        self.seconds = np.inf if seconds is None else seconds
        self.clock = clock
        self.refit_seconds = 0.0
        self._deadline = (clock() if started is None else started) + self.seconds
        self._smallest_trial_seconds = 1e-3

    @property
    def is_limited(self) -> bool:
        return bool(np.isfinite(self.seconds))

    def get_remaining_seconds(self, minimum: float = -np.inf) -> float:
        """Return the time that the search may still use, and at least `minimum`."""
        if not self.is_limited:
            return np.inf
        reserved_seconds = _RESERVED_FRACTION * self.seconds + _RESERVED_SECONDS
        return max(self._deadline - self.clock() - reserved_seconds, minimum)

    def raise_if_exceeded(self) -> None:
        """Raise `BudgetExceededError` if the refit can no longer finish before the deadline."""
        if self.clock() + self.refit_seconds > self._deadline:
            raise BudgetExceededError

    def get_max_fold_count(self, context: SearchContext) -> int | None:
        """Return the number of folds that leaves time for boosting, or None without a limit.

        It depends only on sizes, so that timing never changes the folds.
        """
        if not self.is_limited:
            return None
        cell_count = len(context.dataset) * context.count_terms(1) * context.dataset.output_count
        return int(self.seconds / (2 * _SECONDS_PER_CELL * cell_count))

    def get_max_relative_cost(
        self, round_count: int, unit_seconds: float, is_first_model: bool
    ) -> float:
        """Return the highest cost that allows `round_count` parallel rounds and the refit."""
        minimum = GRACE_PERIOD_SECONDS if is_first_model else 0.0
        remaining_seconds = self.get_remaining_seconds(minimum)
        seconds_with_own_refit = remaining_seconds / (round_count + _REFIT_COST)
        seconds_with_reserved_refit = (remaining_seconds - self.refit_seconds) / round_count
        return min(seconds_with_own_refit, seconds_with_reserved_refit) / unit_seconds

    def has_time_for_trial(self, is_first_model: bool) -> bool:
        """Compare with the previous smallest trial fit; any batch takes several times as long."""
        return self.get_max_relative_cost(1, self._smallest_trial_seconds, is_first_model) > 1

    def reserve_refit_time(self, fold_seconds: float) -> None:
        """Reserve time to refit a candidate that takes `fold_seconds` on one fold."""
        self.refit_seconds = max(self.refit_seconds, _REFIT_COST * fold_seconds)

    def iter_forecasts(self, fold: Fold, run_trial: Callable[[Fold], object]) -> Iterator[float]:
        """Yield increasingly accurate forecasts of the seconds that `run_trial(fold)` takes.

        Each extrapolates from a trial on a larger subsample of `fold`. They end when the next
        trial would itself take much of the remaining time.
        """
        fractions = [1.0]
        while fractions[0] * len(fold.train_indices) > _MIN_TRIAL_ROWS * _TRIAL_GROWTH_FACTOR:
            fractions.insert(0, fractions[0] / _TRIAL_GROWTH_FACTOR)
        previous_seconds = None
        for fraction in fractions:
            trial_fold = _subsample_fold(fold, fraction)
            start_time = self.clock()
            run_trial(trial_fold)
            seconds = self.clock() - start_time
            if not previous_seconds:
                self._smallest_trial_seconds = seconds
            next_seconds = _TRIAL_GROWTH_FACTOR * seconds
            is_last_trial = next_seconds > _MAX_TRIAL_FRACTION * self.get_remaining_seconds()
            if previous_seconds or is_last_trial or fraction == 1:
                exponent = _estimate_scaling_exponent(previous_seconds, seconds)
                yield float(seconds / fraction**exponent)
            if is_last_trial:
                return
            previous_seconds = seconds


def _subsample_fold(fold: Fold, fraction: float) -> Fold:
    train_indices, validation_indices = (
        subsample_training_rows(indices, max(2, int(fraction * len(indices)))) for indices in fold
    )
    return Fold(train_indices, validation_indices)


def _estimate_scaling_exponent(previous_seconds: float | None, seconds: float) -> float:
    """Return a conservative `p` in `time ~ row_count ** p`, from two consecutive trials."""
    if not previous_seconds:
        return 1.0
    measured = np.log(seconds / previous_seconds) / np.log(_TRIAL_GROWTH_FACTOR)
    return float(np.clip(measured + 0.2, 0.8, 2))
