"""Writers for the subsets of a split file, and for predictions as CSV."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
lazy from xlsxwriter import Workbook
lazy from xlsxwriter.exceptions import FileCreateError

from unseen._typing import IntArray
from unseen.data.column_names import sanitize_texts
from unseen.data.readers.files import read_file
from unseen.data.readers.frames import format_cell
from unseen.data.readers.raw_table import RawTable, ReadRequest
from unseen.data.schema.casting import cast_to_text
from unseen.data.table import DEFAULT_OPTIONS, ReadOptions
from unseen.exceptions import InputError

_FORMULA_PATTERN = r"^(?:\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER_PATTERN = r"^[-+](?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)?$"
_EXCEL_TIME_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


def write_split_files(
    path: str | Path,
    subsets: Mapping[str, IntArray],
    output_directory: str | Path,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> dict[str, Path]:
    """Write subsets of a file's rows, with unchanged values, in the same family of format.

    Parameters
    ----------
    path : str or Path
        The source file.
    subsets : mapping
        The row indices for each output file's stem.
    output_directory : str or Path
    options : ReadOptions, optional

    Returns
    -------
    dict
        The path of each subset's file.
    """
    raw_table = read_file(Path(path).expanduser(), ReadRequest(options, verbatim=True))
    output_directory = Path(output_directory).expanduser()
    suffix = get_output_suffix(raw_table)
    output_paths = {name: output_directory / f"{name}{suffix}" for name in subsets}
    with write_files_atomically(output_paths, output_directory) as temporary_paths:
        for name, temporary_path in temporary_paths.items():
            _write_rows(raw_table, np.asarray(subsets[name], dtype=np.int64), temporary_path)
    return output_paths


@contextmanager
def write_files_atomically(
    output_paths: Mapping[str, Path], output_directory: Path
) -> Iterator[dict[str, Path]]:
    """Yield temporary paths to write to. Either all are moved to `output_paths`, or none is.

    Raises
    ------
    InputError
        If one of `output_paths` exists, or writing fails.
    """
    existing = [str(path) for path in output_paths.values() if path.exists() or path.is_symlink()]
    if existing:
        raise InputError("split-files-exist", paths=sanitize_texts(existing))
    moved_paths: list[Path] = []
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=output_directory, prefix=".writing-") as staging:
            temporary_paths = {key: Path(staging, path.name) for key, path in output_paths.items()}
            yield temporary_paths
            for key, path in output_paths.items():
                moved_paths.append(temporary_paths[key].rename(path))
    except BaseException as error:
        for path in moved_paths:
            path.unlink()
        if isinstance(error, OSError | pl.exceptions.ComputeError):
            raise InputError(
                "split-files-unwritable", directory=str(output_directory), reason=str(error)
            ) from error
        raise


def format_csv(frame: pl.DataFrame, include_header: bool = True) -> str:
    """Return `frame` as CSV, with an apostrophe before text that a spreadsheet would evaluate.

    Control characters that a terminal would interpret are written as escape sequences.
    """
    header = _escape_text(pl.Series(frame.columns, dtype=pl.String))
    columns = []
    for name, column in zip(header, frame, strict=True):
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column = _escape_text(column.cast(pl.String))
        elif column.dtype == pl.Datetime:
            column = cast_to_text(column)
        columns.append(column.alias(name))
    return pl.DataFrame(columns).write_csv(include_header=include_header)


def get_output_suffix(raw_table: RawTable) -> str:
    """Return the file suffix for subsets of `raw_table`."""
    if raw_table.sheet_rows is not None:
        return ".xlsx"
    if raw_table.delimiter is None:
        return ".parquet"
    return ".tsv" if raw_table.delimiter.isspace() and len(raw_table.columns) > 1 else ".csv"


def get_output_separator(raw_table: RawTable) -> str:
    """Return the separator for text output: the source's, which disambiguates ``1.234``."""
    if get_output_suffix(raw_table) == ".tsv":
        return "\t"
    return str(raw_table.delimiter).replace("\t", ",")


def make_header_row(header: list[str], schema: pl.Schema) -> pl.DataFrame:
    """Return `header` as a data row, whose cells may be blank or repeated, unlike column names."""
    return pl.DataFrame([[cell or None for cell in header]], schema, orient="row")


def write_workbook(rows: list[Any], path: Path) -> None:
    """Write `rows` to one sheet, keeping the type of each cell."""
    workbook = Workbook(path)
    sheet = workbook.add_worksheet()
    time_formats = {
        cell_type: workbook.add_format({"num_format": number_format})
        for cell_type, number_format in _EXCEL_TIME_FORMATS.items()
    }
    for row_index, cells in enumerate(rows):
        for column_index, cell in enumerate(cells):
            if isinstance(cell, bool):
                sheet.write_boolean(row_index, column_index, cell)
            elif isinstance(cell, int | float):
                sheet.write_number(row_index, column_index, _FullPrecisionFloat(cell))
            elif type(cell) in time_formats:
                sheet.write_datetime(row_index, column_index, cell, time_formats[type(cell)])
            elif cell != "":
                sheet.write_string(row_index, column_index, format_cell(cell))
    try:
        workbook.close()
    except FileCreateError as error:
        raise OSError(str(error)) from error


def _escape_text(text: pl.Series) -> pl.Series:
    codes = [code for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\t\n\r"]
    return _escape_formulas(text).str.replace_many({chr(code): f"\\x{code:02x}" for code in codes})


def _escape_formulas(text: pl.Series) -> pl.Series:
    is_formula = text.str.contains(_FORMULA_PATTERN) & ~text.str.contains(_SIGNED_NUMBER_PATTERN)
    return ("'" + text).zip_with(is_formula.fill_null(False), text)


def _write_rows(raw_table: RawTable, row_indices: IntArray, path: Path) -> None:
    if raw_table.sheet_rows is not None:
        header_rows = [raw_table.header] if raw_table.header else []
        data_rows = [raw_table.sheet_rows[index] for index in row_indices]
        write_workbook([*header_rows, *data_rows], path)
        return
    frame = pl.DataFrame(raw_table.columns)[row_indices]
    if raw_table.delimiter is None:
        frame.write_parquet(path)
        return
    if raw_table.header:
        frame = pl.concat([make_header_row(raw_table.header, frame.schema), frame])
    frame.write_csv(path, include_header=False, separator=get_output_separator(raw_table))


class _FullPrecisionFloat(float):
    """xlsxwriter formats 16 digits, but a float needs up to 17 for an exact round trip."""

    def __format__(self, format_spec: str) -> str:
        return format_cell(float(self))
