"""Type inference: whether a text column holds numbers, dates or categories."""

import polars as pl

from unseen.data.categories import unify_spellings
from unseen.data.column_names import sanitize_text, sanitize_texts
from unseen.data.limits import MAX_CELL_LENGTH, make_cell_length_error
from unseen.data.readers.frames import convert_objects_to_text
from unseen.data.readers.raw_table import RawTable
from unseen.data.schema import dates, numbers
from unseen.data.schema.notation import NotationResolver
from unseen.data.table import ColumnType, ParsingMetadata, ReadOptions
from unseen.exceptions import InputError
from unseen.messages import Message

_SAMPLE_ROWS = 1000
_MAX_ORDINAL_LEVELS = 12
_MAX_LISTED_CELLS = 5
_MAX_MARKER_BYTES = 7  # The length of the longest of `numbers.MISSING_MARKERS`.


class TextColumnParser:
    """A parser for the text columns of one raw table.

    Attributes
    ----------
    raw_table : RawTable
    options : ReadOptions
    notation : NotationResolver
    notes : dict
        The messages on each column's non-obvious conversions, by column name.
    lenient_columns : set of str
        The numeric columns in which other text is a missing value rather than an error.
    """

    def __init__(
        self, raw_table: RawTable, options: ReadOptions, parsing_metadata: ParsingMetadata
    ) -> None:
        self.raw_table = raw_table
        self.options = options
        self.notation = NotationResolver(raw_table, options, parsing_metadata)
        self.notes: dict[str, list[Message]] = {}
        self._is_training_table = "lenient_numbers" not in parsing_metadata
        self.lenient_columns: set[str] = set()
        self._markers: dict[str, pl.Series] = {}
        self._allows_fast_paths = not (options.na or options.date_format)

    def parse_inferred(self, column: pl.Series) -> pl.Series:
        """Parse `column` as the type that most of its cells have."""
        if (values := self._try_plain_numbers(column)) is not None:
            return (
                self.parse_categories(column) if numbers.is_code_column(column, values) else values
            )
        if self._allows_fast_paths and (values := dates.parse_iso_dates(column)) is not None:
            return values
        if self._is_clean_category(column):
            return column

        text = self._strip_cells(column)
        sample = _mask_missing_markers(_sample_evenly(text.drop_nulls())).drop_nulls()
        if sample.is_empty():
            sample = _sample_evenly(_mask_missing_markers(text).drop_nulls())
        if sample.is_empty():
            return self.parse_numbers(column)
        values = None
        if self._is_mostly_dates(sample):
            cells = _mask_missing_markers(text)
            values = self._accept_unless_mixed(cells, self._convert_dates(cells), "date")
        elif _is_mostly_numbers(sample):
            cells = _mask_missing_markers(text)
            converted = self._convert_numbers(cells)
            if not numbers.is_code_column(cells, converted):
                values = self._accept_unless_mixed(cells, converted, "number")
        if values is None:
            return self._normalize_text(text)
        self._record_markers(text, cells)
        return values

    def parse_numbers(self, column: pl.Series) -> pl.Series:
        """Parse `column` as numbers. Raise `InputError` for a cell that is not one or missing."""
        if (values := self._try_plain_numbers(column)) is not None:
            return values
        cells = self._mask_and_record_markers(column)
        values = self._convert_numbers(cells)
        if column.name in self.lenient_columns and (values.count() or not self._is_training_table):
            self._note_unparsed_cells(cells, values)
        else:
            self._check_all_parsed(cells, values, "number")
        return values

    def parse_dates(self, column: pl.Series) -> pl.Series:
        """Parse `column` as dates. Raise `InputError` for a cell that is not one or missing."""
        cells = self._mask_and_record_markers(column)
        values = self._convert_dates(cells)
        if values.null_count() > cells.null_count():
            serial_numbers = cells.str.replace(",", ".").cast(pl.Float64, strict=False)
            values = values.fill_null(dates.convert_serial_numbers(serial_numbers))
        self._check_all_parsed(cells, values, "date")
        return values

    def parse_categories(self, column: pl.Series) -> pl.Series:
        """Parse `column` as categories, with one spelling for each."""
        return self._normalize_text(self._strip_cells(column))

    def parse_identifiers(self, column: pl.Series) -> pl.Series:
        """Convert a column of any dtype to text, without validation."""
        if column.dtype != pl.String:
            column = convert_objects_to_text(column.name, column.to_list())
        return unify_spellings(self._strip_cells(column))

    def add_note(self, column: pl.Series, note: Message) -> None:
        """Record `note` for `column`."""
        self.notes.setdefault(column.name, []).append(note)

    def describe_missing_markers(self) -> list[Message]:
        """Return a note that counts the cells, such as NA, that were read as missing values."""
        names = [name for name in self.raw_table.columns if name in self._markers]
        if not names:
            return []
        markers = pl.concat(self._markers[name] for name in names)
        note = Message(
            "markers-as-missing",
            cell_count=len(markers),
            markers=sanitize_texts(markers.unique(maintain_order=True)),
            columns=sanitize_texts(names),
        )
        return [note]

    def _mask_and_record_markers(self, column: pl.Series) -> pl.Series:
        text = self._strip_cells(column)
        cells = _mask_missing_markers(text)
        self._record_markers(text, cells)
        return cells

    def _record_markers(self, text: pl.Series, masked_text: pl.Series) -> None:
        if masked_text.null_count() > text.null_count():
            self._markers[text.name] = text.filter(masked_text.is_null()).drop_nulls()

    def _note_unparsed_cells(self, text: pl.Series, values: pl.Series) -> None:
        unparsed = text.filter(values.is_null()).drop_nulls()
        if len(unparsed):
            note = Message(
                "text-as-missing",
                column=sanitize_text(text.name),
                cell_count=len(unparsed),
                cells=sanitize_texts(unparsed.unique(maintain_order=True).head(_MAX_LISTED_CELLS)),
            )
            self.add_note(text, note)

    def _strip_cells(self, column: pl.Series) -> pl.Series:
        """Strip whitespace, and replace empty cells and the user's missing markers by null."""
        text = column.str.strip_chars()
        return _mask_cells(text, text.is_in(["", *self.options.na]))

    def _normalize_text(self, text: pl.Series) -> pl.Series:
        if (text.str.len_bytes() > MAX_CELL_LENGTH).any():
            long_indices = (text.str.len_chars() > MAX_CELL_LENGTH).arg_true()
            if len(long_indices):
                location = self.raw_table.locate_cell(text.name, long_indices[0])
                raise make_cell_length_error(**location)
        if text.str.len_bytes().sum() > text.str.len_chars().sum():
            text = text.str.normalize("NFC")  # An é has two Unicode representations.
        return unify_spellings(text)

    def _is_clean_category(self, column: pl.Series) -> bool:
        """The fast path for a long column with few distinct words: check only those words."""
        if len(column) < 10 * _SAMPLE_ROWS:
            return False
        if column.head(_SAMPLE_ROWS).n_unique() > _SAMPLE_ROWS / 4:
            return False
        categories = column.unique().drop_nulls()
        if categories.str.contains("[0-9]").any() or _mask_missing_markers(categories).count() == 0:
            return False
        if categories.str.len_bytes().sum() >= MAX_CELL_LENGTH:
            return False
        return self.parse_categories(categories).equals(categories)

    def _try_plain_numbers(self, column: pl.Series) -> pl.Series | None:
        """The fast path for numbers that need only one cast. Return None for any other column."""
        if not self._allows_fast_paths:
            return None
        first_cells = column.head(5)
        if first_cells.cast(pl.Float64, strict=False).null_count() > first_cells.null_count():
            return None
        values = numbers.cast_plain_numbers(column)
        if values.null_count() > column.null_count() or not self.notation.is_plain_notation(column):
            return None
        return None if values.dtype == pl.Float64 and values.is_nan().any() else values

    def _convert_numbers(self, text: pl.Series) -> pl.Series:
        """Convert `text` to numbers, with null where that fails."""
        values = numbers.cast_plain_numbers(text)
        if values.null_count() == text.null_count() and self.notation.is_plain_notation(text):
            return values
        written_text = self.raw_table.mask_stored_numbers(text)
        decimal_mark = self.notation.resolve_decimal_mark(written_text)
        normalized = numbers.normalize_numbers(written_text, decimal_mark)
        self._check_units(_mask_cells(written_text, normalized.is_null()))
        if decimal_mark == ",":
            self.add_note(text, Message("decimal-comma"))
        if (number_mask := self.raw_table.number_masks.get(text.name)) is not None:
            normalized = text.zip_with(number_mask, normalized)
        return numbers.cast_plain_numbers(normalized)

    def _check_units(self, text: pl.Series) -> None:
        units = text.str.extract(f"({numbers.UNIT_PATTERN})")
        units = units.drop_nulls().unique(maintain_order=True)
        if len(units) > 1:
            column = sanitize_text(text.name)
            raise InputError("column-mixes-units", column=column, units=sanitize_texts(units))
        if "%" in units:
            self.add_note(text, Message("percent-signs-removed"))

    def _is_mostly_dates(self, sample: pl.Series) -> bool:
        date_mask = sample.str.contains(dates.ANY_DATE_PATTERN)
        if self.options.date_format:
            date_mask |= dates.parse_with_format(sample, self.options.date_format).is_not_null()
        return 2 * date_mask.sum() > len(sample)

    def _convert_dates(self, text: pl.Series) -> pl.Series:
        """Convert `text` to dates, with null where that fails."""
        if self.options.date_format:
            values = dates.parse_with_format(text, self.options.date_format)
        elif (iso_dates := dates.parse_iso_dates(text)) is not None:
            return iso_dates
        else:
            values = text.clear(len(text)).cast(dates.DATETIME)
        unparsed = _mask_cells(text, values.is_not_null())
        values = values.fill_null(dates.parse_unambiguous_dates(unparsed))
        if unparsed.str.contains(dates.DAY_FIRST_PATTERN).any():
            pattern = self.notation.resolve_date_order(unparsed)
            values = values.fill_null(dates.parse_with_pattern(unparsed, pattern))
        return values

    def _accept_unless_mixed(
        self, text: pl.Series, values: pl.Series, column_type: ColumnType
    ) -> pl.Series | None:
        """Return `values`, or None if the unparsed cells are categories rather than typos."""
        unparsed = text.filter(values.is_null()).drop_nulls()
        if unparsed.is_empty() or _are_typos(unparsed, values.drop_nulls()):
            self._check_all_parsed(text, values, column_type)
            return values
        note = Message(
            "mixed-column-as-categories",
            column=sanitize_text(text.name),
            column_type=column_type,
            cell=sanitize_text(unparsed[0]),
        )
        self.add_note(text, note)
        return None

    def _check_all_parsed(
        self, text: pl.Series, values: pl.Series, column_type: ColumnType
    ) -> None:
        if values.null_count() == text.null_count():
            return
        failed_indices = (values.is_null() & text.is_not_null()).arg_true()
        cell = text[failed_indices[0]]
        raise InputError(
            "cell-unparsable",
            **self.raw_table.locate_cell(text.name, failed_indices[0]),
            cell=sanitize_text(cell),
            column_type=column_type,
            other_count=len(failed_indices) - 1,
            has_other_decimal_mark=column_type == "number" and numbers.is_number(cell),
        )


def _are_typos(unparsed: pl.Series, values: pl.Series) -> bool:
    """Distinguish typos among measurements from codes (12, C 12) and ordinal levels (1, 2, 3+)."""
    if len(unparsed) >= len(values) or (values.dtype.is_temporal() and _are_year_ranges(unparsed)):
        return False
    if len(unparsed) == 1:
        return True
    distinct_unparsed = unparsed.n_unique()
    distinct_values = values.n_unique()
    if distinct_values <= _MAX_ORDINAL_LEVELS and len(unparsed) >= 3 * distinct_unparsed:
        return False
    if distinct_unparsed <= 2 and distinct_values > 2 * _MAX_ORDINAL_LEVELS:
        return True
    if values.dtype != pl.Int64:
        return len(values) >= 4 * len(unparsed)
    return distinct_unparsed <= 3 and len(values) >= 9 * len(unparsed)


def _are_year_ranges(unparsed: pl.Series) -> bool:
    """A cell 2012-13 shows that the 2010-11 above it is not a November."""
    return unparsed.str.contains("^[0-9]{4}[-/][0-9]{2}$").all()


def _is_mostly_numbers(sample: pl.Series) -> bool:
    number_count = sample.str.contains("|".join(numbers.NUMBER_PATTERNS.values())).sum()
    return 2 * number_count > len(sample)


def _sample_evenly(text: pl.Series) -> pl.Series:
    return text.gather_every(len(text) // _SAMPLE_ROWS + 1)


def _mask_cells(text: pl.Series, mask: pl.Series) -> pl.Series:
    """Replace the cells where `mask` is true by null."""
    return text.set(mask.fill_null(False), None) if mask.any() else text


def _mask_missing_markers(text: pl.Series) -> pl.Series:
    short_cells = text.filter(text.str.len_bytes() <= _MAX_MARKER_BYTES).unique()
    is_marker = short_cells.str.to_lowercase().is_in(list(numbers.MISSING_MARKERS))
    markers = short_cells.filter(is_marker)
    return _mask_cells(text, text.is_in(markers.to_list())) if len(markers) else text
