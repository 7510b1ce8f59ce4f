"""Reads the input tables, taking the role of each named column into account."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from unseen._typing import BoolArray
from unseen.data import ColumnType, ParsingMetadata, Table, read_table
from unseen.data.categories import match_categories, parse_booleans
from unseen.data.column_names import normalize_column_name, sanitize_text
from unseen.data.readers.frames import extract_index_columns, extract_named_columns, is_pandas
from unseen.data.schema.casting import cast_to_text
from unseen.data.table import TypeHints
from unseen.exceptions import InputError
from unseen.messages import Message
from unseen.workflow.config import ROLE_NAMES, SelectionConfig


def read_main_table(data: Any, config: SelectionConfig) -> Table:
    """Read `data`, including the levels of a pandas index that `config` names."""
    return read_table(
        data,
        config.read_options,
        identifier_columns=list_identifier_columns(config),
        index_columns=_list_named_columns(config),
        type_hints=get_type_hints(config),
    )


def get_type_hints(config: SelectionConfig) -> TypeHints:
    """Return what `config` states about the types of columns."""
    return TypeHints(config.types, config.time if isinstance(config.time, str) else None)


def use_index_as_id(data: Any, config: SelectionConfig) -> SelectionConfig:
    """Return `config` with an unused level of a pandas index as the ID, if it has no ID.

    An index is not a feature, but it can reveal groups or a time order.
    """
    if config.id is not None:
        return config
    test_index_columns = extract_index_columns(data if config.test is None else config.test)
    named_columns = _list_named_columns(config)
    for name in extract_index_columns(data):
        if name in test_index_columns and name not in named_columns:
            return replace(config, id=name)
    return config


def is_integer_categorical(data: Any, target: Any, target_name: str | None) -> bool:
    """Return whether the target is a pandas Categorical of integers.

    Such a column is read as text, but its predictions must be integers.
    """
    if is_pandas(data) and isinstance(target, str | Integral):
        target = (extract_named_columns(data) or {}).get(str(target_name))
    categories = getattr(getattr(target, "dtype", None), "categories", None)
    if categories is None or categories.dtype.kind not in "iuf":
        return False
    return bool((categories % 1 == 0).all())


def describe_column_types(schema: Mapping[str, ColumnType], used_columns: list[str]) -> Message:
    """Return the note that lists `used_columns` by inferred type."""
    used = set(used_columns)

    def list_columns(column_type: ColumnType) -> list[str]:
        names = (name for name in schema if schema[name] == column_type and name in used)
        return list(map(sanitize_text, names))

    return Message(
        "column-types",
        numbers=list_columns("number"),
        categories=list_columns("category"),
        dates=list_columns("date"),
    )


def build_prediction_metadata(table: Table, target: str | None) -> ParsingMetadata:
    """Return the metadata for parsing new rows, which may or may not have the target column."""
    metadata = table.parsing_metadata.copy()
    if "layouts" in metadata:
        names = table.frame.columns
        metadata["layouts"] = [names, [name for name in names if name != target]]
    return metadata


def append_test_table(
    frame: pl.DataFrame,
    schema: Mapping[str, ColumnType],
    parsing_metadata: ParsingMetadata,
    config: SelectionConfig,
) -> tuple[pl.DataFrame, BoolArray]:
    """Append the rows of `config.test` to `frame`, and return the result and their mask."""
    # The target is the first column. An audit can compare test rows that have none.
    optional_columns = frame.columns[:1] if config.target is not None else ()
    test_frame = read_table(
        config.test,
        config.read_options,
        schema={name: schema[name] for name in frame.columns},
        optional_columns=optional_columns,
        parsing_metadata=parsing_metadata,
        identifier_columns=list_identifier_columns(config),
    ).frame
    columns = []
    for column in frame:
        test_column = test_frame.get_column(column.name, default=column.clear(test_frame.height))
        columns.append(_concatenate_columns(column, test_column))
    combined = pl.DataFrame(columns)
    return combined, np.arange(combined.height) >= frame.height


def find_equal_rows(table: Table, name: str, value: str) -> BoolArray:
    """Return the mask of rows whose column `name` equals `value`, parsed as that column was."""
    parsed = read_table(
        {name: [value]}, schema={name: table.schema[name]}, parsing_metadata=table.parsing_metadata
    )
    combined = _concatenate_columns(table.frame[name], parsed.frame[name])
    return (combined[:-1] == combined[-1:]).fill_null(False).to_numpy()


def list_identifier_columns(config: SelectionConfig) -> list[str]:
    """Return the columns whose values are at most compared for equality."""

    def select_names(*values: Any) -> list[str]:
        return [str(value) for value in values if isinstance(value, str | Integral)]

    value_columns = select_names(config.target, config.time, config.weight, *config.keep)
    normalized_names = set(map(normalize_column_name, value_columns))
    test_column = config.test_where and str(config.test_where).partition("=")[0]
    identifiers = select_names(config.group, config.id, test_column, *config.drop)
    return [name for name in identifiers if normalize_column_name(name) not in normalized_names]


def _list_named_columns(config: SelectionConfig) -> list[str]:
    role_values = [getattr(config, role) for role in ROLE_NAMES]
    return [name for name in (*role_values, *config.keep, *config.drop) if isinstance(name, str)]


def _concatenate_columns(first: pl.Series, second: pl.Series) -> pl.Series:
    """Concatenate, spelling the categories of `second` as `first` does."""
    if first.dtype == pl.Boolean:
        booleans = parse_booleans(second)
        if invalid_value := second.filter(booleans.is_null()).drop_nulls().first():
            raise InputError(
                "test-value-not-boolean",
                column=sanitize_text(first.name),
                value=sanitize_text(str(invalid_value)),
            )
        second = booleans
    elif second.dtype == pl.String:
        first = cast_to_text(first)
        second = match_categories(second, first.drop_nulls().unique().to_list())
    return pl.concat([first.to_frame(), second.to_frame()], how="vertical_relaxed").to_series()
