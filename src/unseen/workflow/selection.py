"""`select`: hold out the test rows, search, refit and diagnose."""

from functools import partial

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from unseen.data.splitting import assign_independent_blocks
from unseen.evaluation.executor import limit_threads
from unseen.search import SearchConfig, SearchResult, run_search
from unseen.search.decision_threshold import add_threshold, select_threshold
from unseen.search.families import UserEstimatorFamily
from unseen.search.scheduling.batch_evaluator import ExecutionContext
from unseen.workflow.analysis.explanations import measure_importance
from unseen.workflow.backends.base import DataBackend
from unseen.workflow.diagnosis import diagnose_selected_model
from unseen.workflow.extrapolation import compute_extrapolation_limits
from unseen.workflow.result_record import build_record, record_scores
from unseen.workflow.search_setup import SearchSetup, prepare_search
from unseen.workflow.state import FittedModel, StudyState


def run_selection(backend: DataBackend, execution: ExecutionContext) -> StudyState:
    """Select and fit a model for the table of `backend`.

    Parameters
    ----------
    backend : DataBackend
        From `open_backend`.
    execution : ExecutionContext
        The executor, the time budget and the progress callback.

    Returns
    -------
    StudyState
    """
    setup = prepare_search(backend, execution.budget)
    result = _search_models(backend, setup, execution)
    pipeline = _build_final_pipeline(backend, setup, result, execution)
    out_of_fold = backend.get_diagnosis_inputs(setup, result)
    dataset, config = setup.context.dataset, backend.config
    threshold = None
    is_binary = dataset.classes is not None and len(dataset.classes) == 2
    if is_binary and hasattr(pipeline, "predict_proba"):
        threshold = select_threshold(
            out_of_fold.selected, out_of_fold.scorer, config.threshold, config.costs
        )
        pipeline = add_threshold(pipeline, dataset, threshold)
    model = refit_selected_model(backend, setup, result, pipeline, execution)
    diagnosis = diagnose_selected_model(out_of_fold, setup, result, model, execution)
    summary = backend.summarize_table(setup, result)
    cache = execution.executor.cache
    record = build_record(
        table=backend.table,
        summary=summary,
        setup=setup,
        result=result,
        model=model.pipeline,
        diagnosis=diagnosis.record,
        reused_fit_count=0 if cache is None else cache.reused_fit_count,
    )
    record_scores(record, out_of_fold.selected, out_of_fold.scorer, model.pipeline, threshold)
    state = StudyState(
        record=record,
        roles=backend.table.roles,
        frame=backend.table.select_used_columns(),
        input_indices=summary.input_indices,
        parts=setup.holdout.subsets,
        units=setup.constraints.unit_codes,
        table_id=setup.holdout.table_id,
        row_ids=setup.holdout.row_ids,
        folds=setup.folds,
        unfitted_pipeline=pipeline,
        fitted_pipeline=model.pipeline,
        fit_seconds=model.fit_seconds,
        out_of_fold=diagnosis.out_of_fold,
        stream=summary.stream,
    )
    record["importance"] = measure_importance(state)
    return state


def refit_selected_model(
    backend: DataBackend,
    setup: SearchSetup,
    result: SearchResult,
    pipeline: Pipeline,
    execution: ExecutionContext,
) -> FittedModel:
    """Fit `pipeline` on all development rows."""
    execution.progress("refitting", 1)
    with limit_threads(execution.executor.worker_count):
        return backend.refit_model(setup, result.selected, pipeline)


def _search_models(
    backend: DataBackend, setup: SearchSetup, execution: ExecutionContext
) -> SearchResult:
    context = setup.context
    search_config = SearchConfig(
        metric=context.metric,
        families=setup.families,
        degrees=context.degrees,
        seed=context.seed,
        rule=backend.config.rule,
        allow_ensemble=backend.supports_ensemble and setup.feature_search is None,
        available_seconds=context.seconds,
    )
    return run_search(
        context.dataset,
        setup.folds,
        search_config,
        block_ids=assign_independent_blocks(setup.development_constraints),
        execution=execution,
        validator=partial(backend.validate_candidates, setup, execution),
    )


def _build_final_pipeline(
    backend: DataBackend, setup: SearchSetup, result: SearchResult, execution: ExecutionContext
) -> Pipeline:
    """Return the selected pipeline, set up to parse and to clip new rows."""
    pipeline = clone(result.unfitted_pipeline)
    columns = pipeline[0]
    columns.habits = backend.table.parsing_metadata or None
    # A model or a degree that the user requested is never clipped.
    is_default_search = execution.allow_pruning and backend.config.degrees is None
    is_requested = any(
        isinstance(family, UserEstimatorFamily) and family.name == result.selected.candidate.family
        for family in setup.families
    )
    if is_default_search and not is_requested and backend.is_fitted_in_memory(result.selected):
        columns.limits = compute_extrapolation_limits(
            result.selected.candidate,
            setup.context.dataset,
            feature_names=list(columns.kinds),
            baseline_loss_ratio=result.baseline_loss_ratio,
            is_temporal=backend.table.roles.time is not None,
        )
    return pipeline
