"""Nearest neighbours for every `n_neighbors` from one query."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.utils import _safe_indexing as take_rows  # Public despite its name.

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.evaluation.fast_paths.base import (
    FastPath,
    FastPathUnsupportedError,
    FoldData,
    PredictFunction,
    Responses,
    build_responses,
    convert_to_dense,
    is_one_of,
    is_positive_integer,
    make_choice_check,
)

# Distances within this relative difference might be ordered differently by another query.
_TIE_TOLERANCE = 1e-7
# With algorithm="auto", scikit-learn uses brute force above this many features.
_MAX_TREE_FEATURES = 15


class _NeighborSearch:
    """Finds the neighbours that `estimator` would find, by a faster algorithm where possible."""

    def __init__(self, estimator: Any, fold: FoldData):
        row_count, feature_count = np.shape(fold.X)
        is_minkowski = is_one_of(estimator.metric, "minkowski") and estimator.p >= 1
        is_euclidean = is_one_of(estimator.metric, "euclidean") or (
            is_minkowski and estimator.p == 2
        )
        requests_tree = estimator.algorithm in ("kd_tree", "ball_tree") or (
            estimator.algorithm == "auto" and feature_count <= _MAX_TREE_FEATURES
        )
        supports_tree = not (sparse.issparse(fold.X) or estimator.metric_params)
        self._uses_tree = requests_tree and supports_tree and (is_euclidean or is_minkowski)
        # A tree prunes little until the rows far outnumber the 2^n_features orthants.
        is_tree_slow = 1_000 < row_count < 50 * 2**feature_count
        self._prefers_brute_force = self._uses_tree and is_euclidean and is_tree_slow
        self._X_train = fold.X
        self._model = fold.fit_estimator(estimator)

    def find_neighbors(self, X: Any, neighbor_count: int) -> tuple[FloatArray, IntArray, BoolArray]:
        """Return distances, indices, and whether each neighbour is tied with the next."""
        if not self._prefers_brute_force:
            distances, indices = self._model.kneighbors(X, neighbor_count)
            is_tied = np.diff(distances, axis=1) <= _TIE_TOLERANCE * distances[:, 1:]
            return distances, indices, is_tied
        X_train = convert_to_dense(self._X_train).astype(np.float64, copy=False)
        X = convert_to_dense(X).astype(np.float64, copy=False)
        center = X_train.mean(axis=0)
        search = NearestNeighbors(algorithm="brute", n_jobs=self._model.n_jobs)
        search.fit(X_train - center)
        indices = search.kneighbors(X - center, neighbor_count, return_distance=False)
        squared_distances = np.column_stack(
            [np.square(X_train[column] - X).sum(axis=1) for column in indices.T]
        )
        # The rounding error of dot products scales with the rows' norms, not their distance.
        squared_norms = np.square(X - center).sum(axis=1)[:, None]
        rounding_error = 1e-12 * (squared_norms + squared_distances[:, -1:])
        is_tied = np.diff(squared_distances, axis=1) <= rounding_error
        return np.sqrt(squared_distances), indices, is_tied

    def resolve_ties(
        self, X: Any, distances: FloatArray, indices: IntArray, tied_rows: IntArray
    ) -> tuple[FloatArray, IntArray]:
        """Query `tied_rows` again: which equidistant row is returned depends on `n_neighbors`."""
        neighbor_count = indices.shape[1]
        if not self._uses_tree:
            return self._model.kneighbors(X, neighbor_count)
        distances, indices = distances.copy(), indices.copy()
        X_tied = take_rows(X, tied_rows)
        distances[tied_rows], indices[tied_rows] = self._model.kneighbors(X_tied, neighbor_count)
        return distances, indices


def _fit_shared_query(estimators: Sequence[Any], fold: FoldData) -> PredictFunction:
    # From half the rows on, scikit-learn changes its algorithm, and with it the tie-breaking.
    count_limit = len(fold.y) // 2
    supported_counts = [each.n_neighbors for each in estimators if each.n_neighbors < count_limit]
    if not supported_counts:
        raise FastPathUnsupportedError("fast-path-too-many-neighbors")
    search = _NeighborSearch(min(estimators, key=lambda each: each.n_neighbors), fold)
    classes = None
    targets = fold.y
    if is_classifier(estimators[0]):
        classes, targets = np.unique(fold.y, return_inverse=True)

    def predict(X: Any, methods: Collection[str]) -> list[Responses | None]:
        all_distances, all_indices, is_tied = search.find_neighbors(X, max(supported_counts) + 1)
        all_responses: list[Responses | None] = []
        for estimator in estimators:
            count = estimator.n_neighbors
            if count >= count_limit:
                all_responses.append(None)
                continue
            distances, indices = all_distances[:, :count], all_indices[:, :count]
            tied_rows = np.flatnonzero(is_tied[:, count - 1])
            if tied_rows.size:
                distances, indices = search.resolve_ties(X, distances, indices, tied_rows)
            weights = _compute_neighbor_weights(distances, estimator.weights)
            means = _average_targets(weights, targets[indices], classes)
            all_responses.append(build_responses(means, classes))
        return all_responses

    return predict


def _compute_neighbor_weights(distances: FloatArray, weighting: str | None) -> FloatArray:
    if weighting != "distance":
        return np.ones(distances.shape)
    # Neighbours at distance 0 take all the weight.
    is_identical = distances == 0
    inverse_distances = 1 / np.where(is_identical, 1, distances)
    return np.where(is_identical.any(axis=1, keepdims=True), is_identical, inverse_distances)


def _average_targets(
    weights: FloatArray, targets: np.ndarray, classes: np.ndarray | None
) -> FloatArray:
    """Return weighted means of shape (n_rows, 1), or class frequencies (n_rows, n_classes)."""
    if classes is None:
        return ((weights * targets).sum(axis=1) / weights.sum(axis=1))[:, None]
    row_count = len(weights)
    flat_indices = (np.arange(row_count)[:, None] * len(classes) + targets).ravel()
    totals = np.bincount(flat_indices, weights.ravel(), row_count * len(classes))
    class_totals = totals.reshape(row_count, -1)
    return class_totals / class_totals.sum(axis=1, keepdims=True)


_NEIGHBORS_PATH = FastPath(
    name="one neighbour query",
    path_parameters=("n_neighbors", "weights"),
    fit=_fit_shared_query,
    parameter_checks={
        "n_neighbors": is_positive_integer,
        "weights": make_choice_check("uniform", "distance", None),
    },
)

FAST_PATHS: dict[type, FastPath] = {
    KNeighborsClassifier: _NEIGHBORS_PATH,
    KNeighborsRegressor: _NEIGHBORS_PATH,
}
