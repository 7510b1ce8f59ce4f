"""Row losses of shape (n_candidates, n_rows).

Predictions have shape (n_candidates, n_rows), or (n_candidates, n_rows, n_classes).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import xlogy

from unseen._typing import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class TargetValues:
    """The values that predictions are scored against.

    Attributes
    ----------
    y : ndarray of shape (n_rows,)
        Numbers, or class codes from 0.
    sample_weight : ndarray of shape (n_rows,)
    fold_bounds : ndarray of shape (n_folds + 1,)
        The first row of each fold, and the end of the last.
    positive_class : int or None
        The code of a binary target's positive class.
    """

    y: np.ndarray
    sample_weight: FloatArray
    fold_bounds: IntArray
    positive_class: int | None = None

    @classmethod
    def from_arrays(
        cls, y: np.ndarray, sample_weight: FloatArray | None, positive_class: int | None = None
    ) -> Self:
        """Return the target of a single fold. Without `sample_weight`, every weight is 1."""
        if sample_weight is None:
            sample_weight = np.ones(len(y))
        return cls(y, sample_weight, np.array([0, len(y)]), positive_class)

    def split_by_fold(self) -> list[tuple[slice, Self]]:
        """Return the rows and the target of each fold."""
        return [
            (rows, self.from_arrays(self.y[rows], self.sample_weight[rows], self.positive_class))
            for rows in (slice(start, stop) for start, stop in pairwise(self.fold_bounds))
        ]

    def with_fold_sizes(self, sizes: list[int]) -> Self:
        return replace(self, fold_bounds=np.cumsum([0, *sizes]))

    def average(self, values: np.ndarray) -> FloatArray:
        """Return the weighted mean over the last axis of `values`."""
        return values @ self.sample_weight / self.sample_weight.sum()

    def get_scored_classes(self) -> list[int]:
        """Return the positive class or, for a macro average, every class that is present."""
        return np.unique(self.y).tolist() if self.positive_class is None else [self.positive_class]


def compute_squared_error(target: TargetValues, predictions: FloatArray) -> FloatArray:
    errors = predictions - target.y
    return np.square(errors, out=errors)


def compute_absolute_error(target: TargetValues, predictions: FloatArray) -> FloatArray:
    return np.abs(predictions - target.y)


def compute_squared_log_error(target: TargetValues, predictions: FloatArray) -> FloatArray:
    """Return the squared errors of log(1 + y). A negative prediction counts as 0."""
    return np.square(np.log1p(np.maximum(predictions, 0)) - np.log1p(target.y))


def compute_poisson_deviance(target: TargetValues, predictions: FloatArray) -> FloatArray:
    """Return the unit deviances. A prediction below machine epsilon counts as that value."""
    means = np.maximum(predictions, np.finfo(float).eps)
    return 2 * (xlogy(target.y, target.y / means) - target.y + means)


def compute_r2_loss(target: TargetValues, predictions: FloatArray) -> FloatArray:
    """Return row losses whose mean is 1 - R², or NaN for a constant target."""
    squared_deviations = (target.y - target.average(target.y)) ** 2
    if not np.ptp(target.y):  # The mean may differ from the constant by rounding.
        squared_deviations = np.zeros_like(squared_deviations)
    return linearize_ratio(target, compute_squared_error(target, predictions), squared_deviations)


def compute_log_loss(target: TargetValues, probabilities: FloatArray) -> FloatArray:
    true_class_probabilities = probabilities[:, np.arange(len(target.y)), target.y]
    return -np.log(np.maximum(true_class_probabilities, np.finfo(float).eps))


def compute_brier_loss(target: TargetValues, probabilities: FloatArray) -> FloatArray:
    """Return the squared errors summed over classes; halved for two, as in scikit-learn."""
    class_count = probabilities.shape[-1]
    errors = probabilities - (target.y[:, None] == np.arange(class_count))
    return np.square(errors).sum(axis=-1) / (2 if class_count == 2 else 1)


def compute_zero_one_loss(target: TargetValues, labels: FloatArray) -> FloatArray:
    return (labels != target.y).astype(float)


def compute_balanced_error(target: TargetValues, labels: FloatArray) -> FloatArray:
    """Return row losses whose mean is one minus the balanced accuracy."""
    return compute_recall_loss(replace(target, positive_class=None), labels)


def compute_f1_loss(target: TargetValues, labels: FloatArray) -> FloatArray:
    """Return row losses whose mean is 1 - F1, macro-averaged if there is no positive class."""

    def linearize_f1(code: int) -> FloatArray:
        is_true = (target.y == code).astype(float)
        is_predicted = labels == code
        return linearize_ratio(target, 2 * is_true * is_predicted, is_true + is_predicted)

    class_codes = target.get_scored_classes()
    return 1 - reduce(np.add, map(linearize_f1, class_codes)) / len(class_codes)


def compute_precision_loss(target: TargetValues, labels: FloatArray) -> FloatArray:
    """Return row losses whose mean is 1 - precision. A class that is never predicted has 0."""
    precisions = [
        np.nan_to_num(
            linearize_ratio(target, (labels == code) & (target.y == code), labels == code)
        )
        for code in target.get_scored_classes()
    ]
    return 1 - np.mean(precisions, axis=0)


def compute_recall_loss(target: TargetValues, labels: FloatArray) -> FloatArray:
    """Return row losses whose mean is 1 - recall, macro-averaged without a positive class."""
    class_masks = [target.y == code for code in target.get_scored_classes()]
    is_error = labels != target.y
    error_rates = (linearize_ratio(target, is_error & mask, mask) for mask in class_masks)
    return reduce(np.add, error_rates) / len(class_masks)


def compute_auc_loss(target: TargetValues, scores: FloatArray) -> FloatArray:
    """Return row losses whose mean is 1 - AUC."""
    return _compute_ranking_loss(target, scores, _compute_auc)


def compute_average_precision_loss(target: TargetValues, scores: FloatArray) -> FloatArray:
    """Return row losses whose mean is one minus the average precision."""
    return _compute_ranking_loss(target, scores, _compute_average_precision)


def _compute_ranking_loss(
    target: TargetValues,
    scores: FloatArray,
    compute_statistic: Callable[[BoolArray, FloatArray, FloatArray], tuple[float, FloatArray]],
) -> FloatArray:
    """Linearize one minus a ranking statistic, in O(n_rows log n_rows) per candidate and class.

    It is averaged over folds: pooling the rows would compare the scales of different fits.
    """
    influence = np.zeros(scores.shape[:2])
    fold_values = []
    for rows, fold in target.split_by_fold():
        class_codes = [
            code for code in fold.get_scored_classes() if 0 < np.sum(fold.y == code) < len(fold.y)
        ]
        if not class_codes:
            continue
        values = np.zeros(len(scores))
        for code in class_codes:
            for index, class_scores in enumerate(scores[:, rows, code]):
                value, row_influence = compute_statistic(
                    fold.y == code, class_scores, fold.sample_weight
                )
                values[index] += value / len(class_codes)
                influence[index, rows] += row_influence / len(class_codes)
        fold_values.append(values)
    if not fold_values:
        return np.full_like(influence, np.nan)
    mean_values = np.mean(fold_values, axis=0)[:, None]
    return 1 - mean_values - influence * target.sample_weight.sum() / len(fold_values)


def linearize_ratio(
    target: TargetValues, numerators: np.ndarray, denominators: np.ndarray
) -> FloatArray:
    """Return row values whose mean is mean(numerators) / mean(denominators), to first order."""
    mean_denominator = np.asarray(target.average(denominators))[..., None]
    mean_denominator = np.where(mean_denominator > 0, mean_denominator, np.nan)
    ratio = target.average(numerators)[..., None] / mean_denominator
    return ratio + (numerators - ratio * denominators) / mean_denominator


def _compute_auc(
    is_positive: BoolArray, scores: FloatArray, weights: FloatArray
) -> tuple[float, FloatArray]:
    """Return the AUC, and each row's influence on it per unit weight (DeLong's placements)."""
    _, ranks = np.unique(scores, return_inverse=True)
    positive_weights = np.bincount(ranks, weights * is_positive)
    negative_weights = np.bincount(ranks, weights * ~is_positive)
    positive_total = positive_weights.sum()
    negative_total = negative_weights.sum()
    # At each rank, with ties counted as one half.
    negatives_below = (np.cumsum(negative_weights) - negative_weights / 2) / negative_total
    positives_above = 1 - (np.cumsum(positive_weights) - positive_weights / 2) / positive_total
    auc = positive_weights @ negatives_below / positive_total
    influence = np.where(
        is_positive,
        (negatives_below[ranks] - auc) / positive_total,
        (positives_above[ranks] - auc) / negative_total,
    )
    return auc, influence


def _compute_average_precision(
    is_positive: BoolArray, scores: FloatArray, weights: FloatArray
) -> tuple[float, FloatArray]:
    """Return the average precision, and its derivative with respect to each row's weight."""
    _, ranks = np.unique(-scores, return_inverse=True)
    positive_weights = np.bincount(ranks, weights * is_positive)
    flagged_weights = np.cumsum(np.bincount(ranks, weights))
    precisions = np.cumsum(positive_weights) / flagged_weights
    recall_steps = positive_weights / positive_weights.sum()
    value = float(recall_steps @ precisions)
    # A row enters the precision at its own rank and at every later one.
    sensitivities = recall_steps / flagged_weights
    later_sensitivity = np.cumsum(sensitivities[::-1])[::-1]
    later_precision = np.cumsum((sensitivities * precisions)[::-1])[::-1]
    positive_influence = (precisions - value) / positive_weights.sum() + later_sensitivity
    return value, is_positive * positive_influence[ranks] - later_precision[ranks]
