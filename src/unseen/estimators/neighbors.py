"""Nearest-neighbor estimators that accept sample weights, unlike scikit-learn's."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.neighbors import NearestNeighbors

from unseen._typing import FloatArray
from unseen.estimators.base import (
    ProbabilisticClassifierMixin,
    validate_features,
    validate_fit_inputs,
)

# The order of equidistant rows depends on the number of neighbors queried, so that is fixed.
_MIN_QUERIED_NEIGHBORS = 50


class _BaseNeighbors(BaseEstimator):
    # The weight, in rows, of the training mean in each prediction.
    _prior_weight = 0.0

    def __init__(self, k: int = 5):
        self.k = k

    def predict_path(self, X: FloatArray, neighbor_counts: Sequence[int]) -> list[FloatArray]:
        """Return mean targets of shape (n_samples, n_outputs) for each of `neighbor_counts`.

        All of them come from one neighbor query.
        """
        X = validate_features(self, X)
        index = NearestNeighbors(algorithm="brute").fit(self.train_X_)
        query_count = min(max(*neighbor_counts, _MIN_QUERIED_NEIGHBORS), len(self.train_X_))
        neighbors = index.kneighbors(X, query_count, return_distance=False)
        weights = self.train_weights_[neighbors] / self.train_weights_.mean()
        train_mean = np.average(self.train_targets_, axis=0, weights=self.train_weights_)
        prior = self._prior_weight * train_mean
        predictions = []
        for count in neighbor_counts:
            targets = self.train_targets_[neighbors[:, :count]]
            weighted_sums = np.einsum("ik,ikc->ic", weights[:, :count], targets)
            total_weights = weights[:, :count].sum(axis=1, keepdims=True)
            predictions.append((weighted_sums + prior) / (total_weights + self._prior_weight))
        return predictions

    def _store_rows(self, X: FloatArray, targets: FloatArray, weights: FloatArray | None) -> Self:
        self.train_X_ = X
        self.train_targets_ = targets
        self.train_weights_ = np.ones(len(X)) if weights is None else np.asarray(weights, float)
        return self


class NeighboursRegressor(RegressorMixin, _BaseNeighbors):
    """The weighted mean target of the nearest training rows.

    Parameters
    ----------
    k : int, default=5
        The number of neighbors.
    """

    def fit(self, X: FloatArray, y: FloatArray, sample_weight: FloatArray | None = None) -> Self:
        """Store the training rows."""
        X, y, sample_weight = validate_fit_inputs(self, X, y, sample_weight)
        return self._store_rows(X, np.asarray(y, float)[:, None], sample_weight)

    def predict(self, X: FloatArray) -> FloatArray:
        """Return the prediction for each row."""
        return self.predict_path(X, [self.k])[0][:, 0]


class NeighboursClassifier(ProbabilisticClassifierMixin, _BaseNeighbors):
    """The weighted class frequencies of the nearest training rows.

    Probabilities are smoothed toward the class priors, so none is 0.

    Parameters
    ----------
    k : int, default=5
        The number of neighbors.
    """

    _prior_weight = 0.5

    def fit(self, X: FloatArray, y: np.ndarray, sample_weight: FloatArray | None = None) -> Self:
        """Store the training rows."""
        X, y, sample_weight = validate_fit_inputs(self, X, y, sample_weight)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return self._store_rows(X, np.eye(len(self.classes_))[codes], sample_weight)

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return class probabilities, of shape (n_samples, n_classes)."""
        return self.predict_path(X, [self.k])[0]
