"""The first passes over a table: a sample, the categories of each column, and a MinHash sketch.

A *unit* is a set of rows that no split may separate: a group, or the duplicates of a row.
"""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from unseen._typing import BoolArray, IntArray
from unseen.data.categories import normalize_categories
from unseen.data.streaming.partitions import Partition
from unseen.data.streaming.row_keys import RowKey, hash_to_uniform
from unseen.data.streaming.table import RowBatch, StreamSchema
from unseen.evaluation.streaming.passes import PassExecutor, SelectedRows

_SKETCH_SIZE = 1_024
_MIN_SAMPLED_GROUPS = 200
_MIN_SAMPLED_TEST_UNITS = 20
_MAX_CATEGORIES = 2_000

# These strings seed the hashes. Changing one changes the sample of every table.
_SAMPLE_HASH_PURPOSE = "sample"
_THINNING_HASH_PURPOSE = "thinning"
_SPLIT_HASH_PURPOSE = "parts"


@dataclass(frozen=True)
class SamplingKeys:
    """The row keys that sampling hashes."""

    group: RowKey | None
    content: RowKey
    """Equal for duplicate rows."""
    sketch: RowKey
    """Its lowest hashes identify the table in the registry."""
    target: RowKey

    @property
    def unit(self) -> RowKey:
        return self.group or self.content


@dataclass(frozen=True)
class TableProfile:
    """A sample of a table, and statistics of all its rows.

    Attributes
    ----------
    sample : RowBatch
    input_indices : ndarray of shape (n_sampled_rows,)
        The index of each sampled row in the table.
    categories : dict
        For each categorical column, its most frequent categories in sorted order.
    min_hashes : list of int
        The MinHash sketch of ``keys.sketch``.
    target_cardinality : int
        The number of distinct target values, capped at about a thousand.
    row_count : int
    unit_count : int
        An estimate if the units are groups and there are many.
    has_every_unit : bool
        Whether the sample has rows of every unit.
    has_whole_units : bool
        Whether the sample has all rows of each of its units.
    """

    sample: RowBatch
    input_indices: IntArray
    categories: dict[str, list[str]]
    min_hashes: list[int]
    target_cardinality: int
    row_count: int
    unit_count: int
    has_every_unit: bool
    has_whole_units: bool


@dataclass(frozen=True)
class _SamplingPlan:
    schema: StreamSchema
    keys: SamplingKeys
    salt: int
    unit_fraction: float
    row_fraction: float
    """Of the rows of a sampled unit."""
    test_unit_fraction: float
    """The units that enter any test set first. They are always sampled."""

    def compute_sample_mask(self, batch: RowBatch) -> BoolArray:
        unit_hashes = self.keys.unit.compute_hashes(batch)
        is_sampled = hash_to_uniform(unit_hashes, _SAMPLE_HASH_PURPOSE) < self.unit_fraction
        # The registry tracks test evaluations by sampled rows, so some must be test rows.
        split_values = hash_to_uniform(unit_hashes, _SPLIT_HASH_PURPOSE, self.salt)
        is_sampled |= split_values >= 1 - self.test_unit_fraction
        if self.row_fraction < 1:
            row_hashes = self.keys.content.compute_hashes(batch)
            is_sampled &= hash_to_uniform(row_hashes, _THINNING_HASH_PURPOSE) < self.row_fraction
        return is_sampled


class _PartitionSummary(NamedTuple):
    """Statistics of all rows of a partition."""

    category_counts: dict[str, pl.DataFrame]
    min_hashes: IntArray
    target_hashes: IntArray
    row_count: int


def profile_table(
    passes: PassExecutor, schema: StreamSchema, keys: SamplingKeys, sample_size: int, salt: int
) -> TableProfile:
    """Draw a sample and compute statistics in one pass, or in two if there are groups.

    Groups are sampled whole, unless they are so large that too few would fit. Each sampled group
    is then subsampled.

    Parameters
    ----------
    passes : PassExecutor
    schema : StreamSchema
    keys : SamplingKeys
    sample_size : int
        The approximate number of rows to sample.
    salt : int
        The salt of the rule that will assign the test rows.

    Returns
    -------
    TableProfile
    """
    sample_fraction = min(sample_size / passes.table.row_count, 1)
    unit_count = passes.table.row_count
    unit_fraction = sample_fraction
    if keys.group:
        unit_count = _estimate_distinct_count(compute_min_hashes(passes, schema, keys.group))
        unit_fraction = min(max(sample_fraction, _MIN_SAMPLED_GROUPS / unit_count), 1)
    plan = _SamplingPlan(
        schema=schema,
        keys=keys,
        salt=salt,
        unit_fraction=unit_fraction,
        row_fraction=sample_fraction / unit_fraction,
        test_unit_fraction=min(_MIN_SAMPLED_TEST_UNITS / unit_count, unit_fraction / 10),
    )
    gathered = passes.gather_rows("sampling", _sample_partition, plan)
    summaries: list[_PartitionSummary] = gathered.summaries
    row_count = sum(summary.row_count for summary in summaries)
    categories = {
        name: _list_categories([summary.category_counts[name] for summary in summaries])
        for name in summaries[0].category_counts
    }
    min_hashes = _merge_sketches([summary.min_hashes for summary in summaries])
    target_hashes = _merge_sketches([summary.target_hashes for summary in summaries])
    return TableProfile(
        sample=RowBatch(gathered.frame, gathered.row_indices),
        input_indices=gathered.input_indices,
        categories=categories,
        min_hashes=min_hashes.tolist(),
        target_cardinality=len(target_hashes),
        row_count=row_count,
        unit_count=min(unit_count, row_count),
        has_every_unit=unit_fraction == 1,
        has_whole_units=sample_fraction == unit_fraction,
    )


def compute_min_hashes(passes: PassExecutor, schema: StreamSchema, key: RowKey) -> IntArray:
    """Return the lowest distinct hashes of `key`, sorted: a bottom-k MinHash sketch.

    The sketch does not depend on the row order, and changes little when rows are added.
    """
    sketches = passes.map_partitions("counting", _sketch_partition, (schema, key))
    return _merge_sketches(list(sketches))


def _estimate_distinct_count(sketch: IntArray) -> int:
    if len(sketch) < _SKETCH_SIZE:
        return len(sketch)
    return int((_SKETCH_SIZE - 1) * 2.0**64 / float(sketch[-1]))


def _sketch_partition(argument: tuple[StreamSchema, RowKey], partition: Partition) -> IntArray:
    schema, key = argument
    batches = schema.iter_batches(partition, key.columns, keep_float_dtype=True)
    return reduce(_update_sketch, map(key.compute_hashes, batches), _merge_sketches([]))


def _merge_sketches(sketches: list[IntArray]) -> IntArray:
    hashes = pl.Series(np.concatenate([np.zeros(0, np.uint64), *sketches]))
    return hashes.unique().bottom_k(_SKETCH_SIZE).sort().to_numpy().copy()


def _update_sketch(sketch: IntArray, hashes: IntArray) -> IntArray:
    if len(sketch) == _SKETCH_SIZE:
        hashes = hashes[hashes < sketch[-1]]
    return _merge_sketches([sketch, hashes])


def _sample_partition(plan: _SamplingPlan, partition: Partition) -> SelectedRows:
    schema, keys = plan.schema, plan.keys
    all_columns = list(schema.column_types)
    batch_counts: dict[str, list[pl.DataFrame]] = {
        name: []
        for name, column_type in schema.column_types.items()
        if column_type == "category" and name not in schema.label_columns
    }
    key_columns = [*keys.unit.columns, *keys.content.columns, *keys.sketch.columns]
    min_hashes = target_hashes = _merge_sketches([])
    selected = SelectedRows()
    sampled_batches: list[RowBatch] = []
    for raw_batch in schema.iter_raw_batches(partition, all_columns):
        batch = schema.convert_batch(
            raw_batch, [*key_columns, *batch_counts], keep_float_dtype=True
        )
        sampled_batches.append(raw_batch.filter(plan.compute_sample_mask(batch)))
        selected.partition_row_count += len(batch.row_indices)
        min_hashes = _update_sketch(min_hashes, keys.sketch.compute_hashes(batch))
        if keys.target.columns and len(target_hashes) < _SKETCH_SIZE:
            has_target = batch.frame[keys.target.columns[0]].is_not_null().to_numpy()
            hashes = keys.target.compute_hashes(batch)
            target_hashes = _update_sketch(target_hashes, hashes[has_target])
        for name, counts in batch_counts.items():
            counts.append(batch.frame[name].cast(pl.String).alias("category").value_counts())

    if any(len(batch.row_indices) for batch in sampled_batches):
        frames, row_indices = zip(*sampled_batches, strict=True)
        raw_sample = RowBatch(pl.concat(frames), np.concatenate(row_indices))
        selected.add_rows(*schema.convert_batch(raw_sample, all_columns))
    selected.summary = _PartitionSummary(
        category_counts={name: _merge_counts(counts) for name, counts in batch_counts.items()},
        min_hashes=min_hashes,
        target_hashes=target_hashes,
        row_count=selected.partition_row_count,
    )
    return selected


def _merge_counts(counts: list[pl.DataFrame]) -> pl.DataFrame:
    """Sum the counts by category, and keep the most frequent categories."""
    empty = pl.DataFrame(schema={"category": pl.String, "count": pl.Int64})
    stacked = pl.concat([empty, *counts], how="vertical_relaxed").drop_nulls()
    totals = stacked.group_by("category").sum()
    return totals.sort("count", "category", descending=[True, False]).head(_MAX_CATEGORIES)


def _list_categories(counts: list[pl.DataFrame]) -> list[str]:
    """Return the most frequent spelling of each category, in sorted order."""
    categories = _merge_counts(counts)["category"]
    return sorted(categories.filter(normalize_categories(categories).is_first_distinct()))
