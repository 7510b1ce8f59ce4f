"""Resolution of ambiguous notation, such as ``1.234`` and ``01/02/2023``, within one table.

The evidence is, in order of precedence: an option, the column's other cells, the other columns,
and for new rows the parsing metadata of the study's table. If none decides, it is an error.
"""

from collections.abc import Callable, Mapping
from functools import cached_property

import polars as pl

from unseen.data.column_names import sanitize_text
from unseen.data.readers.raw_table import RawTable
from unseen.data.schema import dates, numbers
from unseen.data.table import ParsingMetadata, ReadOptions
from unseen.exceptions import InputError

_SAMPLE_ROWS = 1000
_SAMPLE_COLUMNS = 200
_INTEGER_OR_THOUSANDS_PATTERN = r"^[-+]?(?:[0-9]+|[1-9][0-9]{0,2}\.[0-9]{3})$"


class NotationResolver:
    """The decimal mark and the order of day and month for each column of one raw table.

    Attributes
    ----------
    decimals, day_first : dict
        What has been resolved so far, by column name, as `ParsingMetadata` stores it.
    """

    def __init__(
        self, raw_table: RawTable, options: ReadOptions, parsing_metadata: ParsingMetadata
    ) -> None:
        self.raw_table = raw_table
        self.options = options
        self.decimals: dict[str, str] = {}
        self.day_first: dict[str, bool] = {}
        # A different delimiter suggests a program with different locale settings.
        has_same_delimiter = raw_table.delimiter in (None, parsing_metadata.get("delimiter"))
        has_same_locale = has_same_delimiter or len(raw_table.columns) == 1
        self._stored_marks = parsing_metadata.get("decimals", {}) if has_same_locale else {}
        self._stored_orders = {
            name: dates.DAY_FIRST_PATTERN if is_day_first else dates.MONTH_FIRST_PATTERN
            for name, is_day_first in parsing_metadata.get("day_first", {}).items()
        }
        has_stored_comma = "," in self._stored_marks.values()
        self._delimiter_implies_point = raw_table.delimiter == "," and not has_stored_comma

    def is_plain_notation(self, text: pl.Series) -> bool:
        """Return whether the cells that a direct cast accepts mean what that cast gives."""
        text = self.raw_table.mask_stored_numbers(text)
        if self.options.decimal:
            return self.options.decimal == "." or not text.str.contains(".", literal=True).any()
        if self._delimiter_implies_point:
            return True
        # One cell such as 0.5 shows that the point does not separate thousands.
        if not text.head(20).str.contains(_INTEGER_OR_THOUSANDS_PATTERN).all():
            return True
        if not text.str.contains(_INTEGER_OR_THOUSANDS_PATTERN).all():
            return True
        return not text.str.contains(r"\.").any()

    def resolve_decimal_mark(self, text: pl.Series) -> str:
        """Return and record the decimal mark of the column `text`."""
        decimal_mark = (
            self.options.decimal
            or numbers.detect_decimal_mark(text)
            or self._resolve_ambiguous_mark(text)
        )
        if decimal_mark:
            self.decimals[text.name] = decimal_mark
        return decimal_mark or "."

    def resolve_date_order(self, text: pl.Series) -> str:
        """Return and record the day-first or month-first pattern for the column `text`."""
        pattern = (
            dates.get_format_order(self.options.date_format or "")
            or dates.detect_date_order(text)
            or self._resolve_ambiguous_order(text)
        )
        if pattern:
            self.day_first[text.name] = pattern == dates.DAY_FIRST_PATTERN
        return pattern or dates.DAY_FIRST_PATTERN

    def _resolve_ambiguous_mark(self, text: pl.Series) -> str | None:
        """Return None if both marks give the same values."""
        with_point = numbers.normalize_numbers(text, ".")
        with_comma = numbers.normalize_numbers(text, ",")
        ambiguous_indices = (with_point != with_comma).arg_true()
        if ambiguous_indices.is_empty():
            return None
        row_index = ambiguous_indices[0]
        cell = text[row_index]
        if self._delimiter_implies_point and "." in cell:
            return "."
        if decimal_mark := _choose_notation(text.name, self._table_mark, self._stored_marks):
            return decimal_mark
        # Spreadsheets write semicolons in locales where the comma is the decimal mark.
        delimiter = self.raw_table.delimiter
        if delimiter == "," or ("." in cell and delimiter != ";"):
            return "."
        raise InputError(
            "decimal-mark-ambiguous",
            **self.raw_table.locate_cell(text.name, row_index),
            cell=sanitize_text(cell),
            value_with_point=with_point[row_index],
            value_with_comma=with_comma[row_index],
        )

    def _resolve_ambiguous_order(self, text: pl.Series) -> str | None:
        """Return None if there is no evidence and both orders give the same dates."""
        if pattern := _choose_notation(text.name, self._table_order, self._stored_orders):
            return pattern
        day_first_dates = dates.parse_with_pattern(text, dates.DAY_FIRST_PATTERN)
        month_first_dates = dates.parse_with_pattern(text, dates.MONTH_FIRST_PATTERN)
        ambiguous_indices = (day_first_dates != month_first_dates).arg_true()
        if ambiguous_indices.is_empty():
            return None
        cell = text[ambiguous_indices[0]]
        separator = next(char for char in cell if char in "-/.")
        if separator == ".":  # No locale writes the month first with points.
            return dates.DAY_FIRST_PATTERN
        raise InputError(
            "date-order-ambiguous",
            column=sanitize_text(text.name),
            cell=sanitize_text(cell),
            day_first_format=separator.join(["%d", "%m", "%Y"]),
            month_first_format=separator.join(["%m", "%d", "%Y"]),
        )

    @cached_property
    def _table_mark(self) -> str | None:
        return self._find_consensus(numbers.detect_decimal_mark)

    @cached_property
    def _table_order(self) -> str | None:
        return self._find_consensus(dates.detect_date_order)

    def _find_consensus(self, detect_notation: Callable[[pl.Series], str | None]) -> str | None:
        """Return the notation that the text columns show, if they show exactly one."""
        columns = [
            column for column in self.raw_table.columns.values() if column.dtype == pl.String
        ]
        notations = set()
        for column in columns[:_SAMPLE_COLUMNS]:
            text = self.raw_table.mask_stored_numbers(column).head(_SAMPLE_ROWS).str.strip_chars()
            notations.add(detect_notation(text.filter(text != "")))
        notations.discard(None)
        return notations.pop() if len(notations) == 1 else None


def _choose_notation(
    column: str, table_notation: str | None, stored_notations: Mapping[str, str]
) -> str | None:
    """Prefer what the other columns show, unless the study's columns differed among themselves."""
    distinct_notations = set(stored_notations.values())
    if len(distinct_notations) > 1:
        return stored_notations.get(column, table_notation)
    return table_notation or next(iter(distinct_notations), None)
