"""A fast reference model: ridge regression on linear splines and category indicators."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from scipy.special import softmax

from unseen._typing import FloatArray, IntArray
from unseen.diagnostics.leakage.dataset import AuditDataset, standardize_columns

MAX_MODEL_COLUMNS = 60
_MAX_TERMS = 120
_MIN_ROWS_PER_TERM = 8
_MAX_KNOTS = 5
_MAX_CATEGORIES = 30
_FORWARD_SELECTION_STEPS = 3
# Linear terms are almost unpenalized, so that an exact formula is fitted exactly.
_LINEAR_PENALTY = 1e-7
_NONLINEAR_PENALTY = 0.3


def select_correlated_columns(
    dataset: AuditDataset, columns: Sequence[str], max_count: int
) -> list[str]:
    """Return the `max_count` columns most correlated with the target, in their original order."""
    if len(columns) <= max_count:
        return list(columns)
    X = standardize_columns(dataset.get_matrix(columns))
    residuals = standardize_columns(dataset.target_matrix)
    by_correlation = np.argsort(-np.abs(X.T @ residuals).max(axis=1), kind="stable")
    # The small terms of a sum may correlate only after the large ones are projected out.
    forward_selected: list[int] = []
    for _ in range(_FORWARD_SELECTION_STEPS):
        scores = np.abs(X.T @ residuals).max(axis=1) / (np.linalg.norm(X, axis=0) + 1e-6)
        best_index = int(scores.argmax())
        forward_selected.append(best_index)
        direction = X[:, best_index] / (np.linalg.norm(X[:, best_index]) + 1e-12)
        X = X - np.outer(direction, direction @ X)
        residuals = residuals - np.outer(direction, direction @ residuals)
    ranking = list(dict.fromkeys([*forward_selected, *by_correlation]))
    return [columns[index] for index in sorted(ranking[:max_count])]


class AdditiveModel:
    """An additive model of the target of `dataset` on `columns`.

    The design matrix is built once. Excluding columns then costs one solve, O(n_terms^3).
    """

    def __init__(self, dataset: AuditDataset, columns: Sequence[str]):
        self._dataset = dataset
        term_budget = min(_MAX_TERMS, len(dataset) // _MIN_ROWS_PER_TERM)
        knot_count = int(np.clip(term_budget // max(len(columns), 1) - 1, 0, _MAX_KNOTS))
        terms = []
        penalties = []
        self._term_columns: list[str] = []
        for column in columns:
            for index, term in enumerate(_build_terms(dataset, column, knot_count)):
                terms.append(term)
                penalties.append(_LINEAR_PENALTY if index == 0 else _NONLINEAR_PENALTY)
                self._term_columns.append(column)
        self._design = standardize_columns(np.array(terms, dtype=float).reshape(-1, len(dataset)).T)
        self._penalties = np.array(penalties)
        if 3 * len(terms) > len(dataset):
            self._penalties += len(terms)

    @cached_property
    def _gram(self) -> FloatArray:
        return self._design.T @ self._design

    def compute_residuals(self, excluded_columns: Collection[str] = ()) -> FloatArray:
        """Return the in-sample residuals, of shape (n_rows, n_outputs)."""
        targets = self._dataset.target_matrix
        centered_targets = targets - targets.mean(axis=0)
        xty = self._design.T @ centered_targets
        coefficients = self._solve_ridge(self._gram, xty, excluded_columns)
        return centered_targets - self._design @ coefficients

    def estimate_unexplained_fraction(self, excluded_columns: Collection[str] = ()) -> float:
        """Return 1 - R² on new rows, estimated by generalized cross-validation."""
        effective_dof = np.trace(self._solve_ridge(self._gram, self._gram, excluded_columns)) + 1
        train_mse = np.mean(self.compute_residuals(excluded_columns) ** 2)
        gcv_mse = train_mse / (1 - effective_dof / len(self._dataset)) ** 2
        target_variance = self._dataset.target_matrix.var(axis=0).mean()
        return float(gcv_mse / max(target_variance, 1e-300))

    def fit_predict(
        self,
        train_indices: IntArray,
        validation_indices: IntArray,
        excluded_columns: Collection[str],
    ) -> FloatArray:
        """Fit on `train_indices` and predict `validation_indices`.

        Returns shape (n_validation,), or class probabilities of shape (n_validation, n_classes)
        from linear discriminant analysis of the fitted class indicators.
        """
        dataset = self._dataset
        X_train = self._design[train_indices]
        X_mean = X_train.mean(axis=0)
        X_train -= X_mean
        if dataset.is_classification:
            y_train = np.eye(dataset.y.max() + 1)[dataset.y[train_indices]]
        else:
            y_train = dataset.y[train_indices, None]
        y_mean = y_train.mean(axis=0)
        xty = X_train.T @ (y_train - y_mean)
        coefficients = self._solve_ridge(X_train.T @ X_train, xty, excluded_columns)
        scores = (self._design[validation_indices] - X_mean) @ coefficients
        if not dataset.is_classification:
            return (scores + y_mean)[:, 0]

        train_scores = X_train @ coefficients
        class_means = y_train.T @ train_scores / np.maximum(y_train.sum(axis=0), 1)[:, None]
        covariance = np.cov(train_scores - y_train @ class_means, rowvar=False)
        covariance = covariance + 1e-6 * np.eye(len(y_mean))
        discriminants = np.linalg.solve(covariance, class_means.T)
        intercepts = np.log(y_mean + 1e-9) - np.einsum("ij,ji->i", class_means, discriminants) / 2
        return softmax(scores @ discriminants + intercepts, axis=1)

    def _solve_ridge(
        self, gram: FloatArray, xty: FloatArray, excluded_columns: Collection[str]
    ) -> FloatArray:
        """Return coefficients shaped like `xty`, zero for the terms of `excluded_columns`."""
        active = np.flatnonzero([column not in excluded_columns for column in self._term_columns])
        penalized_gram = gram[np.ix_(active, active)] + np.diag(self._penalties[active])
        coefficients = np.zeros(xty.shape)
        coefficients[active] = np.linalg.solve(penalized_gram, xty[active])
        return coefficients


def _build_terms(dataset: AuditDataset, column: str, knot_count: int) -> list[np.ndarray]:
    """Return category indicators, or a linear term and hinges; then any missing indicator."""
    values = dataset[column]
    value_counts = dataset.count_values(column)
    counts = value_counts.counts
    if dataset.schema[column] == "category":
        most_frequent = np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]
        repeated = most_frequent[counts[most_frequent] > 1]
        terms = [values == category for category in value_counts.values[repeated]]
    else:
        quantiles = np.arange(1, knot_count + 1) / (knot_count + 1)
        ranks = quantiles * value_counts.observed_count
        knot_indices = np.unique(np.searchsorted(np.cumsum(counts), ranks))
        is_interior = (knot_indices > 0) & (knot_indices < len(value_counts) - 1)
        knots = value_counts.values[knot_indices[is_interior]]
        terms = [values, *(np.maximum(values, knot) for knot in knots)]
    if value_counts.observed_count < len(dataset):
        terms.append(np.isnan(values))
    return terms
