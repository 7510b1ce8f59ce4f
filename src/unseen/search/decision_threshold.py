"""The decision threshold of a binary classifier, tuned on its out-of-fold probabilities."""

from dataclasses import replace

import numpy as np
from sklearn.pipeline import Pipeline

from unseen._typing import BoolArray, FloatArray
from unseen.estimators import Thresholded
from unseen.estimators.postprocessing import apply_thresholds
from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.intervals import compute_score_interval
from unseen.evaluation.metrics import METRICS, TargetValues
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.evaluation.thresholds import expand_binary_threshold
from unseen.results import DecisionThreshold, OperatingPoint, ThresholdRule

type Costs = tuple[float, float]
"""The cost of a false positive and of a false negative."""

_DEFAULT_THRESHOLD = 0.5
_MIN_DEFAULT_RECALL = 0.1
_TABLE_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_TAIL_FRACTIONS = np.geomspace(1e-4, 0.5, 150)
_SIGNIFICANT_DIGITS = 3


def select_threshold(
    result: CandidateResult,
    scorer: OutOfFoldScorer,
    threshold: float | None = None,
    costs: Costs | None = None,
) -> DecisionThreshold:
    """Choose the probability above which a binary classifier predicts the positive class.

    Parameters
    ----------
    result : CandidateResult
        The classifier, with its out-of-fold probabilities.
    scorer : OutOfFoldScorer
        The scorer of `result`.
    threshold : float, optional
        Use this value.
    costs : (float, float), optional
        Minimize the cost of false positives and false negatives.

    Returns
    -------
    DecisionThreshold
    """
    target, probabilities = scorer.target, result.predictions
    rule: ThresholdRule
    if threshold is not None:
        value, rule = threshold, "given"
    elif costs is not None:
        value, rule = _minimize_cost(scorer, probabilities, costs), "costs"
    elif result.decision.thresholds is not None:
        value, rule = result.decision.params["threshold"], "metric"
    elif (f1_threshold := _find_rare_class_threshold(scorer, probabilities)) is not None:
        value, rule = f1_threshold, "f1"
    else:
        value, rule = _DEFAULT_THRESHOLD, "default"
    points = {
        row_value: _compute_operating_point(target, probabilities, row_value)
        for row_value in sorted({*_TABLE_THRESHOLDS, value})
    }
    decision = DecisionThreshold(**points[value], rule=rule, table=list(points.values()))
    if costs is not None:
        row_costs = _compute_row_costs(target, probabilities, value, costs)
        decision["costs"] = list(costs)
        decision["expected_cost"] = float(target.average(row_costs))
    return decision


def add_threshold(pipeline: Pipeline, dataset: Dataset, decision: DecisionThreshold) -> Pipeline:
    """Return the unfitted `pipeline`, made to predict by `decision` if it does not already."""
    if decision["rule"] in ("default", "metric") or dataset.classes is None:
        return pipeline
    *preprocessing_steps, (name, estimator) = pipeline.steps
    thresholds = expand_binary_threshold(decision["value"], dataset.positive_class)
    thresholded = Thresholded(estimator, dataset.classes.tolist(), thresholds.tolist())
    return Pipeline([*preprocessing_steps, (name, thresholded)])


def _flag_rows(target: TargetValues, probabilities: FloatArray, threshold: float) -> BoolArray:
    thresholds = expand_binary_threshold(threshold, target.positive_class)
    return apply_thresholds(probabilities, thresholds) == target.positive_class


def _compute_operating_point(
    target: TargetValues, probabilities: FloatArray, threshold: float
) -> OperatingPoint:
    is_flagged = _flag_rows(target, probabilities, threshold)
    is_positive = target.y == target.positive_class
    flagged_fraction = float(target.average(is_flagged))
    true_positive_fraction = float(target.average(is_flagged & is_positive))
    prevalence = float(target.average(is_positive))
    return OperatingPoint(
        value=threshold,
        precision=true_positive_fraction / flagged_fraction if flagged_fraction else None,
        recall=true_positive_fraction / prevalence if prevalence else 0.0,
        flagged_fraction=flagged_fraction,
    )


def _compute_row_costs(
    target: TargetValues, probabilities: FloatArray, threshold: float, costs: Costs
) -> FloatArray:
    is_positive = target.y == target.positive_class
    is_error = _flag_rows(target, probabilities, threshold) != is_positive
    return is_error * np.where(is_positive, costs[1], costs[0])


def _minimize_cost(scorer: OutOfFoldScorer, probabilities: FloatArray, costs: Costs) -> float:
    """Return the optimum for calibrated probabilities, unless another is significantly cheaper."""
    target = scorer.target
    false_positive_cost, false_negative_cost = costs
    calibrated = false_positive_cost / (false_positive_cost + false_negative_cost)
    thresholds, true_positives, false_positives = _count_flagged_rows(target, probabilities)
    savings = false_negative_cost * true_positives - false_positive_cost * false_positives
    empirical = float(thresholds[savings.argmax()])
    row_savings = _compute_row_costs(target, probabilities, calibrated, costs)
    row_savings -= _compute_row_costs(target, probabilities, empirical, costs)
    saving = BlockLosses.from_row_losses(row_savings, target.sample_weight, scorer.block_ids)
    return empirical if saving.means > 2 * saving.standard_errors else calibrated


def _find_rare_class_threshold(scorer: OutOfFoldScorer, probabilities: FloatArray) -> float | None:
    """Return the threshold with the best F1 for the minority class, or None if 0.5 serves."""
    class_weights = np.bincount(scorer.target.y, scorer.target.sample_weight, minlength=2)
    rare_class = int(class_weights.argmin())
    target = replace(scorer.target, positive_class=rare_class)
    default_point = _compute_operating_point(target, probabilities, _DEFAULT_THRESHOLD)
    if default_point["recall"] >= _MIN_DEFAULT_RECALL:
        return None
    # If the ranking is no better than chance, the best F1 is that of flagging every row.
    auc = METRICS["auc"]
    row_losses = auc.compute_row_losses(target, probabilities[None])[0]
    if not np.isfinite(row_losses).all():  # No fold has both classes.
        pooled_target = target.with_fold_sizes([len(target.y)])
        row_losses = auc.compute_row_losses(pooled_target, probabilities[None])[0]
    losses = BlockLosses.from_row_losses(row_losses, target.sample_weight, scorer.block_ids)
    _, auc_lower_bound, _ = compute_score_interval(auc, losses)
    if not auc_lower_bound > 0.5:
        return None
    thresholds, true_positives, false_positives = _count_flagged_rows(target, probabilities)
    f1_scores = 2 * true_positives / (true_positives + false_positives + class_weights[rare_class])
    threshold = float(thresholds[f1_scores.argmax()])
    return threshold if rare_class == scorer.target.positive_class else round(1 - threshold, 15)


def _count_flagged_rows(
    target: TargetValues, probabilities: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return candidate thresholds, and the weight of the true and the false positives at each."""
    scores = probabilities[:, target.positive_class]
    quantiles = np.quantile(scores, np.concatenate([_TAIL_FRACTIONS, 1 - _TAIL_FRACTIONS]))
    # Rounding a discrete probability would put a threshold on it, where the label is ambiguous.
    distinct = np.unique(np.concatenate([[0.0, 1.0], quantiles]))
    midpoints = (distinct[1:] + distinct[:-1]) / 2
    rounded = {float(f"{value:.{_SIGNIFICANT_DIGITS}g}") for value in midpoints}
    thresholds = np.array(sorted(value for value in {*rounded, 0.5} if 1e-12 < value < 1))
    bin_indices = np.searchsorted(thresholds, scores)
    is_positive = target.y == target.positive_class

    def sum_weights_above(mask: BoolArray) -> FloatArray:
        weights = np.bincount(bin_indices, target.sample_weight * mask, len(thresholds) + 1)
        return weights.sum() - np.cumsum(weights)[:-1]

    return thresholds, sum_weights_above(is_positive), sum_weights_above(~is_positive)
