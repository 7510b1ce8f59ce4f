"""The only code that scores the test rows, and the refit on all rows that may follow."""

from dataclasses import replace
from typing import Any

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.data.splitting import SplitConstraints, assign_independent_blocks
from unseen.data.splitting.incremental_split import TEST
from unseen.estimators.fitting import expand_to_all_classes
from unseen.evaluation.holdout_intervals import compute_holdout_interval
from unseen.evaluation.metrics import METRICS, TargetValues
from unseen.evaluation.score_summary import summarize_scores
from unseen.exceptions import DecisionNeeded, InputError
from unseen.messages import Message
from unseen.messages.formatting import format_model_name, format_score_interval
from unseen.results import HeldOutScore, ScoreSummary, StudyRecord
from unseen.storage.registry.database import open_transaction
from unseen.storage.registry.evaluations import (
    RecordedEvaluation,
    extend_evaluation,
    find_evaluations,
    record_evaluation,
)
from unseen.workflow.backends.base import HoldoutPredictions, predict_with_scores
from unseen.workflow.inputs.development_data import get_sample_weight
from unseen.workflow.inputs.loading import take_frame_rows
from unseen.workflow.inputs.row_structure import build_constraints
from unseen.workflow.result_record import record_coefficients
from unseen.workflow.state import StudyState

# Below any of these, the test score comes with a warning.
_MIN_TEST_ROWS = 30
_MIN_TEST_BLOCKS = 10
_MIN_TEST_ROWS_PER_CLASS = 5
# Fewer unevaluated rows are not scored, so that they accumulate as the table grows.
_MIN_NEW_ROWS = 20


def evaluate_test_set(state: StudyState, again: bool = False) -> HeldOutScore:
    """Score the selected model on the test rows, and store the result in ``state.record``.

    The evaluation is committed to the registry before its result is returned. Rows on which another
    model has been evaluated are not scored, unless `again` is set.

    Parameters
    ----------
    state : StudyState
    again : bool, default=False
        Whether to score all test rows even if a different model has been evaluated on them.

    Returns
    -------
    HeldOutScore
    """
    record = state.record
    test_indices = state.get_row_indices(TEST)
    if not test_indices.size:
        raise InputError("study-has-no-test-rows", reason=record["split"]["reason"])
    if "test" in record:
        refresh_evaluation_count(state)
        return HeldOutScore(**record["test"])
    if record["fit"] == "all":
        raise InputError("test-after-finalize")

    # For a streamed table, the test rows of the sample represent all of them in the registry.
    stored = _predict_stored_rows(state, test_indices)
    outputs = _stack_outputs(state, stored)
    score = _score_predictions(state, state.table.predict_all_test_rows(stored), outputs)
    row_ids = state.row_ids[test_indices]
    with open_transaction(durable=True) as registry:
        evaluations = find_evaluations(registry, state.table_id, row_ids)
        repeated = next(
            (earlier for earlier in evaluations if earlier.has_same_outputs(row_ids, outputs)), None
        )
        is_scored = ~_find_evaluated_rows(evaluations, row_ids)
        if repeated is not None:
            is_scored |= np.isin(row_ids, repeated.row_ids)
        if not (again or is_scored.all()):
            if _can_score_subset(state, is_scored):
                score = _score_subset(state, test_indices, is_scored)
                row_ids, outputs = row_ids[is_scored], outputs[is_scored]
            elif repeated is None:
                raise _make_repeated_test_error(evaluations, row_ids)
        if repeated is None:
            model_name = format_model_name(record["chosen"]["family"], record["chosen"]["params"])
            summary = {
                "metric": score.metric,
                "value": score.value,
                "low": score.low,
                "high": score.high,
                "rows": score.rows,
            }
            record_evaluation(registry, state.table_id, model_name, summary, row_ids, outputs)
        elif len(repeated.row_ids) < len(row_ids):
            extend_evaluation(registry, repeated, row_ids, outputs)
        evaluations = find_evaluations(registry, state.table_id, row_ids)
        record["test"] = score.to_dict() | _summarize_evaluations(evaluations)
    return HeldOutScore(**record["test"])


def refresh_evaluation_count(state: StudyState) -> None:
    """Update the record with the evaluations that other studies have made on its test rows."""
    if "test" not in state.record:
        return
    row_ids = state.row_ids[state.get_row_indices(TEST)]
    with open_transaction() as registry:
        evaluations = find_evaluations(registry, state.table_id, row_ids)
    result = state.record["test"]
    if state.stream is None and result["rows"] < len(row_ids):
        # Only the evaluations of the scored subset count.
        own_evaluations = [item for item in evaluations if item.summary["rows"] == result["rows"]]
        own = min(
            own_evaluations,
            key=lambda item: abs(item.summary["value"] - result["value"]),
            default=None,
        )
        evaluations = [
            item for item in evaluations if own and np.isin(item.row_ids, own.row_ids).any()
        ]
    if len(evaluations) > state.record["test"]["looks"]:
        state.record["test"] |= _summarize_evaluations(evaluations)


def refit_on_all_rows(state: StudyState) -> None:
    """Refit the selected model on all rows. Any test rows must have been evaluated first."""
    row_ids = state.row_ids[state.get_row_indices(TEST)]
    if row_ids.size and "test" not in state.record:
        with open_transaction() as registry:
            evaluations = find_evaluations(registry, state.table_id, row_ids)
        if not _is_test_used_up(state, evaluations):
            raise InputError("finalize-before-test")
    refresh_evaluation_count(state)
    state.table.include_test_rows()
    state.record["fit"] = "all"
    state.fitted_pipeline = None
    record_coefficients(state.record, state.get_model())


def _find_evaluated_rows(evaluations: list[RecordedEvaluation], row_ids: IntArray) -> BoolArray:
    is_evaluated = np.zeros(len(row_ids), dtype=bool)
    for evaluation in evaluations:
        is_evaluated |= np.isin(row_ids, evaluation.row_ids)
    return is_evaluated


def _can_score_subset(state: StudyState, is_scored: BoolArray) -> bool:
    """Rows that a new split moved into the test set are unevaluated, but they are not new."""
    has_used_rows = state.record["split"]["history"]["chosen_before"] > 0
    return state.stream is None and not has_used_rows and bool(is_scored.sum() >= _MIN_NEW_ROWS)


def _is_test_used_up(state: StudyState, evaluations: list[RecordedEvaluation]) -> bool:
    """Return whether `evaluations` leave no test rows on which to score another model."""
    row_ids = state.row_ids[state.get_row_indices(TEST)]
    is_new = ~_find_evaluated_rows(evaluations, row_ids)
    return bool(evaluations) and not _can_score_subset(state, is_new)


def _score_subset(state: StudyState, test_indices: IntArray, is_scored: BoolArray) -> HeldOutScore:
    subset = _predict_stored_rows(state, test_indices[is_scored])
    score = _score_predictions(state, subset, _stack_outputs(state, subset))
    note = Message("test-new-rows-only", scored_count=score.rows, row_count=len(test_indices))
    return replace(score, notes=[note, *score.notes])


def _summarize_evaluations(evaluations: list[RecordedEvaluation]) -> dict[str, Any]:
    first_summary = evaluations[0].summary if len(evaluations) > 1 else None
    return {"looks": len(evaluations), "first": first_summary}


def _make_repeated_test_error(
    evaluations: list[RecordedEvaluation], row_ids: IntArray
) -> DecisionNeeded:
    first = evaluations[0].summary
    return DecisionNeeded(
        "test-rows-already-evaluated",
        row_count=len(row_ids),
        evaluated_count=int(_find_evaluated_rows(evaluations, row_ids).sum()),
        evaluation_count=len(evaluations),
        first_time=first["time"],
        first_model=first["model"],
        first_score=format_score_interval(first["metric"], first),
    )


def _predict_stored_rows(state: StudyState, row_indices: IntArray) -> HoldoutPredictions:
    frame = take_frame_rows(state.frame, row_indices)
    predictions, class_scores = predict_with_scores(state.get_model(), frame)
    return HoldoutPredictions(frame, state.units[row_indices], predictions, class_scores)


def _stack_outputs(state: StudyState, test: HoldoutPredictions) -> FloatArray:
    """Return all outputs of the model by row. The registry recognizes a repeated test by them."""
    if test.class_scores is None:
        return test.predictions[:, None]
    class_indices = np.searchsorted(state.get_model().classes_, test.predictions)
    return np.column_stack([class_indices, test.class_scores])


def _score_predictions(
    state: StudyState, test: HoldoutPredictions, outputs: FloatArray
) -> HeldOutScore:
    record = state.record
    metric = METRICS[record["metric"]]
    target, predictions = _encode_for_metric(state, test)
    roles = replace(state.roles, target=None)
    constraints = build_constraints(test.frame, roles, None, test.unit_codes)
    blocks = assign_independent_blocks(constraints)
    is_temporal = constraints.split_type == "time"
    interval = compute_holdout_interval(metric, target, predictions, blocks, is_temporal)
    row_count = test.frame.height
    if interval is None:
        title = metric.display_name
        if not np.isfinite(outputs).all():
            raise InputError("test-predictions-not-finite", metric=title, row_count=row_count)
        raise InputError("test-metric-undefined", metric=title, row_count=row_count)

    value, low, high = interval
    notes = list(record["split"]["history"]["notes"])
    shortage = _find_shortage(record, constraints, target, int(blocks.max()) + 1, high - low)
    if shortage:
        notes.insert(0, Message("test-set-too-small", reason=shortage))
    return HeldOutScore(
        metric=metric.name,
        value=value,
        low=low,
        high=high,
        rows=row_count,
        looks=1,
        first=None,
        too_small=shortage is not None,
        notes=notes,
        **_summarize_test_scores(state, test, target, blocks, is_temporal),
    )


def _summarize_test_scores(
    state: StudyState,
    test: HoldoutPredictions,
    target: TargetValues,
    block_ids: IntArray,
    is_temporal: bool,
) -> ScoreSummary:
    metric = METRICS[state.record["metric"]]
    if test.class_scores is None:
        return summarize_scores(metric, target, test.predictions, block_ids, in_time=is_temporal)
    model = state.get_model()
    classes = np.union1d(model.classes_, test.frame[state.record["target"]].to_numpy())
    return summarize_scores(
        metric,
        target,
        expand_to_all_classes(test.class_scores, model.classes_, classes),
        block_ids,
        predicted_codes=np.searchsorted(classes, test.predictions),
        classes=classes,
        has_probabilities=hasattr(model, "predict_proba"),
        in_time=is_temporal,
    )


def _find_shortage(
    record: StudyRecord,
    constraints: SplitConstraints,
    target: TargetValues,
    block_count: int,
    interval_width: float,
) -> Message | None:
    """Return why the test set is too small to be informative, if it is."""
    if constraints.row_count < _MIN_TEST_ROWS:
        return Message("test-set-few-rows", row_count=constraints.row_count)
    if block_count < _MIN_TEST_BLOCKS:
        units = None if constraints.split_type == "time" else constraints.describe_units()
        return Message("test-set-few-blocks", block_count=block_count, units=units)
    if record["classes"]:
        minority_count = int(np.bincount(target.y, minlength=len(record["classes"])).min())
        if minority_count < _MIN_TEST_ROWS_PER_CLASS:
            return Message("test-set-rare-class", row_count=minority_count)
    # The model clearly beat the baseline in validation, but the test cannot confirm that.
    baseline, estimate = record["baseline"], record["estimate"]
    differs_from_baseline = not estimate["low"] <= baseline <= estimate["high"]
    if differs_from_baseline and interval_width > 2 * abs(estimate["value"] - baseline):
        return Message("test-set-wide-interval")
    return None


def _encode_for_metric(
    state: StudyState, test: HoldoutPredictions
) -> tuple[TargetValues, np.ndarray]:
    """Return the target and the predictions in the form that the study's metric takes."""
    record = state.record
    y = test.frame[record["target"]].to_numpy()
    sample_weight = get_sample_weight(test.frame, state.roles)
    if test.class_scores is None:
        return TargetValues.from_arrays(y, sample_weight), test.predictions
    # The test rows can have a class that the training rows lack.
    model_classes = state.get_model().classes_
    classes = np.union1d(model_classes, y)
    positive_class = None
    if record["positive"] is not None:
        positive_class = classes.tolist().index(record["positive"])
    target = TargetValues.from_arrays(np.searchsorted(classes, y), sample_weight, positive_class)
    if METRICS[record["metric"]].prediction_type == "labels":
        return target, np.searchsorted(classes, test.predictions)
    return target, expand_to_all_classes(test.class_scores, model_classes, classes)
