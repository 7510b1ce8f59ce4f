"""Evaluate estimators on one fold: preprocess once, try a fast path, and fall back to refitting.

`select` and the drop-ins both subclass `FoldEvaluator`. The first collects out-of-fold
predictions, and the second applies scorers and `error_score`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing as take_rows  # Public despite its name.

from unseen._typing import IntArray
from unseen.estimators.fitting import FoldContext, fit_transform_step
from unseen.evaluation.fast_paths import (
    REFIT,
    FastPath,
    FastPathUnsupportedError,
    FoldData,
    PredictFunction,
)
from unseen.messages import Message

type Subset = Literal["train", "test"]


@dataclass
class EstimatorGroup:
    """Final estimators, by candidate index, that one fast path fits together.

    With `REFIT` as `fast_path`, each is fitted by its own `fit` method.
    """

    fast_path: FastPath
    estimators: dict[int, Any]
    shared_state: dict[str, Any] | None = None
    """See `FoldData.shared_state`."""

    @property
    def is_shared(self) -> bool:
        return self.fast_path is not REFIT


class PreprocessedFold:
    """One fold's rows after zero or more transformers, which were fitted on its training rows.

    Parameters
    ----------
    X, y : array-like
        All rows, before preprocessing. `y` may be None.
    train_indices, test_indices : ndarray of int
    context : FoldContext, optional
        The metadata of the training rows. With None, the transformers receive none.

    Attributes
    ----------
    X_train : array-like
        The output of the last `fit_transform`. For a cross-fitted encoder, it differs from
        ``transform_subset("train")``.
    y_train : array-like or None
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        train_indices: IntArray,
        test_indices: IntArray,
        context: FoldContext | None = None,
    ):
        self.indices: dict[Subset, IntArray] = {"train": train_indices, "test": test_indices}
        self.X_train = take_rows(X, train_indices)
        self.y_train = None if y is None else take_rows(y, train_indices)
        self._X = X
        self.context = context
        self._parent: Self | None = None
        self._transformers: list[Any] = []
        self._transformed: dict[Subset, Any] = {}

    @property
    def has_transformers(self) -> bool:
        return bool(self._transformers)

    def apply_transformers(self, transformers: Sequence[Any]) -> Self:
        """Return the fold after clones of `transformers`. This one can be extended again."""
        if not transformers:
            return self
        fold = copy(self)
        fold._parent = self if self.has_transformers else None
        fold._transformers = [clone(transformer) for transformer in transformers]
        fold._transformed = {}
        for transformer in fold._transformers:
            fold.X_train = fit_transform_step(transformer, fold.X_train, self.y_train, self.context)
        return fold

    def transform_subset(self, subset: Subset) -> Any:
        """Return the training or the test rows as the fitted transformers `transform` them."""
        if subset not in self._transformed:
            if self._parent is None:
                X = take_rows(self._X, self.indices[subset])
            else:
                X = self._parent.transform_subset(subset)
            for transformer in self._transformers:
                X = transformer.transform(X)
            self._transformed[subset] = X
        return self._transformed[subset]


class FoldEvaluator[Result](ABC):
    """Fit groups of final estimators on one preprocessed fold.

    A subclass turns each fit into a `Result`.

    Parameters
    ----------
    fold : PreprocessedFold
    target : ndarray of shape (n_train_rows,) or None
        The training target as fast paths take it. None if no group has a fast path.
    context : FoldContext
        The metadata that the final estimators receive.

    Attributes
    ----------
    fallback_reasons : list of Message
        Why estimators that have a fast path were refitted.
    """

    def __init__(self, fold: PreprocessedFold, target: np.ndarray | None, context: FoldContext):
        self.fold = fold
        self.target = target
        self.context = context
        self.fallback_reasons: list[str] = []
        self._verification_fits: dict[int, Any] = {}

    def evaluate_group(self, group: EstimatorGroup, verify: bool = False) -> Iterator[Result]:
        """Yield results that cover every estimator of `group`, each as soon as it is complete.

        With `verify`, a group whose own solver would stop well short of the fast path's solution
        has its `fast_path` set to `REFIT`.
        """
        completed_indices: Sequence[int] = ()
        if group.is_shared:
            completed_indices, results = self._try_fast_path(group, verify)
            yield from results
        for index in sorted(group.estimators.keys() - completed_indices):
            yield self._refit_estimator(index, group.estimators[index])

    def fit_fast_path(self, group: EstimatorGroup, verify: bool) -> PredictFunction:
        """Fit all estimators of `group` together. Raises `FastPathUnsupportedError`."""
        fold_data = self.make_fold_data(group.shared_state)
        fit = group.fast_path.fit_verified if verify else group.fast_path.fit
        return fit(list(group.estimators.values()), fold_data)

    def make_fold_data(self, shared_state: dict[str, Any] | None = None) -> FoldData:
        assert self.target is not None
        return FoldData(
            X=self.fold.X_train,
            y=self.target,
            context=self.context,
            verification_fits=self._verification_fits,
            shared_state=shared_state,
        )

    @abstractmethod
    def fit_estimator(self, estimator: Any) -> Any:
        """Return a clone of `estimator`, fitted by its own `fit` method."""

    @abstractmethod
    def handle_shared_fit(
        self, group: EstimatorGroup, predict: PredictFunction, fit_time: float
    ) -> tuple[Sequence[int], Sequence[Result]]:
        """Return the candidate indices that `predict` covers, and their results.

        The other estimators are refitted. So are all of them if this method raises.
        """

    @abstractmethod
    def handle_single_fit(self, index: int, model: Any, fit_time: float) -> Result:
        """Return the result of one fitted `model`."""

    @abstractmethod
    def handle_fit_error(self, index: int, error: Exception, fit_time: float) -> Result:
        """Return the result of an estimator whose `fit` raised `error`."""

    def _try_fast_path(
        self, group: EstimatorGroup, verify: bool
    ) -> tuple[Sequence[int], Sequence[Result]]:
        start_time = perf_counter()
        try:
            predict = self.fit_fast_path(group, verify)
            indices, results = self.handle_shared_fit(group, predict, perf_counter() - start_time)
        except FastPathUnsupportedError as error:
            self.fallback_reasons.append(error.message)
            if verify:
                group.fast_path = REFIT
            return (), ()
        except Exception as error:  # The refit raises it again, for the estimators that cause it.
            reason = Message("fast-path-raised", error_type=type(error).__name__)
            self.fallback_reasons.append(reason)
            return (), ()
        if len(indices) < len(group.estimators):
            self.fallback_reasons.append(Message("fast-path-some-ill-conditioned"))
        return indices, results

    def _refit_estimator(self, index: int, estimator: Any) -> Result:
        start_time = perf_counter()
        model = self._verification_fits.get(id(estimator))
        if model is None:
            try:
                model = self.fit_estimator(estimator)
            except Exception as error:  # A user's estimator may raise anything.
                return self.handle_fit_error(index, error, perf_counter() - start_time)
        return self.handle_single_fit(index, model, perf_counter() - start_time)
