"""Readers for tables in memory: data frames, mappings of columns and arrays."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from unseen.data.column_names import (
    is_pandas_index_column,
    make_names_unique,
    normalize_column_name,
    sanitize_text,
)
from unseen.data.limits import check_column_count
from unseen.data.readers.arrow import convert_arrow_to_series
from unseen.data.readers.raw_table import RawTable
from unseen.exceptions import InputError

_NUMBER_TYPES = frozenset({int, float, Decimal})
_TRANSPOSE_BLOCK_BYTES = 1 << 19

type _NamedColumns = list[tuple[Any, Any]]


def is_pandas(data: object) -> bool:
    """Return whether `data` is a pandas frame or series, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def extract_named_columns(data: Any) -> dict[str, Any] | None:
    """Return the columns of `data` in their own library's type, or None if they have no names."""
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    pairs: _NamedColumns
    if isinstance(data, pl.Series):
        pairs = [(data.name or "x0", data)]
    elif isinstance(data, pl.DataFrame):
        pairs = list(zip(data.columns, data.get_columns(), strict=True))
    elif is_pandas(data):
        pairs = _extract_pandas_columns(data)
    elif isinstance(data, Mapping):
        pairs = [
            (name, values.copy() if isinstance(values, np.ndarray) else values)
            for name, values in data.items()
        ]
    elif hasattr(data, "column_names") and hasattr(data, "columns"):
        pairs = _extract_arrow_columns(data)
    elif isinstance(data, np.ndarray) and data.dtype.names:
        pairs = [(name, data[name]) for name in data.dtype.names]
    elif isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for record in data for key in record)
        pairs = [(key, [record.get(key) for record in data]) for key in keys]
    else:
        return None
    check_column_count(len(pairs))
    names, _ = make_names_unique([str(name) for name, _ in pairs])
    return {name: values for name, (_, values) in zip(names, pairs, strict=True)}


def extract_index_columns(data: Any) -> dict[str, Any]:
    """Return the levels of a pandas index that have dates or a name, those with dates first."""
    if not is_pandas(data):
        return {}
    levels = [data.index.get_level_values(index) for index in range(data.index.nlevels)]
    date_levels = [level for level in levels if level.inferred_type in ("datetime64", "period")]
    named_levels = [level for level in levels if level.name is not None]
    levels_by_name = {
        "index" if level.name is None else str(level.name): level
        for level in date_levels + named_levels
    }
    column_names = {normalize_column_name(str(name)) for name in getattr(data, "columns", ())}
    return {
        name: level.to_series()
        for name, level in levels_by_name.items()
        if normalize_column_name(name) not in column_names
    }


def extract_array_columns(data: Any) -> list[Any]:
    """Return copies of the columns of an array-like with one or two dimensions."""
    if hasattr(data, "toarray"):
        raise InputError("sparse-input-unsupported")
    if np.ma.isMaskedArray(data):
        data = data.tolist()
    # Without dtype=object, a list that mixes numbers and strings would become all strings.
    try:
        array = np.array(data, dtype=object) if isinstance(data, list | tuple) else np.asarray(data)
    except ValueError:
        raise InputError("arrays-differ-in-shape") from None
    if array.ndim == 0:
        raise InputError("input-type-unsupported", type_name=type(data).__name__)
    if array.ndim > 2:
        raise InputError("array-too-many-dimensions", shape=str(array.shape))
    if array.ndim == 1:
        if array.dtype == object and any(isinstance(row, list | tuple) for row in array):
            raise InputError("rows-differ-in-length")
        array = array[:, np.newaxis]
    check_column_count(np.size(array, axis=1))
    return list(_copy_transposed(array))


def build_raw_table(
    columns: Mapping[str, Any], identifier_columns: Collection[str] = ()
) -> RawTable:
    """Convert `columns` to polars. An identifier column with invalid values becomes text."""
    raw_table = RawTable({})
    for name, values in columns.items():
        try:
            column = _convert_to_series(name, values, raw_table)
        except InputError:
            if name not in identifier_columns:
                raise
            column = convert_objects_to_text(name, values)
        if raw_table.columns and len(column) != raw_table.row_count:
            raise InputError(
                "columns-differ-in-length",
                column=sanitize_text(name),
                value_count=len(column),
                expected_count=raw_table.row_count,
            )
        raw_table.columns[name] = column
    return raw_table


def convert_objects_to_series(name: str, values: Sequence[Any], raw_table: RawTable) -> pl.Series:
    """Convert Python objects to one dtype.

    Mixed types become text, and the numbers among them are marked in `raw_table.number_masks`.
    """
    if set(map(type, values)) == {float}:
        return pl.Series(name, values, dtype=pl.Float64)
    cells = [_convert_to_builtin(value) for value in values]
    types = {type(cell) for cell in cells} - {type(None)}
    if types == {int} and all(abs(cell) < 2**63 for cell in cells if cell is not None):
        return pl.Series(name, cells, dtype=pl.Int64)
    if types != {int} and types <= _NUMBER_TYPES:
        floats = [None if cell is None else float(cell) for cell in cells]
        return pl.Series(name, floats, dtype=pl.Float64)
    if types in ({bool}, {str}, {datetime}, {timedelta}):
        return pl.Series(name, cells)
    for row_index, cell in enumerate(cells):
        if isinstance(cell, list | tuple | dict | set | np.ndarray | complex):
            location = raw_table.locate_cell(name, row_index)
            raise InputError("cell-type-unsupported", type_name=type(cell).__name__, **location)
    if types & _NUMBER_TYPES:
        raw_table.number_masks[name] = pl.Series([type(cell) in _NUMBER_TYPES for cell in cells])
    return _format_cells(name, cells)


def convert_objects_to_text(name: str, values: Iterable[Any]) -> pl.Series:
    """Convert any objects to text, with null for missing values."""
    return _format_cells(name, map(_convert_to_builtin, values))


def format_cell(value: object) -> str:
    """Return `value` as text, with 1.0 written as 1."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _format_cells(name: str, cells: Iterable[Any]) -> pl.Series:
    texts = [None if cell is None else format_cell(cell) for cell in cells]
    return pl.Series(name, texts, dtype=pl.String)


def _convert_to_builtin(value: Any) -> Any:
    """Replace a NumPy or pandas scalar by a built-in one, and any missing value by None."""
    if type(value) in (str, int, bool) or value is None:
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.char}8[us]").item()
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float | Decimal):
        is_nan = value != value
        return None if is_nan else value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, datetime):
        timestamp = value.astimezone(UTC) if value.tzinfo else value
        return datetime.combine(timestamp.date(), timestamp.time())
    return datetime(value.year, value.month, value.day) if isinstance(value, date) else value


def _convert_to_series(name: str, values: Any, raw_table: RawTable) -> pl.Series:
    if isinstance(values, np.ndarray) and values.ndim == 1:
        if values.dtype.kind in "iufbU":
            return pl.Series(name, values.astype(values.dtype.newbyteorder("="), copy=False))
        if values.dtype.kind in "mM":
            return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]"))
    elif isinstance(values, pl.Series):
        if values.dtype != pl.Object:
            return values if values.name == name else values.alias(name)
    elif is_pandas(values):
        return _convert_pandas_series(name, values, raw_table)
    elif hasattr(values, "to_pylist"):
        return convert_arrow_to_series(name, values)
    elif isinstance(values, str) or not hasattr(values, "__len__"):
        values = [values]
    return convert_objects_to_series(name, list(values), raw_table)


def _convert_pandas_series(name: str, values: Any, raw_table: RawTable) -> pl.Series:
    dtype = values.dtype
    if isinstance(dtype, np.dtype):
        return _convert_to_series(name, values.to_numpy(copy=True), raw_table)
    if dtype.name == "category":
        categories = [format_cell(category) for category in dtype.categories.tolist()]
        # A missing value has the code -1, which selects the None at the end.
        lookup = pl.Series(name, [*categories, None], dtype=pl.String)
        return lookup.gather(values.cat.codes.to_numpy().astype(np.int64)).cast(pl.Categorical)
    if dtype.kind == "M" and values.dt.tz is not None:
        values = values.dt.tz_convert("UTC")
    if dtype.name.startswith("period"):
        return _convert_pandas_series(name, values.dt.to_timestamp(), raw_table)
    if dtype.name.startswith(("interval", "Sparse")):
        return convert_objects_to_series(name, values.tolist(), raw_table)
    return pl.Series(name, values)


def _extract_pandas_columns(data: Any) -> _NamedColumns:
    if data.ndim == 1:
        return [("x0" if data.name is None else data.name, data)]
    dtypes = set(data.dtypes)
    if len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind in "iuf":
        return list(zip(data.columns, _copy_transposed(data.to_numpy()), strict=True))
    return list(data.items())


def _extract_arrow_columns(data: Any) -> _NamedColumns:
    pairs = zip(data.column_names, data.columns, strict=True)
    return [(name, values) for name, values in pairs if not is_pandas_index_column(name)]


def _copy_transposed(array: np.ndarray) -> np.ndarray:
    """Return a contiguous copy of ``array.T``, so that later changes to `array` affect no table."""
    if array.flags.f_contiguous:
        return array.T.copy()
    columns = np.empty(array.shape[::-1], dtype=array.dtype)
    # Blocks that fit in the cache make this several times faster than one strided copy.
    block_rows = max(64, _TRANSPOSE_BLOCK_BYTES // max(1, array.shape[1] * array.itemsize))
    for start in range(0, len(array), block_rows):
        columns[:, start : start + block_rows] = array[start : start + block_rows].T
    return columns
