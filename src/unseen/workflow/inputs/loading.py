"""Loads the user's input into one typed frame in which every column has a role."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from unseen._typing import BoolArray, IntArray
from unseen.data import ColumnType, ParsingMetadata, Table, read_table
from unseen.data.readers.frames import extract_index_columns
from unseen.exceptions import InputError
from unseen.results import Finding
from unseen.workflow.config import ROLE_NAMES, SelectionConfig
from unseen.workflow.inputs.reading import (
    append_test_table,
    build_prediction_metadata,
    describe_column_types,
    find_equal_rows,
    is_integer_categorical,
    read_main_table,
    use_index_as_id,
)

_MAX_EXAMPLE_VALUES = 8
_MAX_TYPE_CHECKED_VALUES = 100


@dataclass
class ColumnRoles:
    """The name of the column in each role, and the time gap between subsets."""

    features: list[str]
    target: str | None = None
    group: str | None = None
    time: str | None = None
    id: str | None = None
    weight: str | None = None
    gap: float = 0

    @property
    def columns(self) -> list[str]:
        """Every column in use, in the order of its priority as a sort key for the rows."""
        names = [self.target, self.group, self.time, *self.features, self.weight, self.id]
        return [name for name in dict.fromkeys(names) if name is not None]


@dataclass(kw_only=True)
class LoadedTable:
    """The input table. The steps before a search drop and reorder its rows in place.

    Attributes
    ----------
    name : str
    frame : polars.DataFrame
        The columns that have a role.
    schema : dict
        The type of each column.
    roles : ColumnRoles
    kept_columns : set of str
        The columns that stay features whatever the leakage checks find.
    array_columns : list of str
        The column names to assume for a plain array of new rows.
    input_row_count : int
    input_indices : ndarray of shape (n_rows,)
        The index of each row in the input. The rows of a separate test table come last.
    given_test_mask : ndarray of shape (n_rows,) or None
        The test rows, if the user specified them.
    notes : list of str
    parsing_metadata : ParsingMetadata
    dropped_columns : dict
        The columns that are not in use, with their rows in input order.
    has_integer_categories : bool
        Whether the target was a pandas Categorical of integers.
    findings : list of Finding
    """

    name: str
    frame: pl.DataFrame
    schema: dict[str, ColumnType]
    roles: ColumnRoles
    kept_columns: set[str]
    array_columns: list[str]
    input_row_count: int
    input_indices: IntArray
    given_test_mask: BoolArray | None
    notes: list[str]
    parsing_metadata: ParsingMetadata
    dropped_columns: dict[str, pl.Series]
    has_integer_categories: bool = False
    findings: list[Finding] = field(default_factory=list)

    @property
    def target_column(self) -> pl.Series:
        return self.frame[str(self.roles.target)]

    def keep_rows(self, row_indices: IntArray) -> None:
        """Keep only the given rows, in the given order."""
        self.frame = take_frame_rows(self.frame, row_indices)
        self.input_indices = self.input_indices[row_indices]
        if self.given_test_mask is not None:
            self.given_test_mask = self.given_test_mask[row_indices]

    def drop_rows(self, mask: BoolArray) -> int:
        """Drop the rows in `mask`, and return their count."""
        row_count = int(mask.sum())
        if row_count:
            self.keep_rows(np.flatnonzero(~mask))
        return row_count

    def select_used_columns(self) -> pl.DataFrame:
        """Return the columns that still have a role."""
        return _select_columns(self.frame, self.roles.columns)


def take_frame_rows(frame: pl.DataFrame, row_indices: IntArray) -> pl.DataFrame:
    """Return the given rows of `frame`."""
    return frame[pl.Series(row_indices)]


def load_input(data: Any, config: SelectionConfig) -> LoadedTable:
    """Read `data`, and assign the column roles that `config` declares.

    Parameters
    ----------
    data : path, data frame, array or Table
    config : SelectionConfig

    Returns
    -------
    LoadedTable
    """
    config = use_index_as_id(data, config)
    table = data if isinstance(data, Table) else read_main_table(data, config)
    if not table.frame.height:
        raise InputError("input-has-no-rows")
    frame, schema, role_columns = _resolve_role_columns(table, config)
    dropped = {table.find_column(name) for name in config.drop}
    kept = {table.find_column(name) for name in config.keep}
    _check_role_conflicts(role_columns, dropped, kept)
    given_test_mask = None
    if config.test_where is not None:
        test_column, given_test_mask = _evaluate_test_condition(table, config.test_where)
        dropped |= {test_column} - kept

    # A model can follow a trend in time, but a group or an ID says nothing about a new one.
    non_features = {name for role, name in role_columns.items() if role != "time"}
    non_features = (non_features - kept) | dropped
    features = [name for name in table.frame.columns if name not in non_features]
    roles = ColumnRoles(features, **role_columns, gap=config.gap)
    frame = _select_columns(frame, roles.columns)
    parsing_metadata = build_prediction_metadata(table, roles.target)
    dropped_columns = {}
    if config.test is None:
        dropped_columns = {name: table.frame[name] for name in sorted(dropped - {*frame.columns})}
    else:
        frame, given_test_mask = append_test_table(frame, schema, parsing_metadata, config)

    non_array_columns = {roles.target} | (extract_index_columns(data).keys() - set(features))
    return LoadedTable(
        name=table.name,
        frame=frame,
        schema=schema,
        roles=roles,
        kept_columns=kept,
        array_columns=[name for name in table.frame.columns if name not in non_array_columns],
        input_row_count=frame.height,
        input_indices=np.arange(frame.height),
        given_test_mask=given_test_mask,
        notes=[*table.notes, describe_column_types(schema, roles.columns)],
        parsing_metadata=parsing_metadata,
        dropped_columns=dropped_columns,
        has_integer_categories=is_integer_categorical(data, config.target, roles.target),
    )


def _select_columns(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    # By series, because polars would read a name such as "*" or "^a$" as a pattern.
    return frame.select(frame[name] for name in names)


def _resolve_role_columns(
    table: Table, config: SelectionConfig
) -> tuple[pl.DataFrame, dict[str, ColumnType], dict[str, str]]:
    """Return the frame and schema, extended by roles given as arrays, and each role's column."""
    frame = table.frame
    schema = dict(table.schema)
    role_columns = {}
    for role in ROLE_NAMES:
        value = getattr(config, role)
        if isinstance(value, str | int | np.integer):
            role_columns[role] = table.find_column(value if isinstance(value, str) else int(value))
        elif value is not None:
            column, column_type = _read_role_array(value, role, frame)
            frame = frame.with_columns(column)
            schema[column.name] = column_type
            role_columns[role] = column.name
    return frame, schema, role_columns


def _read_role_array(values: Any, role: str, frame: pl.DataFrame) -> tuple[pl.Series, ColumnType]:
    """Return `values` as a column of `frame` if it has an equal one, or else under a new name."""
    may_be_text = np.asarray(values[:1] if hasattr(values, "shape") else values).dtype.kind in "OU"
    table = read_table(values)
    if table.frame.shape != (frame.height, 1):
        raise InputError(
            "role-array-shape",
            role=role,
            row_count=table.frame.height,
            column_count=table.frame.width,
            expected_row_count=frame.height,
        )
    (read_name,) = table.frame.columns
    if may_be_text and role == "target":
        first_values = np.ravel(values)[:_MAX_TYPE_CHECKED_VALUES]
        if all(isinstance(value, str) for value in first_values):
            table = read_table(values, schema={read_name: "category"})
    column = table.frame[read_name]
    column_type = table.schema[read_name]
    name = getattr(values, "name", None)
    if name in frame.columns and frame[name].equals(column):
        return frame[name], column_type
    if not (isinstance(name, str) and name):
        name = "y" if role == "target" else role
    while name in frame.columns:
        name += "_"
    return column.alias(name), column_type


def _check_role_conflicts(role_columns: dict[str, str], dropped: set[str], kept: set[str]) -> None:
    """The target can have no other role, and no column can be both dropped and kept."""
    uses = list(role_columns.items())
    uses += [("drop", name) for name in dropped]
    uses += [("keep", name) for name in kept]
    for index, (first, name) in enumerate(uses):
        for second, other_name in uses[index + 1 :]:
            if name == other_name and (first == "target" or (first, second) == ("drop", "keep")):
                raise InputError("column-roles-conflict", column=name, first=first, second=second)


def _evaluate_test_condition(table: Table, condition: str) -> tuple[str, BoolArray]:
    """Return the column that a COLUMN=VALUE condition names, and the mask of matching rows."""
    name, separator, value = str(condition).partition("=")
    if not separator:
        raise InputError("test-where-syntax", value=str(condition))
    name = table.find_column(name)
    value = value.strip()
    mask = find_equal_rows(table, name, value)
    if mask.all() or not mask.any():
        examples = table.frame[name].unique().sort().head(_MAX_EXAMPLE_VALUES)
        raise InputError(
            "test-where-does-not-split",
            column=name,
            value=value,
            matches_all=bool(mask.any()),
            examples=list(map(str, examples)),
        )
    return name, mask
