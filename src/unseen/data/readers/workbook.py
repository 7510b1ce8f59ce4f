"""The reader for Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection, Sequence
from typing import Any

import polars as pl
lazy import python_calamine as calamine

from unseen.data import limits
from unseen.data.column_names import (
    make_positional_name,
    normalize_column_name,
    sanitize_text,
    sanitize_texts,
)
from unseen.data.readers.frames import convert_objects_to_series, format_cell
from unseen.data.readers.header import HEAD_ROWS, find_table_start, is_number_or_date
from unseen.data.readers.raw_table import RawTable, ReadRequest
from unseen.data.readers.table_bounds import extract_table
from unseen.exceptions import InputError
from unseen.messages import Message

type _SheetRows = list[list[Any]]

_BYTES_PER_CELL = 24
# A formula cell with no value. A formula that gives empty text has the type "str".
_UNCALCULATED_FORMULA_PATTERN = re.compile(
    rb'<c (?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def read_workbook(data: bytes, request: ReadRequest) -> RawTable:
    """Read the requested sheet of a workbook, or else the one most likely to hold the table."""
    try:
        _check_uncompressed_size(data)
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        rows, note = _select_sheet(workbook, request.options.sheet, request.expected_columns)
        formula_count = _count_uncalculated_formulas(data)
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, OverflowError) as error:
        if "Cell limit exceeded" in str(error):
            raise InputError("sheet-too-large", sheet=None, limit=limits.MAX_SHEET_CELLS) from error
        raise InputError("workbook-unreadable", reason=str(error)) from error
    error_cells = _clear_error_cells(rows)
    raw_table = _extract_text_table(rows, request)

    # Replace the text, which served to find the bounds, by the typed cells.
    assert raw_table.row_numbers is not None
    table_rows = [
        [rows[row_number - 1][index] for index in raw_table.grid_columns]
        for row_number in raw_table.row_numbers
    ]
    for index, name in enumerate(raw_table.columns):
        values = [_convert_cell(row[index]) for row in table_rows]
        raw_table.columns[name] = convert_objects_to_series(name, values, raw_table)
    raw_table.sheet_rows = table_rows
    raw_table.notes.insert(0, note)
    if error_cells:
        row_number, cell = error_cells[0]
        raw_table.notes.append(
            Message(
                "error-cells-as-missing", cell_count=len(error_cells), row=row_number, cell=cell
            )
        )
    if formula_count:
        raw_table.notes.append(Message("formulas-not-calculated", formula_count=formula_count))
    return raw_table


def _clear_error_cells(rows: _SheetRows) -> list[tuple[int, str]]:
    """Blank the cells such as #DIV/0! in place, and return the row number and text of each."""
    error_cells = []
    for row_number, row in enumerate(rows, start=1):
        if calamine.CellError not in map(type, row):
            continue
        for index, cell in enumerate(row):
            if isinstance(cell, calamine.CellError):
                error_cells.append((row_number, sanitize_text(str(cell.value))))
                row[index] = ""
    return error_cells


def _count_uncalculated_formulas(data: bytes) -> int:
    """Count them in all sheets of an .xlsx file. calamine returns them as empty cells."""
    if not data.startswith(b"PK"):
        return 0
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
        return sum(len(_UNCALCULATED_FORMULA_PATTERN.findall(archive.read(name))) for name in names)


def _extract_text_table(rows: _SheetRows, request: ReadRequest) -> RawTable:
    head_row_count = HEAD_ROWS + (request.options.header_row or 0)
    head = [list(map(format_cell, row)) for row in rows[:head_row_count]]
    start = find_table_start(head, request)
    # One stray cell can extend a sheet over millions of blank ones.
    row_indices = [
        index for index in range(start.first_data_row, len(rows)) if not _is_blank(rows[index])
    ]
    columns = list(zip(*(rows[index] for index in row_indices), strict=True))
    columns = columns or [()] * len(head[0])
    body = pl.DataFrame(
        [
            _format_column(cells).alias(make_positional_name(index))
            for index, cells in enumerate(columns)
        ]
    )
    row_numbers = pl.Series(row_indices, dtype=pl.Int64) + 1
    return extract_table(body, head, start, request, row_numbers=row_numbers)


def _is_blank(cells: Sequence[Any]) -> bool:
    return cells.count("") == len(cells)


def _format_column(cells: Sequence[Any]) -> pl.Series:
    if _is_blank(cells):
        return pl.Series(dtype=pl.String).clear(len(cells))
    return pl.Series([format_cell(cell) or None for cell in cells], dtype=pl.String)


def _convert_cell(cell: Any) -> Any:
    if isinstance(cell, bool):
        return str(cell).upper()  # As the spreadsheet displays it, and exports it to text.
    if isinstance(cell, float):  # A workbook stores integers as floats too.
        return int(cell) if cell.is_integer() and abs(cell) <= 2**53 else cell
    return None if cell == "" else cell


def _check_uncompressed_size(data: bytes) -> None:
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > limits.MAX_WORKBOOK_BYTES:
        limit_mb = limits.MAX_WORKBOOK_BYTES >> 20
        raise InputError("workbook-too-large", size_mb=size >> 20, limit_mb=limit_mb)
    limits.check_memory(2 * size, Message("memory-subject-workbook"))


def _select_sheet(
    workbook: Any, requested_sheet: str | int | None, expected_columns: Collection[str]
) -> tuple[_SheetRows, Message]:
    """Return the rows of the sheet to read, and a note that names it."""
    if requested_sheet is not None:
        name = _match_sheet_name(requested_sheet, workbook.sheet_names)
        note = Message("read-sheet", sheet=sanitize_text(name), other_sheets=[])
        return _load_sheet(workbook, name), note
    sheets = {
        sheet.name: rows
        for sheet in workbook.sheets_metadata
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        if sheet.visible == calamine.SheetVisibleEnum.Visible
        if (rows := _load_sheet(workbook, sheet.name))
    }
    if not sheets:
        raise InputError("workbook-empty")
    sizes = {name: _estimate_data_size(rows) for name, rows in sheets.items()}
    # The first sheet is preferred unless it is much smaller than another, as notes and covers are.
    candidates = [name for name in sheets if 4 * sizes[name] >= max(sizes.values())]
    name = max(candidates, key=lambda name: _count_expected_names(sheets[name], expected_columns))
    other_sheets = sanitize_texts(other for other in sheets if other != name)
    return sheets[name], Message("read-sheet", sheet=sanitize_text(name), other_sheets=other_sheets)


def _match_sheet_name(requested_sheet: str | int, names: Sequence[str]) -> str:
    requested_name = str(requested_sheet)
    if requested_sheet in names:
        return requested_name
    for name in names:
        if normalize_column_name(name) == normalize_column_name(requested_name):
            return name
    if requested_name.isdecimal() and 1 <= int(requested_sheet) <= len(names):
        return names[int(requested_sheet) - 1]
    raise InputError("sheet-not-found", sheet=requested_name, sheets=sanitize_texts(names))


def _load_sheet(workbook: Any, name: str) -> _SheetRows:
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        merged_ranges = []
    if sheet.end is None:
        return []
    row_count, column_count = (last_index + 1 for last_index in sheet.end)
    if row_count * column_count > limits.MAX_SHEET_CELLS:
        raise InputError(
            "sheet-too-large",
            sheet=sanitize_text(name),
            row_count=row_count,
            column_count=column_count,
            limit=limits.MAX_SHEET_CELLS,
        )
    subject = Message("memory-subject-sheet", sheet=sanitize_text(name))
    limits.check_memory(row_count * column_count * _BYTES_PER_CELL, subject)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # A cell that is merged over several rows is stored in the first, and applies to all.
    for (first_row, column), (last_row, _) in merged_ranges:
        if column < column_count:
            for row in rows[first_row + 1 : last_row + 1]:
                row[column] = rows[first_row][column]
    return rows


def _estimate_data_size(rows: _SheetRows) -> float:
    """Estimate the count of non-empty cells, with a low weight for text, which notes consist of."""
    cells = [cell for row in rows[:HEAD_ROWS] for cell in row if cell != ""]
    value_count = sum(
        not isinstance(cell, str) or is_number_or_date(cell.strip()) for cell in cells
    )
    return (value_count + 0.05 * len(cells)) * max(1, len(rows) / HEAD_ROWS)


def _count_expected_names(rows: _SheetRows, expected_columns: Collection[str]) -> int:
    if not expected_columns:
        return 0
    cells = (cell for row in rows[:HEAD_ROWS] for cell in row if isinstance(cell, str))
    names = set(map(normalize_column_name, cells))
    return sum(normalize_column_name(name) in names for name in expected_columns)
