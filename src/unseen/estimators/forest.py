"""Forests of scikit-learn's extremely randomized trees, stored as flat arrays.

The trees are fully grown, and `min_split` only determines the node at which prediction stops. One
fit therefore predicts for every value of `min_split`.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.tree import ExtraTreeRegressor

from unseen._typing import FloatArray
from unseen.estimators.base import (
    ProbabilisticClassifierMixin,
    standardize_target,
    validate_features,
    validate_fit_inputs,
)
from unseen.solvers.blocks import split_into_chunks

_PARAMETERS_DOC = """

Parameters
----------
min_split : int, default=2
    Prediction stops at a node with fewer training rows than this (`min_samples_split`).
trees : int, default=100
    The number of trees (`n_estimators`).
share : float, default=0.6
    The fraction of features considered at each split (`max_features`).
seed : int, default=0
    The seed of the random splits (`random_state`).
"""


class _BaseForest(BaseEstimator):
    # The weight, in trees, of the training mean in each prediction.
    _prior_weight = 0.0

    root_indices_: np.ndarray
    children_: np.ndarray
    split_row_counts_: np.ndarray
    split_features_: np.ndarray
    split_thresholds_: np.ndarray
    node_values_: np.ndarray

    def __init__(self, min_split: int = 2, trees: int = 100, share: float = 0.6, seed: int = 0):
        self.min_split = min_split
        self.trees = trees
        self.share = share
        self.seed = seed

    def predict_path(self, X: FloatArray, min_splits: Sequence[int]) -> list[FloatArray]:
        """Return the mean node values, of shape (n_samples, n_outputs), for each of `min_splits`.

        Each tree is descended once, from the largest value to the smallest.
        """
        X = self._scale_features(validate_features(self, X))
        chunk_sums: dict[int, list[FloatArray]] = {
            min_split: [] for min_split in sorted(min_splits, reverse=True)
        }
        for rows in split_into_chunks(np.arange(len(X)), self.trees):
            flat_features = X[rows].ravel()
            # One element for each pair of a tree and a row.
            nodes = np.repeat(self.root_indices_, len(rows))
            row_offsets = np.tile(np.arange(len(rows)) * X.shape[1], self.trees)
            for min_split, sums in chunk_sums.items():
                active = np.arange(len(nodes))
                while (active := active[self.split_row_counts_[nodes[active]] >= min_split]).size:
                    parents = nodes[active]
                    values = flat_features[row_offsets[active] + self.split_features_[parents]]
                    is_right = values > self.split_thresholds_[parents]
                    nodes[active] = self.children_[2 * parents + is_right]
                sums.append(self.node_values_[nodes].reshape(self.trees, len(rows), -1).sum(axis=0))
        prior = self._prior_weight * self.node_values_[0]
        total_weight = self.trees + self._prior_weight
        return [
            (np.concatenate(chunk_sums[min_split]) + prior) / total_weight
            for min_split in min_splits
        ]

    def prune_trees(self) -> None:
        """Remove the nodes that `min_split` makes unreachable. They describe individual rows."""
        is_split = self.split_row_counts_ >= max(self.min_split, 1)
        children = self.children_.reshape(-1, 2)
        # A node has fewer rows than its parent, so every ancestor of a split node is split.
        kept = np.union1d(self.root_indices_, children[is_split])
        is_kept_split = is_split[kept]
        kept_children = np.searchsorted(kept, children[kept])
        self.root_indices_ = np.searchsorted(kept, self.root_indices_)
        self.children_ = np.where(is_kept_split[:, None], kept_children, 0).ravel().astype(np.int32)
        self.split_row_counts_ = np.where(is_kept_split, self.split_row_counts_[kept], 0)
        self.split_features_ = np.where(is_kept_split, self.split_features_[kept], 0)
        self.split_thresholds_ = np.where(is_kept_split, self.split_thresholds_[kept], 0)
        self.node_values_ = self.node_values_[kept]

    def _scale_features(self, X: FloatArray) -> FloatArray:
        """Scale robustly: in single precision, an outlier would blur a standardized column."""
        scaled = (X - self.feature_median_) / self.feature_scale_
        return scaled.clip(-1e30, 1e30).astype(np.float32)

    def _fit_trees(self, X: FloatArray, targets: FloatArray, weights: FloatArray | None) -> None:
        lower, median, upper = np.quantile(X, [0.25, 0.5, 0.75], axis=0, method="nearest")
        self.feature_median_ = median
        self.feature_scale_ = np.where(upper > lower, upper - lower, 1)
        X = np.asfortranarray(self._scale_features(X))
        targets = np.ascontiguousarray(targets)
        random_state = np.random.RandomState(self.seed)
        # On a small table, validating the input for each tree would take most of the time.
        with config_context(skip_parameter_validation=True):
            estimator = ExtraTreeRegressor(max_features=self.share, random_state=random_state)
            trees = [
                estimator.fit(X, targets, weights, check_input=False).tree_
                for _ in range(self.trees)
            ]
        self._flatten_trees(trees)

    def _flatten_trees(self, trees: list[Any]) -> None:
        """Store the nodes of all `trees` in one array for each node attribute."""

        def concatenate_attribute(name: str) -> Any:
            return np.concatenate([getattr(tree, name) for tree in trees])

        node_counts = [tree.node_count for tree in trees]
        self.root_indices_ = np.cumsum([0, *node_counts[:-1]])
        children = np.column_stack(
            [concatenate_attribute("children_left"), concatenate_attribute("children_right")]
        )
        is_leaf = children[:, 0] < 0
        row_counts = concatenate_attribute("n_node_samples")
        self.split_row_counts_ = np.where(is_leaf, 0, row_counts).astype(np.int32)
        tree_offsets = np.repeat(self.root_indices_, node_counts)
        self.children_ = (children + tree_offsets[:, None]).ravel().astype(np.int32)
        self.split_features_ = concatenate_attribute("feature").astype(np.int32)
        self.split_thresholds_ = concatenate_attribute("threshold")
        self.node_values_ = concatenate_attribute("value")[:, :, 0]


class ForestRegressor(RegressorMixin, _BaseForest):
    __doc__ = "Extremely randomized trees for regression." + _PARAMETERS_DOC

    def fit(self, X: FloatArray, y: FloatArray, sample_weight: FloatArray | None = None) -> Self:
        """Grow the trees to full depth."""
        X, y, sample_weight = validate_fit_inputs(self, X, y, sample_weight)
        # scikit-learn treats a node with a variance below 1e-16 as pure, in any units.
        standardized_y, mean, scale = standardize_target(y)
        self._fit_trees(X, standardized_y[:, None], sample_weight)
        self.node_values_ = self.node_values_ * scale + mean
        return self

    def predict(self, X: FloatArray) -> FloatArray:
        """Return the mean prediction of the trees for each row."""
        return self.predict_path(X, [self.min_split])[0][:, 0]


class ForestClassifier(ProbabilisticClassifierMixin, _BaseForest):
    __doc__ = (
        "Extremely randomized trees for classification.\n\n"
        "Probabilities are smoothed toward the class priors, so none is 0." + _PARAMETERS_DOC
    )

    _prior_weight = 0.5

    def fit(self, X: FloatArray, y: np.ndarray, sample_weight: FloatArray | None = None) -> Self:
        """Grow the trees to full depth."""
        X, y, sample_weight = validate_fit_inputs(self, X, y, sample_weight)
        self.classes_, codes = np.unique(y, return_inverse=True)
        # Squared error on class indicators is the Gini impurity. Two classes need one indicator.
        indicators = np.eye(len(self.classes_))[codes]
        if len(self.classes_) == 2:
            self._fit_trees(X, indicators[:, 1:], sample_weight)
            self.node_values_ = np.hstack([1 - self.node_values_, self.node_values_])
        else:
            self._fit_trees(X, indicators, sample_weight)
        return self

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return class probabilities, of shape (n_samples, n_classes)."""
        return self.predict_path(X, [self.min_split])[0]
