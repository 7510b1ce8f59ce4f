"""Sample weights, and the `Dataset` of the development rows."""

import numpy as np
import polars as pl

from unseen._typing import FloatArray
from unseen.data.splitting import SplitConstraints
from unseen.estimators import Columns
from unseen.estimators.preprocessing.text import is_free_text
from unseen.evaluation.dataset import Dataset
from unseen.exceptions import InputError
from unseen.messages import Message
from unseen.workflow.inputs.loading import ColumnRoles, LoadedTable
from unseen.workflow.inputs.target import TaskSpec, encode_classes

_MIN_UNIQUE_FRACTION = 0.95


def prepare_weights(table: LoadedTable) -> None:
    """Validate the weight column, and drop the rows with a weight of 0."""
    name = table.roles.weight
    if name is None:
        return
    column = table.frame[name]
    is_invalid = (column < 0).fill_null(True) if column.dtype.is_numeric() else column.is_not_null()
    if is_invalid.any() or not column.sum():
        row_index = int(is_invalid.arg_max() or 0)
        value = column[row_index]
        raise InputError(
            "weight-invalid",
            column=name,
            value=value if value is None or column.dtype.is_numeric() else str(value),
            row_number=int(table.input_indices[row_index]) + 1,
        )
    if row_count := table.drop_rows((column == 0).to_numpy()):
        table.notes.append(Message("zero-weight-rows-dropped", row_count=row_count))


def get_sample_weight(frame: pl.DataFrame, roles: ColumnRoles) -> FloatArray | None:
    """Return the weight column of `frame` as an array, or None if there is none."""
    return frame[roles.weight].to_numpy().astype(np.float64) if roles.weight else None


def drop_free_text_features(table: LoadedTable, frame: pl.DataFrame) -> None:
    """Remove the columns of mostly unique documents from the features, unless they are kept."""
    text_features = [
        name
        for name in table.roles.features
        if name not in table.kept_columns and is_free_text(frame[name])
        if frame[name].n_unique() >= _MIN_UNIQUE_FRACTION * frame[name].count()
    ]
    if text_features:
        table.roles.features = [name for name in table.roles.features if name not in text_features]
        table.notes.append(Message("text-features-dropped", columns=text_features))


def build_development_dataset(
    frame: pl.DataFrame, constraints: SplitConstraints, table: LoadedTable, task_spec: TaskSpec
) -> Dataset:
    """Build the dataset that candidates are validated on, without constant features.

    Parameters
    ----------
    frame : polars.DataFrame
        The development rows of `table`.
    constraints : SplitConstraints
        Of the same rows.
    table : LoadedTable
        Gives the roles and the schema, and receives a note on dropped features.
    task_spec : TaskSpec

    Returns
    -------
    Dataset
    """
    roles = table.roles
    target = frame[str(roles.target)]
    if target.n_unique() == 1:
        raise InputError("development-target-constant", column=target.name, value=str(target[0]))
    constant_features = [name for name in roles.features if _is_constant(frame[name])]
    if constant_features:
        table.notes.append(Message("constant-features-dropped", columns=constant_features))
    excluded = set(constant_features)
    schema = {name: table.schema[name] for name in roles.features if name not in excluded}
    array_columns = None if list(schema) == table.array_columns else table.array_columns
    return build_dataset(
        frame,
        Columns(schema, array_columns),
        roles,
        constraints,
        is_classification=task_spec.metric.task == "classification",
        positive_label=task_spec.positive_label,
    )


def build_dataset(
    frame: pl.DataFrame,
    columns: Columns,
    roles: ColumnRoles,
    constraints: SplitConstraints,
    *,
    is_classification: bool,
    positive_label: object,
) -> Dataset:
    """Build a dataset of the features that `columns` selects, with the target encoded."""
    target = frame[str(roles.target)]
    classes, y = encode_classes(target) if is_classification else (None, target.to_numpy())
    positive_class = None
    if classes is not None and positive_label is not None:
        positive_class = classes.tolist().index(positive_label)
    return Dataset(
        frame=frame,
        columns=columns,
        y=y,
        sample_weight=get_sample_weight(frame, roles),
        classes=classes,
        positive_class=positive_class,
        constraints=constraints,
    )


def _is_constant(column: pl.Series) -> bool:
    """A single value among missing values still distinguishes two sets of rows."""
    if column.null_count():
        return column.null_count() == len(column)
    return bool(column.min() == column.max())
