"""Size limits, beyond which an input is rejected before it can exhaust the memory."""

from unseen.data.memory import describe_memory_shortfall
from unseen.exceptions import InputError

MAX_COLUMNS = 100_000
MAX_CELL_LENGTH = 131_072  # The csv module's own limit, which is global and so is not changed.
MAX_WORKBOOK_BYTES = 1 << 30
MAX_SHEET_CELLS = 50_000_000
MAX_GZIP_BYTES = 2 << 30


def check_column_count(column_count: int) -> None:
    """Raise `InputError` if `column_count` exceeds `MAX_COLUMNS`."""
    if column_count > MAX_COLUMNS:
        raise InputError("too-many-columns", column_count=column_count, limit=MAX_COLUMNS)


def check_memory(required_bytes: float, subject: str) -> None:
    """Raise `InputError` unless `required_bytes` fit. The Message `subject` names their use."""
    if shortfall := describe_memory_shortfall(required_bytes):
        raise InputError("insufficient-memory", subject=subject, shortfall=shortfall)


def make_cell_length_error(row: int, column: str | None = None) -> InputError:
    """Return the error for a cell that exceeds `MAX_CELL_LENGTH`."""
    return InputError("cell-too-long", row=row, column=column, limit=MAX_CELL_LENGTH)
