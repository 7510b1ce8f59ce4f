"""The fast path for a large, regular text file in UTF-8.

polars silently pads short rows, merges the rows between stray quotes and reads 007 as 7. Counts of
a few byte patterns detect each case, and the caller then falls back to `RecordReader`.
"""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from unseen._typing import BoolArray, IntArray
from unseen.data.column_names import make_positional_name

_CHUNK_BYTES = 1 << 18  # Fits in the CPU cache.
_LF, _CR, _SPACE, _QUOTE, _ZERO = b'\n\r "0'
_INTEGER_PATTERN = re.compile(r"-?[0-9]{1,18}")
_PLAIN_NUMBER_PATTERN = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_AMBIGUOUS_THOUSANDS_PATTERN = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")

type BytePredicate = Callable[[IntArray, IntArray, IntArray], BoolArray]
"""A vectorized test of three consecutive bytes."""


def guess_dtype(cells: Sequence[str], delimiter: str) -> pl.DataType:
    """Return the dtype to try for a column that starts with `cells`."""
    nonempty_cells = [cell for cell in cells if cell]
    if not nonempty_cells or not all(map(_PLAIN_NUMBER_PATTERN.fullmatch, nonempty_cells)):
        return pl.String()
    non_integers = [cell for cell in nonempty_cells if not _INTEGER_PATTERN.fullmatch(cell)]
    if not non_integers:
        return pl.Int64()
    has_decimal_point = any(
        "." in cell and (delimiter == "," or not _AMBIGUOUS_THOUSANDS_PATTERN.match(cell))
        for cell in non_integers
    )
    return pl.Float64() if has_decimal_point else pl.String()


class BulkReader:
    """A reader that parses with polars and verifies the result against the bytes.

    Parameters
    ----------
    source : Path or bytes
    delimiter : str
        One character.
    skip_lines : int
        The number of lines before the first data row.
    """

    def __init__(self, source: Path | bytes, delimiter: str, skip_lines: int) -> None:
        self.source = source
        self.delimiter = delimiter
        self.delimiter_byte = ord(delimiter)
        self.skip_lines = skip_lines

    def read_rows(self, dtypes: Sequence[pl.DataType]) -> pl.DataFrame | None:
        """Return the data rows, or None if the file is not regular."""
        dtypes_without_integers = [pl.String() if dtype == pl.Int64 else dtype for dtype in dtypes]
        if self._has_leading_zero(next(self._iter_chunks(), b"")):
            dtypes = dtypes_without_integers
        with ThreadPoolExecutor(1) as pool:
            scan = pool.submit(self._scan_bytes, check_zeros=pl.Int64 in dtypes)
            body = self._parse_csv(dtypes)
            has_quotes, has_leading_zero = scan.result()
        if has_leading_zero:
            body = self._parse_csv(dtypes_without_integers)
        if body is not None and any(map(_has_nan, body)):  # As text, a NaN is counted in a note.
            body = self._parse_csv([pl.String() if _has_nan(each) else each.dtype for each in body])
        if body is None and any(dtype.is_numeric() for dtype in dtypes):
            body = self._parse_csv([pl.String()] * len(dtypes))
        if body is None or (has_quotes and not self._has_regular_quotes(body)):
            return None
        return body if self._has_complete_rows(body) else None

    def _scan_bytes(self, check_zeros: bool) -> tuple[bool, bool]:
        """Return whether the file has a quote, and whether a cell has a leading zero."""
        has_quotes = False
        has_leading_zero = False
        for chunk in self._iter_chunks():
            has_quotes = has_quotes or b'"' in chunk
            has_leading_zero = has_leading_zero or (check_zeros and self._has_leading_zero(chunk))
        return has_quotes, has_leading_zero

    def _parse_csv(self, dtypes: Sequence[pl.DataType]) -> pl.DataFrame | None:
        schema = {make_positional_name(position): dtype for position, dtype in enumerate(dtypes, 1)}
        try:
            return pl.read_csv(
                self.source,
                has_header=False,
                separator=self.delimiter,
                skip_lines=self.skip_lines,
                schema=schema,
                glob=False,
            )
        # polars takes text that starts with "x^" for a zlib stream, and raises OSError.
        except pl.exceptions.PolarsError, OSError:
            return None

    def _has_regular_quotes(self, body: pl.DataFrame) -> bool:
        """Return whether each row is one line, and quotes are paired and not after a space."""
        if self._count_matches(lambda first, second, third: second == _LF) != body.height:
            return False
        if self._count_matches(lambda first, second, third: first == _QUOTE) % 2:
            return False
        return not self._count_matches(self._match_space_before_quote)

    def _has_complete_rows(self, body: pl.DataFrame) -> bool:
        """Return whether the count of delimiters shows that no row was padded."""
        if not body.to_series(-1).null_count():  # A short row would have left a null.
            return True
        delimiters_in_cells = sum(
            column.str.count_matches(self.delimiter, literal=True).sum()
            for column in body
            if column.dtype == pl.String
        )
        empty_line_count = self._count_matches(
            lambda first, second, third: (first == _LF) & ((second == _LF) | (second == _CR))
        )
        delimiters_between_cells = (body.height - empty_line_count) * (body.width - 1)
        delimiters = self._count_matches(lambda first, second, third: second == self.delimiter_byte)
        return delimiters == delimiters_between_cells + delimiters_in_cells

    def _has_leading_zero(self, chunk: bytes) -> bool:
        previous, current, following = _view_byte_triples(chunk)
        # Line feeds, spaces and quotes have the lowest codes.
        starts_cell = (previous == self.delimiter_byte) | (previous <= _QUOTE)
        return bool((starts_cell & (current == _ZERO) & (following - _ZERO < 10)).any())

    def _match_space_before_quote(
        self, first: IntArray, second: IntArray, third: IntArray
    ) -> BoolArray:
        return (first == self.delimiter_byte) & (second == _SPACE) & (third == _QUOTE)

    def _count_matches(self, predicate: BytePredicate) -> int:
        return sum(
            int(np.count_nonzero(predicate(*_view_byte_triples(chunk))))
            for chunk in self._iter_chunks()
        )

    def _iter_chunks(self) -> Iterator[bytes]:
        """Yield runs of whole lines, each between a line feed and a byte of padding."""
        source = self.source
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream:
            for _ in range(self.skip_lines):
                stream.readline()
            while chunk := stream.read(_CHUNK_BYTES):
                rest_of_line = stream.readline()
                terminator = b"" if (rest_of_line or chunk).endswith(b"\n") else b"\n"
                yield b"".join([b"\n", chunk, rest_of_line, terminator, b"."])


def _has_nan(column: pl.Series) -> bool:
    return column.dtype == pl.Float64 and column.is_nan().any()


def _view_byte_triples(chunk: bytes) -> tuple[IntArray, IntArray, IntArray]:
    codes = np.frombuffer(chunk, np.uint8)
    return codes[:-2], codes[1:-1], codes[2:]
