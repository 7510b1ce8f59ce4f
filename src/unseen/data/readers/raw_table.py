"""The input and output of a reader: a request, and a table whose text is not yet typed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

import polars as pl

from unseen.data.column_names import sanitize_text
from unseen.data.table import ReadOptions


@dataclass(frozen=True)
class ReadRequest:
    """What a reader knows before it opens a file."""

    options: ReadOptions
    expected_columns: Collection[str] = ()
    """The columns that a fitted model needs, which resolve most ambiguities."""
    verbatim: bool = False
    """Whether every cell must be returned as written, even one that is clearly a number."""
    training_encoding: str | None = None
    """The encoding of the model's training table, if that was not Unicode."""


class CellLocation(TypedDict):
    """The values with which a message identifies a cell."""

    row: int
    column: str


@dataclass
class RawTable:
    """A table whose rows and column names are final, but whose text is not yet typed."""

    columns: dict[str, pl.Series]
    notes: list[str] = field(default_factory=list)
    number_masks: dict[str, pl.Series] = field(default_factory=dict)
    """For each text column of mixed types, the cells that were stored as numbers."""
    row_numbers: pl.Series | None = None
    """Each row's number in an editor or a spreadsheet. None means consecutive from 1."""
    delimiter: str | None = None
    encoding: str | None = None
    header: list[str] | None = None
    """The header cells as written, for `write_split_files`."""
    sheet_rows: Sequence[Sequence[Any]] | None = None
    """The cells of a workbook with their original types, for `write_split_files`."""
    grid_columns: Sequence[int] = ()
    """The index of each column among those of the file, which may include blank ones."""
    grid_width: int = 0
    """The number of columns in the file."""

    @property
    def row_count(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    @property
    def is_headerless(self) -> bool:
        """Whether the table comes from text or a workbook that has no header."""
        return bool(self.grid_width) and self.header is None

    def mask_stored_numbers(self, text: pl.Series) -> pl.Series:
        """Return the column `text` with null in the cells that were stored as numbers."""
        number_mask = self.number_masks.get(text.name)
        return text if number_mask is None else text.set(number_mask, None)

    def locate_cell(self, column: str, row_index: int) -> CellLocation:
        """Return the row number and the column name of a cell, for a message."""
        row_number = row_index + 1 if self.row_numbers is None else self.row_numbers[row_index]
        return CellLocation(row=row_number, column=sanitize_text(column))
