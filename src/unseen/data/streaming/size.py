"""Decides which tables are streamed.

Every `select` calls this module, so it reads and imports as little as possible.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

lazy import pyarrow.parquet as parquet

from unseen.data.memory import describe_memory_shortfall, get_available_memory
from unseen.data.readers.files import (
    COMPRESSED_SIGNATURES,
    has_parquet_signature,
    list_parquet_files,
)
from unseen.exceptions import InputError

_CELL_LIMIT_VARIABLE = "UNSEEN_STREAM_CELLS"
_MIN_CONFIGURED_CELLS = 1_000
_MIN_CELLS_IN_MEMORY = 1 << 20
_MAX_CELLS_IN_MEMORY = 25_000_000
_BYTES_PER_CELL = 80  # For an in-memory selection, including all its copies of the table.
_MAX_STREAMED_COLUMNS = 1_000
_PREFIX_BYTES = 1 << 16
_DELIMITERS = b",;\t|"


class StreamingUnsupportedError(InputError):
    """A large table cannot be streamed. The message is a clause that gives the reason."""


class TableShape(NamedTuple):
    """The dimensions of a table."""

    row_count: int
    column_count: int

    @property
    def cell_count(self) -> int:
        return self.row_count * self.column_count

    @property
    def memory_shortfall(self) -> str | None:
        """The required and the available memory, or None if the table fits in memory."""
        return describe_memory_shortfall(self.cell_count * _BYTES_PER_CELL)


def get_max_cells_in_memory() -> int:
    """Return the cell count above which a table is streamed. It sizes partitions and samples."""
    if configured := os.environ.get(_CELL_LIMIT_VARIABLE):
        if not configured.isdecimal() or int(configured) < _MIN_CONFIGURED_CELLS:
            raise InputError(
                "stream-cells-invalid", value=configured, minimum=_MIN_CONFIGURED_CELLS
            )
        return int(configured)
    available_cells = max(get_available_memory() // _BYTES_PER_CELL, _MIN_CELLS_IN_MEMORY)
    # Rounded down to a power of two, so that a small change in free memory changes no sample.
    rounded_cells = 1 << (available_cells.bit_length() - 1)
    return min(_MAX_CELLS_IN_MEMORY, rounded_cells)


def get_shape_if_large(data: Any) -> TableShape | None:
    """Return the shape of `data` if it should be streamed. A text file's shape is estimated."""
    shape = _get_shape(data)
    if shape is None or shape.column_count > _MAX_STREAMED_COLUMNS:
        return None
    if shape.cell_count <= _MIN_CELLS_IN_MEMORY and _CELL_LIMIT_VARIABLE not in os.environ:
        return None
    return shape if shape.cell_count > get_max_cells_in_memory() else None


def is_parquet(path: Path) -> bool:
    """Return whether `path` is a Parquet file, or a directory (read as Parquet files)."""
    return path.is_dir() or has_parquet_signature(_read_prefix(path))


def _get_shape(data: Any) -> TableShape | None:
    if not isinstance(data, str | os.PathLike):
        is_frame = hasattr(data, "shape") and hasattr(data, "columns")
        return TableShape(*data.shape) if is_frame and len(data.shape) == 2 else None
    path = Path(data).expanduser()
    # The in-memory reader reports these errors with a better message.
    with suppress(OSError, InputError, ValueError, NotImplementedError):
        if not (path.is_file() or path.is_dir()):
            return None
        if not is_parquet(path):
            return _estimate_text_shape(path)
        footers = [parquet.read_metadata(file) for file in list_parquet_files(path)]
        return TableShape(sum(footer.num_rows for footer in footers), footers[0].num_columns)
    return None


def _estimate_text_shape(path: Path) -> TableShape | None:
    prefix = _read_prefix(path)
    line_count = prefix.count(b"\n")
    if line_count < 3 or prefix.startswith(COMPRESSED_SIGNATURES) or b"\0" in prefix:
        return None
    first_line = prefix.partition(b"\n")[0]
    column_count = 1 + max(first_line.count(delimiter) for delimiter in _DELIMITERS)
    row_count = path.stat().st_size * line_count // len(prefix)
    return TableShape(row_count, column_count)


def _read_prefix(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_PREFIX_BYTES)
