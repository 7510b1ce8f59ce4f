"""Passes over all partitions of a table, on threads or on the workers of a cluster."""

import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import polars as pl

from unseen._typing import FloatArray, IntArray
from unseen.data.streaming.partitions import Partition, PartitionedTable, translate_read_errors
from unseen.evaluation.executor import Executor, ProgressCallback

type ArrayList = list[np.ndarray]
type PassCache = Callable[[bytes, Callable[[], ArrayList]], ArrayList]

# Bounds memory: at most this many results for each execution slot are pending at a time.
_MAX_PENDING_RESULTS_PER_SLOT = 4
_CHECKSUM_BLOCK_BYTES = 1 << 26
_READ_BUFFER_BYTES = 1 << 20
_FINGERPRINT_LENGTH = 32


@dataclass
class SelectedRows:
    """The rows that a task selects from one partition.

    Attributes
    ----------
    frames : list of polars.DataFrame
    row_indices : list of ndarray
        For each frame, the indices of its rows as the partition numbers them.
    partition_row_count : int
        The number of rows in the whole partition.
    summary : object
        Anything else that the task computed from the partition.
    """

    frames: list[pl.DataFrame] = field(default_factory=list)
    row_indices: list[IntArray] = field(default_factory=list)
    partition_row_count: int = 0
    summary: Any = None

    def add_rows(self, frame: pl.DataFrame, row_indices: IntArray) -> None:
        """Append `frame` unless it is empty."""
        if len(row_indices):
            self.frames.append(frame)
            self.row_indices.append(row_indices)


class GatheredRows(NamedTuple):
    """The `SelectedRows` of all partitions, concatenated."""

    frame: pl.DataFrame
    row_indices: IntArray
    """As the partitions number them, which need not be consecutive across partitions."""
    input_indices: IntArray
    """The exact indices in the table."""
    summaries: list[Any]


def ignore_progress(stage: str, fraction: float) -> None:
    """Discard a progress update."""


@dataclass(frozen=True)
class PassExecutor:
    """Runs a task on every partition of a table.

    A task is a module-level function ``task(argument, partition)``, so that it can be sent to a
    cluster. The `stage` parameter of each method is the label that `on_progress` receives.

    Attributes
    ----------
    table : PartitionedTable
    executor : Executor
    on_progress : callable
    cache : callable or None
        Stores the result of each pass over this table, so that an interrupted run can resume.
    """

    table: PartitionedTable
    executor: Executor
    on_progress: ProgressCallback = ignore_progress
    cache: PassCache | None = None

    def map_partitions[Argument, Result](
        self, stage: str, task: Callable[[Argument, Partition], Result], argument: Argument
    ) -> Iterator[Result]:
        """Yield the result of `task` for each partition, in order."""
        return self._map_items(self.table.partitions, stage, task, argument)

    def sum_partitions[Argument](
        self, stage: str, task: Callable[[Argument, Partition], FloatArray], argument: Argument
    ) -> FloatArray:
        """Return the sum of the results of `task`, from the cache if it has one."""

        def compute_sum() -> ArrayList:
            return [reduce(np.add, self.map_partitions(stage, task, argument))]

        return self.run_cached(task, argument, compute_sum)[0]

    def run_cached(
        self, task: Callable[..., Any], argument: Any, compute: Callable[[], ArrayList]
    ) -> ArrayList:
        """Return ``compute()``, cached under the name of `task` and the hash of `argument`."""
        if self.cache is None:
            return compute()
        task_key = joblib.hash((task.__name__, argument)).encode()
        return self.cache(task_key, compute)

    def gather_rows[Argument](
        self, stage: str, task: Callable[[Argument, Partition], SelectedRows], argument: Argument
    ) -> GatheredRows:
        """Concatenate the rows that `task` selects from each partition."""
        frames, row_indices, input_indices, summaries = [], [], [], []
        preceding_row_count = 0
        selections = self.map_partitions(stage, task, argument)
        for partition, selected in zip(self.table.partitions, selections, strict=True):
            offset = preceding_row_count - partition.first_row
            frames += selected.frames
            row_indices += selected.row_indices
            input_indices += [indices + offset for indices in selected.row_indices]
            summaries.append(selected.summary)
            preceding_row_count += selected.partition_row_count
        if not frames:
            no_indices = np.zeros(0, np.intp)
            return GatheredRows(pl.DataFrame(), no_indices, no_indices, summaries)
        return GatheredRows(
            frame=pl.concat(frames, how="vertical_relaxed", rechunk=True),
            row_indices=np.concatenate(row_indices),
            input_indices=np.concatenate(input_indices),
            summaries=summaries,
        )

    def compute_fingerprint(self) -> str:
        """Hash every byte of the table's files, but not their names or modification times."""
        blocks = [
            (path, offset)
            for path in self.table.files
            for offset in range(0, path.stat().st_size, _CHECKSUM_BLOCK_BYTES)
        ]
        checksums = list(self._map_items(blocks, "checking", _compute_block_checksum, None))
        digest = hashlib.sha256(repr([self.table.row_count, checksums]).encode())
        return digest.hexdigest()[:_FINGERPRINT_LENGTH]

    def _map_items[Result](
        self, items: Sequence[Any], stage: str, task: Callable[..., Result], argument: Any
    ) -> Iterator[Result]:
        # The partitions of a frame are in this process, and each pass would have to send them.
        cluster = self.executor.cluster if self.table.files else None
        executor = replace(self.executor, cluster=cluster)
        batch_size = _MAX_PENDING_RESULTS_PER_SLOT * executor.slot_count

        def run_task(item: Any) -> Result:
            if cluster:
                return cluster.call_on_worker(task, argument, item)
            return task(argument, item)

        def report_progress(start: int, item_count: int, fraction: float) -> None:
            self.on_progress(stage, (start + fraction * item_count) / len(items))

        for start in range(0, len(items), batch_size):
            batch = items[start : start + batch_size]
            on_progress = partial(report_progress, start, len(batch))
            yield from replace(executor, on_progress=on_progress).map(run_task, batch)


def _compute_block_checksum(_: None, block: tuple[Path, int]) -> int:
    path, offset = block
    checksum = 0
    with translate_read_errors(path), path.open("rb") as file:
        file.seek(offset)
        for _read_index in range(_CHECKSUM_BLOCK_BYTES // _READ_BUFFER_BYTES):
            checksum = zlib.crc32(file.read(_READ_BUFFER_BYTES), checksum)
    return checksum
