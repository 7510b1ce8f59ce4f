"""The interface between the workflow and the rows of a table, in memory or streamed.

A `DataBackend` serves one run of `select`. What outlives the run is reached through the
`StudyTable` of the study's state, and `split` uses a `TableSplit`. `dispatch` chooses the
implementation of each, and nothing else depends on the size of the table.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Folds, SplitConstraints
from unseen.estimators.fitting import predict_class_scores
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.results import Finding, RowCounts, StreamingSummary, Task
from unseen.search import SearchResult
from unseen.search.families import ModelFamily
from unseen.search.scheduling.batch_evaluator import ExecutionContext
from unseen.search.validation import ValidationResult
from unseen.workflow.config import SelectionConfig
from unseen.workflow.diagnosis import DiagnosisInputs
from unseen.workflow.holdout import HoldoutSplit
from unseen.workflow.inputs.loading import LoadedTable
from unseen.workflow.inputs.row_structure import RowStructure
from unseen.workflow.search_setup import FoldRequest, SearchSetup
from unseen.workflow.state import FittedModel, OptionalStreamState


@dataclass(frozen=True)
class TableSummary:
    """What a study keeps about the whole table.

    Attributes
    ----------
    row_counts : RowCounts
    input_indices : ndarray of shape (n_loaded_rows,)
        The index in the input of each row of ``DataBackend.table``.
    findings : list of Finding
        With their rows as indices in the input.
    notes : list of str
        On how the backend used the rows.
    streaming : StreamingSummary or None
    stream : StreamState or None
    """

    row_counts: RowCounts
    input_indices: IntArray
    findings: list[Finding]
    notes: list[str] = field(default_factory=list)
    streaming: StreamingSummary | None = None
    stream: OptionalStreamState = None


@dataclass(frozen=True)
class HoldoutPredictions:
    """The predictions of a model for test rows.

    Attributes
    ----------
    frame : polars.DataFrame
        At least the target, group, time and weight columns of the rows.
    unit_codes : ndarray of shape (n_rows,)
        Equal for the rows of a group, and for duplicates.
    predictions : ndarray of shape (n_rows,)
        Numbers or class labels.
    class_scores : ndarray of shape (n_rows, n_classes) or None
    """

    frame: pl.DataFrame
    unit_codes: IntArray
    predictions: np.ndarray
    class_scores: FloatArray | None


def predict_with_scores(
    model: Pipeline, frame: pl.DataFrame
) -> tuple[np.ndarray, FloatArray | None]:
    """Return the predictions for `frame`, and the class scores if `model` is a classifier."""
    predictions = np.ravel(model.predict(frame))
    if not hasattr(model, "classes_"):
        return predictions, None
    return predictions, predict_class_scores(model, frame)


class DataBackend(Protocol):
    """The steps of `select` that need every row. `run_selection` calls them in this order.

    Attributes
    ----------
    config : SelectionConfig
    table : LoadedTable
        The rows in memory: the whole table, or a sample. All other steps run on these.
    supports_ensemble : bool
    """

    config: SelectionConfig
    table: LoadedTable
    supports_ensemble: bool

    def prepare_table(self, requested_families: list[ModelFamily]) -> tuple[Task, RowStructure]:
        """Drop the unusable rows of `table`, and return its task and its row structure."""

    def split_holdout(self, constraints: SplitConstraints) -> AbstractContextManager[HoldoutSplit]:
        """Assign the test rows. The split is registered only if the ``with`` block succeeds."""

    def make_folds(self, request: FoldRequest) -> Folds:
        """Return the folds of the development rows of `table`."""

    def validate_candidates(
        self, setup: SearchSetup, execution: ExecutionContext, scorer: OutOfFoldScorer
    ) -> tuple[ValidationResult, OutOfFoldScorer]:
        """Cross-validate all candidates, and return the results and the scorer of their blocks."""

    def is_fitted_in_memory(self, result: CandidateResult) -> bool:
        """Return whether the candidate trains on no other rows than those of `table`."""

    def refit_model(
        self, setup: SearchSetup, selected: CandidateResult, pipeline: Pipeline
    ) -> FittedModel:
        """Fit `pipeline`, which is that of `selected`, on the development rows."""

    def get_diagnosis_inputs(self, setup: SearchSetup, result: SearchResult) -> DiagnosisInputs:
        """Return the results of the search as scored on the rows of `table`."""

    def summarize_table(self, setup: SearchSetup, result: SearchResult) -> TableSummary:
        """Return what the study keeps about the whole table."""


class StudyTable(Protocol):
    """The operations of a finished study that need every row of its table."""

    def get_fold_indices(self) -> list[tuple[IntArray, IntArray]]:
        """Return the sorted training and validation indices of each fold, in the input."""

    def get_test_indices(self) -> IntArray:
        """Return the sorted indices of the test rows, in the input."""

    def get_training_values(self, name: str) -> pl.Series:
        """Return values with the range, or the categories, of a column in the training rows."""

    def fit_model(self) -> FittedModel:
        """Fit the selected model on the rows that the record names."""

    def include_test_rows(self) -> None:
        """Prepare `fit_model` for a record that names all rows."""

    def predict_all_test_rows(self, stored: HoldoutPredictions) -> HoldoutPredictions:
        """Extend the predictions for the test rows that the state stores to all test rows."""


class TableSplit(Protocol):
    """The result of `split`."""

    @property
    def positions(self) -> dict[str, IntArray]:
        """The sorted input indices of each non-empty subset."""

    @property
    def summary(self) -> dict[str, Any]:
        """The row counts, the type of split, the findings and the notes."""

    def write(self, output_directory: Path) -> dict[str, Path]:
        """Write one file for each subset, in the format of the input, and return their paths."""
