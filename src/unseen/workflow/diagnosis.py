"""The bias-variance diagnosis of a study's selected model, and of a user's estimator."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from unseen._typing import FloatArray
from unseen.data.splitting import SplitConstraints, assign_independent_blocks, make_folds
from unseen.diagnostics.bias_variance import DiagnosisConfig, DiagnosisContext, diagnose_model
from unseen.diagnostics.bias_variance.hyperparameter_grid import build_local_grid
from unseen.estimators.fitting import FoldContext, fit_pipeline
from unseen.evaluation.candidate import Candidate
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.executor import Executor, ProgressCallback, limit_threads
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.evaluation.thresholds import DecisionRule
from unseen.exceptions import DecisionNeeded, InputError
from unseen.results import DiagnosedModel, DiagnosisRecord
from unseen.search import SearchResult
from unseen.search.families import ModelFamily, SearchContext, UserEstimatorFamily
from unseen.search.family_resolution import resolve_families
from unseen.search.generalization_estimate import compute_generalization_estimate
from unseen.search.leaderboard import build_leaderboard
from unseen.search.scheduling.batch_evaluator import ExecutionContext
from unseen.search.scheduling.budget import TimeBudget
from unseen.search.selection_rule import SelectionRule
from unseen.search.validation import validate_families
from unseen.workflow.config import SelectionConfig
from unseen.workflow.holdout import find_registered_test_rows
from unseen.workflow.inputs.development_data import build_development_dataset, prepare_weights
from unseen.workflow.inputs.loading import LoadedTable
from unseen.workflow.inputs.row_structure import resolve_constraints
from unseen.workflow.inputs.target import prepare_target, resolve_task_spec
from unseen.workflow.search_setup import SearchSetup
from unseen.workflow.state import FittedModel

# The refits of a slow model take about as long as this many fits on all rows.
_REFIT_COST_IN_FITS = 2
# The refits may also use this fraction of the budget, which the search has reserved.
_RESERVED_BUDGET_FRACTION = 0.1


@dataclass(frozen=True)
class DiagnosisInputs:
    """The results of a search, as `scorer` scores them on the rows in memory."""

    selected: CandidateResult
    baseline: CandidateResult
    results: list[CandidateResult]
    scorer: OutOfFoldScorer


@dataclass(frozen=True)
class SelectionDiagnosis:
    """The result of `diagnose_selected_model`."""

    record: DiagnosisRecord
    out_of_fold: FloatArray
    """Of shape (n_development_rows, n_outputs), with NaN where no fold validates a row."""


def diagnose_selected_model(
    inputs: DiagnosisInputs,
    setup: SearchSetup,
    result: SearchResult,
    model: FittedModel,
    execution: ExecutionContext,
) -> SelectionDiagnosis:
    """Diagnose the selected model from the development rows, within the remaining budget."""
    execution.progress("diagnosing", 1)
    context = DiagnosisContext(
        result=inputs.selected,
        fitted_pipeline=model.pipeline,
        baseline=inputs.baseline,
        search_results=inputs.results,
        scorer=inputs.scorer,
        folds=setup.folds,
        constraints=setup.development_constraints,
        executor=Executor(execution.executor.n_jobs),
        seed=setup.context.seed,
    )
    # The default search has already validated models that can serve as references.
    needs_references = not execution.allow_pruning or setup.feature_search is not None
    budget = execution.budget
    remaining_seconds = budget.get_remaining_seconds()
    refit_seconds = remaining_seconds + _RESERVED_BUDGET_FRACTION * budget.seconds
    config = DiagnosisConfig(
        fit_references=needs_references and remaining_seconds > 0,
        allow_costly_refits=refit_seconds > _REFIT_COST_IN_FITS * model.fit_seconds,
    )
    record = diagnose_model(context, result.leaderboard.entries, result.estimate, config)
    return SelectionDiagnosis(record, _arrange_predictions_by_row(context))


def diagnose_estimator(
    estimator: Any,
    table: LoadedTable,
    config: SelectionConfig,
    truth: Any,
    on_progress: ProgressCallback,
) -> DiagnosedModel:
    """Cross-validate `estimator` and nearby hyperparameters, and diagnose it.

    Parameters
    ----------
    estimator : estimator
        Only clones of it are fitted.
    table : LoadedTable
        Rows that an earlier run held out for testing are dropped from it.
    config : SelectionConfig
    truth : array-like or None
        For each input row, the noise-free target or the true class probabilities.
    on_progress : callable

    Returns
    -------
    DiagnosedModel
    """
    name = type(estimator).__name__
    search_context, constraints, test_row_count = _prepare_estimator_data(estimator, table, config)
    dataset, metric = search_context.dataset, search_context.metric
    grid = build_local_grid(estimator, len(dataset), len(dataset.feature_names))
    families, _ = resolve_families([UserEstimatorFamily(name, (estimator, grid))], search_context)
    folds = make_folds(constraints, config.cv, repeats=config.repeats or 1, seed=config.seed)
    scorer = OutOfFoldScorer(dataset, folds, assign_independent_blocks(constraints), metric)
    if metric.prediction_type == "labels":
        # Score the estimator's own labels, without tuning a threshold.
        scorer.decisions = [DecisionRule({}, np.ones(dataset.y.max() + 1))]
    executor = Executor(config.jobs)
    execution = ExecutionContext(executor, TimeBudget(None), on_progress, allow_pruning=False)
    validation = validate_families(families, search_context, folds, scorer, execution)

    own_params = {parameter: values[0] for parameter, values in grid.items()}
    own_index = [result.candidate.params for result in validation.results].index(own_params)
    own_result = validation.results[own_index]
    if own_result.failure:
        reason = own_result.failure.rstrip(".")
        raise InputError("diagnose-fit-failed", estimator=name, reason=reason)

    on_progress("diagnosing", 1)
    context = DiagnosisContext(
        result=own_result,
        fitted_pipeline=_fit_candidate(own_result.candidate, dataset, executor),
        baseline=validation.baseline,
        search_results=validation.results,
        scorer=scorer,
        folds=folds,
        constraints=constraints,
        executor=executor,
        seed=config.seed,
        oracle_predictions=_validate_truth(truth, table, dataset),
    )
    entries = build_leaderboard(validation.results, scorer, SelectionRule()).entries
    selector = SelectionRule().build_selector(scorer.collect_block_losses([own_result]))
    estimate = compute_generalization_estimate(metric, selector, config.seed)
    diagnosis_config = DiagnosisConfig(fit_references=True, repeat_refits=True)
    return DiagnosedModel(
        **diagnose_model(context, entries, estimate, diagnosis_config),
        model=name,
        metric=metric.name,
        rows=len(dataset),
        sealed=test_row_count,
        folds=folds.reason,
        train=entries[own_index]["train"],
        estimate=estimate,
        baseline=float(metric.convert_to_score(context.get_validation_loss(validation.baseline))),
    )


def _prepare_estimator_data(
    estimator: Any, table: LoadedTable, config: SelectionConfig
) -> tuple[SearchContext, SplitConstraints, int]:
    """Return the search context, its constraints and the number of excluded test rows."""
    families: list[ModelFamily] = [UserEstimatorFamily(type(estimator).__name__, estimator)]
    # The estimator was built for exactly these columns, so no check may drop one.
    table.kept_columns |= set(table.roles.features)
    prepare_weights(table)
    task = prepare_target(table, config, families)
    test_mask = find_registered_test_rows(table)
    if test_mask.all():
        raise DecisionNeeded("diagnose-only-test-rows")
    test_row_count = table.drop_rows(test_mask)
    constraints = resolve_constraints(table, task, config)
    task_spec = resolve_task_spec(task, table.target_column, config, families, table.notes)
    dataset = build_development_dataset(table.frame, constraints, table, task_spec)
    return SearchContext(dataset, task_spec.metric, seed=config.seed), constraints, test_row_count


def _fit_candidate(candidate: Candidate, dataset: Dataset, executor: Executor) -> Pipeline:
    """Fit the steps of `candidate` on the encoded features of all rows."""
    pipeline = clone(Pipeline(candidate.steps))
    context = FoldContext(dataset.sample_weight, dataset.constraints)
    with limit_threads(executor.worker_count), warnings.catch_warnings(action="ignore"):
        X = dataset.X if candidate.columns is None else dataset.encode_features(candidate.columns)
        return fit_pipeline(pipeline, X, dataset.labels, context)


def _arrange_predictions_by_row(context: DiagnosisContext) -> FloatArray:
    """Return the out-of-fold predictions of the first repeat in the order of the dataset."""
    validated_count = len(context.validated_rows)
    predictions = context.result.predictions[:validated_count].reshape(validated_count, -1)
    by_row = np.full((len(context.dataset), predictions.shape[1]), np.nan)
    by_row[context.validated_rows] = predictions
    return by_row


def _validate_truth(truth: Any, table: LoadedTable, dataset: Dataset) -> FloatArray | None:
    """Return `truth` as an array with the rows of `table`."""
    if truth is None:
        return None
    expected_shape: tuple[int, ...] = (table.input_row_count,)
    if dataset.classes is not None:
        expected_shape += (len(dataset.classes),)
    try:
        values = np.asarray(truth, dtype=float)
    except TypeError, ValueError:
        values = np.array(np.nan)
    if values.ndim == 1 and expected_shape[1:] == (2,):
        values = np.column_stack([1 - values, values])
    if values.shape != expected_shape or not np.isfinite(values).all():
        raise InputError("diagnose-truth-invalid", shape=expected_shape, task=dataset.task)
    return values[table.input_indices]
