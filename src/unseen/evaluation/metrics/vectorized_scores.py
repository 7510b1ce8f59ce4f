"""scikit-learn's common scores for many candidates at once.

Responses have the candidates on their first axis. A score function returns None in any case that
scikit-learn treats specially, and the caller then uses scikit-learn's scorer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from unseen._typing import BoolArray, FloatArray

# Closer to zero, scikit-learn's percentage error may clip its denominator.
_MIN_PERCENTAGE_DENOMINATOR = 1e-6


@dataclass(frozen=True)
class ScoringTarget:
    """The rows to score, with labels as scikit-learn receives them."""

    y: np.ndarray
    sample_weight: FloatArray | None = None
    classes: np.ndarray | None = None
    """The classes that the models were fitted on."""

    def average(self, values: np.ndarray) -> FloatArray:
        """Return the weighted mean over the last axis of `values`."""
        if self.sample_weight is None:
            return values.mean(axis=-1)
        return (values * self.sample_weight).sum(axis=-1) / self.sample_weight.sum()

    @cached_property
    def variance(self) -> float | None:
        """The weighted variance of `y`, or None if it is constant."""
        if self.y.shape[-1] < 2 or not np.ptp(self.y):
            return None
        return float(self.average((self.y - self.average(self.y)) ** 2))

    @cached_property
    def class_masks(self) -> BoolArray | None:
        """Shape (n_classes, n_rows), if the rows hold exactly the fitted classes."""
        assert self.classes is not None
        masks = self.classes[:, None] == self.y
        has_same_classes = masks.any(axis=1).all() and masks.any(axis=0).all()
        return masks if has_same_classes and len(masks) > 1 else None


class VectorizedScore(NamedTuple):
    methods: tuple[str, ...]
    """The prediction methods, in the order in which scikit-learn's scorer tries them."""
    compute: Callable[[ScoringTarget, np.ndarray], FloatArray | None]


SCORES_FROM_SQUARED_ERROR: dict[str, Callable[[FloatArray, float | None], FloatArray | None]] = {
    "neg_mean_squared_error": lambda error, variance: -error,
    "neg_root_mean_squared_error": lambda error, variance: -np.sqrt(error),
    "r2": lambda error, variance: 1 - error / variance if variance else None,
}
"""Functions of the mean squared error and the target's variance."""


def _score_squared_error(name: str, target: ScoringTarget, y_pred: FloatArray) -> FloatArray | None:
    mean_squared_error = target.average(np.square(y_pred - target.y))
    return SCORES_FROM_SQUARED_ERROR[name](mean_squared_error, target.variance)


def _score_explained_variance(target: ScoringTarget, y_pred: FloatArray) -> FloatArray | None:
    if not target.variance:
        return None
    errors = target.y - y_pred
    error_variance = target.average(np.square(errors - target.average(errors)[..., None]))
    return 1 - error_variance / target.variance


def _score_absolute_error(target: ScoringTarget, y_pred: FloatArray) -> FloatArray:
    return -target.average(np.abs(y_pred - target.y))


def _score_median_error(target: ScoringTarget, y_pred: FloatArray) -> FloatArray | None:
    if target.sample_weight is not None:
        return None
    return -np.median(np.abs(y_pred - target.y), axis=-1)


def _score_percentage_error(target: ScoringTarget, y_pred: FloatArray) -> FloatArray | None:
    if not np.abs(target.y).min() > _MIN_PERCENTAGE_DENOMINATOR:
        return None
    return -target.average(np.abs((y_pred - target.y) / target.y))


def _score_accuracy(target: ScoringTarget, labels: np.ndarray) -> FloatArray:
    return target.average(labels == target.y)


def _score_confusion_counts(
    metric: str, average: str, target: ScoringTarget, labels: np.ndarray
) -> FloatArray | None:
    """Return the "precision", "recall" or "f1" of each candidate."""
    if target.class_masks is None or target.classes is None:
        return None
    weights = np.ones(len(target.y)) if target.sample_weight is None else target.sample_weight
    predicted_masks = labels[:, None] == target.classes[:, None]
    support = target.class_masks @ weights
    predicted_counts = predicted_masks @ weights
    true_positives = (predicted_masks & target.class_masks) @ weights
    if metric == "precision" and not predicted_counts.all():
        return None
    denominators = {
        "precision": predicted_counts,
        "recall": support,
        "f1": (support + predicted_counts) / 2,
    }
    class_scores = true_positives / denominators[metric]
    if average != "binary":
        return np.average(class_scores, axis=1, weights=support if average == "weighted" else None)
    return class_scores[:, 1] if target.classes.tolist() in ([0, 1], [-1, 1]) else None


def _score_log_loss(target: ScoringTarget, probabilities: FloatArray) -> FloatArray | None:
    if target.class_masks is None or probabilities.dtype != np.float64:
        return None
    epsilon = np.finfo(np.float64).eps
    class_codes = target.class_masks.argmax(axis=0)
    true_class_probabilities = probabilities[:, np.arange(len(target.y)), class_codes]
    return target.average(np.log(np.clip(true_class_probabilities, epsilon, 1 - epsilon)))


def _score_auc(target: ScoringTarget, scores: FloatArray) -> FloatArray | None:
    """Return the unweighted binary AUC, from the Mann-Whitney U statistic."""
    if (
        target.class_masks is None
        or len(target.class_masks) != 2
        or target.sample_weight is not None
    ):
        return None
    ranks = rankdata(scores if scores.ndim == 2 else scores[..., 1], axis=1)
    negative_count, positive_count = target.class_masks.sum(axis=1)
    u_statistics = ranks @ target.class_masks[1] - positive_count * (positive_count + 1) / 2
    return u_statistics / (positive_count * negative_count)


_PREDICT = ("predict",)

REGRESSION_SCORES: dict[str, VectorizedScore] = {
    **{
        name: VectorizedScore(_PREDICT, partial(_score_squared_error, name))
        for name in SCORES_FROM_SQUARED_ERROR
    },
    "explained_variance": VectorizedScore(_PREDICT, _score_explained_variance),
    "neg_mean_absolute_error": VectorizedScore(_PREDICT, _score_absolute_error),
    "neg_mean_absolute_percentage_error": VectorizedScore(_PREDICT, _score_percentage_error),
    "neg_median_absolute_error": VectorizedScore(_PREDICT, _score_median_error),
}

CLASSIFICATION_SCORES: dict[str, VectorizedScore] = {
    "accuracy": VectorizedScore(_PREDICT, _score_accuracy),
    "balanced_accuracy": VectorizedScore(
        _PREDICT, partial(_score_confusion_counts, "recall", "macro")
    ),
    "neg_log_loss": VectorizedScore(("predict_proba",), _score_log_loss),
    "roc_auc": VectorizedScore(("decision_function", "predict_proba"), _score_auc),
    **{
        f"{metric}_{average}".removesuffix("_binary"): VectorizedScore(
            _PREDICT, partial(_score_confusion_counts, metric, average)
        )
        for metric in ("precision", "recall", "f1")
        for average in ("binary", "macro", "weighted")
    },
}
