"""Compares the selected models of several studies on the rows that all of them validated."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from unseen.data.splitting import assign_independent_blocks
from unseen.data.splitting.ordering import renumber_by_appearance
from unseen.estimators import Thresholded
from unseen.estimators.postprocessing import apply_thresholds
from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.metrics import METRICS, Metric, TargetValues
from unseen.evaluation.paired_difference import compute_paired_difference
from unseen.exceptions import InputError
from unseen.messages import Message
from unseen.messages.formatting import describe_split, format_model_name
from unseen.workflow.analysis.out_of_fold import OutOfFoldRows
from unseen.workflow.state import StudyState

_MIN_SHARED_ROWS = 5
_SPLIT_KEYS = ("kind", "group", "time")


def compare_states(states: Mapping[str, StudyState], metric_name: str | None) -> dict[str, Any]:
    """Return the record of a comparison of `states`, by name, with the first as the reference."""
    reference_name, *other_names = states
    metric = _resolve_metric(states[reference_name], metric_name)
    validated = {name: OutOfFoldRows.from_state(state) for name, state in states.items()}
    shared = _take_shared_rows(validated)
    reference = shared[reference_name]
    for name in other_names:
        if reason := _find_mismatch(reference, shared[name]):
            raise InputError("compare-unpaired", first=reference_name, second=name, reason=reason)

    row_count = len(reference.indices)
    notes = []
    if any(len(rows.indices) > row_count for rows in validated.values()):
        notes.append(Message("compare-rows-omitted", row_count=row_count))
    if any(not np.array_equal(rows.fold_labels, reference.fold_labels) for rows in shared.values()):
        notes.append(Message("compare-folds-differ"))
    block_ids = assign_independent_blocks(reference.constraints)
    in_time = reference.constraints.split_type == "time"
    if not np.ptp(block_ids):  # One block has no variance, so each row becomes a block.
        block_ids = np.arange(row_count)
        in_time = False
        notes.append(Message("single-validation-block"))

    losses = {
        name: BlockLosses.from_row_losses(
            _compute_row_losses(name, rows, metric), rows.sample_weight, block_ids
        )
        for name, rows in shared.items()
    }
    differences = {
        name: compute_paired_difference(metric, losses[name], losses[reference_name], in_time)
        for name in other_names
    }
    record = reference.state.record
    return {
        "target": record["target"],
        "metric": metric.name,
        "rows": row_count,
        "split": {key: value for key, value in record["split"].items() if key in _SPLIT_KEYS},
        "reference": reference_name,
        "studies": [_describe_study(name, states[name], metric, losses[name]) for name in states],
        "comparisons": [{"name": name, **value._asdict()} for name, value in differences.items()],
        "notes": notes,
    }


def _resolve_metric(state: StudyState, metric_name: str | None) -> Metric:
    choices = [name for name, metric in METRICS.items() if metric.task == state.record["task"]]
    if metric_name is not None and metric_name not in choices:
        raise InputError("compare-metric-invalid", metric=str(metric_name), choices=choices)
    return METRICS[metric_name or state.record["metric"]]


def _take_shared_rows(validated: Mapping[str, OutOfFoldRows]) -> dict[str, OutOfFoldRows]:
    """Restrict each study to the input rows that all have validated, in the order of the input."""
    shared_indices = reduce(np.intersect1d, (rows.input_indices for rows in validated.values()))
    if len(shared_indices) < _MIN_SHARED_ROWS:
        raise InputError(
            "compare-too-few-rows", row_count=len(shared_indices), minimum=_MIN_SHARED_ROWS
        )
    shared = {}
    for name, rows in validated.items():
        _, row_indices, _ = np.intersect1d(rows.input_indices, shared_indices, return_indices=True)
        shared[name] = rows.take_rows(row_indices)
    return shared


def _find_mismatch(first: OutOfFoldRows, second: OutOfFoldRows) -> Message | None:
    """Return the reason why the losses of two studies cannot be paired, if there is one."""
    first_record, second_record = first.state.record, second.state.record
    if first_record["task"] != second_record["task"]:
        return Message("compare-tasks", first=first_record["task"], second=second_record["task"])
    has_same_target = np.array_equal(first.labels, second.labels)
    if not has_same_target and first_record["target"] != second_record["target"]:
        return Message(
            "compare-targets", first=first_record["target"], second=second_record["target"]
        )
    if not has_same_target or not _has_matching_features(first, second):
        return Message("compare-rows")
    if first_record["classes"] != second_record["classes"]:
        return Message("compare-classes")
    if not np.allclose(first.sample_weight, second.sample_weight, atol=0):
        return Message("compare-weights")
    if not _has_same_structure(first, second):
        return Message(
            "compare-splits",
            first=describe_split(first_record["split"]),
            second=describe_split(second_record["split"]),
        )
    return None


def _has_matching_features(first: OutOfFoldRows, second: OutOfFoldRows) -> bool:
    """Unrelated tables that are sorted by class can have equal labels, so a column must agree."""
    if first.state.record["task"] == "regression":
        return True
    names = set(first.state.roles.features) & set(second.state.roles.features)
    return not names or any(first.frame[name].equals(second.frame[name]) for name in names)


def _has_same_structure(first: OutOfFoldRows, second: OutOfFoldRows) -> bool:
    """Return whether both studies have the same groups, time order and gap."""
    left, right = first.constraints, second.constraints
    if (left.split_type, left.gap) != (right.split_type, right.gap):
        return False
    if left.groups is not None and right.groups is not None:
        left_codes = renumber_by_appearance(left.groups)
        if not np.array_equal(left_codes, renumber_by_appearance(right.groups)):
            return False
    if left.timestamps is None or right.timestamps is None:
        return True
    return np.array_equal(left.timestamps, right.timestamps)


def _compute_row_losses(name: str, rows: OutOfFoldRows, metric: Metric) -> np.ndarray:
    record = rows.state.record
    y, positive_class = rows.labels, None
    if classes := record["classes"]:
        y = np.array([classes.index(label) for label in y.tolist()])
        positive_class = None if record["positive"] is None else classes.index(record["positive"])
    # AUC is averaged over folds, except for leave-one-out, whose folds may hold a single class.
    fold_labels = (
        np.zeros_like(rows.indices) if rows.state.folds.scheme == "loo" else rows.fold_labels
    )
    order = np.argsort(fold_labels, kind="stable")
    _, fold_sizes = np.unique(fold_labels, return_counts=True)
    target = TargetValues.from_arrays(y[order], rows.sample_weight[order], positive_class)
    predictions = _convert_predictions(name, rows, metric)[order]
    row_losses = np.empty(len(order))
    with np.errstate(all="ignore"):
        row_losses[order] = metric.compute_row_losses(
            target.with_fold_sizes(fold_sizes.tolist()), predictions[None]
        )[0]
    if not np.isfinite(row_losses).all():
        raise InputError("compare-metric-undefined", metric=metric.name, name=name)
    return row_losses


def _convert_predictions(name: str, rows: OutOfFoldRows, metric: Metric) -> np.ndarray:
    """Return the out-of-fold predictions in the form that `metric` requires."""
    pipeline = rows.state.unfitted_pipeline
    if metric.task == "regression":
        return rows.predictions[:, 0]
    if metric.prediction_type == "labels":
        is_thresholded = isinstance(pipeline[-1], Thresholded)
        thresholds = np.array(pipeline[-1].thresholds if is_thresholded else 1.0)
        return apply_thresholds(rows.predictions, thresholds)
    if metric.prediction_type == "probabilities" and not hasattr(pipeline, "predict_proba"):
        raise InputError("compare-metric-undefined", metric=metric.name, name=name)
    return rows.predictions


def _describe_study(
    name: str, state: StudyState, metric: Metric, losses: BlockLosses
) -> dict[str, Any]:
    selected = state.record["chosen"]
    return {
        "name": name,
        "model": format_model_name(selected["family"], selected["params"]),
        "validation": float(metric.convert_to_score(max(float(losses.means), 0))),
    }
