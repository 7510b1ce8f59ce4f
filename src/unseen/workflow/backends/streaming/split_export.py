"""`split` for a large table: a rule assigns the subsets, and files are written in batches."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pyarrow import parquet

from unseen._typing import IntArray
from unseen.data.readers.raw_table import RawTable
from unseen.data.streaming.partitions import Partition
from unseen.data.streaming.size import StreamingUnsupportedError, TableShape
from unseen.data.streaming.split_rules import SplitRule
from unseen.data.streaming.table import RowBatch, StreamSchema
from unseen.data.streaming.text_partitions import TextPartition
from unseen.data.writers import (
    get_output_separator,
    get_output_suffix,
    make_header_row,
    write_files_atomically,
)
from unseen.evaluation.executor import Executor
from unseen.evaluation.streaming.passes import ignore_progress
from unseen.evaluation.streaming.scan import RowFilter
from unseen.messages import Message
from unseen.workflow.backends.streaming.loading import StreamSource
from unseen.workflow.config import SelectionConfig
from unseen.workflow.split_export import prepare_stratification, summarize_split

type FrameWriter = Callable[[pl.DataFrame], None]


@dataclass(frozen=True)
class _SubsetAssigner:
    schema: StreamSchema
    row_filter: RowFilter
    rule: SplitRule

    @property
    def columns(self) -> list[str]:
        """At least one, so that a batch has a row count."""
        names = [*self.rule.grouping.columns, *self.row_filter.columns]
        return names or list(self.schema.column_types)[:1]

    def assign_subsets(self, raw_batch: RowBatch) -> IntArray:
        batch = self.schema.convert_batch(raw_batch, self.columns)
        return self.rule.assign_subsets(self.row_filter.filter_batch(batch))


class StreamingSplit:
    """The `TableSplit` of a large table."""

    def __init__(
        self, data: Any, shape: TableShape, config: SelectionConfig, fractions: dict[str, float]
    ):
        source = StreamSource(data, config, Executor(config.jobs), ignore_progress)
        row_filter = RowFilter(target=None, weight=None, declared_time=source.roles.time)
        sample, grouping = source.analyze_sample(
            row_filter, lambda table, profile: prepare_stratification(table, config)
        )
        if grouping.is_grouped and grouping.time_column and not shape.memory_shortfall:
            raise StreamingUnsupportedError("stream-groups-and-time")
        self._subset_names = [name for name, fraction in fractions.items() if fraction > 0]
        rule = SplitRule.from_fractions(
            np.array([fractions[name] for name in self._subset_names]),
            grouping,
            config.seed,
            sample.get_batch(),
            sample.profile.has_every_unit,
        )
        self._passes = source.passes
        self._assigner = _SubsetAssigner(source.schema, row_filter, rule)

        whole_table = replace(
            sample.table,
            input_row_count=sample.profile.row_count,
            findings=sample.renumber_findings(sample.structure.export_findings()),
            notes=[*sample.table.notes, Message("stream-split", sample=sample.describe_size())],
        )
        row_counts = dict.fromkeys(fractions, 0) | self._count_subset_rows()
        split_type = sample.structure.constraints.split_type
        self.summary = summarize_split(whole_table, split_type, row_counts)

    @cached_property
    def positions(self) -> dict[str, IntArray]:
        subsets = np.concatenate(list(self._iter_partition_subsets()))
        return {
            name: np.flatnonzero(subsets == index) for index, name in enumerate(self._subset_names)
        }

    def write(self, output_directory: Path) -> dict[str, Path]:
        output_directory = output_directory.expanduser()
        table, assigner = self._passes.table, self._assigner
        first = table.partitions[0]
        template = first.file.template if isinstance(first, TextPartition) else RawTable({})
        suffix = get_output_suffix(template)
        paths = {name: output_directory / f"{name}{suffix}" for name in self._subset_names}
        raw_batches = (
            raw_batch
            for partition in table.partitions
            for raw_batch in assigner.schema.iter_raw_batches(
                partition, table.columns, verbatim=True
            )
        )
        with (
            write_files_atomically(paths, output_directory) as temporary_paths,
            ExitStack() as stack,
        ):
            writers: dict[str, FrameWriter] = {}
            for raw_batch in raw_batches:
                subsets = assigner.assign_subsets(raw_batch)
                for index, name in enumerate(self._subset_names):
                    frame = raw_batch.frame.filter(subsets == index)
                    if name not in writers:
                        writers[name] = _open_writer(template, frame, temporary_paths[name], stack)
                    writers[name](frame)
        return paths

    def _iter_partition_subsets(self) -> Iterator[IntArray]:
        return self._passes.map_partitions("splitting", _assign_partition, self._assigner)

    def _count_subset_rows(self) -> dict[str, int]:
        # Bin 0 counts the unused rows, whose subset is -1.
        counts = np.zeros(len(self._subset_names) + 1, dtype=np.intp)
        for subsets in self._iter_partition_subsets():
            counts += np.bincount(subsets + 1, minlength=len(counts))
        return dict(zip(self._subset_names, counts[1:].tolist(), strict=True))


def _assign_partition(assigner: _SubsetAssigner, partition: Partition) -> IntArray:
    raw_batches = assigner.schema.iter_raw_batches(partition, assigner.columns)
    subsets = map(assigner.assign_subsets, raw_batches)
    return np.concatenate([np.zeros(0, np.int8), *subsets], dtype=np.int8, casting="unsafe")


def _open_writer(
    template: RawTable, first_frame: pl.DataFrame, path: Path, stack: ExitStack
) -> FrameWriter:
    """Open `path` on `stack`, as text if the input has a header and otherwise as Parquet."""
    if template.header is None:
        writer = stack.enter_context(
            parquet.ParquetWriter(path, first_frame.to_arrow().schema, compression="zstd")
        )
        return lambda frame: writer.write_table(frame.to_arrow().cast(writer.schema))
    file = stack.enter_context(path.open("wb"))
    separator = get_output_separator(template)

    def write_rows(frame: pl.DataFrame) -> None:
        frame.write_csv(file, include_header=False, separator=separator)

    write_rows(make_header_row(template.header, first_frame.schema))
    return write_rows
