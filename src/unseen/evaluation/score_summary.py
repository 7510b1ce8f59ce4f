"""The usual scores of one model's predictions, each with a 95% confidence interval."""

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.evaluation.holdout_intervals import compute_holdout_interval
from unseen.evaluation.metrics import Metric, TargetValues
from unseen.evaluation.metrics.catalog import REPORTED_METRICS
from unseen.results import ScoreSummary


def summarize_scores(
    metric: Metric,
    target: TargetValues,
    outputs: FloatArray,
    block_ids: IntArray,
    *,
    predicted_codes: IntArray | None = None,
    classes: np.ndarray | None = None,
    has_probabilities: bool = True,
    in_time: bool = False,
) -> ScoreSummary:
    """Compute `metric` and the usual metrics of its task. Undefined ones are omitted.

    Parameters
    ----------
    metric : Metric
        The study's metric.
    target : TargetValues
    outputs : ndarray of shape (n_rows,) or (n_rows, n_classes)
        The predicted values, or the class scores.
    block_ids : ndarray of shape (n_rows,)
        Each row's group or period.
    predicted_codes : ndarray of shape (n_rows,), optional
        For classification, each row's predicted class as an index into `classes`.
    classes : ndarray of shape (n_classes,), optional
        For classification, the class labels.
    has_probabilities : bool, default=True
        Whether the class scores are probabilities.
    in_time : bool, default=False
        Whether the blocks are consecutive periods.

    Returns
    -------
    ScoreSummary
    """
    summary = ScoreSummary(scores={}, score_intervals={}, class_frequencies=None)
    for reported in dict.fromkeys([*REPORTED_METRICS[metric.task], metric]):
        if reported.prediction_type == "probabilities" and not has_probabilities:
            continue
        predictions = predicted_codes if reported.prediction_type == "labels" else outputs
        with np.errstate(all="ignore"):
            interval = compute_holdout_interval(
                reported, target, np.asarray(predictions), block_ids, in_time
            )
        if interval is not None and np.isfinite(interval).all():
            summary["scores"][reported.name], *bounds = map(float, interval)
            summary["score_intervals"][reported.name] = bounds
    if classes is not None:
        summary["class_frequencies"] = compute_class_frequencies(target, classes)
    return summary


def compute_class_frequencies(target: TargetValues, classes: np.ndarray) -> dict[str, float]:
    """Return each class's fraction of the total sample weight, by label."""
    weights = np.bincount(target.y, target.sample_weight, minlength=len(classes))
    return dict(zip(map(str, classes.tolist()), (weights / weights.sum()).tolist(), strict=True))
