"""The expected score on new rows, corrected for the optimistic bias of selecting the best."""

import numpy as np

from unseen._typing import BoolArray
from unseen.data.splitting.deterministic_random import draw_permutation
from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.intervals import compute_score_interval
from unseen.evaluation.metrics import Metric
from unseen.messages import Message
from unseen.results import Estimate
from unseen.search.selection_rule import Selector

_PART_COUNT = 6
_REPEAT_COUNT = 30
_MAX_BLOCKS = 240
# A loss below this fraction of the baseline's is better, however few the rows.
_NEGLIGIBLE_LOSS_FRACTION = 0.02


def compute_generalization_estimate(metric: Metric, selector: Selector, seed: int) -> Estimate:
    """Cross-validate the selection itself, from out-of-fold losses and with no refit.

    The selection is repeated without each part of the blocks, and scored on that part.

    Parameters
    ----------
    metric : Metric
        Converts losses to scores.
    selector : Selector
        The selection procedure, with the candidates' losses.
    seed : int
        The seed of the partitions.

    Returns
    -------
    Estimate
        The score and its 95% interval.
    """
    # Folds share training rows, so their losses are correlated and the standard error is too
    # small. The shortfall decreases as the number of blocks grows.
    inflation = 1 + selector.interval_inflation / selector.block_losses.block_count ** (1 / 3)
    selector = selector.merge_blocks(_MAX_BLOCKS)
    block_count = selector.block_losses.block_count
    held_out_masks = _make_held_out_masks(block_count, seed)
    # A single block cannot be held out, so it is used for both selection and scoring.
    selection_masks = ~held_out_masks if block_count > 1 else held_out_masks

    loss_sums = selector.select_on_resamples(selection_masks)
    held_out_sums = (loss_sums * held_out_masks).sum(axis=0) / _REPEAT_COUNT
    corrected = BlockLosses(held_out_sums, selector.block_losses.weights)

    # Averaging over many selections smooths the losses, but the final model is a single one.
    final = selector.select_model().losses
    if final.means > 0 and corrected.standard_errors > 0:
        scaled_error = final.standard_errors / final.means * corrected.means
        inflation *= max(1, float(scaled_error / corrected.standard_errors))
    value, low, high = compute_score_interval(metric, corrected, inflation)
    return Estimate(value=value, low=low, high=high, method=Message("estimate-method"))


def is_better_than_baseline(
    metric: Metric, estimate: Estimate, selected: BlockLosses, baseline: BlockLosses
) -> bool:
    """Return whether `estimate` is more than two paired standard errors better than `baseline`."""
    difference = BlockLosses(selected.sums - baseline.sums, selected.weights)
    significant_loss = float(baseline.means - 2 * difference.standard_errors) * (1 - 1e-9)
    required_loss = max(significant_loss, _NEGLIGIBLE_LOSS_FRACTION * baseline.means)
    required_score = metric.convert_to_score(required_loss)
    if metric.higher_is_better:
        return bool(estimate["value"] > required_score)
    return bool(estimate["value"] < required_score)


def _make_held_out_masks(block_count: int, seed: int) -> BoolArray:
    """Return shape (n_repeats * n_parts, n_blocks). Each repeat holds out every block once."""
    part_count = min(_PART_COUNT, block_count)
    repeat_seeds = range(seed * _REPEAT_COUNT, (seed + 1) * _REPEAT_COUNT)
    permutations = np.array([draw_permutation(block_count, value) for value in repeat_seeds])
    part_indices = permutations % part_count
    masks = part_indices[:, None] == np.arange(part_count)[:, None]
    return masks.reshape(-1, block_count)
