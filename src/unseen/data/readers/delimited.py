"""The reader for CSV, TSV and other delimited text."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import polars as pl

from unseen.data.limits import check_column_count
from unseen.data.readers.bulk_csv import BulkReader, guess_dtype
from unseen.data.readers.csv_records import RecordReader, iter_lines, iter_records
from unseen.data.readers.delimiter import detect_delimiter
from unseen.data.readers.encoding import describe_detected_encoding, transcode_to_utf8
from unseen.data.readers.header import HEAD_ROWS, find_table_start
from unseen.data.readers.raw_table import RawTable, ReadRequest
from unseen.data.readers.table_bounds import extract_table
from unseen.exceptions import InputError
from unseen.messages import Message

MIN_BULK_BYTES = 1 << 20
_EXCEL_SEPARATOR_HINT = re.compile(rb'"?sep=([\t;|,])"?(?=[\r\n])')
_UTF8_BOM = b"\xef\xbb\xbf"


def read_delimited(data: bytes, request: ReadRequest) -> RawTable:
    """Read delimited text in any supported encoding."""
    data, encoding = transcode_to_utf8(data, request.options.encoding, request.training_encoding)
    raw_table = _read_utf8(data, request, encoding)
    if not request.options.encoding:
        raw_table.notes[1:1] = describe_detected_encoding(data, encoding)
    return raw_table


def _read_utf8(data: bytes, request: ReadRequest, encoding: str) -> RawTable:
    layout = _TextLayout(data, request)
    if len(data) >= MIN_BULK_BYTES and (body := layout.read_body_in_bulk(data)) is not None:
        return layout.build_table(body, encoding)
    reader = RecordReader(layout.delimiter, layout.width, layout.header)
    body = reader.read_rows(data, layout.start.first_data_row)
    # Predictions must align with the input rows, even a row in which every value is missing.
    kept_blank_rows = reader.all_missing_rows if request.expected_columns else []
    raw_table = layout.build_table(body, encoding, kept_blank_rows)
    reader.check_short_rows(raw_table)
    return raw_table


def read_large_delimited(path: Path, first_bytes: bytes, request: ReadRequest) -> RawTable | None:
    """Read a regular UTF-8 file without loading its bytes. Return None for any other file."""
    whole_lines = first_bytes[: first_bytes.rfind(b"\n") + 1].removeprefix(_UTF8_BOM)
    if request.options.encoding or b"\0" in whole_lines or whole_lines.count(b"\n") < 10:
        return None
    with suppress(UnicodeError, InputError):  # `read_delimited` reports errors, on the whole file.
        layout = _TextLayout(whole_lines, request)
        if (body := layout.read_body_in_bulk(path)) is not None:
            return layout.build_table(body, "UTF-8")
    return None


class _TextLayout:
    """The delimiter, header and width of a file, as inferred from its first rows."""

    def __init__(self, data: bytes, request: ReadRequest) -> None:
        self.request = request
        rows_above_header = max(0, (request.options.header_row or 0) - 1)
        hint = _EXCEL_SEPARATOR_HINT.match(data)
        lines = list(islice(iter_lines(data), rows_above_header, rows_above_header + HEAD_ROWS))
        if hint:
            self.delimiter = hint[1].decode()
        else:
            self.delimiter = detect_delimiter(lines, request.expected_columns)
        self.head = list(islice(iter_records(data, self.delimiter), rows_above_header + HEAD_ROWS))
        if hint:
            self.head[0] = []
        check_column_count(max(map(len, self.head), default=0))
        self.start = find_table_start(self.head, request)
        self.header = self.head[self.start.row_index] if self.start.has_header else []
        self.data_rows = [row for row in self.head[self.start.first_data_row :] if any(row)]
        if self.header and self._has_row_names():
            self.header.insert(0, "")  # `header` is a row of `head`, so both change.
        self.width = self._infer_width()
        self.has_cr_line_endings = any(line.endswith("\r") for line in lines)

    def read_body_in_bulk(self, source: Path | bytes) -> pl.DataFrame | None:
        """Return the data rows from the fast path, or None if it does not apply."""
        skipped_rows = self.head[: self.start.first_data_row]
        has_multiline_cell = any("\n" in cell for row in skipped_rows for cell in row)
        if " " in self.delimiter or self.has_cr_line_endings or has_multiline_cell:
            return None
        reader = BulkReader(source, self.delimiter, self.start.first_data_row)
        body = reader.read_rows(self._guess_dtypes())
        if body is not None and self.request.expected_columns:
            # Only `RecordReader` distinguishes an empty line from a row of missing values.
            has_blank_row = body.head(-1).select(pl.all_horizontal(pl.all().is_null()).any()).item()
            return None if has_blank_row else body
        return body

    def build_table(
        self, body: pl.DataFrame, encoding: str, kept_blank_rows: Sequence[int] = ()
    ) -> RawTable:
        """Return the table in `body`, with a note on the format."""
        raw_table = extract_table(body, self.head, self.start, self.request, kept_blank_rows)
        raw_table.delimiter = self.delimiter
        raw_table.encoding = encoding
        delimiter = self.delimiter if self.width > 1 else None
        raw_table.notes.insert(0, Message("read-as-text", encoding=encoding, delimiter=delimiter))
        return raw_table

    def _guess_dtypes(self) -> list[pl.DataType]:
        options = self.request.options
        text_dtypes: list[pl.DataType] = [pl.String()] * self.width
        if self.request.verbatim or options.na or options.decimal or options.date_format:
            return text_dtypes
        complete_rows = [row for row in self.data_rows if len(row) == self.width]
        columns = zip(*complete_rows, strict=True)
        return [guess_dtype(cells, self.delimiter) for cells in columns] or text_dtypes

    def _infer_width(self) -> int:
        width_counts = Counter(len(row) for row in self.data_rows if len(row) > 1)
        if not self.header:
            return max(width_counts, key=width_counts.__getitem__, default=1)
        if any(width >= len(self.header) for width in width_counts):
            return len(self.header)
        return max(index for index, cell in enumerate(self.header) if cell.strip()) + 1

    def _has_row_names(self) -> bool:
        """Return whether each row starts with a name that has no header cell, as R writes it."""
        rows = self.data_rows
        # Between commas, a decimal comma in every row would look the same.
        if self.delimiter == ",":
            return False
        if len(rows) < 2 or any(len(row) != len(self.header) + 1 for row in rows):
            return False
        names = [row[0] for row in rows]
        is_counter = names == [str(number) for number in range(1, len(names) + 1)]
        are_words = len(set(names)) == len(names) and all(name[:1].isalpha() for name in names)
        return (is_counter or are_words) and any(row[-1] for row in rows)
