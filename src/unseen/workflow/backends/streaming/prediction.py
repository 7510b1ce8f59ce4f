"""Reads new rows in batches, when there are too many to hold in memory."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import add
from typing import Any

from unseen.data import ParsingMetadata, ReadOptions, Table
from unseen.data.column_names import match_column_name
from unseen.data.schema.parsing_metadata import merge_read_options
from unseen.data.streaming.partitions import PartitionedTable
from unseen.data.streaming.table import mark_counts_as_partial, open_partitioned_table
from unseen.data.streaming.text_partitions import remap_error_rows
from unseen.workflow.prediction import list_key_columns, read_new_rows
from unseen.workflow.state import StudyState


def stream_new_rows(state: StudyState, data: Any, read_options: ReadOptions) -> Iterator[Table]:
    """Return an iterator over batches of `read_new_rows`.

    The table is opened at once, so `StreamingUnsupportedError` is raised before any iteration.
    """
    columns = state.unfitted_pipeline[0]
    feature_names = list(columns.kinds)
    options = merge_read_options(read_options, columns.habits or ParsingMetadata())
    table = open_partitioned_table(data, options, feature_names)
    names = _choose_columns(table.columns, feature_names, list_key_columns(state))
    return _iter_batches(state, table, names, read_options)


def _choose_columns(
    available: list[str], feature_names: list[str], key_columns: list[str]
) -> list[str]:
    """Return all columns if a feature is missing, so that the error can list them."""
    matches = [match_column_name(name, available) for name in feature_names]
    if None in matches:
        return available
    matches += [match_column_name(name, available) for name in key_columns]
    return list(dict.fromkeys(filter(None, matches))) or available


def _iter_batches(
    state: StudyState, table: PartitionedTable, names: list[str], read_options: ReadOptions
) -> Iterator[Table]:
    preceding_line_count = table.header_line_count
    for partition in table.partitions:
        for raw_frame in partition.iter_frames(names, verbatim=True):
            if not raw_frame.height:
                continue
            with remap_error_rows(partial(add, preceding_line_count)):
                batch = read_new_rows(state, raw_frame, read_options)
            yield replace(batch, notes=mark_counts_as_partial(batch.notes))
            preceding_line_count += raw_frame.height
