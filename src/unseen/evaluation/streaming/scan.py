"""Reads the training rows of a streamed table in batches, encoded for the solvers.

A *cell* is a set of rows that a `FoldRule` does not distinguish. A *segment* is a set of cells
that every fold treats alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from unseen._typing import IntArray
from unseen.data.numeric import convert_to_floats
from unseen.data.schema.casting import cast_to_text
from unseen.data.splitting.incremental_split import DEVELOPMENT
from unseen.data.streaming.partitions import Partition
from unseen.data.streaming.size import StreamingUnsupportedError
from unseen.data.streaming.split_rules import FoldRule, SplitRule
from unseen.data.streaming.table import RowBatch, StreamSchema
from unseen.estimators.preprocessing.columns import Columns
from unseen.exceptions import InputError
from unseen.solvers.blocks import split_into_chunks
from unseen.solvers.least_squares.polynomial import EncodedRows


@dataclass(frozen=True)
class RowFilter:
    """Drops the rows with no target or a weight of 0, as loading into memory does.

    Each attribute is the name of a column, or None.
    """

    target: str | None
    weight: str | None
    declared_time: str | None

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.target, self.weight, self.declared_time) if name]

    def filter_batch(self, batch: RowBatch) -> RowBatch:
        """Return the usable rows of `batch`. An invalid weight or a missing time is an error."""
        if self.weight:
            weights = batch.frame[self.weight]
            invalid_rows = (weights < 0).fill_null(True).arg_true()
            if len(invalid_rows):
                raise InputError(
                    "weight-invalid",
                    column=self.weight,
                    value=weights[invalid_rows[0]],
                    row_number=int(batch.row_indices[invalid_rows[0]]) + 1,
                )
            batch = batch.filter((weights > 0).to_numpy())
        if self.target:
            batch = batch.filter(batch.frame[self.target].is_not_null().to_numpy())
        if self.declared_time:
            missing_rows = batch.frame[self.declared_time].is_null().arg_true()
            if len(missing_rows):
                raise InputError(
                    "time-value-missing",
                    column=self.declared_time,
                    row_number=int(batch.row_indices[missing_rows[0]]) + 1,
                    missing_count=None,
                )
        return batch


@dataclass(frozen=True)
class RowSegment:
    """Encoded rows of one segment, sorted by cell."""

    data: EncodedRows
    cells: IntArray

    def __getitem__(self, selection: Any) -> RowSegment:
        return RowSegment(self.data.take_rows(selection), self.cells[selection])

    def iter_chunks(self, column_count: int, min_rows: int = 256) -> Iterator[RowSegment]:
        """Yield consecutive chunks, sized for a working matrix of `column_count` columns."""
        for row_indices in split_into_chunks(np.arange(len(self.cells)), column_count, min_rows):
            yield self[row_indices[0] : row_indices[-1] + 1]


@dataclass(frozen=True)
class TrainingScan:
    """How to read and encode the training rows of a partition.

    Attributes
    ----------
    schema : StreamSchema
    row_filter : RowFilter
    holdout_rule : SplitRule or None
        None to train on all rows.
    fold_rule : FoldRule
    columns : Columns
        Fitted with the categories of the whole table.
    classes : list or None
        None for regression.
    """

    schema: StreamSchema
    row_filter: RowFilter
    holdout_rule: SplitRule | None
    fold_rule: FoldRule
    columns: Columns
    classes: list[Any] | None

    @property
    def level_counts(self) -> IntArray:
        """The number of category codes of each column, or 0 if it is numeric."""
        categories = self.columns.levels_
        counts = [
            len(categories[name]) + 1 if name in categories else 0 for name in self.columns.kinds
        ]
        return np.array(counts, dtype=np.intp)

    def iter_segments(
        self, partition: Partition, subset_counts: IntArray | None = None
    ) -> Iterator[RowSegment]:
        """Yield the training rows of `partition`.

        The counts of unused, development and test rows are added to `subset_counts` in place.
        """
        names = [*self.columns.kinds, *self.row_filter.columns, *self.fold_rule.grouping.columns]
        if self.holdout_rule:
            names += self.holdout_rule.grouping.columns
        cell_segments = self.fold_rule.cell_segments
        # uint16 makes the stable sort of each batch a radix sort.
        cell_ranks = np.argsort(np.argsort(cell_segments, kind="stable")).astype(np.uint16)
        batches = self.schema.iter_batches(partition, names, keep_float_dtype=True)
        for batch in map(self.row_filter.filter_batch, batches):
            if self.holdout_rule:
                subsets = self.holdout_rule.assign_subsets(batch)
            else:
                subsets = np.full_like(batch.row_indices, DEVELOPMENT)
            if subset_counts is not None:
                subset_counts += np.bincount(subsets + 1, minlength=3)
            cells = self.fold_rule.assign_cells(batch)
            row_indices = np.flatnonzero(subsets == DEVELOPMENT)
            row_indices = row_indices[np.argsort(cell_ranks[cells[row_indices]], kind="stable")]
            rows = RowSegment(self.encode_rows(batch.frame, row_indices), cells[row_indices])
            for span in find_constant_spans(cell_segments[rows.cells]):
                yield rows[span]

    def encode_rows(self, frame: pl.DataFrame, row_indices: IntArray) -> EncodedRows:
        """Return the features, target and weights of the given rows of `frame` as arrays."""
        target = frame[str(self.row_filter.target)].gather(row_indices)
        y: Any = (
            convert_to_floats(target)
            if self.classes is None
            else _encode_labels(target, self.classes)
        )
        weight_column = self.row_filter.weight
        sample_weight = (
            convert_to_floats(frame[weight_column])[row_indices] if weight_column else None
        )
        # Column-major, like the file: transposing a batch costs more than its Gram matrix.
        X_transposed = np.empty((len(self.columns.kinds), len(row_indices)))
        for output, name in zip(X_transposed, self.columns.kinds, strict=True):
            column = frame.get_column(name)
            if column.dtype.is_float():
                values = column.to_numpy()
            else:
                values = convert_to_floats(column, self.columns.levels_.get(name))
            output[:] = values.take(row_indices)
        return EncodedRows(X_transposed.T, y, sample_weight, self.level_counts)


def find_constant_spans(labels: IntArray) -> Iterator[slice]:
    """Yield a slice for each run of equal values in the non-negative `labels`."""
    starts = np.flatnonzero(np.diff(labels, prepend=-1)).tolist()
    return (slice(start, stop) for start, stop in pairwise([*starts, len(labels)]))


def _encode_labels(target: pl.Series, classes: list[Any]) -> IntArray:
    if isinstance(classes[0], str):
        codes = convert_to_floats(cast_to_text(target), classes).astype(np.intp) - 1
    else:
        values = target.cast(pl.Float64).to_numpy()
        class_values = np.array(classes, dtype=float)
        codes = np.searchsorted(class_values, values) % len(class_values)
        codes[class_values[codes] != values] = -1
    unknown_rows = np.flatnonzero(codes < 0)
    if len(unknown_rows):
        label = str(target[int(unknown_rows[0])])
        raise StreamingUnsupportedError("stream-label-not-sampled", label=label)
    return codes
