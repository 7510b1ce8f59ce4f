"""Unweighted averages of several models."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from unseen._typing import FloatArray
from unseen.estimators.base import ProbabilisticClassifierMixin
from unseen.estimators.fitting import FoldContext, fit_pipeline


class _BaseBlend(BaseEstimator):
    __metadata_request__fit: ClassVar = {"fold_context": True}

    def __init__(self, members: Sequence[Any] = ()):
        self.members = members

    def fit(
        self,
        X: FloatArray,
        y: np.ndarray,
        sample_weight: FloatArray | None = None,
        fold_context: FoldContext | None = None,
    ) -> Self:
        """Fit a clone of each member. `fold_context`, if given, supersedes `sample_weight`.

        Unlike in scikit-learn's voting estimators, the weights also reach each member's `Encoder`.
        """
        context = fold_context or FoldContext(sample_weight)
        self._set_members([fit_pipeline(clone(member), X, y, context) for member in self.members])
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen during `fit`."""
        return int(self.members_[0].n_features_in_)

    def _set_members(self, fitted_members: list[Any]) -> None:
        self.members_ = fitted_members


class BlendRegressor(RegressorMixin, _BaseBlend):
    """The mean of several regressors' predictions.

    Parameters
    ----------
    members : sequence of regressors or pipelines
    """

    def predict(self, X: FloatArray) -> FloatArray:
        """Return the mean prediction for each row."""
        check_is_fitted(self)
        return np.mean([member.predict(X) for member in self.members_], axis=0)


class BlendClassifier(ProbabilisticClassifierMixin, _BaseBlend):
    """The mean of several classifiers' probabilities.

    Parameters
    ----------
    members : sequence of classifiers or pipelines
        Each must have `predict_proba`.
    """

    def _set_members(self, fitted_members: list[Any]) -> None:
        super()._set_members(fitted_members)
        self.classes_ = fitted_members[0].classes_

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return class probabilities, of shape (n_samples, n_classes)."""
        check_is_fitted(self)
        return np.mean([member.predict_proba(X) for member in self.members_], axis=0)
