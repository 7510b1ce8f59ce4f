"""LightGBM gradient boosting, initialized with the mean or with a linear model.

The first rounds of a fit equal a shorter fit, so one fit predicts for every smaller round count.
"""

from collections.abc import Sequence
from typing import Any, Self

import lightgbm
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from unseen._typing import FloatArray
from unseen.estimators.base import (
    ProbabilisticClassifierMixin,
    standardize_target,
    validate_features,
    validate_fit_inputs,
)
from unseen.estimators.fitting import convert_logits_to_probabilities
from unseen.solvers.logistic.path import solve_logistic_path

_PARAMETERS_DOC = """

The input must be standardized, as by `Encoder`. Only the ratios of the sample weights matter.

Parameters
----------
rounds : int, default=100
    The number of boosting rounds.
leaves : int, default=4
    The maximum number of leaves in a tree (LightGBM's `num_leaves`).
min_leaf : int, default=20
    The minimum number of rows in a leaf (`min_data_in_leaf`).
penalty : float, default=1.0
    The L2 penalty on leaf values (`lambda_l2`).
rate : float, default=0.1
    The learning rate.
column_share : float, default=1.0
    The fraction of columns sampled for each tree (`feature_fraction`).
row_share : float, default=1.0
    The fraction of rows sampled for each tree (`bagging_fraction`).
bins : int, default=255
    The maximum number of histogram bins for a column (`max_bin`).
random_cuts : bool, default=False
    Whether split thresholds are drawn at random (`extra_trees`).
linear_start : bool, default=False
    Whether boosting starts from a penalized linear model instead of a constant.
seed : int, default=0
    The seed of all sampling.
"""


class _BaseBoosting(BaseEstimator):
    def __init__(
        self,
        rounds: int = 100,
        leaves: int = 4,
        min_leaf: int = 20,
        penalty: float = 1.0,
        rate: float = 0.1,
        column_share: float = 1.0,
        row_share: float = 1.0,
        bins: int = 255,
        random_cuts: bool = False,
        linear_start: bool = False,
        seed: int = 0,
    ):
        self.rounds = rounds
        self.leaves = leaves
        self.min_leaf = min_leaf
        self.penalty = penalty
        self.rate = rate
        self.column_share = column_share
        self.row_share = row_share
        self.bins = bins
        self.random_cuts = random_cuts
        self.linear_start = linear_start
        self.seed = seed

    def _fit_booster(
        self, X: FloatArray, y: np.ndarray, weights: FloatArray | None, **objective_params: Any
    ) -> None:
        if weights is not None:
            weights = np.asarray(weights, float) / np.mean(weights)
        self.linear_init_coef_ = self._fit_linear_init(X, y, weights) if self.linear_start else None
        self.feature_min_ = X.min(axis=0)
        init_scores = None
        if self.linear_start:
            init_scores = self._predict_init_scores(X)
            if init_scores.shape[1] == 1:
                init_scores = init_scores[:, 0]
        params = {
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.min_leaf,
            "lambda_l2": self.penalty,
            "learning_rate": self.rate,
            "feature_fraction": self.column_share,
            "bagging_fraction": self.row_share,
            "bagging_freq": 1,
            "max_bin": self.bins,
            "extra_trees": self.random_cuts,
            "seed": self.seed,
            # Column-wise histograms are summed in the same order for any thread count.
            "deterministic": True,
            "force_col_wise": True,
            "metric": "none",
            "verbose": -1,
        }
        dataset = lightgbm.Dataset(
            self._shift_features(X), y, weight=weights, init_score=init_scores
        )
        # A round whose sampled rows and thresholds allow no split adds no iteration.
        iterations_by_round = [0]
        self.booster_ = lightgbm.train(
            params | objective_params,
            dataset,
            self.rounds,
            keep_training_booster=True,  # Otherwise the trees are written as text and parsed again.
            callbacks=[lambda state: iterations_by_round.append(state.model.current_iteration())],
        )
        self.iterations_by_round_ = iterations_by_round

    def _fit_linear_init(
        self, X: FloatArray, y: np.ndarray, weights: FloatArray | None
    ) -> FloatArray:
        """Return the slopes and then the intercept, with shape (n_features + 1, n_outputs)."""
        raise NotImplementedError

    def _predict_init_scores(self, X: FloatArray) -> FloatArray:
        if self.linear_init_coef_ is None:
            return np.zeros((len(X), 1))
        return X @ self.linear_init_coef_[:-1] + self.linear_init_coef_[-1]

    def _shift_features(self, X: FloatArray) -> FloatArray:
        """Restore indicators to zeros and ones, which LightGBM bundles and treats as sparse."""
        return X - self.feature_min_

    def _predict_raw_scores(self, X: FloatArray, round_counts: Sequence[int]) -> list[FloatArray]:
        """Return the scores after each of `round_counts`, evaluating each tree once."""
        X = validate_features(self, X)
        features = self._shift_features(X)
        iteration_counts = [self.iterations_by_round_[count] for count in round_counts]
        scores = {0: self._predict_init_scores(X)}
        start = 0
        for end in sorted(set(iteration_counts) - {0}):
            increment = self.booster_.predict(features, start, end - start, raw_score=True)
            scores[end] = scores[start] + np.reshape(increment, (len(X), -1))
            start = end
        return [scores[count] for count in iteration_counts]


class BoostedRegressor(RegressorMixin, _BaseBoosting):
    __doc__ = "Gradient-boosted trees for regression, with squared error." + _PARAMETERS_DOC

    def fit(self, X: FloatArray, y: FloatArray, sample_weight: FloatArray | None = None) -> Self:
        """Fit `rounds` boosting rounds."""
        X, y, sample_weight = validate_fit_inputs(self, X, y, sample_weight)
        # LightGBM stores the target in single precision.
        standardized_y, self.target_mean_, self.target_scale_ = standardize_target(y)
        self._fit_booster(X, standardized_y, sample_weight, objective="l2")
        return self

    def predict_path(self, X: FloatArray, round_counts: Sequence[int]) -> list[FloatArray]:
        """Return predictions of shape (n_samples, 1) after each of `round_counts`."""
        return [
            scores * self.target_scale_ + self.target_mean_
            for scores in self._predict_raw_scores(X, round_counts)
        ]

    def predict(self, X: FloatArray) -> FloatArray:
        """Return the prediction for each row."""
        return self.predict_path(X, [self.rounds])[0][:, 0]

    def _fit_linear_init(
        self, X: FloatArray, y: np.ndarray, weights: FloatArray | None
    ) -> FloatArray:
        row_count, feature_count = X.shape
        weighted_X = X if weights is None else X * weights[:, None]
        intercept = np.average(y, weights=weights)
        alpha = feature_count + row_count / 50
        penalized_gram = weighted_X.T @ X + alpha * np.eye(feature_count)
        slopes = np.linalg.solve(penalized_gram, weighted_X.T @ (y - intercept))
        return np.append(slopes, intercept)[:, None]


class BoostedClassifier(ProbabilisticClassifierMixin, _BaseBoosting):
    __doc__ = "Gradient-boosted trees for classification, with log loss." + _PARAMETERS_DOC

    def fit(self, X: FloatArray, y: np.ndarray, sample_weight: FloatArray | None = None) -> Self:
        """Fit `rounds` boosting rounds."""
        X, y, sample_weight = validate_fit_inputs(self, X, y, sample_weight)
        self.classes_, codes = np.unique(y, return_inverse=True)
        class_count = len(self.classes_)
        if class_count <= 2:
            self._fit_booster(X, codes, sample_weight, objective="binary")
        else:
            self._fit_booster(
                X, codes, sample_weight, objective="multiclass", num_class=class_count
            )
        return self

    def predict_path(self, X: FloatArray, round_counts: Sequence[int]) -> list[FloatArray]:
        """Return probabilities of shape (n_samples, n_classes) after each of `round_counts`."""
        return [
            convert_logits_to_probabilities(logits[:, 0] if logits.shape[1] == 1 else logits)
            for logits in self._predict_raw_scores(X, round_counts)
        ]

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return class probabilities, of shape (n_samples, n_classes)."""
        return self.predict_path(X, [self.rounds])[0]

    def _fit_linear_init(
        self, X: FloatArray, y: np.ndarray, weights: FloatArray | None
    ) -> FloatArray:
        alphas = np.array([max(1, X.shape[1] / 3)])
        slopes, intercepts = solve_logistic_path(X, y, weights, alphas)
        return np.nan_to_num(np.vstack([slopes[0].T, intercepts]))
