"""Statistics of many overlapping row sets from one pass over the rows.

Rows that belong to exactly the same sets form a block. A mergeable statistic is computed once per
block, and the statistic of a set is the merge of its blocks.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import reduce
from typing import Any, Self

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray

_MIN_CACHED_BLOCKS = 12
_MAX_CACHED_BLOCKS = 64
_MAX_CACHED_ELEMENTS = 25_000_000
_MAX_SPLITS_PER_BATCH = 128
_ELEMENTS_PER_CHUNK = 200_000


def make_chunk_slices(row_count: int, row_width: int, min_rows: int = 1) -> list[slice]:
    """Return slices of `row_count` rows, so that `row_width` numbers per row fit the CPU cache."""
    chunk_size = max(min_rows, _ELEMENTS_PER_CHUNK // max(row_width, 1))
    return [slice(start, start + chunk_size) for start in range(0, row_count, chunk_size)]


def split_into_chunks(row_indices: IntArray, row_width: int, min_rows: int = 1) -> list[IntArray]:
    """Split `row_indices` at the slices of `make_chunk_slices`."""
    slices = make_chunk_slices(len(row_indices), row_width, min_rows)
    return [row_indices[chunk] for chunk in slices]


def sum_arrays(arrays: Iterable[FloatArray]) -> FloatArray:
    """Add `arrays` from left to right, without stacking them."""
    return reduce(np.add, arrays)


class _BlockLabels:
    """A label for each row. Two rows have the same label if they belong to the same sets."""

    def __init__(self, row_count: int):
        self.labels = np.zeros(row_count, dtype=np.uint8)
        self.block_count = 1
        self.set_masks: list[BoolArray] = []

    def add_set(self, row_indices: IntArray) -> int:
        """Split the blocks by membership of `row_indices`, and return the index of the new set.

        Attributes are rebound and never mutated, so a shallow copy is a snapshot.
        """
        mask = np.zeros(len(self.labels), dtype=bool)
        mask[row_indices] = True
        labels = self.labels.astype(np.min_scalar_type(2 * self.block_count)) * 2 + mask
        is_used = np.bincount(labels) > 0
        block_count = int(is_used.sum())
        if block_count > self.block_count:
            dense_labels = (np.cumsum(is_used) - 1).astype(np.min_scalar_type(block_count))
            self.labels = dense_labels.take(labels)
            self.block_count = block_count
        self.set_masks = [*self.set_masks, mask]
        return len(self.set_masks) - 1


class RowBlocks:
    """Rows grouped by the sets that they belong to.

    Attributes
    ----------
    block_rows : list of ndarray
        The row indices of each block.
    membership : ndarray of shape (n_sets, n_blocks)
        Whether a set contains a block.
    """

    def __init__(self, block_labels: _BlockLabels):
        order = np.argsort(block_labels.labels, kind="stable")
        block_ends = np.cumsum(np.bincount(block_labels.labels))
        last_rows = order[block_ends - 1]
        self.block_rows: list[IntArray] = np.split(order, block_ends[:-1])
        self.membership: BoolArray = np.array([mask[last_rows] for mask in block_labels.set_masks])
        self._cache_by_function: dict[Any, dict[int, Any]] = {}

    @classmethod
    def from_row_sets(cls, row_sets: Sequence[IntArray], row_count: int) -> Self:
        """Group `row_count` rows by their membership of `row_sets`. O(n) per set."""
        block_labels = _BlockLabels(row_count)
        for row_indices in row_sets:
            block_labels.add_set(row_indices)
        return cls(block_labels)

    def iter_set_statistics[Statistic](
        self,
        compute: Callable[[IntArray], Statistic],
        merge: Callable[[list[Statistic]], Statistic],
        set_indices: Sequence[int] | None = None,
    ) -> Iterator[Statistic]:
        """Yield the statistic of each set.

        Blocks are only added: subtracting a fold from the total would let one outlier in it cancel
        the digits of the other rows. Bisecting the sets shares the additions, so k folds cost
        O(k log k) merges.

        Parameters
        ----------
        compute : callable
            Maps row indices to their statistic. Its results are cached per block.
        merge : callable
            Combines the statistics of disjoint rows.
        set_indices : sequence of int, optional
            The sets to yield, in order. By default, all of them.
        """
        membership = self.membership if set_indices is None else self.membership[list(set_indices)]
        cache: dict[int, Statistic] = self._cache_by_function.setdefault(compute, {})

        def compute_blocks(blocks: list[int]) -> list[Statistic]:
            if len(self.block_rows) > _MAX_CACHED_BLOCKS:
                return [compute(np.concatenate([self.block_rows[block] for block in blocks]))]
            for block in blocks:
                if block not in cache:
                    cache[block] = compute(self.block_rows[block])
            return [cache[block] for block in blocks]

        def bisect_sets(
            set_rows: BoolArray, pending_blocks: IntArray, partial_sum: list[Statistic]
        ) -> Iterator[Statistic]:
            contains_block = set_rows[:, pending_blocks]
            is_common = contains_block.all(axis=0)
            if is_common.any():
                common_statistics = compute_blocks(pending_blocks[is_common].tolist())
                partial_sum = [merge(partial_sum + common_statistics)]
                del common_statistics  # A suspended generator would hold them in memory.
            if len(set_rows) == 1:
                yield partial_sum[0]
                return
            remaining_blocks = pending_blocks[contains_block.any(axis=0) & ~is_common]
            for half in np.array_split(set_rows, 2):
                yield from bisect_sets(half, remaining_blocks, partial_sum)

        if len(membership):
            yield from bisect_sets(membership, np.arange(len(self.block_rows)), [])


def iter_block_batches(
    splits: Iterable[tuple[IntArray, IntArray]], row_count: int, statistic_size: int
) -> Iterator[tuple[RowBlocks, IntArray]]:
    """Group consecutive splits into batches whose block statistics can all be cached.

    Parameters
    ----------
    splits : iterable of (train, test)
        Row indices. Consecutive splits with the same `test` object share one set.
    row_count : int
    statistic_size : int
        The number of elements in the statistic of one block.

    Yields
    ------
    blocks : RowBlocks
    set_indices : ndarray of shape (n_splits_in_batch, 2)
        The indices in `blocks` of each split's training set and test set.
    """
    affordable_blocks = max(_MAX_CACHED_ELEMENTS // statistic_size, _MIN_CACHED_BLOCKS)
    max_blocks = min(affordable_blocks, _MAX_CACHED_BLOCKS)
    block_labels = _BlockLabels(row_count)
    set_indices: list[tuple[int, int]] = []
    previous_test = None
    for train, test in splits:
        previous_labels = copy(block_labels)
        train_set = block_labels.add_set(train)
        test_set = set_indices[-1][1] if test is previous_test else block_labels.add_set(test)
        if block_labels.block_count > max_blocks or len(set_indices) == _MAX_SPLITS_PER_BATCH:
            yield RowBlocks(previous_labels), np.array(set_indices)
            block_labels = _BlockLabels(row_count)
            set_indices = []
            train_set = block_labels.add_set(train)
            test_set = block_labels.add_set(test)
        set_indices.append((train_set, test_set))
        previous_test = test
    if set_indices:
        yield RowBlocks(block_labels), np.array(set_indices)
