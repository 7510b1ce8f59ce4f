"""A typed table, and the options for reading one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypedDict

import polars as pl

from unseen._validation import validate_choice
from unseen.data.column_names import make_missing_columns_error, match_column_name
from unseen.exceptions import InputError
from unseen.messages import Message

type ColumnType = Literal["number", "category", "date"]


@dataclass(frozen=True)
class ReadOptions:
    """Options that resolve ambiguities in a file. Those that are omitted are inferred from it.

    Parameters
    ----------
    encoding : str, optional
        The encoding of a text file.
    decimal : {".", ","}, optional
        The decimal mark.
    date_format : str, optional
        A `strptime` format, such as "%d/%m/%Y".
    header_row : int, optional
        The row of the header, counted from 1. 0 means that there is no header.
    sheet : str or int, optional
        The name of a sheet, or its position counted from 1.
    na : tuple of str, default=()
        Additional markers of a missing value.
    """

    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    header_row: int | None = None
    sheet: str | int | None = None
    na: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        markers = [self.na] if isinstance(self.na, str) else self.na or ()
        object.__setattr__(self, "na", tuple(str(marker).strip() for marker in markers))
        if self.decimal not in (None, ".", ","):
            raise InputError("decimal-mark-invalid", decimal=self.decimal)
        if self.date_format is not None and "%" not in self.date_format:
            raise InputError("date-format-invalid", date_format=self.date_format)
        if self.header_row is not None and self.header_row < 0:
            raise InputError("header-row-negative", row=self.header_row)


DEFAULT_OPTIONS = ReadOptions()

_DECLARABLE_TYPES: dict[str, ColumnType] = {
    "number": "number",
    "category": "category",
    "date": "date",
    "text": "category",
}


@dataclass(frozen=True)
class TypeHints:
    """What the user stated about column types. It takes precedence over inference.

    Parameters
    ----------
    types : mapping
        "number", "category", "date" or "text", by column name.
    time_column : str, optional
        A column that is read as dates if it holds a spreadsheet's serial numbers.
    """

    types: Mapping[str, str] = field(default_factory=dict)
    time_column: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.types, Mapping):
            raise InputError("types-not-mapping", value=repr(self.types))
        for type_name in self.types.values():
            validate_choice(Message("column-type-noun"), type_name, list(_DECLARABLE_TYPES))

    def resolve_types(self, columns: list[str]) -> dict[str, ColumnType]:
        """Return the declared types by exact column name, or raise `InputError`."""
        types = {}
        for name, type_name in self.types.items():
            column = match_column_name(str(name), columns)
            if column is None:
                raise make_missing_columns_error([str(name)], columns)
            types[column] = _DECLARABLE_TYPES[type_name]
        return types


NO_TYPE_HINTS = TypeHints()


class ParsingMetadata(TypedDict, total=False):
    """How a model's training table was written. Evidence in a new file takes precedence.

    It is stored with the model, so the keys are part of the file format.
    """

    encoding: str
    na: list[str]
    date_format: str
    lenient_numbers: list[str]
    """The columns that were declared as numbers, in which any other text is a missing value."""
    delimiter: str
    decimals: dict[str, str]
    """The decimal mark of each column that had one."""
    day_first: dict[str, bool]
    layouts: list[list[str]]
    """For a file with no header: its columns in order, then the alternatives for new rows."""
    blank_columns: int
    """The number of blank columns after those, as when every line ends in a delimiter."""


@dataclass(frozen=True, eq=False)
class Table:
    """A table with typed columns.

    Attributes
    ----------
    frame : polars.DataFrame
        Columns of Int64, Float64, String, Boolean or naive Datetime, with null for missing values.
    name : str
        The name of the file without its suffixes, or "table".
    notes : tuple of str
        What was inferred or omitted during reading.
    parsing_metadata : ParsingMetadata
    """

    frame: pl.DataFrame
    name: str = "table"
    notes: tuple[str, ...] = ()
    parsing_metadata: ParsingMetadata = field(default_factory=lambda: ParsingMetadata())

    @property
    def schema(self) -> dict[str, ColumnType]:
        """The type of each column."""
        return {name: get_column_type(dtype) for name, dtype in self.frame.schema.items()}

    def find_column(self, name: str | int) -> str:
        """Return the column that a user means by `name`, or raise `InputError`."""
        column = match_column_name(str(name), self.frame.columns)
        if column is None:
            raise make_missing_columns_error([str(name)], self.frame.columns)
        return column


def get_column_type(dtype: pl.DataType) -> ColumnType:
    """Return the column type that corresponds to the polars `dtype`."""
    if dtype.is_numeric():
        return "number"
    return "date" if dtype.is_temporal() else "category"
