"""The backend for tables that fit in memory."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from unseen._typing import IntArray
from unseen.data.splitting import Folds, SplitConstraints, make_folds
from unseen.data.splitting.incremental_split import DEVELOPMENT, TEST
from unseen.evaluation.least_squares import cross_validate_least_squares
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.exceptions import InputError
from unseen.results import RowCounts, Task
from unseen.search import SearchResult
from unseen.search.families import ModelFamily
from unseen.search.scheduling.batch_evaluator import ExecutionContext
from unseen.search.validation import ValidationResult, validate_families
from unseen.workflow.backends.base import HoldoutPredictions, TableSummary
from unseen.workflow.config import SelectionConfig
from unseen.workflow.diagnosis import DiagnosisInputs
from unseen.workflow.feature_search import limit_small_table_folds
from unseen.workflow.holdout import HoldoutSplit, compute_validation_fraction, split_holdout
from unseen.workflow.inputs.development_data import prepare_weights
from unseen.workflow.inputs.loading import LoadedTable, take_frame_rows
from unseen.workflow.inputs.row_structure import RowStructure, analyze_row_structure
from unseen.workflow.inputs.target import prepare_target
from unseen.workflow.search_setup import FoldRequest, SearchSetup
from unseen.workflow.state import FittedModel, StudyState, fit_on_frame


@dataclass
class InMemoryBackend:
    """The `DataBackend` whose `table` is the whole input."""

    config: SelectionConfig
    table: LoadedTable
    supports_ensemble: bool = True

    def prepare_table(self, requested_families: list[ModelFamily]) -> tuple[Task, RowStructure]:
        prepare_weights(self.table)
        task = prepare_target(self.table, self.config, requested_families)
        return task, analyze_row_structure(self.table, task, self.config)

    def split_holdout(self, constraints: SplitConstraints) -> AbstractContextManager[HoldoutSplit]:
        return split_holdout(self.table, constraints, self.config)

    def make_folds(self, request: FoldRequest) -> Folds:
        config, context = self.config, request.context
        has_feature_search = config.features != "all"
        are_folds_cheap = not has_feature_search and all(
            family.tags.is_baseline
            or family.get_cross_validator(context) is cross_validate_least_squares
            for family in request.families
        )
        folds = make_folds(
            request.constraints,
            config.cv,
            repeats=config.repeats,
            seed=config.seed,
            loo_is_cheap=are_folds_cheap,
            max_folds=None if are_folds_cheap else request.budget.get_max_fold_count(context),
            holdout_fraction=compute_validation_fraction(request.development_fraction),
        )
        if context.metric.prediction_type == "ranks":
            y = context.dataset.y
            if not any(np.ptp(y[fold.validation_indices]) for fold in folds):
                raise InputError("auc-folds-single-class")
        if has_feature_search:
            return limit_small_table_folds(folds, request.constraints, config)
        return folds

    def validate_candidates(
        self, setup: SearchSetup, execution: ExecutionContext, scorer: OutOfFoldScorer
    ) -> tuple[ValidationResult, OutOfFoldScorer]:
        if setup.feature_search:
            validation: ValidationResult = setup.feature_search.validate_subsets(
                setup.development_constraints, setup.folds, scorer, execution
            )
        else:
            validation = validate_families(
                setup.families, setup.context, setup.folds, scorer, execution
            )
        return validation, scorer

    def is_fitted_in_memory(self, result: CandidateResult) -> bool:
        return True

    def refit_model(
        self, setup: SearchSetup, selected: CandidateResult, pipeline: Pipeline
    ) -> FittedModel:
        return fit_on_development_rows(self.table, setup, pipeline)

    def get_diagnosis_inputs(self, setup: SearchSetup, result: SearchResult) -> DiagnosisInputs:
        validation = result.validation
        return DiagnosisInputs(
            result.selected, validation.baseline, validation.results, result.scorer
        )

    def summarize_table(self, setup: SearchSetup, result: SearchResult) -> TableSummary:
        subsets = setup.holdout.subsets
        row_counts = build_row_counts(
            self.table.input_row_count,
            development_count=int(np.sum(subsets == DEVELOPMENT)),
            test_count=int(np.sum(subsets == TEST)),
        )
        return TableSummary(row_counts, self.table.input_indices, self.table.findings)


@dataclass(frozen=True)
class InMemoryTable:
    """The `StudyTable` of a study whose state holds every row."""

    state: StudyState

    def get_fold_indices(self) -> list[tuple[IntArray, IntArray]]:
        input_indices = self.state.input_indices[self.state.get_row_indices(DEVELOPMENT)]
        return [
            (np.sort(input_indices[train]), np.sort(input_indices[validation]))
            for train, validation in self.state.folds
        ]

    def get_test_indices(self) -> IntArray:
        return np.sort(self.state.input_indices[self.state.get_row_indices(TEST)])

    def get_training_values(self, name: str) -> pl.Series:
        return self.state.frame[name].gather(self._get_training_indices())

    def fit_model(self) -> FittedModel:
        state = self.state
        row_indices = self._get_training_indices()
        return fit_on_frame(
            state.unfitted_pipeline,
            take_frame_rows(state.frame, row_indices),
            state.roles,
            state.record["task"],
            state.units[row_indices],
        )

    def include_test_rows(self) -> None:
        """`fit_model` reads the rows on each call, so there is nothing to prepare."""

    def predict_all_test_rows(self, stored: HoldoutPredictions) -> HoldoutPredictions:
        return stored

    def _get_training_indices(self) -> IntArray:
        if self.state.record["fit"] == "all":
            return np.arange(self.state.frame.height)
        return self.state.get_row_indices(DEVELOPMENT)


def fit_on_development_rows(
    table: LoadedTable, setup: SearchSetup, pipeline: Pipeline
) -> FittedModel:
    """Fit `pipeline` on the same frame that a stored study would refit it on."""
    row_indices = setup.development_indices
    return fit_on_frame(
        pipeline,
        take_frame_rows(table.select_used_columns(), row_indices),
        table.roles,
        setup.context.dataset.task,
        setup.constraints.unit_codes[row_indices],
    )


def build_row_counts(input_count: int, *, development_count: int, test_count: int) -> RowCounts:
    """Return the row counts of a record. All other input rows are unused."""
    return RowCounts(
        read=input_count,
        development=development_count,
        test=test_count,
        unused=input_count - development_count - test_count,
    )
