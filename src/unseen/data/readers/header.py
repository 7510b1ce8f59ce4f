"""Detection of the row at which a table starts, and of whether that row is a header."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from unseen.data.column_names import is_positional_name, normalize_column_name, sanitize_text
from unseen.data.readers.raw_table import ReadRequest
from unseen.data.schema.dates import is_date
from unseen.data.schema.numbers import MISSING_MARKERS, is_number
from unseen.exceptions import InputError

HEAD_ROWS = 100
_HEAD_COLUMNS = 400
_YEARS = range(1900, 2100)

type TextRows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class TableStart:
    """The first row of a table within a file."""

    row_index: int
    """The index of the header, or of the first data row if there is no header."""
    has_header: bool
    has_units: bool = False

    @property
    def first_data_row(self) -> int:
        """The index of the first data row."""
        return self.row_index + int(self.has_header) + int(self.has_units)


def is_number_or_date(cell: str) -> bool:
    """Return whether `cell` has the form of a number or of a date."""
    return is_number(cell) or is_date(cell)


def find_table_start(head: TextRows, request: ReadRequest) -> TableStart:
    """Locate the table in `head`, the first rows of a file.

    Raises
    ------
    InputError
        If the file or the requested header row is empty, or the first row is ambiguous.
    """
    header_row = request.options.header_row
    expected_columns = request.expected_columns
    detector = _HeaderDetector(head, request.options.na)
    if header_row == 0:
        return TableStart(detector.find_first_full_row(), has_header=False)
    if header_row and header_row - 1 not in detector.cell_counts:
        raise InputError("header-row-empty", row=header_row)

    row_index = header_row - 1 if header_row else _find_row_with_names(head, expected_columns)
    if row_index is None:
        row_index = detector.find_text_header()
    if row_index is None:
        row_index = detector.find_first_full_row()
        expects_no_header = expected_columns and all(map(is_positional_name, expected_columns))
        if expects_no_header or not detector.is_header(row_index):
            return TableStart(row_index, has_header=False)
    has_units = detector.is_units_row(row_index + 1, dashes_are_missing=bool(expected_columns))
    return TableStart(row_index, has_header=True, has_units=has_units)


def _find_row_with_names(head: TextRows, expected_columns: Collection[str]) -> int | None:
    """Return the row that contains most of `expected_columns`, if it has more than half."""
    if not expected_columns:
        return None
    expected_names = {normalize_column_name(name) for name in expected_columns}
    best_index = None
    best_count = 0
    for row_index, row in enumerate(head):
        match_count = len(expected_names.intersection(map(normalize_column_name, row)))
        if match_count > best_count:
            best_index = row_index
            best_count = match_count
        if best_count == len(expected_names):
            break
    return best_index if 2 * best_count > len(expected_names) else None


class _HeaderDetector:
    """Heuristics on the first rows. A *word* is a cell that is not a number, a date or missing.

    Attributes
    ----------
    cell_counts : dict
        The number of non-empty cells in each non-empty row, by row index.
    data_rows : list of int
        Rows from the second half, which are data whatever precedes them.
    typed_columns : list of int
        The columns that have numbers or dates in `data_rows`.
    """

    def __init__(self, head: TextRows, missing_markers: Collection[str]) -> None:
        rows = [[cell.strip() for cell in row[:_HEAD_COLUMNS]] for row in head]
        self.width = max(map(len, rows), default=0)
        self.rows = [row + [""] * (self.width - len(row)) for row in rows]
        self.missing_markers = {"", *MISSING_MARKERS, *map(str.lower, missing_markers)}
        self.cell_counts = {
            index: sum(map(bool, row)) for index, row in enumerate(rows) if any(row)
        }
        if not self.cell_counts:
            raise InputError("file-empty")
        self.data_rows = list(self.cell_counts)[len(self.cell_counts) // 2 :][:20]
        self.typed_columns = [index for index in range(self.width) if self._is_typed_column(index)]

    def find_text_header(self) -> int | None:
        """Return the row with words in most typed columns, if only titles precede it."""
        candidates = [index for index in self.cell_counts if index <= self.data_rows[0]]
        # A comment is the header only if there is no other, as in files that NumPy writes.
        uncommented = [index for index in candidates if not self.rows[index][0].startswith("#")]
        if uncommented and self._is_mostly_words(uncommented[0]):
            candidates = uncommented
        best_index = max(candidates, key=self._score_header)
        if not self._is_mostly_words(best_index):
            return None
        earlier_full_rows = [
            index
            for index in candidates
            if index < best_index and self.cell_counts[index] >= self.cell_counts[best_index]
        ]
        if not earlier_full_rows:
            return best_index
        are_few = len(earlier_full_rows) < len(self.cell_counts) / 2
        return best_index if are_few and self._is_after_blank_row(best_index) else None

    def find_first_full_row(self) -> int:
        """Return the first row that is more than half full, or has a value in a typed column."""
        typical_count = median(self.cell_counts[index] for index in self.data_rows)

        def is_full(index: int) -> bool:
            row = self.rows[index]
            cell_count = self.cell_counts[index]
            if typical_count == 2 and not row[0]:  # pandas leaves the cell above its index blank.
                cell_count += 1
            return 2 * cell_count > typical_count or self._has_typed_value(row)

        return next(filter(is_full, self.cell_counts))

    def is_header(self, row_index: int) -> bool:
        """Classify a first row that has numbers where the data has, or in a table of only text."""
        row = self.rows[row_index]
        later_rows = [self.rows[index] for index in self.cell_counts if index > row_index]
        if not self.typed_columns:
            recurring_count = sum(
                any(later[column] == row[column] for later in later_rows)
                for column in range(self.width)
            )
            return 2 * recurring_count <= self.width or not later_rows
        if not self._count_words(row_index):
            return self._is_numeric_header(row, later_rows)
        value_columns = [column for column in self.typed_columns if is_number_or_date(row[column])]
        if _is_ordered_sequence([row[column] for column in value_columns]):
            return True
        if all(_is_unlike_column(row, later_rows, column) for column in value_columns):
            return True
        word = next(row[column] for column in self.typed_columns if self._is_word(row[column]))
        raise InputError("header-ambiguous", row=row_index + 1, cell=sanitize_text(word))

    def is_units_row(self, row_index: int, dashes_are_missing: bool) -> bool:
        """Return whether the row describes the columns, with cells such as kg, [m] or a dash."""
        if row_index not in self.cell_counts or row_index == max(self.cell_counts):
            return False
        row = self.rows[row_index]
        if self.width < 2 or not any(row[column] for column in self.typed_columns):
            return False
        if self._has_typed_value(row):
            return False
        non_dash_count = sum(bool(cell.strip("-")) for cell in row)
        word_count = self._count_words(row_index)
        if word_count > 1 or word_count == non_dash_count == 1:
            return True
        return non_dash_count == 0 and not dashes_are_missing

    def _is_numeric_header(self, row: Sequence[str], later_rows: TextRows) -> bool:
        """Return whether numbers such as 0, 1, 2 or 2019, 2020, 2021 name the columns."""
        columns = [column for column in self.typed_columns if row[column]]
        steps = _compute_integer_steps([row[column] for column in columns])
        if not later_rows or len(steps) != 1 or min(steps) <= 0:
            return False
        first_value = int(row[columns[0]])
        if first_value == 0 and steps == {1} and len(columns) > 3:
            return True
        if len(columns) < 3 and first_value != 0 and first_value not in _YEARS:
            return False
        return all(_is_unlike_column(row, later_rows, column) for column in columns)

    def _is_typed_column(self, column: int) -> bool:
        cells = [self.rows[index][column] for index in self.data_rows]
        value_count = sum(map(is_number_or_date, cells))
        word_count = sum(cell.lower() not in self.missing_markers for cell in cells) - value_count
        return value_count > 0 and word_count <= 1

    def _has_typed_value(self, row: Sequence[str]) -> bool:
        return any(is_number_or_date(row[column]) for column in self.typed_columns)

    def _is_word(self, cell: str) -> bool:
        return cell.lower() not in self.missing_markers and not is_number_or_date(cell)

    def _count_words(self, row_index: int) -> int:
        """Count the words that the row has in typed columns."""
        return sum(self._is_word(self.rows[row_index][column]) for column in self.typed_columns)

    def _is_mostly_words(self, row_index: int) -> bool:
        return 2 * self._count_words(row_index) > len(self.typed_columns)

    def _is_after_blank_row(self, row_index: int) -> bool:
        return row_index > 0 and row_index - 1 not in self.cell_counts

    def _score_header(self, row_index: int) -> tuple[int, int, bool]:
        word_count = self._count_words(row_index)
        return word_count, self.cell_counts[row_index], self._is_after_blank_row(row_index)


def _compute_integer_steps(cells: Sequence[str]) -> set[int]:
    """Return the differences between consecutive `cells`, or nothing unless all are integers."""
    if not all(cell.isdecimal() and len(cell) < 20 for cell in cells):
        return set()
    return {int(following) - int(previous) for previous, following in pairwise(cells)}


def _is_ordered_sequence(names: Sequence[str]) -> bool:
    """Return whether `names` could be the wavelengths, doses or days of a run of columns."""
    if len(set(names)) < max(3, len(names)):
        return False
    try:
        values = [float(name) for name in names]
    except ValueError:
        return all(map(is_date, names))
    return values in (sorted(values), sorted(values, reverse=True))


def _is_unlike_column(row: Sequence[str], later_rows: TextRows, column: int) -> bool:
    """Return whether the cell is an integer above non-integers, or a year above other numbers."""
    label = row[column]
    numbers = [later[column] for later in later_rows if is_number(later[column])]
    if len(numbers) < 2 or not label.isdecimal():
        return False
    if not any(cell.lstrip("-").isdigit() for cell in numbers):
        return True
    if int(label) not in _YEARS:
        return False
    return not any(cell.isdecimal() and int(cell) in _YEARS for cell in numbers)
