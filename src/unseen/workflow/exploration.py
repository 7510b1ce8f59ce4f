"""Loads two columns for the explorer, from the development rows only."""

from typing import Any

import numpy as np

from unseen._typing import FloatArray
from unseen.data import Table
from unseen.data.numeric import convert_to_floats
from unseen.data.scatter import ScatterData
from unseen.data.splitting.incremental_split import DEVELOPMENT, TEST
from unseen.exceptions import DecisionNeeded, InputError
from unseen.messages import Message
from unseen.messages.formatting import describe_split
from unseen.workflow.config import SelectionConfig
from unseen.workflow.holdout import split_holdout
from unseen.workflow.inputs.loading import LoadedTable, load_input
from unseen.workflow.inputs.row_structure import resolve_constraints
from unseen.workflow.inputs.target import prepare_target

_MIN_ROWS = 3


def load_development_scatter(data: Any, x: str | int, config: SelectionConfig) -> ScatterData:
    """Return column `x` and the target for the development rows.

    The split is registered, so no later run can use the displayed rows as test rows.

    Parameters
    ----------
    data : path, data frame or array
    x : str or int
        The name or index of a numeric column.
    config : SelectionConfig

    Returns
    -------
    ScatterData
    """
    table = load_input(data, config)
    if str(x) in map(str, config.drop):
        raise InputError("column-roles-conflict", column=str(x), first="x", second="drop")
    x_name = Table(table.frame).find_column(x)
    y_name = str(table.roles.target)
    if x_name == y_name:
        raise InputError("explore-x-is-target", column=x_name)
    _check_numeric(table, x_name, option="x")
    _check_numeric(table, y_name, option="target")

    # These are the steps of `select`, on all columns, so they give the same test rows.
    task = prepare_target(table, config, [])
    constraints = resolve_constraints(table, task, config)
    x_values = convert_to_floats(table.frame[x_name])
    y_values = convert_to_floats(table.frame[y_name])
    with split_holdout(table, constraints, config) as holdout:
        if holdout.released_count:
            raise DecisionNeeded("explore-would-release-rows", row_count=holdout.released_count)
        is_development = holdout.subsets == DEVELOPMENT
        row_indices = np.flatnonzero(is_development & np.isfinite(x_values))
        _check_varying(x_values[row_indices], x_name)
        _check_varying(y_values[row_indices], y_name)

    notes: list[str] = [
        Message("explore-row-counts", input_count=table.input_row_count, row_count=len(row_indices))
    ]
    if test_count := int(np.sum(holdout.subsets == TEST)):
        notes.append(Message("explore-test-rows-hidden", row_count=test_count))
    if missing_count := int(is_development.sum()) - len(row_indices):
        notes.append(Message("explore-missing-x", column=x_name, row_count=missing_count))
    split = {"kind": constraints.split_type, "group": table.roles.group, "time": table.roles.time}
    notes.append(Message("explore-split", description=describe_split(split)))
    return ScatterData(
        table.name,
        x_name,
        y_name,
        x_values[row_indices],
        y_values[row_indices],
        constraints.take_rows(row_indices),
        config.seed,
        [*notes, *holdout.history["notes"]],
    )


def _check_numeric(table: LoadedTable, name: str, option: str) -> None:
    values = table.frame[name].drop_nulls()
    if values.len() and table.schema[name] == "number":
        return
    raise InputError(
        "explore-column-not-numeric",
        column=name,
        option=option,
        example=str(values[0]) if values.len() else None,
        numeric_columns=[
            column.name for column in table.frame if column.dtype.is_numeric() and column.count()
        ],
    )


def _check_varying(values: FloatArray, name: str) -> None:
    if len(values) < _MIN_ROWS:
        raise InputError(
            "explore-too-few-rows", column=name, row_count=len(values), minimum=_MIN_ROWS
        )
    if not np.ptp(values):
        raise InputError("explore-column-constant", column=name, value=float(values[0]))
