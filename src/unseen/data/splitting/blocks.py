"""Blocks of rows whose errors can be treated as independent, for standard errors and intervals."""

import numpy as np

from unseen._typing import IntArray
from unseen.data.splitting.constraints import SplitConstraints
from unseen.data.splitting.deterministic_random import argsort_with_random_ties
from unseen.data.splitting.temporal.timeline import Timeline

MIN_PERIODS = 10
MAX_PERIODS = 20
ROWS_PER_PERIOD = 50
MAX_BLOCKS = 2000


def assign_independent_blocks(
    constraints: SplitConstraints, max_blocks: int = MAX_BLOCKS
) -> IntArray:
    """Assign each row to a block: its unit, or its period if there is a time order but no groups.

    Parameters
    ----------
    constraints : SplitConstraints
    max_blocks : int, default=2000
        If there are more units than this, they are merged at random.

    Returns
    -------
    ndarray of shape (n_rows,)
        Dense block codes.
    """
    if constraints.split_type == "time" and constraints.row_count:
        timeline = Timeline(constraints)
        period_count = constraints.row_count // ROWS_PER_PERIOD
        period_count = int(np.clip(period_count, MIN_PERIODS, MAX_PERIODS))
        cuts = timeline.compute_period_cuts(0, min(period_count, timeline.time_count))
        return np.searchsorted(cuts, timeline.time_indices, side="right") - 1
    if constraints.unit_count <= max_blocks:
        return constraints.unit_codes
    # Rows arrive sorted by the target. Merged in that order, the blocks would be stratified, and
    # would differ less than independent samples do.
    unit_sizes = constraints.unit_sizes
    order = argsort_with_random_ties(unit_sizes.max() - unit_sizes, seed=0)
    pass_index, block_index = np.divmod(np.arange(len(order)), max_blocks)
    unit_blocks = np.empty(len(order), dtype=np.intp)
    # Alternating the direction of each pass balances the block sizes.
    unit_blocks[order] = np.where(pass_index % 2, max_blocks - 1 - block_index, block_index)
    return unit_blocks[constraints.unit_codes]
