"""The rules for converting probabilities to labels, which are validated with each candidate."""

from dataclasses import dataclass

import numpy as np

from unseen._typing import FloatArray
from unseen.estimators.postprocessing import apply_thresholds
from unseen.evaluation.metrics import Metric, TargetValues
from unseen.results import Params

DECISION_PARAMETERS = ("threshold", "balancing")
"""The keys that a decision rule can add to a leaderboard entry's `params`."""

_THRESHOLDS = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class DecisionRule:
    """A conversion from class probabilities to labels.

    Attributes
    ----------
    params : dict
        The parameters that the leaderboard shows.
    thresholds : ndarray of shape (n_classes,) or None
        None if the metric needs no labels.
    """

    params: Params
    thresholds: FloatArray | None

    def apply_thresholds(self, predictions: FloatArray) -> np.ndarray:
        """Return class codes, or `predictions` unchanged if there are no thresholds."""
        if self.thresholds is None:
            return predictions
        return apply_thresholds(predictions, self.thresholds)


def generate_decision_rules(metric: Metric, target: TargetValues) -> list[DecisionRule]:
    """Return the rules to validate. The theoretically optimal one is first, so it wins a tie."""
    if metric.prediction_type != "labels":
        return [DecisionRule({}, None)]
    class_priors = np.bincount(target.y, target.sample_weight) / target.sample_weight.sum()
    is_balanced = metric.name == "balanced_accuracy"
    if len(class_priors) > 2:
        return _generate_multiclass_rules(class_priors, is_balanced)

    prior = float(f"{class_priors[target.positive_class]:.3g}")
    default_threshold = prior if is_balanced else 0.5
    prior_multiples = [value for value in (prior / 2, prior, prior * 2) if value < 1]
    thresholds = sorted(
        {*_THRESHOLDS, *prior_multiples}, key=lambda value: (abs(value - default_threshold), value)
    )
    return [
        DecisionRule({"threshold": value}, expand_binary_threshold(value, target.positive_class))
        for value in thresholds
    ]


def expand_binary_threshold(threshold: float, positive_class: int | None) -> FloatArray:
    """Return the thresholds of both classes, given that of `positive_class`."""
    return np.where(np.arange(2) == positive_class, threshold, 1 - threshold)


def _generate_multiclass_rules(class_priors: FloatArray, is_balanced: bool) -> list[DecisionRule]:
    rules = []
    for exponent in (1.0, 0.5, 0.0) if is_balanced else (0.0, 0.5, 1.0):
        thresholds = class_priors**exponent
        rules.append(DecisionRule({"balancing": exponent}, thresholds / thresholds.sum()))
    return rules
