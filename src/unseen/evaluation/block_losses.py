"""Losses summed over mutually independent blocks of rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.data.splitting.deterministic_random import draw_permutation


@dataclass(frozen=True)
class BlockLosses:
    """Per-block loss sums, from which means and cluster-robust standard errors follow.

    Attributes
    ----------
    sums : ndarray of shape (..., n_blocks)
        The weighted sum of the row losses in each block.
    weights : ndarray of shape (n_blocks,)
        The total sample weight of each block.
    """

    sums: FloatArray
    weights: FloatArray

    @classmethod
    def from_row_losses(
        cls, losses: FloatArray, sample_weight: FloatArray, block_ids: IntArray
    ) -> BlockLosses:
        """Sum `losses`, of shape (..., n_rows), by `block_ids`, in O(losses.size).

        A row that is validated several times counts in one block. Unused IDs are omitted.
        """
        row_count = len(block_ids)
        dense_ids = (np.cumsum(np.bincount(block_ids) > 0) - 1)[block_ids]
        membership = sparse.csc_array((sample_weight, dense_ids, np.arange(row_count + 1)))
        sums = (membership @ losses.reshape(-1, row_count).T).T
        return cls(sums.reshape(*losses.shape[:-1], -1), membership.sum(axis=1))

    def __getitem__(self, index: object) -> BlockLosses:
        return BlockLosses(self.sums[index], self.weights)  # type: ignore[call-overload]

    @property
    def block_count(self) -> int:
        return len(self.weights)

    @property
    def means(self) -> FloatArray:
        """The weighted mean losses, with the shape of `sums` less its last axis."""
        return self.sums.sum(axis=-1) / self.weights.sum()

    @property
    def standard_errors(self) -> FloatArray:
        """The standard error of each mean."""
        deviations = self.sums - self.means[..., None] * self.weights
        bessel_correction = self.block_count / max(self.block_count - 1, 1)
        return np.sqrt((deviations**2).sum(axis=-1) * bessel_correction) / self.weights.sum()

    def select_best_decisions(self) -> BlockLosses:
        """Reduce shape (n_candidates, n_decisions, n_blocks) to (n_candidates, n_blocks)."""
        return self[np.arange(len(self.sums)), find_best_decisions(self.means)]

    def subtract_candidate(self, candidate_index: int) -> BlockLosses:
        """Return every candidate's paired differences from the one at `candidate_index`."""
        return BlockLosses(self.sums - self.sums[candidate_index], self.weights)

    def normalize_masks(self, block_masks: BoolArray) -> FloatArray:
        """Divide each row of `block_masks`, of shape (n_subsets, n_blocks), by its total weight."""
        return block_masks / (block_masks @ self.weights)[:, None]

    def compute_subset_means(self, block_masks: BoolArray) -> FloatArray:
        """Return the mean losses on each subset of blocks, shape (n_subsets, ...)."""
        return np.tensordot(self.normalize_masks(block_masks), self.sums, axes=(1, -1))

    def merge_blocks(self, max_blocks: int) -> BlockLosses:
        """Merge blocks pseudo-randomly, but reproducibly, until at most `max_blocks` remain."""
        if self.block_count <= max_blocks:
            return self
        # Adjacent blocks have similar targets and losses, so merging them would inflate the errors.
        order = draw_permutation(self.block_count, 0)
        start_indices = np.arange(max_blocks) * self.block_count // max_blocks
        sums = np.add.reduceat(self.sums[..., order], start_indices, axis=-1)
        weights = np.add.reduceat(self.weights[order], start_indices)
        return BlockLosses(sums, weights)


def find_best_decisions(mean_losses: FloatArray) -> IntArray:
    """Return the argmin along the last axis. Rounding lets the first, the default, win a tie."""
    return np.nan_to_num(mean_losses, nan=np.inf).round(12).argmin(axis=-1)
