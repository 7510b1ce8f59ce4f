"""The target column, the task and the metric."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from unseen.data.numeric import convert_to_floats
from unseen.evaluation.metrics import METRICS, Metric
from unseen.evaluation.metrics.catalog import NON_NEGATIVE_TARGET_METRICS
from unseen.exceptions import InputError
from unseen.messages import Message
from unseen.results import Task
from unseen.search.families import ModelFamily, UserEstimatorFamily
from unseen.workflow.config import SelectionConfig
from unseen.workflow.inputs.loading import LoadedTable

MAX_CLASSES = 200
_MAX_INTEGER_CODED_CLASSES = 10
_MIN_ROWS_PER_INTEGER_CODED_CLASS = 5


@dataclass(frozen=True)
class TaskSpec:
    """How predictions are scored."""

    metric: Metric
    positive_label: Any
    """The positive class, or None for regression and for a mean over classes."""


def prepare_target(
    table: LoadedTable, config: SelectionConfig, requested_families: list[ModelFamily]
) -> Task:
    """Drop the rows with no target, cast the target for its task, and return the task."""
    name = str(table.roles.target)
    if table.target_column.null_count() == table.frame.height:
        raise InputError("target-all-missing", column=name)
    if row_count := table.drop_rows(table.target_column.is_null().to_numpy()):
        table.notes.append(Message("missing-target-rows-dropped", column=name, row_count=row_count))
    column = table.target_column
    if column.n_unique() == 1:
        raise InputError("target-constant", column=name, value=str(column[0]))
    if column.dtype.is_temporal():
        raise InputError("target-is-date", column=name)
    task, reason = _choose_task(column, config, requested_families)
    if reason:
        table.notes.append(Message("task-inferred", task=task, reason=reason))
    if table.has_integer_categories:
        column = column.cast(pl.Int64)
        table.schema[name] = "number"
    if task == "regression" and column.dtype == pl.String:
        raise InputError("regression-target-is-text", column=name, value=column[0])
    column = column.cast(pl.Float64) if task == "regression" else _cast_class_labels(column)
    if task == "regression" and config.metric in NON_NEGATIVE_TARGET_METRICS and (column < 0).any():
        raise InputError(
            "metric-needs-non-negative-target",
            metric=config.metric,
            column=name,
            value=column.min(),
        )
    table.frame = table.frame.with_columns(column)
    return task


def infer_task(column: pl.Series) -> tuple[Task, Message]:
    """Return the task that the values of the target `column` suggest, and the reason."""
    if not column.dtype.is_numeric():
        return "classification", Message("task-reason-categorical", column=column.name)
    values = column.drop_nulls().unique().sort()
    count = len(values)
    if count == 2:
        return "classification", Message("task-reason-binary", column=column.name)
    max_count = min(_MAX_INTEGER_CODED_CLASSES, len(column) / _MIN_ROWS_PER_INTEGER_CODED_CLASS)
    if count <= max_count and values.to_list() in (list(range(count)), list(range(1, count + 1))):
        reason = Message("task-reason-class-codes", column=column.name, class_count=count)
        return "classification", reason
    return "regression", Message("task-reason-numeric", column=column.name)


def encode_classes(column: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and the index of each row's class."""
    classes = np.array(column.unique().sort().to_list())
    _, codes = np.unique(convert_to_floats(column), return_inverse=True)
    return classes, codes


def resolve_task_spec(
    task: Task,
    target: pl.Series,
    config: SelectionConfig,
    requested_families: list[ModelFamily],
    notes: list[str],
) -> TaskSpec:
    """Choose the metric and the positive class, and append a note on each default to `notes`."""
    metric = _resolve_metric(task, config.metric, requested_families, notes)
    positive_label = None
    if task == "classification":
        positive_label = _resolve_positive_label(target, config.positive)
    if metric.name in ("auc", "average_precision", "f1") and config.positive is None:
        title = metric.display_name
        if positive_label is None:
            notes.append(Message("metric-averaged-over-classes", metric=title))
        else:
            notes.append(Message("positive-class-default", metric=title, label=str(positive_label)))
    return TaskSpec(metric, positive_label)


def _resolve_metric(
    task: Task, name: str | None, requested_families: list[ModelFamily], notes: list[str]
) -> Metric:
    label_only_models = [
        family.name
        for family in requested_families
        if isinstance(family, UserEstimatorFamily) and not family.has_predict_proba
    ]
    if name is None:
        if task == "classification" and label_only_models:
            metric = METRICS["accuracy"]
            note = Message("metric-default-without-probabilities", model=label_only_models[0])
        else:
            metric = METRICS["rmse" if task == "regression" else "log_loss"]
            note = Message("metric-default", metric=metric.display_name, task=task)
        notes.append(note)
        return metric
    metric = METRICS[name]
    if metric.task != task:
        choices = [other.name for other in METRICS.values() if other.task == task]
        raise InputError("metric-task-mismatch", metric=name, task=task, choices=choices)
    if label_only_models and metric.prediction_type == "probabilities":
        raise InputError("metric-needs-probabilities", model=label_only_models[0])
    return metric


def _choose_task(
    column: pl.Series, config: SelectionConfig, requested_families: list[ModelFamily]
) -> tuple[Task, Message | None]:
    """For a numeric target, the metric or the requested models override the inferred task."""
    if config.task:
        return config.task, None
    task, reason = infer_task(column)
    if not column.dtype.is_numeric():
        return task, reason
    if config.metric:
        metric_task = METRICS[config.metric].task
        if metric_task != task:
            reason = Message("task-reason-metric", metric=config.metric)
        return metric_task, reason
    for family in requested_families:
        family_task = family.tags.tasks[0]
        suits_all = all(family_task in other.tags.tasks for other in requested_families)
        if task not in family.tags.tasks and suits_all:
            return family_task, Message("task-reason-model", model=family.name)
    return task, reason


def _cast_class_labels(column: pl.Series) -> pl.Series:
    """Cast to a type that every classifier accepts, and validate the class counts."""
    if column.dtype.is_float():
        column = column.cast(pl.Int64 if (column % 1 == 0).all() else pl.String)
    counts = column.rename("class").value_counts().sort("count", "class")
    if counts.height > MAX_CLASSES:
        raise InputError(
            "target-class-limit", column=column.name, class_count=counts.height, limit=MAX_CLASSES
        )
    if counts[0, "count"] == 1:
        label = str(counts[0, "class"])
        raise InputError("target-singleton-class", column=column.name, label=label)
    return column


def _resolve_positive_label(target: pl.Series, requested: Any) -> Any:
    """Match `requested` to a class. The default for a binary target is its minority class."""
    counts = target.rename("class").value_counts().sort("count", "class", descending=[False, True])
    classes = counts["class"].to_list()
    if requested is None:
        return classes[0] if len(classes) == 2 else None
    for label in classes:
        if label == requested or str(label) == str(requested):
            return label
    matches = [label for label in classes if str(label).lower() == str(requested).lower()]
    if len(matches) != 1:
        raise InputError(
            "positive-class-unknown",
            column=target.name,
            value=str(requested),
            classes=list(map(str, sorted(classes))),
        )
    return matches[0]
