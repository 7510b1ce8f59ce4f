"""The entry point for reading: any supported input to a typed table."""

import os
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from unseen._typing import IntArray
from unseen.data.column_names import make_missing_columns_error, match_column_name
from unseen.data.readers import frames
from unseen.data.readers.files import get_table_name, read_file
from unseen.data.readers.raw_table import RawTable, ReadRequest
from unseen.data.schema.casting import cast_column, cast_serial_time_column
from unseen.data.schema.inference import TextColumnParser
from unseen.data.schema.parsing_metadata import (
    collect_parsing_metadata,
    merge_read_options,
    name_headerless_columns,
    requires_verbatim_text,
)
from unseen.data.table import (
    DEFAULT_OPTIONS,
    NO_TYPE_HINTS,
    ColumnType,
    ParsingMetadata,
    ReadOptions,
    Table,
    TypeHints,
)
from unseen.exceptions import InputError

_MIN_ROWS_FOR_THREADS = 100_000

type _Schema = Mapping[str, ColumnType]


def read_table(
    data: Any,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    schema: Mapping[str, ColumnType] | None = None,
    optional_columns: Collection[str] = (),
    parsing_metadata: ParsingMetadata | None = None,
    identifier_columns: Collection[str] | Literal["all"] = (),
    index_columns: Collection[str] = (),
    type_hints: TypeHints = NO_TYPE_HINTS,
    allow_no_rows: bool = False,
) -> Table:
    """Read `data` and give each column a type.

    Parameters
    ----------
    data : path, data frame, mapping of columns or array-like
    options : ReadOptions, optional
    schema : mapping, optional
        For new rows of a fitted model: read only these columns, in this order, as these types.
    optional_columns : collection of str, optional
        The columns of `schema` that are omitted if `data` lacks them.
    parsing_metadata : ParsingMetadata, optional
        How the model's training table was written.
    identifier_columns : collection of str or "all", optional
        Columns that at most identify rows. One with an invalid value is read as text.
    index_columns : collection of str, optional
        The levels of a pandas index to read. With `schema`, the levels that it names are read.
    type_hints : TypeHints, optional
    allow_no_rows : bool, default=False
        Whether a table with columns but no rows is valid.

    Returns
    -------
    Table

    Raises
    ------
    InputError
        If `data` is unreadable, ambiguous or empty, or does not match `schema`.
    """
    parsing_metadata = parsing_metadata or ParsingMetadata()
    options = merge_read_options(options, parsing_metadata)
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        table_name = get_table_name(path)
        raw_table = _read_path(
            path, options, schema or {}, optional_columns, parsing_metadata, type_hints
        )
        source_names = _match_schema(list(raw_table.columns), schema, optional_columns)
        identifiers = _match_identifiers(identifier_columns, list(raw_table.columns))
    else:
        table_name = "table"
        columns = _extract_columns(data, schema, optional_columns, index_columns)
        source_names = _match_schema(list(columns), schema, optional_columns)
        identifiers = _match_identifiers(identifier_columns, list(columns))
        if schema == {} and not columns and hasattr(data, "shape") and data.shape[0]:
            return Table(pl.DataFrame(height=data.shape[0]))
        # Other columns are not converted, so their invalid values do not matter.
        used_names = list(source_names.values()) or list(columns)[:1]
        used_columns = {name: columns[name] for name in used_names}
        raw_table = frames.build_raw_table(used_columns, identifiers)
    if not raw_table.row_count and not allow_no_rows:
        raise InputError("table-has-no-rows")
    parser = TextColumnParser(raw_table, options, parsing_metadata)
    declared_types = type_hints.resolve_types(list(source_names))
    declared_numbers = [name for name in declared_types if declared_types[name] == "number"]
    for name in [*declared_numbers, *parsing_metadata.get("lenient_numbers", ())]:
        if name in source_names:
            parser.lenient_columns.add(source_names[name])
    frame = _cast_columns(parser, source_names, schema or declared_types, identifiers)
    time_column = type_hints.time_column and match_column_name(
        type_hints.time_column, frame.columns
    )
    if time_column and time_column not in declared_types:
        frame = frame.with_columns(cast_serial_time_column(frame[time_column], raw_table))
    new_metadata = ParsingMetadata() if schema else collect_parsing_metadata(frame, parser)
    return Table(frame, table_name, tuple(raw_table.notes), new_metadata)


def take_rows(data: Any, row_indices: IntArray, options: ReadOptions = DEFAULT_OPTIONS) -> Any:
    """Return the rows at `row_indices`, in the type of `data`. A path gives a polars frame."""
    row_indices = np.asarray(row_indices, dtype=np.int64)
    if isinstance(data, str | os.PathLike):
        return read_table(data, options, identifier_columns="all").frame[row_indices]
    if frames.is_pandas(data):
        return data.iloc[row_indices]
    if isinstance(data, pl.LazyFrame):
        return data.collect()[row_indices].lazy()
    if isinstance(data, pl.DataFrame | pl.Series | np.ndarray):
        return data[row_indices]
    if isinstance(data, Mapping):
        return {name: take_rows(column, row_indices) for name, column in data.items()}
    if hasattr(data, "take"):
        return data.take(row_indices)
    return [data[index] for index in row_indices]


def _read_path(
    path: Path,
    options: ReadOptions,
    schema: _Schema,
    optional_columns: Collection[str],
    parsing_metadata: ParsingMetadata,
    type_hints: TypeHints,
) -> RawTable:
    request = ReadRequest(
        options,
        expected_columns=list(schema),
        verbatim=bool(type_hints.types)
        or requires_verbatim_text(schema.values(), parsing_metadata),
        training_encoding=parsing_metadata.get("encoding"),
    )
    raw_table = read_file(path, request)
    if schema and raw_table.is_headerless and "layouts" in parsing_metadata:
        required_columns = set(schema) - set(optional_columns)
        name_headerless_columns(raw_table, parsing_metadata, [schema, required_columns])
    return raw_table


def _extract_columns(
    data: Any,
    schema: _Schema | None,
    optional_columns: Collection[str],
    index_columns: Collection[str],
) -> dict[str, Any]:
    """Return the unconverted columns of in-memory `data`, and the requested index levels."""
    columns = frames.extract_named_columns(data)
    if columns is None:
        columns = _name_array_columns(frames.extract_array_columns(data), schema, optional_columns)
    requested_levels = schema or index_columns
    for name, values in frames.extract_index_columns(data).items():
        if name in requested_levels:
            columns[name] = values
    return columns


def _name_array_columns(
    columns: Sequence[Any], schema: _Schema | None, optional_columns: Collection[str]
) -> dict[str, Any]:
    if not schema:
        return {f"x{index}": column for index, column in enumerate(columns)}
    required_columns = [name for name in schema if name not in optional_columns]
    for names in (list(schema), required_columns):
        if len(names) == len(columns):
            return dict(zip(names, columns, strict=True))
    raise InputError(
        "array-width-mismatch", column_count=len(columns), expected_count=len(required_columns)
    )


def _match_schema(
    columns: Sequence[str], schema: _Schema | None, optional_columns: Collection[str]
) -> dict[str, str]:
    """Map the name of each output column to its name in the input."""
    if schema is None:
        return {name: name for name in columns}
    exact_names = set(columns)
    unclaimed_columns = [name for name in columns if name not in schema]
    matches = {
        name: name if name in exact_names else match_column_name(name, unclaimed_columns)
        for name in schema
    }
    missing = [name for name in schema if matches[name] is None and name not in optional_columns]
    if missing:
        raise make_missing_columns_error(missing, columns)
    return {name: column for name, column in matches.items() if column is not None}


def _match_identifiers(names: Collection[str] | Literal["all"], columns: Sequence[str]) -> set[str]:
    if names == "all":
        return set(columns)
    return {column for name in names if (column := match_column_name(name, columns)) is not None}


def _cast_columns(
    parser: TextColumnParser,
    source_names: Mapping[str, str],
    schema: _Schema,
    identifiers: Collection[str],
) -> pl.DataFrame:
    """Return the typed frame, and append the parser's notes to those of its raw table."""
    raw_table = parser.raw_table

    def cast_named_column(name: str) -> pl.Series:
        raw_column = raw_table.columns[source_names[name]]
        try:
            column = cast_column(raw_column, schema.get(name), parser)
        except InputError:
            if raw_column.name not in identifiers:
                raise
            column = parser.parse_identifiers(raw_column)
        return column if name == source_names[name] else column.alias(name)

    if raw_table.row_count < _MIN_ROWS_FOR_THREADS:
        columns = [cast_named_column(name) for name in source_names]
    else:
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            columns = list(pool.map(cast_named_column, source_names))
    notes = [note for name in source_names.values() for note in parser.notes.get(name, ())]
    raw_table.notes.extend(dict.fromkeys(notes))
    raw_table.notes.extend(parser.describe_missing_markers())
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=raw_table.row_count)
