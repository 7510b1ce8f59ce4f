"""A table written in any supported notation is read back unchanged."""

from datetime import date, datetime

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from unseen.data import ReadOptions, read_table, write_split_files

WORDS = st.text("abcXYZéüß ,;|\"'\n-", max_size=8).map(lambda text: f"w{text}z")
DAYS = st.dates(date(1970, 1, 1), date(2060, 1, 1)).map(lambda d: datetime(d.year, d.month, d.day))
CENTS = st.integers(-(10**9), 10**9).map(lambda cents: cents / 100)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
DATE_FORMATS = ["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%m/%d/%y", "%d/%m/%Y"]
NUMBER_FORMATTERS = [
    "{:.2f}".format,
    "{:,.2f}".format,
    "${:,.2f}".format,
    lambda x: f"{x:.2f}%".replace("-", "−"),
    lambda x: f"{x:.2f}".replace(".", ","),
    lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")),
    lambda x: f"{x:,.2f}".translate(str.maketrans(",.", " ,")),
]
HEADER = ["word", "count", "amount", "day"]


def build_rows_strategy(amounts):
    row = st.tuples(WORDS, st.integers(-(10**12), 10**12), st.none() | amounts, st.none() | DAYS)
    last_row = ("wlastz", 1, 0.25, datetime(2023, 1, 31))  # Resolves the order of day and month.
    return st.lists(row, max_size=12).map(lambda rows: [*rows, last_row])


def format_rows(rows, format_number, date_format, missing_marker):
    return [
        [
            word,
            str(count),
            missing_marker if amount is None else format_number(amount),
            missing_marker if day is None else day.strftime(date_format),
        ]
        for word, count, amount, day in rows
    ]


NOTATIONS = st.tuples(
    st.sampled_from(NUMBER_FORMATTERS),
    st.sampled_from(DATE_FORMATS),
    st.sampled_from(["", "NA", "?"]),
)
TITLES = st.sampled_from([[], [["A title"]], [["Report, final"], []]])


@settings(max_examples=120)
@given(
    rows=build_rows_strategy(CENTS),
    notation=NOTATIONS,
    titles=TITLES,
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_text_file_round_trip_preserves_values(
    csv_writer, rows, notation, titles, delimiter, encoding
):
    frame = read_table(
        csv_writer([*titles, HEADER, *format_rows(rows, *notation)], delimiter, encoding)
    ).frame
    assert (frame.columns, frame.rows()) == (HEADER, rows)


@given(rows=build_rows_strategy(CENTS), notation=NOTATIONS, titles=TITLES, as_text=st.booleans())
def test_workbook_round_trip_preserves_values(workbook_writer, rows, notation, titles, as_text):
    path = workbook_writer([*titles, HEADER, *(format_rows(rows, *notation) if as_text else rows)])
    assert read_table(path).frame.rows() == rows


@given(rows=build_rows_strategy(FLOATS))
def test_split_file_round_trip_preserves_floats_exactly(csv_writer, tmp_path_factory, rows):
    path = csv_writer(rows)
    paths = write_split_files(path, {"all": range(len(rows))}, tmp_path_factory.mktemp("parts"))
    assert read_table(path).frame.rows() == read_table(paths["all"]).frame.rows() == rows


@given(rows=build_rows_strategy(FLOATS))
def test_single_new_row_is_parsed_as_in_full_table(csv_writer, rows):
    table = read_table(pl.DataFrame(rows, schema=HEADER, orient="row"))
    new_table = read_table(
        csv_writer([HEADER[::-1], rows[0][::-1]]), ReadOptions(), schema=table.schema
    )
    assert new_table.frame.rows() == table.frame.head(1).rows()
