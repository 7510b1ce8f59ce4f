"""Extraction of the table from a grid of text, without blank rows, blank columns or a footer."""

import math
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from unseen._typing import FloatArray
from unseen.data.column_names import make_names_unique, sanitize_text
from unseen.data.readers.header import TableStart, TextRows, is_number_or_date
from unseen.data.readers.raw_table import RawTable, ReadRequest
from unseen.data.schema.numbers import NUMBER_PATTERNS, is_number, normalize_numbers
from unseen.messages import Message

_TOTAL_LABEL_PATTERN = re.compile(
    r"(?i)(grand |sub-?|overall )?"
    r"(totals?|sum|summe|gesamt|insgesamt|totale|totaal|suma|somme|итого|合计|合計)"
    r"( \(.*\))?\s*:?"
)
_MEAN_LABEL_PATTERN = re.compile(
    r"(?i)(average|avg\.?|mean|mittelwert|moyenne|promedio|media)\s*:?"
)
_COMMENT_PATTERN = re.compile(r"^[#*]|: ")
_MAX_FOOTER_ROWS = 20


def extract_table(
    body: pl.DataFrame,
    head: TextRows,
    start: TableStart,
    request: ReadRequest,
    kept_blank_rows: Sequence[int] = (),
    row_numbers: pl.Series | None = None,
) -> RawTable:
    """Remove the blank rows, blank columns, totals and footnotes of `body`, and name its columns.

    Parameters
    ----------
    body : polars.DataFrame
        The rows from ``start.first_data_row``, with null for empty cells.
    head : sequence of rows
        The first rows of the file.
    start : TableStart
    request : ReadRequest
    kept_blank_rows : sequence of int, optional
        The numbers of blank rows to keep, unless they follow the last non-blank row.
    row_numbers : polars.Series, optional
        The number of each row in the file. Omit it if `body` has every row, blank ones too.

    Returns
    -------
    RawTable
    """
    grid_width = body.width
    if row_numbers is None:
        first_number = start.first_data_row + 1
        row_numbers = pl.int_range(first_number, first_number + body.height, eager=True)
    row_mask = _find_nonblank_rows(body)
    if kept_blank_rows:
        is_before_end = row_mask.cum_max(reverse=True) if row_mask.any() else True
        row_mask |= row_numbers.is_in(kept_blank_rows) & is_before_end
    if not row_mask.all():
        body = body.filter(row_mask)
        row_numbers = row_numbers.filter(row_mask)

    header = list(head[start.row_index]) if start.has_header else []
    header += [""] * (grid_width - len(header))
    column_indices = [
        index for index, column in enumerate(body) if header[index].strip() or _has_content(column)
    ]
    if not start.has_header:  # The positions are the names, so a blank column must remain.
        width = grid_width if request.expected_columns else max(column_indices, default=0) + 1
        column_indices = list(range(width))
    body = body[:, column_indices]
    header = [header[index] for index in column_indices]
    names, renaming_notes = make_names_unique([" ".join(cell.split()) for cell in header])

    footer_notes = _describe_footer_rows(body, row_numbers)
    row_count = body.height - len(footer_notes)
    return RawTable(
        {name: cells.head(row_count).alias(name) for name, cells in zip(names, body, strict=True)},
        notes=[*_describe_table_start(head, start), *footer_notes, *renaming_notes],
        row_numbers=row_numbers.head(row_count),
        header=header if start.has_header else None,
        grid_columns=column_indices,
        grid_width=grid_width,
    )


def _describe_table_start(head: TextRows, start: TableStart) -> list[Message]:
    notes = []
    if any(cell.strip() for row in head[: start.row_index] for cell in row):
        notes.append(Message("title-rows-skipped", row=start.row_index + 1))
    if start.has_units:
        notes.append(Message("units-row-skipped", row=start.row_index + 2))
    if not start.has_header:
        notes.append(Message("header-absent"))
    return notes


def _find_blank_cells(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    return (column.str.strip_chars() == "").fill_null(True)


def _has_content(column: pl.Series) -> bool:
    # The first cells usually decide, without a scan of the whole column.
    return not (_find_blank_cells(column.head(10)).all() and _find_blank_cells(column).all())


def _find_nonblank_rows(body: pl.DataFrame) -> pl.Series:
    row_mask = pl.repeat(False, body.height, eager=True)
    for column in sorted(body, key=lambda column: column.dtype == pl.String):  # Cheapest first.
        row_mask |= ~_find_blank_cells(column)
        if row_mask.all():
            break
    return row_mask


def _describe_footer_rows(body: pl.DataFrame, row_numbers: pl.Series) -> list[Message]:
    """Return one note for each row of totals and each footnote at the end of `body`."""
    notes: list[Message] = []
    for row_index in reversed(range(max(2, body.height - _MAX_FOOTER_ROWS), body.height)):
        row = ["" if cell is None else str(cell).strip() for cell in body.row(row_index)]
        earlier_rows = body.head(row_index)
        if _is_summary_row(row, earlier_rows):
            note = Message("totals-row-skipped", row=row_numbers[row_index])
        elif _is_footnote(row, earlier_rows, row_numbers.head(row_index + 1)):
            text = sanitize_text(row[0], max_length=30)
            note = Message("footnote-skipped", row=row_numbers[row_index], text=text)
        else:
            break
        notes.insert(0, note)
    return notes


def _is_summary_row(row: Sequence[str], earlier_rows: pl.DataFrame) -> bool:
    """Return whether `row` holds the totals or the means of `earlier_rows`."""
    number_columns = [index for index, cell in enumerate(row) if is_number(cell)]
    text_columns = [index for index, cell in enumerate(row) if cell and not is_number(cell)]
    label = row[text_columns[0]] if text_columns else ""

    def is_sum(index: int) -> bool:
        return _is_aggregate(row[index], earlier_rows.to_series(index), use_mean=False)

    def is_mean(index: int) -> bool:
        return _is_aggregate(row[index], earlier_rows.to_series(index), use_mean=True)

    def is_label_new() -> bool:
        earlier_labels = earlier_rows.to_series(text_columns[0]).cast(pl.String).str.strip_chars()
        return not (earlier_labels == label).any()

    # "Average" may be a grade, and "Total" an oil company with a row like any other.
    if _MEAN_LABEL_PATTERN.fullmatch(label):
        return is_label_new() and any(map(is_mean, number_columns))
    if _TOTAL_LABEL_PATTERN.fullmatch(label) and is_label_new():
        return len(text_columns) == 1 or not all(row) or any(map(is_sum, number_columns))
    min_number_count = 2 if all(row) else 1
    if len(text_columns) > 1 or len(number_columns) < min_number_count:
        return False
    return all(map(is_sum, number_columns))


def _is_aggregate(cell: str, column: pl.Series, *, use_mean: bool) -> bool:
    """Return whether `cell` is the sum, or the mean, of `column` under either decimal mark."""
    for decimal_mark, pattern in NUMBER_PATTERNS.items():
        if not re.match(pattern, cell):
            continue
        stated_value = float(normalize_numbers(pl.Series([cell]), decimal_mark)[0])
        first_values = _parse_finite_values(column.head(50), decimal_mark)
        # Most last rows are ruled out here, without reading the whole column.
        if not use_mean and (first_values >= 0).all() and first_values.sum() > 1.001 * stated_value:
            continue
        values = _parse_finite_values(column, decimal_mark)
        # A few values can add up by chance, as 1, 2 and 3 do.
        if stated_value and np.count_nonzero(values) >= 4:
            aggregate = values.mean() if use_mean else values.sum()
            if math.isclose(aggregate, stated_value, rel_tol=1e-3 if use_mean else 1e-6):
                return True
    return False


def _parse_finite_values(column: pl.Series, decimal_mark: str) -> FloatArray:
    values = column.cast(pl.Float64, strict=False)
    needs_normalizing = decimal_mark == "," or values.null_count() > column.null_count()
    if column.dtype == pl.String and needs_normalizing:
        values = normalize_numbers(column.str.strip_chars(), decimal_mark).cast(pl.Float64)
    return values.filter(values.is_finite()).to_numpy()


def _is_footnote(row: Sequence[str], earlier_rows: pl.DataFrame, row_numbers: pl.Series) -> bool:
    """Return whether `row` is one phrase, after a blank row or unlike the cells above it."""
    if len(row) < 2 or not row[0] or any(row[1:]) or is_number_or_date(row[0]):
        return False
    other_columns = earlier_rows.tail(_MAX_FOOTER_ROWS)[:, 1:]
    single_cell_mask = other_columns.select(pl.all_horizontal(pl.all().is_null())).to_series()
    # The number of single-cell rows that directly precede this one.
    run_length = next(
        (count for count, is_single in enumerate(reversed(single_cell_mask)) if not is_single), 0
    )
    if row_numbers[-1 - run_length] - row_numbers[-2 - run_length] > 1:
        return True
    first_cells = [str(cell).strip() for cell in earlier_rows.to_series(0).head(5).drop_nulls()]
    if all(map(is_number_or_date, first_cells)):
        return " " in row[0] and not row[0][0].isdigit()
    if any(map(_COMMENT_PATTERN.search, first_cells)):
        return False
    return _COMMENT_PATTERN.search(row[0]) is not None
