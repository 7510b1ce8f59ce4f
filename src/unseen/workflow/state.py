"""The state of a study, and the fit of its selected model."""

import warnings
from dataclasses import dataclass, field
from time import perf_counter
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Folds
from unseen.estimators.fitting import FoldContext, fit_pipeline
from unseen.exceptions import StudyError
from unseen.results import StudyRecord, Task
from unseen.workflow.inputs.development_data import get_sample_weight
from unseen.workflow.inputs.loading import ColumnRoles
from unseen.workflow.inputs.row_structure import build_constraints
lazy from unseen.workflow.backends.base import StudyTable
lazy from unseen.workflow.backends.dispatch import open_study_table
lazy from unseen.workflow.backends.streaming.stored_stream import StreamState

# `dataclass` evaluates annotations, which would trigger the lazy import. An alias defers it.
type OptionalStreamState = StreamState | None


class FittedModel(NamedTuple):
    """A fitted pipeline, and the time that fitting it again would take."""

    pipeline: Pipeline
    fit_seconds: float


@dataclass
class StudyState:
    """Everything that a study stores.

    For a streamed table, the attributes with one entry per row describe its sample.

    Attributes
    ----------
    record : StudyRecord
    roles : ColumnRoles
    frame : polars.DataFrame
        The columns in use, for both the development and the test rows.
    input_indices : ndarray of shape (n_rows,)
        The index of each row in the input.
    parts : ndarray of shape (n_rows,)
        The subset of each row: DEVELOPMENT, TEST or UNUSED.
    units : ndarray of shape (n_rows,)
        Rows with the same code belong to one group, or are duplicates.
    table_id : str
    row_ids : ndarray of shape (n_rows,)
        With `table_id`, the identity of each row in the registry.
    folds : Folds
        Indexed by position among the development rows.
    unfitted_pipeline : Pipeline
        The selected model.
    fitted_pipeline : Pipeline or None
        The cache of `get_model`.
    fit_seconds : float
    out_of_fold : ndarray of shape (n_development_rows, n_outputs)
        The predictions or class scores of the selected model. NaN where no fold validates a row.
    stream : StreamState or None
        What the streaming backend stores.
    """

    record: StudyRecord
    roles: ColumnRoles
    frame: pl.DataFrame
    input_indices: IntArray
    parts: IntArray
    units: IntArray
    table_id: str
    row_ids: IntArray
    folds: Folds
    unfitted_pipeline: Pipeline
    fitted_pipeline: Pipeline | None = None
    fit_seconds: float = 0.0
    out_of_fold: FloatArray = field(default_factory=lambda: np.empty((0, 1)))
    stream: OptionalStreamState = None

    @property
    def table(self) -> StudyTable:
        """Access to all rows of the study's table, whether it is in memory or streamed."""
        return open_study_table(self)

    def get_row_indices(self, subset: int) -> IntArray:
        """Return the indices into `frame` of the rows in `subset`."""
        return np.flatnonzero(self.parts == subset)

    def get_model(self) -> Pipeline:
        """Return the selected model, fitted on the rows that ``record["fit"]`` names."""
        if self.fitted_pipeline is None:
            self.fitted_pipeline, self.fit_seconds = self.table.fit_model()
        return self.fitted_pipeline


def fit_on_frame(
    pipeline: Pipeline, frame: pl.DataFrame, roles: ColumnRoles, task: Task, unit_codes: IntArray
) -> FittedModel:
    """Fit a clone of `pipeline` on `frame`, with its weights, groups and timestamps."""
    start_time = perf_counter()
    y = frame[str(roles.target)].to_numpy()
    context = FoldContext(
        sample_weight=get_sample_weight(frame, roles),
        constraints=build_constraints(frame, roles, task, unit_codes),
    )
    # Validation has already reported any failure to converge.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        try:
            fitted_pipeline = fit_pipeline(clone(pipeline), frame, y, context)
        except (TypeError, ValueError) as error:  # A library may have changed since the search.
            raise StudyError("final-fit-failed", error=str(error)) from error
    return FittedModel(fitted_pipeline, perf_counter() - start_time)
