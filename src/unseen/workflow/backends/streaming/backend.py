"""The steps of `select` that differ for a large table. The others run on its sample."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from unseen.data.splitting import Folds, SplitConstraints, assign_independent_blocks
from unseen.data.splitting.incremental_split import DEVELOPMENT, TEST, UNUSED
from unseen.data.streaming.partitions import FramePartition
from unseen.data.streaming.size import StreamingUnsupportedError
from unseen.evaluation.executor import Executor, ProgressCallback
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.evaluation.streaming.fitting import LinearModelSpec
from unseen.evaluation.streaming.models import summarize_streamed_fit
from unseen.evaluation.streaming.profiling import TableProfile
from unseen.evaluation.streaming.scan import RowFilter
from unseen.exceptions import DecisionNeeded, InputError
from unseen.messages import Message, join_messages
from unseen.results import StreamingSummary, Task
from unseen.search import SearchResult
from unseen.search.families import ModelFamily
from unseen.search.family_resolution import get_requested_families, includes_default_models
from unseen.search.scheduling.batch_evaluator import ExecutionContext
from unseen.search.validation import ValidationResult
from unseen.workflow.backends.base import TableSummary
from unseen.workflow.backends.in_memory import build_row_counts, fit_on_development_rows
from unseen.workflow.backends.streaming.holdout import (
    choose_fold_rule,
    choose_holdout_rule,
    find_previous_split,
    has_test_rows,
    register_sample_split,
)
from unseen.workflow.backends.streaming.loading import StreamSource
from unseen.workflow.backends.streaming.stored_rules import RegisteredSplit, register_split
from unseen.workflow.backends.streaming.stored_stream import StreamState
from unseen.workflow.backends.streaming.validation import (
    StreamedResult,
    StreamingValidator,
    get_sample_result,
)
from unseen.workflow.config import SelectionConfig
from unseen.workflow.diagnosis import DiagnosisInputs
from unseen.workflow.holdout import HoldoutSplit
from unseen.workflow.inputs.loading import LoadedTable
from unseen.workflow.inputs.row_structure import RowStructure
from unseen.workflow.inputs.target import MAX_CLASSES, infer_task, prepare_target
from unseen.workflow.search_setup import FoldRequest, SearchSetup
from unseen.workflow.state import FittedModel

_MAX_FOLDS = 100
_MIN_SAMPLED_ROWS_PER_CLASS = 10


class StreamingBackend:
    """The `DataBackend` whose `table` is a sample, and which reads all rows in passes.

    The constructor plans the split and the folds. It raises `StreamingUnsupportedError` if the
    table cannot be streamed, so the caller can fall back before anything is registered.
    """

    supports_ensemble = False

    def __init__(
        self, data: Any, config: SelectionConfig, executor: Executor, on_progress: ProgressCallback
    ):
        self.config = config
        self._source = source = StreamSource(data, config, executor, on_progress)
        self._path = str(Path(data).expanduser().absolute()) if source.passes.table.files else None
        self._initial_file_stats = self._read_file_stats()
        self._row_filter = RowFilter(source.roles.target, source.roles.weight, source.roles.time)
        self._registered = find_previous_split(source, config)
        try:
            _check_options(config)
            self._plan_splits()
        except StreamingUnsupportedError as error:
            if self._registered and not config.reseal:
                raise DecisionNeeded("stream-no-longer-possible", cause=error.message) from error
            raise

    def prepare_table(self, requested_families: list[ModelFamily]) -> tuple[Task, RowStructure]:
        # The sample was prepared when it was drawn.
        assert self._sample.task is not None
        return self._sample.task, self._structure

    @contextmanager
    def split_holdout(self, constraints: SplitConstraints) -> Iterator[HoldoutSplit]:
        with register_sample_split(self.table, constraints, self.config, self._test_mask) as split:
            reason = join_messages([self._holdout_reason, *split.history["notes"]])
            yield replace(split, reason=reason)
        previous = self._registered
        registered = RegisteredSplit(
            holdout_rule=self._holdout_rule,
            content_key=previous.content_key if previous else self._source.content_key,
            sketch_key=self._source.sketch_key,
            min_hashes=self._sample.profile.min_hashes,
            rule_id=previous.rule_id if previous else None,
        )
        register_split(registered, split.table_id)

    def make_folds(self, request: FoldRequest) -> Folds:
        return self._folds

    def validate_candidates(
        self, setup: SearchSetup, execution: ExecutionContext, scorer: OutOfFoldScorer
    ) -> tuple[ValidationResult, OutOfFoldScorer]:
        dataset = setup.context.dataset
        self._stream = self._create_stream_state(dataset.feature_names)
        passes = self._source.passes
        cache = execution.executor.cache
        if cache is not None and self._path:
            pass_cache = partial(cache.get_or_compute_arrays, self._stream.fingerprint)
            passes = replace(passes, cache=pass_cache)
        classes = None if dataset.classes is None else dataset.classes.tolist()
        scan = self._stream.make_scan(dataset.columns, classes, self._holdout_rule, self._fold_rule)
        sample_cells = self._fold_rule.assign_cells(self._development_batch)
        self._validator = StreamingValidator(passes, scan, sample_cells, setup, scorer, execution)
        return self._validator.validate_candidates()

    def is_fitted_in_memory(self, result: CandidateResult) -> bool:
        return not isinstance(result, StreamedResult)

    def refit_model(
        self, setup: SearchSetup, selected: CandidateResult, pipeline: Pipeline
    ) -> FittedModel:
        if isinstance(selected, StreamedResult):
            self._fit_streamed_model(setup, selected, pipeline)
        if self._read_file_stats() != self._initial_file_stats:
            raise InputError("stream-table-changed-during-read", path=self._path)
        if (streamed_model := self._stream.build_fitted_model(pipeline)) is not None:
            return FittedModel(streamed_model, fit_seconds=0.0)
        return fit_on_development_rows(self.table, setup, pipeline)

    def get_diagnosis_inputs(self, setup: SearchSetup, result: SearchResult) -> DiagnosisInputs:
        scorer = self._validator.sample_scorer
        weight_ratio = 1.0
        if not self.is_fitted_in_memory(result.selected):
            # With the total weight of the table, refits have the selected model's penalty per row.
            blocks = assign_independent_blocks(setup.development_constraints)
            dataset = self._validator.reweighted_context.dataset
            sample_weight = scorer.block_weights.sum()
            scorer = OutOfFoldScorer(dataset, setup.folds, blocks, scorer.metric)
            weight_ratio = float(scorer.block_weights.sum() / sample_weight)

        def convert_result(candidate_result: CandidateResult) -> CandidateResult:
            sample_result = get_sample_result(candidate_result)
            return replace(sample_result, loss_sums=sample_result.loss_sums * weight_ratio)

        return DiagnosisInputs(
            selected=convert_result(result.selected),
            baseline=convert_result(result.validation.baseline),
            results=list(map(convert_result, result.validation.results)),
            scorer=scorer,
        )

    def summarize_table(self, setup: SearchSetup, result: SearchResult) -> TableSummary:
        validator, profile = self._validator, self._sample.profile
        subset_counts = validator.fitter.statistics.cell_statistics.subset_row_counts.tolist()
        _, development_count, test_count = subset_counts
        skipped_families = setup.skipped_families | result.validation.skipped
        streaming = StreamingSummary(
            path=self._path,
            fingerprint=self._stream.fingerprint,
            sample_rows=self.table.frame.height,
            streamed=validator.streamed_families,
            sampled=[name for name in validator.sampled_families if name not in skipped_families],
            validated_on="all" if validator.scores_all_rows else "sample",
        )
        filtered_count = profile.row_count - sum(subset_counts)
        return TableSummary(
            row_counts=build_row_counts(
                profile.row_count, development_count=development_count, test_count=test_count
            ),
            input_indices=profile.input_indices[self.table.input_indices],
            findings=self._sample.renumber_findings(self.table.findings),
            notes=self._describe_streaming(streaming, filtered_count),
            streaming=streaming,
            stream=self._stream,
        )

    def _plan_splits(self) -> None:
        """Draw the sample, and choose the rules for the test set and the folds."""
        config = self.config
        requested_families = get_requested_families(config.models)
        has_default_search = includes_default_models(config.models) and config.features == "all"
        can_stream_requested = all(family.tags.streams for family in requested_families)
        is_for_fitting = has_default_search or not can_stream_requested
        sample, grouping = self._source.analyze_sample(
            self._row_filter,
            partial(_prepare_sampled_target, config, requested_families),
            self._registered,
            is_for_fitting,
        )
        self._holdout_rule, self._holdout_reason = choose_holdout_rule(
            sample, grouping, self._registered, config
        )
        batch = sample.get_batch()
        subsets = self._holdout_rule.assign_subsets(batch)
        if has_test_rows(self._holdout_rule) and not {DEVELOPMENT, TEST} <= set(subsets.tolist()):
            raise StreamingUnsupportedError("stream-sample-subset-empty")

        is_development = subsets == DEVELOPMENT
        self._development_batch = batch.filter(is_development)
        self._fold_rule, self._folds = choose_fold_rule(
            sample, grouping, self._development_batch, float(is_development.mean()), config
        )
        self._check_folds_not_empty()
        target = sample.table.target_column.filter(is_development)
        lacks_class = target.n_unique() < sample.profile.target_cardinality
        if sample.task == "classification" and lacks_class:
            raise StreamingUnsupportedError("stream-class-only-in-test", column=target.name)

        used_indices = np.flatnonzero(subsets != UNUSED)
        self._sample = sample
        self.table: LoadedTable = sample.table
        self.table.keep_rows(used_indices)
        self._test_mask = subsets[used_indices] == TEST
        constraints = sample.structure.constraints.take_rows(used_indices)
        self._structure = replace(sample.structure, constraints=constraints)

    def _check_folds_not_empty(self) -> None:
        has_all_folds = len(self._folds) == len(self._fold_rule.training_masks)
        has_rows = all(len(train) and len(validation) for train, validation in self._folds)
        if not (has_all_folds and has_rows):
            raise StreamingUnsupportedError("stream-fold-empty")

    def _create_stream_state(self, feature_names: list[str]) -> StreamState:
        passes = self._source.passes
        categories = self._sample.profile.categories
        frame = None
        if self._path is None:
            frame = pl.concat(
                partition.frame
                for partition in passes.table.partitions
                if isinstance(partition, FramePartition)
            )
        return StreamState(
            path=self._path,
            fingerprint=passes.compute_fingerprint(),
            schema=self._source.schema,
            row_filter=self._row_filter,
            holdout_rule=self._holdout_rule,
            fold_rule=self._fold_rule,
            levels={name: values for name, values in categories.items() if name in feature_names},
            frame=frame,
        )

    def _fit_streamed_model(
        self, setup: SearchSetup, selected: StreamedResult, pipeline: Pipeline
    ) -> None:
        """Store the fit of `selected` on all development rows in the stream state."""
        validator = self._validator
        if selected.candidate.columns is None:
            # Validation has already fitted it. A feature subset needs a basis of its own.
            model = LinearModelSpec.from_steps(selected.candidate.steps)
            assert model
            self._stream.streamed_fit = summarize_streamed_fit(
                validator.fitter, model.degree, selected.coefficients
            )
            return
        self._stream.refit_model(
            validator.passes,
            pipeline,
            setup.context.dataset.frame,
            validator.scan.classes,
            self._holdout_rule,
        )

    def _describe_streaming(self, streaming: StreamingSummary, filtered_count: int) -> list[str]:
        notes: list[str] = [Message("stream-selection", sample=self._sample.describe_size())]
        if streaming["streamed"]:
            notes.append(Message("stream-trained-on-all-rows", families=streaming["streamed"]))
        if streaming["sampled"]:
            notes.append(Message("stream-trained-on-sample", families=streaming["sampled"]))
        if streaming["validated_on"] == "all":
            notes.append(Message("stream-validated-on-all-rows"))
        else:
            notes.append(Message("stream-validated-on-sample"))
        if filtered_count:
            notes.append(Message("stream-rows-filtered", row_count=filtered_count))
        return notes

    def _read_file_stats(self) -> list[tuple[int, int]]:
        """Return the size and the modification time of each file."""
        stats = (path.stat() for path in self._source.passes.table.files if path.exists())
        return [(stat.st_size, stat.st_mtime_ns) for stat in stats]


def _check_options(config: SelectionConfig) -> None:
    if config.test is not None or config.test_where is not None:
        raise StreamingUnsupportedError("stream-test-rows-given")
    if config.has_repeats:
        raise StreamingUnsupportedError("stream-repeats")
    if config.cv == "loo" or (not isinstance(config.cv, str) and config.cv > _MAX_FOLDS):
        raise StreamingUnsupportedError("stream-fold-limit", limit=_MAX_FOLDS)


def _prepare_sampled_target(
    config: SelectionConfig,
    requested_families: list[ModelFamily],
    table: LoadedTable,
    profile: TableProfile,
) -> Task:
    """Run `prepare_target`, after checking that the sample represents every class."""
    target = table.target_column
    task = config.task or infer_task(target)[0]
    if task == "classification" and 1 < profile.target_cardinality <= MAX_CLASSES:
        class_counts = target.rename("class").value_counts()["count"]
        lacks_class = len(class_counts) < profile.target_cardinality
        if lacks_class or (class_counts < _MIN_SAMPLED_ROWS_PER_CLASS).any():
            raise StreamingUnsupportedError("stream-class-too-rare", column=target.name)
    return prepare_target(table, config, requested_families)
