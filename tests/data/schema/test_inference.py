"""Type inference and parsing for the cells of a file."""

from datetime import datetime

import polars as pl
import pytest
import xlsxwriter
from message_codes import raises_code

from unseen.data import ReadOptions, read_table
from unseen.exceptions import InputError


@pytest.fixture
def column_parser(table_writer):
    """A function that writes cells as the column x of a file, and returns the parsed values."""

    def parse_column(cells, **options):
        rows = [["key", "x"], *([f"k{index}", cell] for index, cell in enumerate(cells))]
        return read_table(table_writer(rows), ReadOptions(**options)).frame["x"].to_list()

    return parse_column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "-2,25", "3"], [1.5, -2.25, 3]),
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1.234,5", "12", "1.000"], [1234.5, 12, 1000]),
        (["1 234,5", "1\u00a0000", "2\u202f000"], [1234.5, 1000, 2000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["$1,200.50", "-$3", "$-4", "($5.00)"], [1200.5, -3, -4, -5]),
        (["1,50 €", "€2"], [1.5, 2]),
        (["−1.5", "+2", "3-", "1e-3", ".5"], [-1.5, 2, -3, 0.001, 0.5]),
        (["0.1", "0.30000000000000004", "5e-324"], [0.1, 0.30000000000000004, 5e-324]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
    ],
)
def test_number_notations_are_parsed(column_parser, cells, expected):
    assert column_parser(cells) == expected


@pytest.mark.parametrize("marker", ["NA", "N/A", "?", "-", "#N/A", "null", "nan", "", " "])
def test_missing_markers_among_numbers_become_null(column_parser, marker):
    assert column_parser([marker, 1.5, marker, 2]) == [None, 1.5, None, 2]


def test_na_option_adds_missing_markers(column_parser):
    assert column_parser([1, -999, "refused", 2], na=("-999", "refused")) == [1, None, None, 2]
    assert column_parser(["a", "unknown"], na=("unknown",)) == ["a", None]


@pytest.mark.parametrize(
    "cells",
    [
        ["NA", "None", "EU", "NA"],
        ["18-25", "26-35", "1-5"],
        ["2010-11", "2011-12", "2012-13"],
        ["007", "12", "130"],
        ["12345678901234567890", "12345678901234567891"],
        ["1.2.3", "1.10.2", "2.0.1"],
        ["1.1.10", "1.2.30", "0.9.12", "3.0.11", "2.0.10"],
        ["1", "2", "1", "2", "3+", "2", "3+", "3+"],
        ["24160", "PC 17609", "113781", "A/5 21171", "19952", "13502", "W./C. 6608"],
    ],
)
def test_codes_and_ranges_stay_text(column_parser, cells):
    assert column_parser(cells) == cells


def test_accents_are_normalized_to_nfc(column_parser):
    assert column_parser(["caf\u00e9", "cafe\u0301"]) == ["café", "café"]


def test_single_word_among_numbers_is_rejected(column_parser):
    with raises_code("cell-unparsable", row=4, column="x", cell="twelve", column_type="number"):
        column_parser([1.5, 2, "twelve", 4])


@pytest.mark.parametrize(
    ("cells", "code", "values"),
    [
        (["oops", 1, 2, 3], "cell-unparsable", {"row": 2, "column": "x", "cell": "oops"}),
        (
            [*range(40), *["refused"] * 15],
            "cell-unparsable",
            {"cell": "refused", "other_count": 14},
        ),
        ([1.5, "inf", 2], "cell-infinite", {"row": 3, "column": "x", "cell": "inf"}),
        (["$1", "€2"], "column-mixes-units", {"units": ["$", "€"]}),
        (
            ["1.5", "2.5", "3,5"],
            "cell-unparsable",
            {"row": 4, "cell": "3,5", "has_other_decimal_mark": True},
        ),
        (
            ["2023-01-31", "2023-02-30", "2023-03-01"],
            "cell-unparsable",
            {"cell": "2023-02-30", "column_type": "date"},
        ),
        (
            ["31/01/2023", "25/01/2023", "01/26/2023"],
            "cell-unparsable",
            {"cell": "01/26/2023", "column_type": "date"},
        ),
    ],
)
def test_invalid_cells_are_rejected(column_parser, cells, code, values):
    with raises_code(code, InputError, **values):
        column_parser(cells)


def test_three_decimal_places_are_not_ambiguous(column_parser):
    assert column_parser([1.234, 2.345]) == [1.234, 2.345]


def test_stored_numbers_ignore_decimal_mark_of_text_cells(workbook_writer):
    path = workbook_writer([["x"], [1.234], ["2,5"], ["1.000,5"]])
    assert read_table(path).frame["x"].to_list() == [1.234, 2.5, 1000.5]


def test_workbook_error_cells_become_null(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "errors.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column(0, 0, ["key", "a", "b", "c"])
        sheet.write_column(0, 1, ["x", 1, 2])
        sheet.write_formula(3, 1, "=NA()", None, "#N/A")
    assert read_table(tmp_path / "errors.xlsx").frame["x"].to_list() == [1, 2, None]


def test_ambiguous_point_is_resolved_by_other_columns_or_option(text_writer):
    assert read_table(text_writer("a;b\n1.234;0,5\n2.345;1\n")).frame["a"].to_list() == [1234, 2345]
    assert read_table(text_writer("a;b\n1.234;0.5\n2.345;1\n")).frame["a"].to_list() == [
        1.234,
        2.345,
    ]
    path = text_writer("a;b\n1.234;5\n2.345;1\n")
    with raises_code("decimal-mark-ambiguous", value_with_point="1.234", value_with_comma="1234"):
        read_table(path)
    assert read_table(path, ReadOptions(decimal=",")).frame["a"].to_list() == [1234, 2345]
    assert read_table(path, ReadOptions(decimal=".")).frame["a"].to_list() == [1.234, 2.345]


def test_late_float_after_many_integers_sets_dtype(text_writer):
    frame = read_table(text_writer("a,b\n" + "1234567,7654321\n" * 100_000 + "1.5,2\n")).frame
    assert frame.dtypes == [pl.Float64, pl.Int64]
    assert frame.row(-1) == (1.5, 2)


@pytest.mark.parametrize(
    "cells",
    [
        ["2023-01-31", "2023-02-01"],
        ["2023/1/31", "2023/2/1"],
        ["31.01.2023", "01.02.2023"],
        ["31 Jan 2023", "1 February 2023"],
        ["31-JAN-23", "01-FEB-23"],
        ["Jan 31, 2023", "Wednesday, February 1st, 2023"],
        ["1/31/23", "2/1/23"],
        ["31/01/2023", "01/02/2023"],
        ["2023-01-31T01:00:00+01:00", "2023-01-31T18:30-0530"],
        ["1/31/2023 12:00 AM", "2023-02-01 00:00:00.000Z"],
        [datetime(2023, 1, 31), "1 Feb 2023"],
    ],
)
def test_date_notations_are_parsed(column_parser, cells):
    assert column_parser([*cells, "NA"]) == [datetime(2023, 1, 31), datetime(2023, 2, 1), None]


def test_times_of_day_are_parsed(column_parser):
    assert column_parser(["2023-01-31 13:05:09.25", "1/31/2023 1:05 pm"]) == [
        datetime(2023, 1, 31, 13, 5, 9, 250_000),
        datetime(2023, 1, 31, 13, 5),
    ]


def test_ambiguous_date_order_requires_date_format(column_parser):
    cells = ["01/02/2023", "03/04/2023"]
    with raises_code("date-order-ambiguous", column="x", day_first_format="%d/%m/%Y"):
        column_parser(cells)
    assert column_parser(cells, date_format="%d/%m/%Y")[0] == datetime(2023, 2, 1)
    assert column_parser(cells, date_format="%m/%d/%Y")[0] == datetime(2023, 1, 2)
    assert column_parser(["1/2/23", "3/4/23"], date_format="%d/%m/%Y")[0] == datetime(2023, 2, 1)


def test_date_order_is_resolved_by_other_column(table_writer):
    path = table_writer([["from", "to"], ["01/02/2023", "25/02/2023"]])
    assert read_table(path).frame["from"][0] == datetime(2023, 2, 1)


def test_date_format_option_is_applied_and_validated(column_parser):
    assert column_parser([20230131, 20230201], date_format="%Y%m%d")[0] == datetime(2023, 1, 31)
    with raises_code("date-format-invalid", date_format="DD.MM.YYYY"):
        column_parser(["a", "b"], date_format="DD.MM.YYYY")
