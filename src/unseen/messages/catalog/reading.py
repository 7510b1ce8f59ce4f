"""Message templates for reading and writing tables."""

from typing import Any

from unseen.messages.rendering import Template

_DELIMITER_NAMES = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "vertical bars",
    ",": "commas",
    "  ": "runs of spaces",
    " ": "spaces",
}
_FORMAT_NAMES = {
    "pickle": "a pickle, which could run arbitrary code if it were loaded",
    "pdf": "a PDF",
    "markup": "HTML or XML",
    "json": "JSON",
}
_CELL = "Row {row} of column {column:quoted}"
_ENCODING_REMEDY = "Give its encoding with {--encoding}, or save it as CSV, Parquet or a workbook."
_TABLE_TYPES_REMEDY = (
    "Pass a path, a data frame, a dict of columns, or an array of rows by columns."
)


def _describe_text_format(delimiter: str | None, **_: Any) -> str:
    if delimiter is None:
        return "Read as {encoding} text."
    return "Read as {encoding} text, with " + _DELIMITER_NAMES[delimiter] + " between fields."


def _describe_unparsable_cell(
    column_type: str, other_count: int, has_other_decimal_mark: bool, **_: Any
) -> str:
    fact = _CELL + " contains {cell:quoted}, which is not a {column_type}."
    if other_count > 1:
        fact += " Nor are {other_count:,} more of its cells."
    remedy = "Correct it"
    if column_type == "date":
        remedy += ", give its format with {--date-format}"
    elif has_other_decimal_mark:
        remedy += ", give the decimal mark with {--decimal}"
    return fact + "\n" + remedy + ", or read it as a missing value with {--na $cell}."


def _describe_oversized_sheet(sheet: str | None, **_: Any) -> str:
    fact = "A sheet spans too many cells"
    if sheet is not None:
        fact = "Sheet {sheet:quoted} spans {row_count:,} rows by {column_count:,} columns"
    return (
        fact + ", and the limit is {limit:,} cells.\n"
        "Clear stray cells far from the table, or save it as CSV."
    )


TEMPLATES: dict[str, Template] = {
    # Notes.
    "read-as-text": _describe_text_format,
    "read-as-parquet": "Read as Parquet.",
    "read-sheet": lambda other_sheets, **_: (
        "Read sheet {sheet:quoted}."
        + (" For {other_sheets:list 8}, use {--sheet}." if other_sheets else "")
    ),
    "title-rows-skipped": "The table starts in row {row}; the rows above it were skipped.",
    "units-row-skipped": "Row {row} contains units rather than data, and was skipped.",
    "totals-row-skipped": "Row {row} contains totals, and was skipped.",
    "footnote-skipped": "Row {row} is a footnote, {text:quoted}, and was skipped.",
    "header-absent": "There is no header, so the columns are named column_1, column_2 and so on.",
    "column-names-numbered": "Duplicate column names were numbered: {columns:list 8}.",
    "decimal-comma": "The comma is the decimal mark.",
    "percent-signs-removed": "Percent signs were removed: 12% is read as 12.",
    "durations-as-seconds": "Column {column:quoted} contains durations, read as seconds.",
    "mixed-column-as-categories": (
        "Column {column:quoted} mixes {column_type}s with text such as {cell:quoted}, "
        "so it is read as categories."
    ),
    "encoding-detected": (
        "The encoding was detected as {encoding}. If {word:quoted} is misspelt, give {--encoding}."
    ),
    "markers-as-missing": lambda is_partial=False, **_: (
        ("At least " if is_partial else "")
        + "{cell_count:count cell} with {markers:list 4} in {columns:list 4} became missing."
    ),
    "text-as-missing": lambda is_partial=False, **_: (
        ("At least " if is_partial else "")
        + "{cell_count:count cell} of column {column:quoted} with text such as {cells:list 5} "
        "became missing."
    ),
    "error-cells-as-missing": (
        "{cell_count:count cell} with an error, such as {cell} in row {row}, became missing."
    ),
    "formulas-not-calculated": (
        "The workbook has {formula_count:count formula} with no stored result, read as empty. "
        "Open it in a spreadsheet and save it again."
    ),
    "serial-numbers-as-dates": (
        "Column {column:quoted} is read as a spreadsheet's serial dates. "
        "If it is not, declare it as a number with {--type}."
    ),
    "rows-incomplete": (
        "The model's scores do not apply to {row_count:count row} with missing values that the "
        "training rows did not have, in {columns:list 5}."
    ),
    # Invalid options.
    "column-type-noun": "column type",
    "types-not-mapping": 'types={value} is not a mapping.\nGive one such as {{"zip": "category"}}.',
    "decimal-mark-invalid": 'The decimal mark cannot be {decimal:quoted}. Use "." or ",".',
    "date-format-invalid": (
        "{date_format:quoted} is not a date format.\nGive one such as {--date-format %d/%m/%Y}."
    ),
    "header-row-negative": "The header cannot be in row {row}. Count from 1, or use 0 for none.",
    "header-row-empty": "Row {row} is empty. Give another row with {--header-row}.",
    "sheet-not-found": "There is no sheet {sheet:quoted}.\nThe sheets are {sheets:list 40}.",
    # Column names.
    "column-name-ambiguous": "{name:quoted} matches each of {columns:list 8}. Give the exact name.",
    "column-not-found": lambda suggestion, **_: (
        "There is no column {name:quoted}."
        + (" Did you mean {suggestion:quoted}?" if suggestion else "")
        + "\nThe columns are {columns:list 40}."
    ),
    "columns-not-found": lambda missing, **_: (
        f"There are no columns {{missing:list {len(missing)}}}.\n"
        "The columns are {columns:list 40}."
    ),
    # Files.
    "file-not-found": "There is no file {path:quoted}. Check the name and the directory.",
    "file-unreadable": "Cannot read {path:quoted}: {reason}.",
    "file-empty": "The table is empty. Check that the right file was saved.",
    "file-format-unsupported": lambda file_format, **_: (
        "{path:quoted} is "
        + _FORMAT_NAMES[file_format]
        + ".\nSave the table as CSV, Parquet or a workbook."
    ),
    "directory-without-parquet": (
        "{path:quoted} is a directory with no Parquet files. Give the path of a table."
    ),
    "parquet-unreadable": "Cannot read the Parquet data: {reason}.\nSave it again.",
    "gzip-corrupt": "The gzip file is corrupt: {reason}.\nCopy or save it again.",
    "workbook-empty": "The workbook is empty. Check that the right file was saved.",
    "workbook-unreadable": (
        "The file is not a workbook that can be opened: {reason}.\n"
        "Save it again as .xlsx or CSV, without a password."
    ),
    "encoding-mismatch": (
        "The file cannot be decoded as {encoding:quoted}: {reason}.\n"
        "Give another encoding with {--encoding}, such as utf-8 or cp1252."
    ),
    "encoding-undetected": "The file is not text in a detectable encoding.\n" + _ENCODING_REMEDY,
    "text-has-null-bytes": "The file contains null bytes, so it is not text.\n" + _ENCODING_REMEDY,
    # Rows.
    "table-has-no-rows": "The table is empty: it has no rows of data. Check its source.",
    "header-ambiguous": (
        "Row {row} could be the header or data: it has {cell:quoted} among numbers.\n"
        "Use {--header-row $row} if it is the header, or {--header-row 0} if there is none."
    ),
    "headerless-width-mismatch": (
        "The file has no header and {column_count} columns, but the study's table had "
        "{expected_count}.\nGive the same columns in the same order, with or without the target."
    ),
    "quote-unclosed": (
        "Row {row} has an unclosed quote: {line:quoted}.\n"
        "Close or remove it, or save the file again if it was truncated."
    ),
    "row-too-short": (
        "Row {row} has {field_count} of {expected_count} fields: it ends at {cell:quoted}, "
        "before column {column:quoted}.\n"
        "Complete or remove the row, or save the file again if it was truncated."
    ),
    "row-too-long": lambda delimiter, **_: (
        "Row {row} has {field_count} fields, but the table has {expected_count}: "
        "{cell:quoted} comes after the last column, {column:quoted}.\n"
        "Remove the extra field, or quote any cell that contains "
        + _DELIMITER_NAMES[delimiter]
        + "."
    ),
    # Cells.
    "cell-unparsable": _describe_unparsable_cell,
    "cell-infinite": (
        _CELL + " contains {cell}, and no model can use an infinite value.\n"
        "Correct it, or read it as a missing value with {--na $cell}."
    ),
    "date-out-of-range": (
        _CELL + " contains a date outside the years 1 to 9999.\nCorrect or clear it."
    ),
    "cell-type-unsupported": (
        _CELL + " contains a {type_name}, not a number, a category or a date.\n"
        "Remove the column, or give each cell one value."
    ),
    "column-dtype-unsupported": (
        "Column {column:quoted} has values of type {dtype}, not numbers, categories or dates.\n"
        "Remove it, or expand it into columns with one value each."
    ),
    "column-mixes-units": (
        "Column {column:quoted} mixes the units {units:list 8}.\n"
        "Convert them to one, or move the unit to a separate column."
    ),
    "decimal-mark-ambiguous": (
        _CELL + " contains {cell:quoted}, which could be {value_with_point} or "
        "{value_with_comma}.\nGive the decimal mark: {--decimal .} or {--decimal ,}"
    ),
    "date-order-ambiguous": (
        "In column {column:quoted}, the order of day and month is ambiguous in every date, "
        "as in {cell:quoted}.\nGive the format: {--date-format $day_first_format} or "
        "{--date-format $month_first_format}."
    ),
    # Tables in memory.
    "sparse-input-unsupported": (
        "Sparse matrices are not supported. Pass matrix.toarray() if it fits in memory."
    ),
    "input-type-unsupported": "Cannot read a {type_name} as a table.\n" + _TABLE_TYPES_REMEDY,
    "array-too-many-dimensions": (
        "Cannot read an array of shape {shape} as a table.\n" + _TABLE_TYPES_REMEDY
    ),
    "arrays-differ-in-shape": (
        "Cannot read several arrays of different shapes as a table.\n"
        "Pass one table that contains every column."
    ),
    "array-width-mismatch": (
        "The array has {column_count:count column}, and the model needs {expected_count}.\n"
        "Give one row per observation, with the columns that the model was fitted on."
    ),
    "rows-differ-in-length": "The rows differ in length. Give each a value, or None, per column.",
    "columns-differ-in-length": (
        "Column {column:quoted} has {value_count:,} values, but the columns before it have "
        "{expected_count:,}.\nGive every column one value per row."
    ),
    # Limits.
    "too-many-columns": (
        "The table has {column_count:,} columns, and the limit is {limit:,}.\n"
        "Check that each row is one observation, or remove some columns."
    ),
    "cell-too-long": lambda column, **_: (
        ("Row {row}" if column is None else _CELL)
        + " has a cell of more than {limit:,} characters, which is the limit.\n"
        "Check for an unclosed quote, or remove the column."
    ),
    "gzip-too-large": (
        "The file decompresses to more than {limit_mb:,} MB, which is the limit.\n"
        "Decompress it first, or save it as Parquet."
    ),
    "workbook-too-large": (
        "The workbook decompresses to {size_mb:,} MB, and the limit is {limit_mb:,} MB.\n"
        "Save the sheet as CSV or Parquet."
    ),
    "sheet-too-large": _describe_oversized_sheet,
    "insufficient-memory": (
        "{subject} needs {shortfall}.\nUse fewer rows or columns, or a machine with more memory."
    ),
    "memory-shortfall": (
        "about {required_gb:,.1f} GB of memory, and {available_gb:,.1f} GB is available"
    ),
    "memory-subject-file": "The file",
    "memory-subject-gzip": "The file, even partly decompressed,",
    "memory-subject-sheet": "Sheet {sheet:quoted}",
    "memory-subject-table": "The table",
    "memory-subject-workbook": "The workbook",
    # Writing.
    "split-files-exist": (
        "Writing would overwrite {paths:list 8}.\nChoose another directory, or move those files."
    ),
    "split-files-unwritable": (
        "Cannot write to {directory:quoted}: {reason}.\nChoose another directory."
    ),
}
