"""Locating the table in a file: delimiters, encodings, headers and footers."""

import gzip
import pickle
import zipfile

import polars as pl
import pytest
import xlsxwriter
from message_codes import raises_code

from unseen.data import ReadOptions, limits, read_table
from unseen.exceptions import InputError


def read_rows(path, **options):
    frame = read_table(path, ReadOptions(**options)).frame
    return [frame.columns, *map(list, frame.rows())]


def test_clean_file_is_read_with_types(table_writer, clean_rows):
    table = read_table(table_writer(clean_rows))
    assert table.name == "data"
    assert table.frame.dtypes == [pl.String, pl.Datetime("us"), pl.Float64, pl.Int64]
    assert table.schema == {
        "name": "category",
        "joined": "date",
        "hours": "number",
        "fee": "number",
    }
    assert read_rows(table_writer(clean_rows)) == clean_rows


@pytest.mark.parametrize("delimiter", ",;\t| ")
@pytest.mark.parametrize("line_ending", ["\n", "\r", "\r\n"])
def test_delimiter_and_line_ending_are_detected(csv_writer, clean_rows, delimiter, line_ending):
    assert read_rows(csv_writer(clean_rows, delimiter, lineterminator=line_ending)) == clean_rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encoding_is_detected(csv_writer, clean_rows, encoding):
    assert read_rows(csv_writer(clean_rows, encoding=encoding)) == clean_rows


@pytest.mark.parametrize(
    "word", ["é", "Ü", "€", "°C", "µg/m³", "£3", "España", "naïve “x”", "Ångström ±"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_encoding_is_detected_from_one_accented_cell(csv_writer, word, encoding):
    rows = [["a", "b"], [word, 1], ["x", 2]]
    assert read_rows(csv_writer(rows, encoding=encoding)) == rows


def test_encoding_option_is_applied(csv_writer):
    path = csv_writer([["город", "n"], ["Омск", 1]], encoding="cp1251")
    assert read_rows(path, encoding="cp1251") == [["город", "n"], ["Омск", 1]]
    with raises_code("encoding-mismatch", encoding="utf-8"):
        read_rows(path, encoding="utf-8")


def test_gzip_file_is_decompressed(csv_writer, text_writer, clean_rows):
    path = text_writer(gzip.compress(csv_writer(clean_rows).read_bytes()), "fees.csv.gz")
    assert read_rows(path) == clean_rows
    assert read_table(path).name == "fees"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" a    b c\n 1  2.5 x\n10 12.5 y\n", [["a", "b", "c"], [1, 2.5, "x"], [10, 12.5, "y"]]),
        ("a city  n\nLa Paz  1\nRome    2\n", [["a city", "n"], ["La Paz", 1], ["Rome", 2]]),
        ("a b\n1,5 2,5\n3,5 4,5\n", [["a", "b"], [1.5, 2.5], [3.5, 4.5]]),
        ("a b\n1 200\n2 300\n", [["a", "b"], [1, 200], [2, 300]]),
        ("size, m;price, eur\n1,5;2,5\n", [["size, m", "price, eur"], [1.5, 2.5]]),
        ("size, m;price, eur\n1;2\n3;4\n", [["size, m", "price, eur"], [1, 2], [3, 4]]),
        ("full name,n\nA Lee,3\nB Li,4\n", [["full name", "n"], ["A Lee", 3], ["B Li", 4]]),
        ("n,tags\n1,a;b\n2,c;d\n3,e;f\n", [["n", "tags"], [1, "a;b"], [2, "c;d"], [3, "e;f"]]),
        ('n, who\n1, "Lee, Ann"\n2, "Li, Bo"\n', [["n", "who"], [1, "Lee, Ann"], [2, "Li, Bo"]]),
        ('n,t\n1,"a\nb"\n2,5" pipe\n', [["n", "t"], [1, "a\nb"], [2, '5" pipe']]),
        ("sep=;\na;b\n1;2\n", [["a", "b"], [1, 2]]),
        ("a,b\n1,2,\n3,4,\n", [["a", "b"], [1, 2], [3, 4]]),
        ("a,b,\n1,2\n3,4\n", [["a", "b"], [1, 2], [3, 4]]),
        (",x\n0,1.5\n1,2.5\n", [["column_1", "x"], [0, 1.5], [1, 2.5]]),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n', [["column_1", "x", "y"], [1, 5, 6], [2, 7, 8]]),
        ("x,x,x_2\n1,2,3\n", [["x", "x_3", "x_2"], [1, 2, 3]]),
        ("price\n1,5\n2,25\n", [["price"], [1.5], [2.25]]),
        ("city\nNew York\nSan Jose\nLa Paz\n", [["city"], ["New York"], ["San Jose"], ["La Paz"]]),
        ("# made today\n# by Ann, Bo\na,b\n1,2\n3,4\n", [["a", "b"], [1, 2], [3, 4]]),
    ],
)  # fmt: skip
def test_ambiguous_text_is_split_into_fields(text_writer, text, expected):
    assert read_rows(text_writer(text)) == expected


@pytest.mark.parametrize(
    "titles",
    [
        [["Fees for 2023"]],
        [["Fees, all members"], ["Year", 2023], []],
        [["Fees", "", "", ""], ["", "", "", ""]],
        [["", "", "Amounts", ""]],
        [[], []],
    ],
)
def test_title_rows_are_skipped(table_writer, clean_rows, titles):
    assert read_rows(table_writer([*titles, *clean_rows])) == clean_rows


def test_header_row_option_is_applied(table_writer, clean_rows):
    assert read_rows(table_writer([list("abcd"), *clean_rows]), header_row=2) == clean_rows


def test_blank_rows_columns_and_padding_are_removed(table_writer, clean_rows):
    padded_rows = [["", *(f" {cell} " for cell in row[:2]), "", *row[2:]] for row in clean_rows]
    assert (
        read_rows(table_writer([*padded_rows[:3], [], [""] * 6, *padded_rows[3:], []]))
        == clean_rows
    )


@pytest.mark.parametrize(
    "units", [["", "", "h", "EUR"], ["", "", "-", "-"], ["-", "", "[h]", ""], ["-"] * 4]
)
def test_units_row_is_skipped(table_writer, clean_rows, units):
    assert read_rows(table_writer([clean_rows[0], units, *clean_rows[1:]])) == clean_rows


def test_data_sheet_is_selected_over_notes_sheet(workbook_writer, clean_rows):
    path = workbook_writer(
        Notes=[["About"], ["Source", "the club"], ["Year", 2023]], Empty=[], Fees=clean_rows
    )
    assert read_rows(path) == clean_rows
    (note,) = read_table(path).notes
    assert note.code == "read-sheet"
    assert note.values == {"sheet": "Fees", "other_sheets": ["Notes"]}
    assert read_rows(path, sheet="fees") == read_rows(path, sheet=3) == clean_rows
    with raises_code("sheet-not-found", sheets=["Notes", "Empty", "Fees"]):
        read_rows(path, sheet="Data")
    with raises_code("file-empty"):
        read_rows(path, sheet="Empty")


def test_vertically_merged_cell_fills_each_row(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "merged.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "site")
        sheet.merge_range("A2:A3", "north")
        sheet.write_column("B1", ["x", 1, 2])
    assert read_rows(tmp_path / "merged.xlsx") == [["site", "x"], ["north", 1], ["north", 2]]


def test_opendocument_file_is_read(tmp_path):
    cells = ['"string" office:string-value="x"', '"float" office:value="1.234"']
    rows = "".join(
        f"<table:table-row><table:table-cell office:value-type={cell}/></table:table-row>"
        for cell in cells
    )
    with zipfile.ZipFile(tmp_path / "data.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="One">{rows}</table:table>')
    assert read_rows(tmp_path / "data.ods") == [["x"], [1.234]]


def test_headerless_file_gets_positional_names(table_writer, clean_rows):
    path = table_writer(clean_rows[1:])
    assert read_rows(path) == [["column_1", "column_2", "column_3", "column_4"], *clean_rows[1:]]
    assert read_table(path).notes[-1].code == "header-absent"


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2, 3], [2, 2, 5], [4, 1, 1]],
        [["NA", 2.5], [1, 3.5], [2, 1.5]],
        [["red", "yes"], ["blue", "no"], ["red", "no"], ["blue", "yes"]],
    ],
)
def test_first_data_row_is_not_taken_for_header(table_writer, rows):
    assert read_table(table_writer(rows)).frame.height == len(rows)


@pytest.mark.parametrize(
    "header", [["0", "1", "2"], ["2019", "2020", "2021"], ["400", "410", "y"], ["a", "b", "c"]]
)
def test_numeric_header_is_detected(table_writer, header):
    rows = [header, [0.5, 1.5, 2.5], [3.5, 4.5, 5.5]]
    assert read_rows(table_writer(rows)) == rows


def test_ambiguous_first_row_is_rejected(table_writer):
    with raises_code("header-ambiguous", row=1, cell="oops"):
        read_table(table_writer([[5, "oops", 1, 9], [1, 2, 3, 4], [5, 6, 7, 8]]))


@pytest.mark.parametrize(
    ("footer", "expected_codes"),
    [
        ([["Total", "", 17.125, 19730]], ["totals-row-skipped"]),
        ([["TOTAL:", "", "", 20000]], ["totals-row-skipped"]),
        ([["", "", 17.125, 19730]], ["totals-row-skipped"]),
        ([["Everyone", "", 17.125, 19730]], ["totals-row-skipped"]),
        ([["Average", "", 3.425, 3946]], ["totals-row-skipped"]),
        (
            [[], ["Total", "", 17.125, 19730], [], ["Checked by Ann"], ["in May"]],
            ["totals-row-skipped", "footnote-skipped", "footnote-skipped"],
        ),
        ([["Source: the club"]], ["footnote-skipped"]),
    ],
)
def test_totals_and_footnotes_are_skipped(table_writer, clean_rows, footer, expected_codes):
    path = table_writer([*clean_rows, *footer])
    assert read_rows(path) == clean_rows
    assert [note.code for note in read_table(path).notes[1:]] == expected_codes


@pytest.mark.parametrize(
    "rows",
    [
        [["grade", "n"], ["Good", 9], ["Poor", 1], ["Average", 5]],
        [["firm", "land", "n"], ["BP", "UK", 9], ["Eni", "IT", 1], ["Total", "FR", 5]],
        [["a", "b"], [1, 2], [2, 4], [3, 6]],
        [["who", "n"], ["Ann Lee", 1], ["Bo Li", 2], ["Cy Wu", None]],
    ],
)
def test_last_data_row_is_not_taken_for_footer(table_writer, rows):
    assert read_rows(table_writer(rows)) == rows


@pytest.mark.parametrize(
    ("content", "code", "values"),
    [
        (
            "a,b\n1,2\n3,4,5\n6,7\n",
            "row-too-long",
            {"row": 3, "field_count": 3, "cell": "5", "column": "b"},
        ),
        (
            "a,b,c\n1,2,3\n4,5,6\n7,8",
            "row-too-short",
            {"row": 4, "field_count": 2, "expected_count": 3, "cell": "8", "column": "c"},
        ),
        ("a,b\nx,1\ny,2\nz,3\nAde", "row-too-short", {"row": 5, "field_count": 1, "cell": "Ade"}),
        ('a,b\n1,"x"\n2,"y', "quote-unclosed", {"row": 3}),
        ('a,b\n1,"x\n2,y\n3,"z\n4,w\n', "quote-unclosed", {"row": 2}),
        ("a,b\n1,1,5\n2,2,5\n", "row-too-long", {"row": 2, "field_count": 3}),
        ("", "file-empty", {}),
        ("a,b\n", "table-has-no-rows", {}),
        ('[{"a": 1}]', "file-format-unsupported", {"file_format": "json"}),
        (pickle.dumps([1]), "file-format-unsupported", {"file_format": "pickle"}),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "encoding-undetected", {}),
        (gzip.compress(b"a,b\n1,2\n" * 50)[:-9], "gzip-corrupt", {}),
        (b"PK\x03\x04 and no more", "workbook-unreadable", {}),
        (b"PAR1\0 and no more", "parquet-unreadable", {}),
    ],
    ids=range(14),
)
def test_malformed_file_is_rejected(text_writer, content, code, values):
    with raises_code(code, InputError, **values):
        read_table(text_writer(content))


def test_missing_file_and_empty_directory_are_rejected(tmp_path):
    with raises_code("file-not-found"):
        read_table(tmp_path / "absent.csv")
    with raises_code("directory-without-parquet"):
        read_table(tmp_path)


def test_partitioned_parquet_directory_is_read(tmp_path):
    for index in (10, 2):
        (tmp_path / f"site={index}").mkdir()
        pl.DataFrame({"x": [index / 4]}).write_parquet(tmp_path / f"site={index}" / "0.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read_rows(tmp_path) == [["x", "site"], [0.5, 2], [2.5, 10]]


def test_column_limit_is_enforced(text_writer):
    with raises_code("too-many-columns", column_count=100_001):
        read_table(text_writer(("1," * limits.MAX_COLUMNS + "1\n") * 2))


def test_cell_length_limit_is_enforced(text_writer):
    long_cell = "x" * (limits.MAX_CELL_LENGTH + 1)
    for data in (text_writer(f"a,b\n1,{long_cell}\n"), {"a": ["y", long_cell]}):
        with raises_code("cell-too-long", row=2, limit=131_072):
            read_table(data)


@pytest.mark.parametrize(
    ("limit", "code"),
    [("MAX_WORKBOOK_BYTES", "workbook-too-large"), ("MAX_SHEET_CELLS", "sheet-too-large")],
)
def test_workbook_size_limits_are_enforced(workbook_writer, clean_rows, monkeypatch, limit, code):
    monkeypatch.setattr(limits, limit, 10)
    with raises_code(code):
        read_table(workbook_writer(clean_rows))


def test_gzip_size_limit_is_enforced(text_writer, monkeypatch):
    monkeypatch.setattr(limits, "MAX_GZIP_BYTES", 10)
    with raises_code("gzip-too-large"):
        read_table(text_writer(gzip.compress(b"a,b\n" + b"1,2\n" * 10)))


def test_find_column_matches_normalized_names_and_positions(table_writer, clean_rows):
    table = read_table(table_writer(clean_rows))
    assert table.find_column("Hours") == "hours"
    assert table.find_column(" hours") == "hours"
    with raises_code("column-not-found", name="huors", suggestion="hours", columns=clean_rows[0]):
        table.find_column("huors")
    headerless = read_table(table_writer(clean_rows[1:]))
    assert {headerless.find_column(name) for name in (3, "3", "c3", "Column 3")} == {"column_3"}
