"""The folds that `select` makes, as scikit-learn splitters."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any, ClassVar

import numpy as np
import polars as pl
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_random_state

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import SplitConstraints, make_folds
from unseen.exceptions import InputError

_MICROSECONDS_PER_DAY = 86_400e6

type _SplitIterator = Iterator[tuple[IntArray, IntArray]]


class _ConstrainedSplitter(BaseCrossValidator):
    n_splits: int

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return `n_splits`. The arguments are ignored."""
        return self.n_splits

    def _iter_splits(self, constraints: SplitConstraints, random_state: Any) -> _SplitIterator:
        seed = int(check_random_state(random_state).randint(2**31))
        yield from map(tuple, make_folds(constraints, self.n_splits, seed=seed))


class StratifiedNumericKFold(_ConstrainedSplitter):
    """K folds that each span the range of a numeric target.

    Parameters
    ----------
    n_splits : int, default=5
    random_state : int, RandomState instance or None, default=0
    """

    def __init__(self, n_splits: int = 5, *, random_state: Any = 0):
        self.n_splits = n_splits
        self.random_state = random_state

    def split(self, X: Any, y: Any = None, groups: Any = None) -> _SplitIterator:
        """Yield the training and the test indices of each fold.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Finite numbers.
        groups : array-like of shape (n_samples,), optional
            The rows of a group stay in one fold.
        """
        check_consistent_length(X, y, groups)
        target = np.asarray(y)
        if target.ndim != 1 or target.dtype.kind not in "biuf" or not np.isfinite(target).all():
            raise InputError("splitter-target-not-numeric")
        constraints = SplitConstraints(
            len(target), target.astype(float), groups=_encode_groups(groups)
        )
        return self._iter_splits(constraints, self.random_state)


class TimeSplit(_ConstrainedSplitter):
    """Forward folds that keep equal timestamps together, whatever the order of the rows.

    Parameters
    ----------
    n_splits : int, default=5
    time : str, int or array-like of shape (n_samples,)
        A column of `X`, or the timestamp of each row. A column also works inside another fold.
    gap : float or timedelta, default=0
        The time between training and test rows, in the units of `time`. For dates, a number of
        days or a `timedelta`.
    """

    def __init__(self, n_splits: int = 5, *, time: Any, gap: Any = 0):
        self.n_splits = n_splits
        self.time = time
        self.gap = gap

    def split(self, X: Any, y: Any = None, groups: Any = None) -> _SplitIterator:
        """Yield the training and the test indices of each fold. `groups` is ignored."""
        check_consistent_length(X, y)
        return self._iter_splits(self._build_constraints(X, groups=None), random_state=0)

    def _build_constraints(self, X: Any, groups: Any) -> SplitConstraints:
        timestamps, gap = _convert_timestamps(_get_time_values(X, self.time), self.gap)
        row_count = X.shape[0] if hasattr(X, "shape") else len(X)
        return SplitConstraints(
            row_count, groups=_encode_groups(groups), timestamps=timestamps, gap=gap
        )


class GroupTimeSplit(TimeSplit):
    """Forward folds whose training and test rows also have disjoint groups.

    The parameters are those of `TimeSplit`.
    """

    # Requests the groups from scikit-learn's metadata routing.
    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def split(self, X: Any, y: Any = None, groups: Any = None) -> _SplitIterator:
        """Yield the training and the test indices of each fold. `groups` is required."""
        if groups is None:
            raise InputError("splitter-groups-missing")
        check_consistent_length(X, y, groups)
        return self._iter_splits(self._build_constraints(X, groups), random_state=0)


def _get_time_values(X: Any, time: Any) -> Any:
    if not isinstance(time, str | int):
        return time
    if time in list(getattr(X, "columns", [])):
        return X[time]
    if isinstance(X, np.ndarray) and isinstance(time, int) and X.ndim == 2 and time < X.shape[1]:
        return X[:, time]
    raise InputError("splitter-time-column-missing", column=time)


def _convert_timestamps(values: Any, gap: Any) -> tuple[FloatArray, float]:
    """Return the timestamps and `gap` as numbers in the same unit."""
    has_object_dtype = getattr(values, "dtype", None) == "object"
    timestamps = pl.Series(values.tolist() if has_object_dtype else values)
    is_duration = isinstance(gap, timedelta | np.timedelta64)
    if timestamps.dtype in (pl.Date, pl.Datetime):
        gap_days = np.timedelta64(gap) / np.timedelta64(1, "D") if is_duration else gap
        # Whole microseconds, so that a difference of exactly `gap` compares as equal.
        microseconds = timestamps.dt.epoch("us").cast(pl.Float64).to_numpy()
        return microseconds, round(gap_days * _MICROSECONDS_PER_DAY)
    if not timestamps.dtype.is_numeric() or is_duration:
        raise InputError("splitter-time-type", dtype=str(timestamps.dtype), gap=repr(gap))
    return timestamps.cast(pl.Float64).to_numpy(), gap


def _encode_groups(groups: Any) -> IntArray | None:
    return None if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
