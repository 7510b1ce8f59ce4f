"""The statistical tests that decide which candidates run on the remaining folds.

Candidates are ordered from the simplest, and `losses` has shape (n_candidates, n_blocks).
"""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from unseen._typing import BoolArray
from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.candidate import Candidate

# A candidate is pruned when its probability of finally being selected is below about 5%.
_CRITICAL_Z = 1.65
_MIN_VALIDATED_ROWS = 40
_MIN_BLOCKS = 6
# One validation fold of this size is enough for a pruning decision.
_LARGE_FOLD_ROWS = 5_000
# A path step that removed less than this fraction of the loss is not followed by a costlier one.
_MIN_RELATIVE_GAIN = 0.002


def compute_checkpoints(fold_sizes: list[int]) -> list[int]:
    """Return the fold counts at which to compare: 2, 4, 8... while half remain, and the total."""
    fold_count = len(fold_sizes)
    if fold_count > 1 and fold_sizes[0] >= _LARGE_FOLD_ROWS:
        return [1, fold_count]
    powers_of_two = [2**exponent for exponent in range(1, fold_count.bit_length() - 1)]
    checkpoints = [end for end in powers_of_two if sum(fold_sizes[:end]) >= _MIN_VALIDATED_ROWS]
    return [*checkpoints, fold_count]


def select_survivors(
    candidates: list[Candidate], losses: BlockLosses, validated_fraction: float
) -> BoolArray:
    """Return a mask of the candidates that could still be selected, or precede one on its path.

    Predecessors on a path share its fits, so they cost nothing. Candidates are also tested within
    their path, where errors are so correlated that the paired test has much more power.
    """
    is_contender = _find_contenders(losses, validated_fraction)
    survivor_mask = np.zeros(len(candidates), dtype=bool)
    for path in _group_indices_by_path(candidates).values():
        is_path_contender = _find_contenders(losses[path], validated_fraction)
        positions = np.flatnonzero(is_contender[path] & is_path_contender)
        if positions.size:
            survivor_mask[path[: positions[-1] + 1]] = True
    return survivor_mask


def find_improving_paths(candidates: list[Candidate], losses: BlockLosses) -> set[Hashable]:
    """Return the keys of the paths on which two more steps like the last would reach the best."""
    means = losses.means
    best_index = int(means.argmin())
    required_losses = means[best_index] + losses.subtract_candidate(best_index).standard_errors
    improving_keys = set()
    for path_key, path in _group_indices_by_path(candidates).items():
        if len(path) < 2:
            continue
        previous_index, last_index = path[-2:]
        gain = means[previous_index] - means[last_index]
        is_improving = gain > _MIN_RELATIVE_GAIN * means[last_index]
        if is_improving and means[last_index] - 2 * gain <= required_losses[last_index]:
            improving_keys.add(path_key)
    return improving_keys


def _find_contenders(losses: BlockLosses, validated_fraction: float) -> BoolArray:
    """A candidate that is simpler than the best only has to finish within a standard error."""
    best_index = int(losses.means.argmin())
    differences = losses.subtract_candidate(best_index)
    recoverable_errors = _CRITICAL_Z * np.sqrt(1 - validated_fraction)
    is_simpler = np.arange(len(losses.sums)) < best_index
    margin_errors = np.where(is_simpler, np.sqrt(validated_fraction), 0)
    max_differences = differences.standard_errors * (recoverable_errors + margin_errors)
    return (differences.means <= max_differences) | (losses.block_count < _MIN_BLOCKS)


def _group_indices_by_path(candidates: list[Candidate]) -> dict[Hashable, list[int]]:
    paths = defaultdict(list)
    for index, candidate in enumerate(candidates):
        paths[candidate.path_key].append(index)
    return paths
