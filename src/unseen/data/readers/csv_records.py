"""The general reader for delimited text: record by record, with the row number in each error."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import polars as pl

from unseen.data.column_names import make_positional_name, sanitize_text
from unseen.data.limits import make_cell_length_error
from unseen.data.readers.delimiter import make_csv_reader
from unseen.data.readers.raw_table import RawTable
from unseen.exceptions import InputError

_BATCH_ROWS = 20_000


def iter_lines(data: bytes) -> Iterator[str]:
    """Iterate over the lines of the UTF-8 `data`, with their line endings."""
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def iter_records(data: bytes, delimiter: str) -> Iterator[list[str]]:
    """Iterate over the fields of each record in the UTF-8 `data`."""
    record_lines: list[str] = []

    def iter_tracked_lines() -> Iterator[str]:
        # The extra line reveals a quote that the last row leaves open.
        for line in chain(iter_lines(data), ["\n"]):
            record_lines.append(line)
            yield line

    row_number = 1
    try:
        for record in make_csv_reader(iter_tracked_lines(), delimiter):
            # Stray quotes are harmless within a line, but across lines they merge rows.
            if len(record_lines) > 1:
                next(make_csv_reader(record_lines, delimiter, strict=True))
            record_lines.clear()
            yield record
            row_number += 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise make_cell_length_error(row_number) from error
        line = sanitize_text(record_lines[0].strip())
        raise InputError("quote-unclosed", row=row_number, line=line) from error


class RecordReader:
    """A reader of data rows. Short rows are rejected last, because they may be footnotes.

    Attributes
    ----------
    short_rows : dict
        The cells of each row with fewer than `width` fields, by row number.
    all_missing_rows : list of int
        The numbers of the rows in which every field is present and empty.
    """

    def __init__(self, delimiter: str, width: int, header: Sequence[str]) -> None:
        self.delimiter = delimiter
        self.width = width
        self.header = header
        self.short_rows: dict[int, list[str]] = {}
        self.all_missing_rows: list[int] = []

    def read_rows(self, data: bytes, skip_rows: int) -> pl.DataFrame:
        """Return the records after the first `skip_rows` as text, with null for empty cells."""
        schema = {make_positional_name(index + 1): pl.String for index in range(self.width)}
        records = islice(enumerate(iter_records(data, self.delimiter), start=1), skip_rows, None)
        rows = (self._resize_row(row_number, cells) for row_number, cells in records)
        batches = [pl.DataFrame(schema=schema)]
        while batch := list(islice(rows, _BATCH_ROWS)):
            columns = [[cell or None for cell in column] for column in zip(*batch, strict=True)]
            batches.append(pl.DataFrame(columns, schema=schema, orient="col"))
        return pl.concat(batches)

    def check_short_rows(self, raw_table: RawTable) -> None:
        """Raise `InputError` if a row of `raw_table` ended before one of its columns."""
        row_numbers = raw_table.row_numbers
        assert row_numbers is not None
        for row_number in row_numbers.filter(row_numbers.is_in(list(self.short_rows))):
            cells = self.short_rows[row_number]
            for name, index in zip(raw_table.columns, raw_table.grid_columns, strict=True):
                if index >= len(cells):
                    raise InputError(
                        "row-too-short",
                        row=row_number,
                        field_count=len(cells),
                        expected_count=self.width,
                        cell=sanitize_text(cells[-1]),
                        column=sanitize_text(name),
                    )

    def _resize_row(self, row_number: int, cells: list[str]) -> list[str]:
        """Pad or trim `cells` to `width`. Only blank cells may be trimmed."""
        if len(cells) == self.width:
            if not any(cells):
                self.all_missing_rows.append(row_number)
            return cells
        if extra_cells := [cell for cell in cells[self.width :] if cell.strip()]:
            column = (
                self.header[self.width - 1] if self.header else make_positional_name(self.width)
            )
            raise InputError(
                "row-too-long",
                row=row_number,
                field_count=len(cells),
                expected_count=self.width,
                cell=sanitize_text(extra_cells[0]),
                column=sanitize_text(column),
                delimiter=self.delimiter,
            )
        if len(cells) < self.width and any(cells):
            self.short_rows[row_number] = cells
        padded_cells = cells + [""] * self.width
        return padded_cells[: self.width]
