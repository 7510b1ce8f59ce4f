"""Casting of a column of any dtype to one of the few dtypes that a `Table` has."""

import math

import polars as pl

from unseen.data.column_names import sanitize_text
from unseen.data.readers.raw_table import RawTable
from unseen.data.schema.dates import DATETIME, convert_serial_numbers, parse_with_format
from unseen.data.schema.inference import TextColumnParser
from unseen.data.table import ColumnType, ReadOptions, get_column_type
from unseen.exceptions import InputError
from unseen.messages import Message

_RECENT_SERIAL_RANGE = (29_221, 54_789)  # 1980 to 2050.


def cast_column(
    column: pl.Series, column_type: ColumnType | None, parser: TextColumnParser
) -> pl.Series:
    """Cast `column` to `column_type`, or to the inferred type if that is None.

    Raises
    ------
    InputError
        If a value is infinite or is not of the column's type.
    """
    if isinstance(column.dtype, pl.Categorical | pl.Enum):
        column = column.cast(pl.String)
        column_type = column_type or "category"
    if column.dtype != pl.String:
        column = _cast_to_standard_dtype(column, parser)
        if column.dtype.is_numeric():
            column = _mask_numeric_markers(column, parser.options)
            column = _ensure_finite(column, parser.raw_table)
        if column_type is None and _is_formatted_as_dates(column, parser.options):
            column_type = "date"
        if column_type is None:
            return column
        if column_type != "category" and column_type == get_column_type(column.dtype):
            return column
        if column_type == "number" and column.dtype == pl.Boolean:
            return column.cast(pl.Int64)
        column = cast_to_text(column)
    parse_functions = {
        None: parser.parse_inferred,
        "number": parser.parse_numbers,
        "date": parser.parse_dates,
        "category": parser.parse_categories,
    }
    return _ensure_finite(parse_functions[column_type](column), parser.raw_table)


def cast_serial_time_column(column: pl.Series, raw_table: RawTable) -> pl.Series:
    """Return `column` as dates, with a note, if all its values are recent serial numbers."""
    if not (column.dtype.is_numeric() and column.count()):
        return column
    if not column.is_between(*_RECENT_SERIAL_RANGE).all():
        return column
    name = sanitize_text(column.name)
    note = Message("serial-numbers-as-dates", column=name)
    raw_table.notes.append(note)
    return convert_serial_numbers(column)


def cast_to_text(column: pl.Series) -> pl.Series:
    """Cast to text, with 1.0 written as 1, because a missing value turns integers into floats."""
    text = column.cast(pl.String)
    if column.dtype.is_float():
        return text.str.strip_suffix(".0").replace("-0", "0")
    if column.dtype == DATETIME:
        return text.str.strip_suffix(".000000").str.strip_suffix(" 00:00:00")
    return text


def _cast_to_standard_dtype(column: pl.Series, parser: TextColumnParser) -> pl.Series:
    dtype = column.dtype
    if dtype in (pl.Float64, pl.Int64, pl.Boolean):
        return column
    if dtype.is_integer():
        integers = column.cast(pl.Int64, strict=False)
        has_overflow = integers.null_count() > column.null_count()
        return column.cast(pl.String) if has_overflow else integers
    if dtype.is_decimal():  # Through text, so that each value is rounded once.
        return column.cast(pl.String).cast(pl.Float64)
    if dtype.is_float() or dtype == pl.Null:
        return column.cast(pl.Float64)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype in (pl.Date, pl.Datetime):
        _check_date_range(column, parser.raw_table)
        return column.cast(DATETIME)
    if dtype == pl.Time:
        return column.cast(pl.String)
    name = sanitize_text(column.name)
    if dtype == pl.Duration:
        parser.add_note(column, Message("durations-as-seconds", column=name))
        return column.dt.total_microseconds() / 1e6
    raise InputError("column-dtype-unsupported", column=name, dtype=str(dtype.base_type()))


def _check_date_range(column: pl.Series, raw_table: RawTable) -> None:
    """Raise `InputError` for a date that Python's `datetime` cannot represent."""
    is_valid = column.dt.year().is_between(1, 9999).fill_null(False) | column.is_null()
    if not is_valid.all():
        location = raw_table.locate_cell(column.name, (~is_valid).arg_true()[0])
        raise InputError("date-out-of-range", **location)


def _is_formatted_as_dates(column: pl.Series, options: ReadOptions) -> bool:
    """Return whether integers such as 20230131 are all dates in `options.date_format`."""
    if not options.date_format or column.dtype != pl.Int64:
        return False
    date_count = parse_with_format(cast_to_text(column), options.date_format).count()
    return 0 < date_count == column.count()


def _mask_numeric_markers(column: pl.Series, options: ReadOptions) -> pl.Series:
    """Replace the numbers that are listed in `options.na` by null."""
    if not options.na:
        return column
    markers = pl.Series(options.na).cast(pl.Float64, strict=False).drop_nulls().to_list()
    return column.set(column.cast(pl.Float64).is_in(markers).fill_null(False), None)


def _ensure_finite(column: pl.Series, raw_table: RawTable) -> pl.Series:
    """Replace NaN by null, and raise `InputError` for an infinite value."""
    # A finite sum validates the whole column in one pass.
    if column.dtype != pl.Float64 or math.isfinite(column.sum()):
        return column
    infinite_indices = column.is_infinite().arg_true()
    if len(infinite_indices):
        row_index = infinite_indices[0]
        location = raw_table.locate_cell(column.name, row_index)
        raise InputError("cell-infinite", cell=str(column[row_index]), **location)
    return column.fill_nan(None)
