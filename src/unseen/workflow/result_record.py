"""Builds the record of a selection."""

import numpy as np
from sklearn.pipeline import Pipeline

from unseen.diagnostics.explanations.formula import extract_coefficients, format_formula
from unseen.estimators.postprocessing import Thresholded, apply_thresholds
from unseen.evaluation.score_summary import compute_class_frequencies, summarize_scores
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.messages import Message
from unseen.results import (
    RECORD_FORMAT,
    DecisionThreshold,
    DiagnosisRecord,
    EnsembleMember,
    FoldSummary,
    SelectedModel,
    SplitSummary,
    StudyRecord,
)
from unseen.search import SearchResult
from unseen.search.comparisons import compare_with_selected
from unseen.search.families import UserEstimatorFamily
from unseen.search.leaderboard import summarize_failures
from unseen.workflow.backends.base import TableSummary
from unseen.workflow.feature_search import summarize_feature_search
from unseen.workflow.inputs.loading import LoadedTable
from unseen.workflow.search_setup import SearchSetup


def build_record(
    *,
    table: LoadedTable,
    summary: TableSummary,
    setup: SearchSetup,
    result: SearchResult,
    model: Pipeline,
    diagnosis: DiagnosisRecord,
    reused_fit_count: int,
) -> StudyRecord:
    """Return the record of a search whose selected model, fitted, is `model`."""
    roles, folds, validation = table.roles, setup.folds, result.validation
    dataset, metric = setup.context.dataset, setup.task_spec.metric
    failure_note = summarize_failures(validation.results)
    notes = [*table.notes, failure_note, *validation.notes, *summary.notes]
    record = StudyRecord(
        format=RECORD_FORMAT,
        task=dataset.task,
        target=str(roles.target),
        classes=None if dataset.classes is None else dataset.classes.tolist(),
        positive=setup.task_spec.positive_label,
        metric=metric.name,
        study=None,
        seed=setup.context.seed,
        rows=summary.row_counts,
        split=SplitSummary(
            kind=setup.constraints.split_type,
            group=roles.group,
            time=roles.time,
            gap=roles.gap,
            reason=setup.holdout.reason,
            history=setup.holdout.history,
        ),
        cv=FoldSummary(
            scheme=folds.scheme,
            folds=folds.folds_per_repeat,
            repeats=folds.repeat_count,
            reason=folds.reason,
        ),
        leaderboard=result.leaderboard.entries,
        skipped=setup.skipped_families | validation.skipped,
        baseline=float(metric.convert_to_score(result.baseline_losses.means.min())),
        beats_baseline=result.beats_baseline,
        chosen=_describe_selected_model(setup, result, model),
        estimate=result.estimate,
        feature_path=[],
        findings=summary.findings,
        checks=setup.checks,
        notes=[note for note in notes if note is not None],
        fit="development",
        reused=reused_fit_count,
    )
    if features := summarize_feature_search(result, dataset.feature_names):
        record["feature_path"] = features.path
        record["feature_frequency"] = features.frequencies
    user_names = dict.fromkeys(
        family.name for family in setup.families if isinstance(family, UserEstimatorFamily)
    )
    in_time = setup.constraints.split_type == "time" and not result.scorer.has_one_block
    if user_names and (comparisons := compare_with_selected(result, user_names, in_time)):
        record["comparisons"] = comparisons
    if summary.streaming:
        record["streaming"] = summary.streaming
    record["diagnosis"] = diagnosis
    record_coefficients(record, model)
    return record


def record_scores(
    record: StudyRecord,
    selected: CandidateResult,
    scorer: OutOfFoldScorer,
    model: Pipeline,
    threshold: DecisionThreshold | None,
) -> None:
    """Add the out-of-fold scores of `selected`, fitted as `model`, and `threshold` to `record`."""
    dataset = scorer.dataset
    predicted_codes = None
    if dataset.classes is not None:
        final_step = model[-1]
        thresholds = final_step.thresholds if isinstance(final_step, Thresholded) else 1.0
        predicted_codes = apply_thresholds(selected.predictions, np.array(thresholds))
        all_targets = dataset.get_target_values(np.arange(len(dataset)))
        record["class_frequencies"] = compute_class_frequencies(all_targets, dataset.classes)
    summary = summarize_scores(
        scorer.metric,
        scorer.target,
        selected.predictions,
        scorer.block_ids,
        predicted_codes=predicted_codes,
        has_probabilities=hasattr(model, "predict_proba"),
        in_time=record["split"]["kind"] == "time" and not scorer.has_one_block,
    )
    record["scores"] = summary["scores"]
    record["score_intervals"] = summary["score_intervals"]
    if threshold is None:
        return
    record["threshold"] = threshold
    if threshold["rule"] == "f1":
        label = str(record["positive"])
        record["notes"].append(Message("threshold-best-f1", label=label, value=threshold["value"]))


def record_coefficients(record: StudyRecord, model: Pipeline) -> None:
    """Set the coefficients and the formula in `record` to those of `model`, if it is linear."""
    selected = record["chosen"]
    selected.pop("coefficients", None)
    selected.pop("formula", None)
    coefficients = extract_coefficients(model)
    if not coefficients:
        return
    selected["coefficients"] = coefficients
    classes = record["classes"]
    response = Message("formula-log-odds", label=classes[-1]) if classes else record["target"]
    if formula := format_formula(response, coefficients):
        selected["formula"] = formula


def _describe_selected_model(
    setup: SearchSetup, result: SearchResult, model: Pipeline
) -> SelectedModel:
    leaderboard = result.leaderboard
    entry = leaderboard.entries[leaderboard.selected_index]
    columns = model[0]
    features = list(columns.kinds) if setup.feature_search else setup.context.dataset.feature_names
    selected = SelectedModel(
        family=entry["family"],
        params=entry["params"],
        features=features,
        validation=entry["validation"] or 0.0,
        reason=leaderboard.reason,
    )
    if members := result.selected.candidate.members:
        selected["members"] = [
            EnsembleMember(family=member.family, params=member.params) for member in members
        ]
    if columns.limits is not None:
        selected["limits"] = columns.limits
    return selected
