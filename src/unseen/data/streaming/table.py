"""Opens a large table as partitions, and infers the one schema by which all of them are read."""

import math
import os
import tempfile
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from unseen._typing import BoolArray, IntArray
from unseen.data import ColumnType, ParsingMetadata, ReadOptions, Table, read_table
from unseen.data.categories import parse_booleans
from unseen.data.schema.parsing_metadata import requires_verbatim_text
from unseen.data.streaming.partitions import (
    Partition,
    PartitionedTable,
    partition_frame,
    partition_parquet,
)
from unseen.data.streaming.size import get_max_cells_in_memory, is_parquet
from unseen.data.streaming.text_partitions import (
    TextPartition,
    partition_text_file,
    remap_error_rows,
)
from unseen.data.table import NO_TYPE_HINTS, TypeHints
from unseen.messages import Message

_MAX_SAMPLED_PARTITIONS = 16
_MIN_SAMPLED_BYTES = 4_000
_MIN_SAMPLED_ROWS = 100


class RowBatch(NamedTuple):
    """Rows of a streamed table."""

    frame: pl.DataFrame
    row_indices: IntArray
    """The zero-based index of each row in the table."""

    def filter(self, mask: BoolArray) -> RowBatch:
        """Return the rows where `mask` is true."""
        return self if mask.all() else RowBatch(self.frame.filter(mask), self.row_indices[mask])


@dataclass(frozen=True)
class StreamSchema:
    """How every partition of a table is parsed and typed."""

    options: ReadOptions
    column_types: dict[str, ColumnType]
    parsing_metadata: ParsingMetadata
    boolean_columns: list[str]
    label_columns: list[str]
    """Columns of identifiers, whose values are read as they are written."""

    def iter_raw_batches(
        self, partition: Partition, names: Sequence[str], verbatim: bool = False
    ) -> Iterator[RowBatch]:
        """Yield the non-empty batches of the columns `names`, before type conversion."""
        column_types = (self.column_types[name] for name in names)
        verbatim = verbatim or requires_verbatim_text(column_types, self.parsing_metadata)
        first_row = partition.first_row
        for frame in partition.iter_frames(list(dict.fromkeys(names)), verbatim):
            if frame.height:
                yield RowBatch(frame, np.arange(first_row, first_row + frame.height))
            first_row += frame.height

    def convert_batch(
        self, raw_batch: RowBatch, names: Sequence[str], keep_float_dtype: bool = False
    ) -> RowBatch:
        """Convert the columns `names` of `raw_batch` to their types.

        With `keep_float_dtype`, columns of finite floats are not converted, which is faster.
        """
        raw_frame, row_indices = raw_batch
        float_names = self._find_finite_float_columns(raw_frame, names) if keep_float_dtype else []
        schema = {name: self.column_types[name] for name in names if name not in float_names}
        if float_names and not schema:
            return raw_batch
        first_row_number = 2 if "delimiter" in self.parsing_metadata else 1

        def to_table_row(row: int) -> int:
            return int(row_indices[min(row, len(row_indices)) - 1]) + first_row_number

        with remap_error_rows(to_table_row):
            frame = read_table(
                raw_frame,
                self.options,
                schema=schema,
                parsing_metadata=self.parsing_metadata,
                identifier_columns=self.label_columns,
            ).frame
        booleans = [parse_booleans(frame[name]) for name in self.boolean_columns if name in schema]
        if booleans:
            frame = frame.with_columns(booleans)
        return RowBatch(frame.hstack([raw_frame[name] for name in float_names]), row_indices)

    def iter_batches(
        self, partition: Partition, names: Sequence[str], keep_float_dtype: bool = False
    ) -> Iterator[RowBatch]:
        """Yield typed batches of the columns `names`. See `convert_batch`."""
        for raw_batch in self.iter_raw_batches(partition, names):
            yield self.convert_batch(raw_batch, names, keep_float_dtype)

    def _find_finite_float_columns(self, frame: pl.DataFrame, names: Sequence[str]) -> list[str]:
        if self.options.na:  # Any float could be a missing value marker.
            return []
        return [
            column.name
            for column in map(frame.get_column, dict.fromkeys(names))
            if column.dtype.is_float()
            and self.column_types[column.name] == "number"
            and math.isfinite(column.sum())
        ]


def open_partitioned_table(
    data: Any, options: ReadOptions, expected_columns: Sequence[str] = ()
) -> PartitionedTable:
    """Partition `data`: a data frame, or the path of a Parquet or delimited table."""
    if not isinstance(data, str | os.PathLike):
        return partition_frame(data)
    path = Path(data).expanduser().absolute()
    if is_parquet(path):
        return partition_parquet(path)
    return partition_text_file(path, options, expected_columns)


def infer_stream_schema(
    table: PartitionedTable,
    options: ReadOptions,
    label_columns: Collection[str],
    type_hints: TypeHints = NO_TYPE_HINTS,
) -> tuple[Table, StreamSchema]:
    """Infer the schema from the first rows of evenly spaced partitions.

    Returns
    -------
    sample : Table
        The rows that were read.
    schema : StreamSchema
    """
    partition_count = len(table.partitions)
    positions = np.linspace(0, partition_count - 1, min(partition_count, _MAX_SAMPLED_PARTITIONS))
    partitions = [table.partitions[index] for index in np.unique(positions.round().astype(int))]
    sample_cells = get_max_cells_in_memory() // 16
    if text_partitions := [each for each in partitions if isinstance(each, TextPartition)]:
        byte_count = max(8 * sample_cells // len(partitions), _MIN_SAMPLED_BYTES)
        sample = _read_text_sample(text_partitions, byte_count, options, label_columns, type_hints)
    else:
        row_count = max(sample_cells // len(table.columns) // len(partitions), _MIN_SAMPLED_ROWS)
        frames = [
            next(partition.iter_frames(table.columns, verbatim=False)).head(row_count).rechunk()
            for partition in partitions
        ]
        row_counts = [frame.height for frame in frames]
        with _remap_sample_rows(partitions, row_counts, first_row_number=1):
            frame = pl.concat(frames, how="vertical_relaxed")
            sample = read_table(
                frame, options, identifier_columns=label_columns, type_hints=type_hints
            )
    sample = replace(
        sample, name=table.name, notes=(*table.notes, *mark_counts_as_partial(sample.notes))
    )
    dtypes = sample.frame.schema
    schema = StreamSchema(
        options=options,
        column_types=sample.schema,
        parsing_metadata=sample.parsing_metadata,
        boolean_columns=[name for name, dtype in dtypes.items() if dtype == pl.Boolean],
        label_columns=list(label_columns),
    )
    return sample, schema


def mark_counts_as_partial(notes: Sequence[str]) -> tuple[str, ...]:
    """Return the `notes` on a part of a table, with each count of cells as a lower bound."""
    return tuple(
        Message(note.code, **note.values, is_partial=True)
        if isinstance(note, Message) and "cell_count" in note.values
        else note
        for note in notes
    )


def _read_text_sample(
    partitions: list[TextPartition],
    byte_count: int,
    options: ReadOptions,
    label_columns: Collection[str],
    type_hints: TypeHints,
) -> Table:
    prefixes = [partition.read_prefix(byte_count) for partition in partitions]
    line_counts = [prefix.count(b"\n") for prefix in prefixes]
    with (
        tempfile.TemporaryDirectory() as directory,
        _remap_sample_rows(partitions, line_counts, first_row_number=2),
    ):
        file = Path(directory, "table.csv")
        file.write_bytes(b"".join([partitions[0].file.header, *prefixes]))
        return read_table(file, options, identifier_columns=label_columns, type_hints=type_hints)


def _remap_sample_rows(
    partitions: Sequence[Partition], row_counts: list[int], first_row_number: int
) -> AbstractContextManager[None]:
    """Remap the rows in errors about a sample of the first `row_counts` rows of `partitions`."""
    sample_starts = list(accumulate(row_counts[:-1], initial=first_row_number))

    def to_table_row(row: int) -> int:
        index = max(bisect_right(sample_starts, row) - 1, 0)
        return row - sample_starts[index] + partitions[index].first_row + first_row_number

    return remap_error_rows(to_table_row)
