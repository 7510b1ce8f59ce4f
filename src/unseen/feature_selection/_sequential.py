"""scikit-learn's greedy selector, with all candidate steps of a linear model scored together."""

from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import SequentialFeatureSelector as _SklearnSelector
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils.validation import validate_data

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.evaluation.fast_paths import FastPathUnsupportedError
from unseen.evaluation.fast_paths.base import (
    is_nonnegative_number,
    is_one_of,
    is_positive_integer,
    is_positive_number,
)
from unseen.evaluation.route import record_route
from unseen.feature_selection.score_bounds.comparison import ScoreBoundsComparison
from unseen.feature_selection.score_bounds.dispatch import (
    ScoreBounds,
    build_score_bounds,
    check_deterministic_cv,
    resolve_scoring_name,
)
from unseen.feature_selection.supported_estimators import extract_linear_model
from unseen.solvers.stepwise.scatter import FoldIndices

type _RefitFunction = Callable[[BoolArray, IntArray, int, int], float]


class SequentialFeatureSelector(_SklearnSelector):
    """Select the same features as `sklearn.feature_selection.SequentialFeatureSelector`, faster.

    It has the same parameters and attributes, and the two below. For least squares, ridge and
    logistic regression, alone or after a `StandardScaler`, it bounds the score of every candidate
    step from shared statistics, and refits only where the bounds overlap. In any other
    configuration it runs scikit-learn's implementation.

    Attributes
    ----------
    route_ : Route
        The fast path that ran, or the reason why none did.
    n_refits_ : int
        The number of ordinary fits that the fast path needed to resolve near-ties.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from unseen.feature_selection import SequentialFeatureSelector
    >>> X, y = load_diabetes(return_X_y=True)
    >>> selector = SequentialFeatureSelector(Ridge(), n_features_to_select=3).fit(X, y)
    >>> selector.route_.name
    'least-squares sweep'
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Learn the features to select from `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), default=None
        **params
            Routed to the estimator, the splitter and the scorer by scikit-learn.

        Returns
        -------
        self
        """
        self.n_refits_ = 0
        try:
            self._check_fast_path_support(y, params)
        except FastPathUnsupportedError as error:
            self.route_ = record_route([], [error])
            return super().fit(X, y, **params)
        X = validate_data(self, X, accept_sparse="csc", ensure_min_features=2)
        feature_count = X.shape[1]
        step_count = self._count_steps(feature_count)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        folds = [(np.asarray(train), np.asarray(test)) for train, test in splitter.split(X, y)]
        try:
            if self.direction == "backward" and step_count == feature_count:
                raise FastPathUnsupportedError("selector-no-features-left")
            bounds = build_score_bounds(self.estimator, self.scoring, X, y, folds)
        except FastPathUnsupportedError as error:
            self.route_ = record_route([], [error])
            # `cv` may have been a generator, which is now exhausted.
            sklearn_selector = _SklearnSelector(**self.get_params(deep=False) | {"cv": folds})
            self.support_ = sklearn_selector.fit(X, y).support_
        else:
            self.route_ = record_route([bounds.route], [])
            refit = self._make_refit_function(X, np.asarray(y), folds)
            self.support_ = self._select_features(bounds, refit, feature_count, step_count)
        self.n_features_to_select_ = self.support_.sum()
        return self

    def _check_fast_path_support(self, y: Any, params: dict[str, Any]) -> None:
        """Leave anything unusual or invalid to scikit-learn, which raises its own errors."""
        model = extract_linear_model(self.estimator).estimator
        resolve_scoring_name(model, self.scoring)
        check_deterministic_cv(self.cv)
        if y is None:
            raise FastPathUnsupportedError("selector-target-missing")
        if params or get_config()["enable_metadata_routing"]:
            raise FastPathUnsupportedError("selector-metadata-routed")
        if parameter := self._find_invalid_parameter():
            raise FastPathUnsupportedError("selector-parameter-invalid", parameter=parameter)

    def _find_invalid_parameter(self) -> str | None:
        if not is_one_of(self.direction, "forward", "backward"):
            return "direction"
        count = self.n_features_to_select
        is_fraction = is_positive_number(count) and count <= 1
        if not (is_one_of(count, "auto") or is_positive_integer(count) or is_fraction):
            return "n_features_to_select"
        is_backward_tol = self.direction == "backward" and _is_finite_number(self.tol)
        if not (self.tol is None or is_nonnegative_number(self.tol) or is_backward_tol):
            return "tol"
        if not (self.n_jobs is None or isinstance(self.n_jobs, Integral)):
            return "n_jobs"
        return None

    def _count_steps(self, feature_count: int) -> int:
        count = self.n_features_to_select
        if count == "auto":
            return feature_count // 2 if self.tol is None else feature_count - 1
        if isinstance(count, Integral) and int(count) >= feature_count:
            # The type and the text are scikit-learn's.
            raise ValueError("n_features_to_select must be < n_features.")
        selected_count = int(count if isinstance(count, Integral) else feature_count * count)
        return selected_count if self.direction == "forward" else feature_count - selected_count

    def _select_features(
        self, bounds: ScoreBounds, refit: _RefitFunction, feature_count: int, step_count: int
    ) -> BoolArray:
        is_forward = self.direction == "forward"
        stops_early = self.n_features_to_select == "auto" and self.tol is not None
        support = np.full(feature_count, not is_forward)
        previous = None
        for _ in range(step_count):
            candidates = np.flatnonzero(support != is_forward)
            lower, upper = bounds.compute_bounds(np.flatnonzero(support), candidates)
            compute_score = partial(refit, support.copy(), candidates)
            comparison = ScoreBoundsComparison(lower, upper, compute_score)
            best_feature = candidates[comparison.best_candidate]
            if stops_early and previous and comparison.is_gain_below(previous, self.tol):
                break
            support[best_feature] = is_forward
            previous = comparison
        return support

    def _make_refit_function(
        self, X: FloatArray, y: np.ndarray, folds: FoldIndices
    ) -> _RefitFunction:
        scorer = check_scoring(self.estimator, self.scoring)

        def refit_and_score(
            support: BoolArray, candidates: IntArray, candidate_index: int, fold_index: int
        ) -> float:
            self.n_refits_ += 1
            is_toggled = np.arange(len(support)) == candidates[candidate_index]
            X_subset = X[:, support ^ is_toggled]
            train, validation = folds[fold_index]
            with config_context(assume_finite=True, skip_parameter_validation=True):
                model = clone(self.estimator).fit(X_subset[train], y[train])
                return float(scorer(model, X_subset[validation], y[validation]))

        return refit_and_score


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, Real) and abs(float(value)) < np.inf
