"""Code pages, time zones, error cells, declared types and randomly corrupted files."""

import random
from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from message_codes import raises_code

from unseen.data import ReadOptions, read_table
from unseen.data.categories import match_categories
from unseen.data.streaming.size import get_shape_if_large
from unseen.data.streaming.table import infer_stream_schema, open_partitioned_table
from unseen.data.table import TypeHints
from unseen.data.writers import format_csv
from unseen.exceptions import InputError


def get_note_values(table, code):
    (note,) = [note for note in table.notes if note.code == code]
    return note.values


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
        ("cp1251", ["Москва", "Казань"]),
        ("cp1252", ["Zürich", "São Paulo", "Málaga"]),
        ("cp1252", ["Peñón", "Cádiz", "León"]),
        ("gbk", ["北京", "上海"]),
        ("cp932", ["東京", "大阪"]),
    ],
)
@pytest.mark.parametrize("ascii_row_count", [0, 300])
def test_code_page_is_detected_and_reused_for_new_rows(
    csv_writer, encoding, cities, ascii_row_count
):
    cities = [*cities, *["x"] * ascii_row_count]
    table = read_table(csv_writer([["city", "n"], *([c, 1] for c in cities)], encoding=encoding))
    assert table.frame["city"].to_list() == cities
    assert get_note_values(table, "encoding-detected")["word"] == cities[0]
    path = csv_writer([["city", "n"], [cities[0][:2], 1]], encoding=encoding)
    new_table = read_table(path, schema=table.schema, parsing_metadata=table.parsing_metadata)
    assert new_table.frame["city"].to_list() == [cities[0][:2]]


def test_fixed_offset_time_zone_is_converted_to_utc(tmp_path):
    frame = pd.DataFrame({"time": pd.date_range("2023-01-01", periods=1, tz="+05:30")})
    path = tmp_path / "data.parquet"
    frame.to_parquet(path)
    arrow_frame = frame.astype(pd.ArrowDtype(pa.timestamp("us", "+05:30")))
    expected = [(datetime(2022, 12, 31, 18, 30),)]
    for data in (frame, arrow_frame, pa.table(frame), path, tmp_path):
        assert read_table(data).frame.rows() == expected
    assert get_shape_if_large(path) is None
    options = ReadOptions()
    sample, _ = infer_stream_schema(open_partitioned_table(path, options), options, ())
    assert sample.frame.rows() == expected


def test_parquet_files_with_integers_and_floats_are_combined(tmp_path):
    pl.DataFrame({"x": [1, 2]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"x": [2.5]}).write_parquet(tmp_path / "2.parquet")
    assert read_table(tmp_path).frame["x"].to_list() == [1, 2, 2.5]


@pytest.mark.parametrize("first_line", ["x^2,y", "x^2,1.5"])
def test_large_file_with_zlib_signature_is_read(text_writer, first_line):
    path = text_writer(f"{first_line}\n" + f"x^{'a' * 500},2.5\n" * 2200)
    assert read_table(path).frame.row(-1) == ("x^" + "a" * 500, 2.5)
    options = ReadOptions(header_row=1)
    assert read_table(path, options).frame.height == 2200


def test_workbook_errors_and_uncalculated_formulas_are_counted(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "data.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column(0, 0, ["a", 1, 2, 7, 5])
        sheet.write_column(0, 1, ["b", 3])
        sheet.write_formula(2, 1, "=1/0", value="#DIV/0!")
        sheet.write_formula(3, 1, "=A2", value="")
        sheet.write_formula(4, 1, "=A2", value=1)
    table = read_table(tmp_path / "data.xlsx")
    assert table.frame["b"].to_list() == [3, None, None, 1]
    expected = {"cell_count": 1, "row": 3, "cell": "#DIV/0!"}
    assert get_note_values(table, "error-cells-as-missing") == expected
    assert get_note_values(table, "formulas-not-calculated") == {"formula_count": 1}


@pytest.mark.parametrize("number_format", ["yyyy-mm-dd", "[h]:mm:ss"])
@pytest.mark.parametrize("serial_number", [3e6, 1e10, 1e20])
def test_workbook_date_out_of_range_raises_no_library_error(tmp_path, number_format, serial_number):
    with xlsxwriter.Workbook(tmp_path / "data.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write(0, 0, "day")
        date_format = workbook.add_format({"num_format": number_format})
        sheet.write_column(1, 0, [45000, 45001, 45002, serial_number], date_format)
    try:
        table = read_table(tmp_path / "data.xlsx")
    except InputError:
        return
    assert table.frame["day"].count() == 4


def test_date_beyond_year_9999_is_rejected():
    with raises_code("date-out-of-range", row=2):
        read_table({"day": pl.Series([0, 4_000_000]).cast(pl.Date)})


def test_missing_markers_are_counted():
    table = read_table({"x": ["1", "NA", "2", "?", "", "NA"], "country": ["NA", "DE"] * 3})
    expected = {"cell_count": 3, "markers": ["NA", "?"], "columns": ["x"]}
    assert get_note_values(table, "markers-as-missing") == expected


def test_declared_types_override_inference(text_writer):
    path = text_writer("zip,day,dose\n1.50,44957,1\n2,44958.5,low\n3,44959,3\n")
    hints = TypeHints({"ZIP": "category", "day": "date", "dose": "number"})
    table = read_table(path, type_hints=hints)
    assert table.frame.rows()[:2] == [
        ("1.50", datetime(2023, 1, 31), 1),
        ("2", datetime(2023, 2, 1, 12), None),
    ]
    assert get_note_values(table, "text-as-missing")["cells"] == ["low"]
    new_table = read_table(path, schema=table.schema, parsing_metadata=table.parsing_metadata)
    assert new_table.frame.equals(table.frame)


def test_invalid_type_declarations_are_rejected():
    with pytest.raises(InputError, match="float"):
        TypeHints({"x": "float"})
    with raises_code("types-not-mapping"):
        TypeHints("x=number")
    with raises_code("column-not-found"):
        read_table({"x": [1]}, type_hints=TypeHints({"z": "date"}))
    with raises_code("cell-unparsable"):
        read_table({"x": [2023]}, type_hints=TypeHints({"x": "date"}))
    with raises_code("cell-unparsable"):
        read_table({"x": ["a", "b"]}, type_hints=TypeHints({"x": "number"}))


@pytest.mark.parametrize(
    ("values", "types", "expected"),
    [
        ([44957, 44958], {}, "date"),
        ([2021, 2022], {}, "number"),
        ([44957], {"t": "number"}, "number"),
    ],
)
def test_time_column_of_serial_numbers_is_read_as_dates(values, types, expected):
    assert read_table({"t": values}, type_hints=TypeHints(types, "t")).schema == {"t": expected}


def test_digits_and_final_period_match_known_categories():
    matched = match_categories(pl.Series(["1", "0", "2", "Red."]), ["true", "false", "red"])
    assert matched.to_list() == ["true", "false", "2", "red"]


def test_terminal_control_characters_are_escaped():
    assert format_csv(pl.DataFrame({"a\x07": ["\x1b[2J"]})) == "a\\x07\n\\x1b[2J\n"


@pytest.mark.parametrize("seed", range(3))
def test_mutated_csv_gives_table_or_input_error(csv_writer, clean_rows, seed):
    generator = random.Random(seed)
    path = csv_writer(clean_rows)
    original = path.read_bytes()
    fragments = [bytes([code]) for code in b'",;\t|\n\r \0\xff\xe9.-%(#']
    fragments += [b"", b"NA", b"1e999", b"9" * 30, b"\xff\xfe", b"31/02/2023", "²٣".encode()]
    table_count = 0
    for _ in range(60):
        data = bytearray(original)
        for _ in range(generator.randint(1, 4)):
            start = generator.randrange(len(data) + 1)
            data[start : start + generator.choice([0, 1, 5, 40])] = generator.choice(fragments)
        path.write_bytes(data)
        try:
            table = read_table(path)
        except InputError as error:
            assert str(error)
        else:
            assert 0 < table.frame.height <= len(data.splitlines())
            table_count += 1
    assert table_count


def test_ascii_file_is_read_as_utf8(csv_writer):
    table = read_table(csv_writer([["city", "n"], ["Leeds", 1], ["York", 2]]))
    assert get_note_values(table, "read-as-text")["encoding"] == "UTF-8"
