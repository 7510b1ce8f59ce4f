"""Rules that assign a row to its subset and its fold without reading any other row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.data.numeric import convert_to_floats
from unseen.data.splitting import Folds
from unseen.data.splitting.blocks import MAX_PERIODS
from unseen.data.splitting.defaults import FoldPlan
from unseen.data.streaming.row_keys import RowKey, hash_to_uniform
from unseen.data.streaming.size import StreamingUnsupportedError
from unseen.data.streaming.table import RowBatch

# These strings seed the hashes. Changing one would move the rows of every stored split.
_SUBSET_HASH_PURPOSE = "parts"
_FOLD_HASH_PURPOSE = "folds"

_BUCKET_COUNT = 240
_BUCKET_COUNT_WITH_TIME = 36
_PERIOD_COUNT_WITH_GROUPS = 4
# With groups and time, a fold validates on one of these group sets and trains on the others.
_GROUP_SET_COUNT = 3
_EARLIEST_TIMESTAMP = -1e300


@dataclass(frozen=True)
class GroupingRule:
    """The group and time constraints that a split must respect."""

    key: RowKey
    is_grouped: bool
    time_column: str | None
    gap: float

    @property
    def columns(self) -> list[str]:
        """The columns that the rule reads."""
        return [*self.key.columns, *filter(None, [self.time_column])]

    @property
    def is_randomized(self) -> bool:
        """Whether row hashes affect the split. They do not in a split by time alone."""
        return self.is_grouped or self.time_column is None

    def get_timestamps(self, batch: RowBatch) -> FloatArray:
        """Return each row's time. Missing values, possible in a detected column, sort first."""
        if self.time_column is None:
            return np.zeros(len(batch.row_indices))
        return np.nan_to_num(
            convert_to_floats(batch.frame[self.time_column]), nan=_EARLIEST_TIMESTAMP
        )

    def hash_rows(self, batch: RowBatch, purpose: str, seed: int) -> FloatArray:
        """Return a value in [0, 1) for each row, equal for rows that must stay together."""
        return hash_to_uniform(self.key.compute_hashes(batch), purpose, seed)


@dataclass(frozen=True)
class SplitRule:
    """Assigns rows to consecutive subsets. Each edge is the lower bound of a subset."""

    grouping: GroupingRule
    salt: int
    hash_edges: list[float]
    time_edges: list[float]

    @classmethod
    def from_fractions(
        cls,
        fractions: FloatArray,
        grouping: GroupingRule,
        salt: int,
        sample: RowBatch,
        has_every_unit: bool,
    ) -> Self:
        """Return a rule whose subsets hold about `fractions` of the rows.

        If `sample` contains every group (`has_every_unit`), the hash edges are fitted to it.
        """
        if grouping.is_grouped and grouping.time_column:
            # A row's group and its period must both fall in the subset, so each gets the root.
            fractions = np.sqrt(fractions) / np.sqrt(fractions).sum()
        hash_edges: list[float] = []
        if grouping.is_randomized and has_every_unit:
            hashes = grouping.hash_rows(sample, _SUBSET_HASH_PURPOSE, salt)
            hash_edges = _find_edges(hashes, fractions)
        elif grouping.is_randomized:
            hash_edges = np.cumsum(fractions)[:-1].tolist()
        time_edges: list[float] = []
        if grouping.time_column:
            time_edges = _find_edges(grouping.get_timestamps(sample), fractions)
        return cls(grouping, salt, hash_edges, time_edges)

    def assign_subsets(self, batch: RowBatch) -> IntArray:
        """Return each row's subset index.

        It is -1 for a row in the time gap, or whose group and period are in different subsets.
        """
        hash_subsets = np.zeros(len(batch.row_indices), dtype=np.intp)
        if self.hash_edges:
            hashes = self.grouping.hash_rows(batch, _SUBSET_HASH_PURPOSE, self.salt)
            hash_subsets = np.searchsorted(self.hash_edges, hashes, side="right")
        if not self.time_edges:
            return hash_subsets
        timestamps = self.grouping.get_timestamps(batch)
        time_subsets = np.searchsorted(self.time_edges, timestamps, side="right")
        gap_starts = np.subtract(self.time_edges, self.grouping.gap)
        is_assigned = time_subsets == np.searchsorted(gap_starts, timestamps, side="right")
        if self.hash_edges:
            is_assigned &= hash_subsets == time_subsets
        return np.where(is_assigned, time_subsets, -1)


@dataclass(frozen=True)
class FoldRule:
    """Assigns rows to cells, by period and then by hash bucket. Each fold is a union of cells."""

    grouping: GroupingRule
    seed: int
    hash_edges: list[float]
    time_edges: list[float]
    validation_folds: list[int]
    """For each cell, the fold that validates on it, or -1."""
    training_masks: list[list[bool]]
    """Shape (n_folds, n_cells): whether the fold trains on the cell."""

    @classmethod
    def without_folds(cls) -> Self:
        """Return a rule with one cell and no folds, for a fit on all rows."""
        grouping = GroupingRule(RowKey([]), is_grouped=False, time_column=None, gap=0)
        return cls(
            grouping, seed=0, hash_edges=[], time_edges=[], validation_folds=[-1], training_masks=[]
        )

    @classmethod
    def from_plan(
        cls,
        plan: FoldPlan,
        holdout_fraction: float,
        grouping: GroupingRule,
        seed: int,
        sample: RowBatch,
    ) -> Self:
        """Return the rule for `plan`, such that every fold validates on some rows of `sample`."""
        is_holdout = plan.scheme == "holdout"
        if is_holdout:
            fractions = np.array([1 - holdout_fraction, holdout_fraction])
        else:
            # With time, the first period is only trained on.
            fractions = np.ones(plan.fold_count + (grouping.time_column is not None))
        if grouping.time_column is not None:
            return cls._from_periods(plan.fold_count, fractions, grouping, seed, sample)
        hashes = grouping.hash_rows(sample, _FOLD_HASH_PURPOSE, seed)
        fold_edges = _find_edges(hashes, fractions)
        hash_edges = _refine_edges(fold_edges, hashes, _BUCKET_COUNT)
        validation_folds = np.searchsorted(fold_edges, [0, *hash_edges], side="right")
        if is_holdout:  # The first interval is only trained on.
            validation_folds -= 1
        training_masks = validation_folds != np.arange(plan.fold_count)[:, None]
        return cls(
            grouping=grouping,
            seed=seed,
            hash_edges=hash_edges,
            time_edges=[],
            validation_folds=validation_folds.tolist(),
            training_masks=training_masks.tolist(),
        )

    @classmethod
    def _from_periods(
        cls,
        fold_count: int,
        fractions: FloatArray,
        grouping: GroupingRule,
        seed: int,
        sample: RowBatch,
    ) -> Self:
        """Return forward folds: each trains on the periods before its validation period."""
        timestamps = grouping.get_timestamps(sample)
        fold_edges = _find_edges(timestamps, fractions)
        training_ends = np.subtract(fold_edges, grouping.gap)
        period_count = _PERIOD_COUNT_WITH_GROUPS if grouping.is_grouped else MAX_PERIODS
        time_edges = _refine_edges([*fold_edges, *training_ends], timestamps, period_count)
        period_starts = np.array([-np.inf, *time_edges])
        validation_folds = np.searchsorted(fold_edges, period_starts, side="right") - 1
        training_masks = period_starts < training_ends[:, None]
        hash_edges: list[float] = []
        if grouping.is_grouped:
            hashes = grouping.hash_rows(sample, _FOLD_HASH_PURPOSE, seed)
            group_set_edges = _find_edges(hashes, np.ones(_GROUP_SET_COUNT))
            hash_edges = _refine_edges(group_set_edges, hashes, _BUCKET_COUNT_WITH_TIME)
            bucket_sets = np.searchsorted(group_set_edges, [0, *hash_edges], side="right")
            # Shape (n_periods, n_buckets).
            is_validated = validation_folds[:, None] % _GROUP_SET_COUNT == bucket_sets
            validation_folds = np.where(is_validated, validation_folds[:, None], -1)
            # Shape (n_folds, n_buckets).
            is_trained = np.arange(fold_count)[:, None] % _GROUP_SET_COUNT != bucket_sets
            training_masks = training_masks[:, :, None] & is_trained[:, None]
        return cls(
            grouping=grouping,
            seed=seed,
            hash_edges=hash_edges,
            time_edges=time_edges,
            validation_folds=validation_folds.ravel().tolist(),
            training_masks=training_masks.reshape(fold_count, -1).tolist(),
        )

    @cached_property
    def fit_masks(self) -> BoolArray:
        """Shape (n_folds + 1, n_cells): the training cells of each fold, and last, all cells."""
        return np.array([*self.training_masks, [True] * len(self.validation_folds)])

    @cached_property
    def cell_segments(self) -> IntArray:
        """A segment index for each cell, equal for cells that every fold treats the same."""
        cell_roles = np.vstack([self.fit_masks, self.validation_folds])
        _, segments = np.unique(cell_roles, axis=1, return_inverse=True)
        return segments.ravel()

    @cached_property
    def cell_blocks(self) -> IntArray:
        """A block index for each cell. Cells of different blocks have independent errors."""
        cells = np.arange(len(self.validation_folds))
        return cells % self._bucket_count if self.grouping.is_randomized else cells

    @property
    def _bucket_count(self) -> int:
        return len(self.hash_edges) + 1

    def assign_cells(self, batch: RowBatch) -> IntArray:
        """Return each row's cell index."""
        timestamps = self.grouping.get_timestamps(batch)
        periods = np.searchsorted(self.time_edges, timestamps, side="right")
        if not self.hash_edges:
            return periods
        hashes = self.grouping.hash_rows(batch, _FOLD_HASH_PURPOSE, self.seed)
        buckets = np.searchsorted(self.hash_edges, hashes, side="right")
        return periods * self._bucket_count + buckets

    def make_folds(self, cells: IntArray, scheme: str, reason: str) -> Folds:
        """Return the folds of in-memory rows, given the cell index of each."""
        fold_labels = np.array(self.validation_folds, dtype=np.int32)[cells][None]
        train_masks = None if self.grouping.time_column is None else self.fit_masks[:-1][:, cells]
        return Folds(scheme, reason, fold_labels, train_masks)


def _find_edges(values: FloatArray, fractions: FloatArray) -> list[float]:
    """Return edges that divide `values` in the ratio `fractions`, leaving no interval empty."""
    distinct_values, counts = np.unique(values, return_counts=True)
    if len(distinct_values) < len(fractions):
        raise StreamingUnsupportedError("stream-too-few-units", subset_count=len(fractions))
    fractions_below = (np.cumsum(counts) - counts) / len(values)
    target_fractions = (np.cumsum(fractions) / fractions.sum())[:-1]
    edge_indices = [0]
    for position, target_fraction in enumerate(target_fractions):
        nearest_index = int(np.abs(fractions_below - target_fraction).argmin())
        min_index = edge_indices[-1] + 1
        max_index = len(distinct_values) - (len(target_fractions) - position)
        edge_indices.append(min(max(nearest_index, min_index), max_index))
    return distinct_values[edge_indices[1:]].tolist()


def _refine_edges(edges: Sequence[float], values: FloatArray, interval_count: int) -> list[float]:
    """Return the union of `edges` and the quantiles that make `interval_count` equal intervals."""
    levels = np.arange(1, interval_count) / interval_count
    quantiles = np.quantile(values, levels, method="higher")
    sorted_values = np.sort(values)
    edge_ranks = np.searchsorted(sorted_values, edges)
    quantile_ranks = np.searchsorted(sorted_values, quantiles)
    # A quantile that is one row from an edge would make a block of one row.
    is_distant = np.abs(quantile_ranks[:, None] - edge_ranks).min(axis=1) > 1
    return np.union1d(edges, quantiles[is_distant]).tolist()
