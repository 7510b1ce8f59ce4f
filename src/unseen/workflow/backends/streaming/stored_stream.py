"""What a study stores about a streamed table: its path, its schema and its split rules."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from unseen._typing import IntArray
from unseen.data.splitting.incremental_split import DEVELOPMENT
from unseen.data.streaming.partitions import Partition
from unseen.data.streaming.split_rules import FoldRule, SplitRule
from unseen.data.streaming.table import StreamSchema, open_partitioned_table
from unseen.estimators import Columns
from unseen.evaluation.executor import Executor
from unseen.evaluation.streaming.fitting import LinearModelSpec, StreamingFitter
from unseen.evaluation.streaming.models import build_streamed_pipeline, summarize_streamed_fit
from unseen.evaluation.streaming.passes import PassExecutor, SelectedRows
from unseen.evaluation.streaming.scan import RowFilter, TrainingScan
from unseen.exceptions import InputError, StudyError
from unseen.storage.schemas import StoredRowFilter, StoredStream, StoredStreamedFit
from unseen.storage.stream_serialization import (
    deserialize_fold_rule,
    deserialize_split_rule,
    deserialize_stream_schema,
    serialize_fold_rule,
    serialize_split_rule,
    serialize_stream_schema,
)

_MICROSECONDS_PER_DAY = 86_400e6


@dataclass
class StreamState:
    """The part of a study's state that exists only for a streamed table."""

    path: str | None
    fingerprint: str
    schema: StreamSchema
    row_filter: RowFilter
    holdout_rule: SplitRule
    fold_rule: FoldRule
    levels: dict[str, list[str]]
    """The categories of each categorical column."""
    streamed_fit: StoredStreamedFit | None = None
    """None if the selected model is fitted on the in-memory sample."""
    frame: pl.DataFrame | None = field(default=None, repr=False)
    """The table itself, if it was given as a frame."""

    @classmethod
    def from_dict(cls, stored: StoredStream, frame: pl.DataFrame | None) -> Self:
        return cls(
            path=stored["path"],
            fingerprint=stored["fingerprint"],
            schema=deserialize_stream_schema(stored["typing"]),
            row_filter=_deserialize_row_filter(stored["usable"]),
            holdout_rule=deserialize_split_rule(stored["seal"]),
            fold_rule=deserialize_fold_rule(stored["folding"]),
            levels=stored["levels"],
            streamed_fit=stored["fit"],
            frame=frame,
        )

    def to_dict(self) -> StoredStream:
        return {
            "path": self.path,
            "fingerprint": self.fingerprint,
            "levels": self.levels,
            "fit": self.streamed_fit,
            "typing": serialize_stream_schema(self.schema),
            "usable": _serialize_row_filter(self.row_filter),
            "seal": serialize_split_rule(self.holdout_rule),
            "folding": serialize_fold_rule(self.fold_rule),
        }

    def open_passes(self) -> PassExecutor:
        """Open the table, or raise StudyError if its file is missing or has changed."""
        options = self.schema.options
        if self.path is None:
            return PassExecutor(open_partitioned_table(self.frame, options), Executor())
        if not Path(self.path).exists():
            raise StudyError("stream-table-missing", path=self.path)
        try:
            passes = PassExecutor(open_partitioned_table(self.path, options), Executor())
        except InputError as error:
            raise StudyError("stream-table-modified", path=self.path) from error
        if passes.compute_fingerprint() != self.fingerprint:
            raise StudyError("stream-table-modified", path=self.path)
        return passes

    def make_scan(
        self, columns: Columns, classes: Any, holdout_rule: SplitRule | None, fold_rule: FoldRule
    ) -> TrainingScan:
        """Return a scan of the development rows of `holdout_rule`, or of all rows if it is None."""
        columns = clone(columns).fit_from_levels(self.levels)
        return TrainingScan(self.schema, self.row_filter, holdout_rule, fold_rule, columns, classes)

    def refit_model(
        self,
        passes: PassExecutor,
        pipeline: Pipeline,
        sample: pl.DataFrame,
        classes: Any,
        holdout_rule: SplitRule | None,
    ) -> None:
        """Set `streamed_fit` to a fit on the rows of `make_scan`, of which `sample` is a subset."""
        model = LinearModelSpec.from_steps(pipeline.steps[1:])
        assert model
        scan = self.make_scan(pipeline[0], classes, holdout_rule, FoldRule.without_folds())
        sample_rows = scan.encode_rows(sample, np.arange(sample.height))
        sample_cells = np.zeros(sample.height, np.intp)
        fitter = StreamingFitter(passes, scan, sample_rows, sample_cells, model.degree, max_bytes=0)
        fits = fitter.fit([model])
        if fits.failures:
            raise InputError("stream-refit-failed", reason=next(iter(fits.failures.values())))
        self.streamed_fit = summarize_streamed_fit(fitter, model.degree, fits.coefficients[-1, 0])

    def build_fitted_model(self, pipeline: Pipeline) -> Pipeline | None:
        """Return a fitted clone of `pipeline`, or None if there is no streamed fit."""
        if self.streamed_fit is None:
            return None
        return build_streamed_pipeline(pipeline, self.levels, self.streamed_fit)

    def get_training_values(self, columns: Columns, name: str) -> pl.Series:
        """Return the categories of column `name`, or its minimum and maximum in the fit."""
        assert self.streamed_fit
        if name in self.levels:
            return pl.Series(self.levels[name], dtype=pl.String)
        numeric_names = [column for column in columns.kinds if column not in self.levels]
        bounds = pl.Series(self.streamed_fit["ranges"][numeric_names.index(name)], dtype=pl.Float64)
        if columns.kinds[name] == "date":
            return (bounds * _MICROSECONDS_PER_DAY).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return bounds

    def assign_rows(self) -> tuple[IntArray, IntArray, IntArray]:
        """Return the index, subset and cell of every usable row.

        Unlike other passes, this one needs memory in proportion to the row count.
        """
        frame, _, row_indices, _ = self.open_passes().gather_rows(
            "assigning rows", _assign_partition_rows, self
        )
        return row_indices, frame["subset"].to_numpy(), frame["cell"].to_numpy()

    def get_fold_indices(self) -> list[tuple[IntArray, IntArray]]:
        """Return the training and the validation row indices of each fold, in the whole table."""
        row_indices, subsets, cells = self.assign_rows()
        is_development = subsets == DEVELOPMENT
        row_indices = row_indices[is_development]
        folds = self.fold_rule.make_folds(cells[is_development], scheme="", reason="")
        return [(row_indices[train], row_indices[validation]) for train, validation in folds]


def _assign_partition_rows(stream: StreamState, partition: Partition) -> SelectedRows:
    names = [
        *stream.row_filter.columns,
        *stream.holdout_rule.grouping.columns,
        *stream.fold_rule.grouping.columns,
    ]
    selected = SelectedRows([], [])
    for batch in stream.schema.iter_batches(partition, names):
        selected.partition_row_count += len(batch.row_indices)
        usable_rows = stream.row_filter.filter_batch(batch)
        assignments = {
            "subset": stream.holdout_rule.assign_subsets(usable_rows).astype(np.int8),
            "cell": stream.fold_rule.assign_cells(usable_rows).astype(np.int16),
        }
        selected.add_rows(pl.DataFrame(assignments), usable_rows.row_indices)
    return selected


def _serialize_row_filter(row_filter: RowFilter) -> StoredRowFilter:
    return {
        "target": row_filter.target,
        "weight": row_filter.weight,
        "declared_time": row_filter.declared_time,
    }


def _deserialize_row_filter(stored: StoredRowFilter) -> RowFilter:
    return RowFilter(
        target=stored["target"], weight=stored["weight"], declared_time=stored["declared_time"]
    )
