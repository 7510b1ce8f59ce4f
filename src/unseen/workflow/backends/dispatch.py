"""Chooses streaming for a large table, and falls back to memory if it cannot be streamed."""

from collections.abc import Iterator
from typing import Any

from unseen.data import ReadOptions, Table
from unseen.data.streaming.size import StreamingUnsupportedError, TableShape, get_shape_if_large
from unseen.evaluation.executor import Executor, ProgressCallback
from unseen.exceptions import InputError
from unseen.messages import Message
from unseen.workflow.backends.base import DataBackend, StudyTable, TableSplit
from unseen.workflow.backends.in_memory import InMemoryBackend, InMemoryTable
from unseen.workflow.config import SelectionConfig
from unseen.workflow.inputs.loading import load_input
from unseen.workflow.prediction import read_new_rows
from unseen.workflow.split_export import split_in_memory
from unseen.workflow.state import StudyState
lazy from unseen.workflow.backends.streaming.backend import StreamingBackend
lazy from unseen.workflow.backends.streaming.prediction import stream_new_rows
lazy from unseen.workflow.backends.streaming.split_export import StreamingSplit
lazy from unseen.workflow.backends.streaming.study_table import StreamedTable


def open_backend(
    data: Any, config: SelectionConfig, executor: Executor, on_progress: ProgressCallback
) -> DataBackend:
    """Load `data`, or a sample of it if it is large, for a run of `select`.

    Parameters
    ----------
    data : path, data frame or array
    config : SelectionConfig
    executor : Executor
        Runs the passes over a streamed table.
    on_progress : callable
        Receives the name and the completed fraction of each pass.

    Returns
    -------
    DataBackend
    """
    notes = []
    if shape := get_shape_if_large(data):
        try:
            return StreamingBackend(data, config, executor, on_progress)
        except StreamingUnsupportedError as error:
            notes.append(_fall_back_to_memory(shape, error))
    table = load_input(data, config)
    table.notes += notes
    return InMemoryBackend(config, table)


def open_study_table(state: StudyState) -> StudyTable:
    """Return the `StudyTable` of the backend that produced `state`."""
    return InMemoryTable(state) if state.stream is None else StreamedTable(state, state.stream)


def split_table(data: Any, config: SelectionConfig, fractions: dict[str, float]) -> TableSplit:
    """Split `data` into subsets with the given names and fractions."""
    notes: list[str] = []
    if shape := get_shape_if_large(data):
        try:
            return StreamingSplit(data, shape, config, fractions)
        except StreamingUnsupportedError as error:
            notes.append(_fall_back_to_memory(shape, error))
    return split_in_memory(data, config, fractions, notes)


def iter_prediction_batches(
    state: StudyState, data: Any, read_options: ReadOptions
) -> Iterator[Table]:
    """Yield the result of `read_new_rows`, in several batches if `data` is large."""
    if shape := get_shape_if_large(data):
        try:
            return stream_new_rows(state, data, read_options)
        except StreamingUnsupportedError as error:
            _fall_back_to_memory(shape, error)
    return iter([read_new_rows(state, data, read_options)])


def _fall_back_to_memory(shape: TableShape, error: StreamingUnsupportedError) -> Message:
    """Return the note on the fallback, or raise an `InputError` if the table does not fit."""
    if shortfall := shape.memory_shortfall:
        raise InputError("stream-fallback-exceeds-memory", cause=error.message, shortfall=shortfall)
    return Message("stream-fallback", cause=error.message)
