"""The difference between two models' scores on the same rows, with a 95% confidence interval."""

from typing import NamedTuple

from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.holdout_intervals import compute_autocorrelation_inflation
from unseen.evaluation.intervals import compute_t_quantile
from unseen.evaluation.metrics import Metric


class PairedDifference(NamedTuple):
    """How much worse a model is than the reference, in the units of the metric."""

    difference: float
    low: float
    high: float


def compute_paired_difference(
    metric: Metric, losses: BlockLosses, reference: BlockLosses, in_time: bool = False
) -> PairedDifference:
    """Subtract the loss of `reference` from that of `losses`, and bound the difference.

    Parameters
    ----------
    metric : Metric
    losses, reference : BlockLosses
        Out-of-fold losses of shape (n_blocks,), on the same blocks.
    in_time : bool, default=False
        Whether the blocks are consecutive periods, which may be autocorrelated.

    Returns
    -------
    PairedDifference
        Positive if `reference` is better, whichever the direction of the metric.
    """
    loss = max(float(losses.means), 0)
    reference_loss = max(float(reference.means), 0)
    score_difference = metric.convert_to_score(loss) - metric.convert_to_score(reference_loss)
    difference = float(-score_difference if metric.higher_is_better else score_difference)

    # The delta method: each model's losses are scaled by the slope of its score.
    slope = metric.convert_standard_error(loss, 1.0)
    reference_slope = metric.convert_standard_error(reference_loss, 1.0)
    paired = BlockLosses(slope * losses.sums - reference_slope * reference.sums, losses.weights)
    # Folds share training rows, which correlates their losses. The effect shrinks with more blocks.
    inflation = 1 + paired.block_count ** (-1 / 3)
    if in_time:
        inflation *= compute_autocorrelation_inflation(paired)
    margin = float(compute_t_quantile(paired.block_count) * paired.standard_errors * inflation)
    return PairedDifference(difference, difference - margin, difference + margin)
