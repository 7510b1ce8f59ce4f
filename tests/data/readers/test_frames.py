"""Tables in memory, and new rows for a fitted model."""

import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from message_codes import raises_code

from unseen.data import ReadOptions, read_table, take_rows
from unseen.exceptions import InputError

DAY = datetime(2023, 1, 31)
SCHEMA = {"x": "number", "level": "category", "day": "date"}


@pytest.mark.parametrize("frame_type", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_all_frame_types_give_same_table(frame_type):
    data = {"n": [1, 2], "x": [0.5, np.nan], "t": ["1,5", "NA"], "d": ["31 Jan 2023", None]}
    table = read_table(frame_type(data))
    assert table.name == "table"
    assert table.frame.rows() == [(1, 0.5, 1.5, DAY), (2, None, None, None)]


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        (pd.Series([1, None], dtype="Int8"), pl.Int64, 1),
        (pd.Series([0.5, None], dtype="Float32"), pl.Float64, 0.5),
        (pd.Series([0.5, None], dtype="float16"), pl.Float64, 0.5),
        (pd.Series([0.5, None], dtype="double[pyarrow]"), pl.Float64, 0.5),
        (pd.Series([0.5, np.nan], dtype="Sparse[float]"), pl.Float64, 0.5),
        (pd.Series([True, None], dtype="boolean"), pl.Boolean, True),
        (pd.Series([True, np.nan], dtype=object), pl.Boolean, True),
        (pd.Series(["a", pd.NA], dtype=object), pl.String, "a"),
        (pd.Series(["a", None], dtype="string"), pl.String, "a"),
        (pd.Series([1.0, None], dtype="category"), pl.String, "1"),
        (pd.Series([True, None], dtype="category"), pl.String, "True"),
        (pd.cut(pd.Series([1, None]), [0, 2]), pl.String, "(0, 2]"),
        (pd.Series([Decimal("0.1"), None]), pl.Float64, 0.1),
        (pd.Series([date(2023, 1, 31), None]), pl.Datetime("us"), DAY),
        (pd.Series([DAY, None], dtype="datetime64[s]"), pl.Datetime("us"), DAY),
        (pd.Series(pd.to_datetime(["2023-01-31 01:00+01:00", None])), pl.Datetime("us"), DAY),
        (pd.Series(["2023-01-31", None], dtype="period[D]"), pl.Datetime("us"), DAY),
        (pd.Series(pd.to_timedelta(["90s", None])), pl.Float64, 90),
        (pl.Series([Decimal("0.1"), None]), pl.Float64, 0.1),
        (pl.Series(["1", None], dtype=pl.Enum(["1"])), pl.String, "1"),
        (pl.Series([2**64 - 1, None], dtype=pl.UInt64), pl.String, str(2**64 - 1)),
        (pa.array(["1", None]).dictionary_encode(), pl.String, "1"),
        ([None, None], pl.Float64, None),
    ],
)
def test_dtypes_are_standardized(values, dtype, expected):
    column = read_table({"x": values}).frame["x"]
    assert (column.dtype, column.to_list()) == (dtype, [expected, None])


def test_pandas_index_is_ignored(tmp_path):
    frame = pd.DataFrame({0: [1, 2], "b": [3.5, 4.5]}, index=[7, 3])
    assert read_table(frame).frame.to_dict(as_series=False) == {"0": [1, 2], "b": [3.5, 4.5]}
    frame.iloc[[0, 1, 0], 1:].to_parquet(tmp_path / "indexed.parquet")
    assert read_table(tmp_path / "indexed.parquet").frame.columns == ["b"]


def test_array_columns_are_named_and_typed():
    assert read_table(np.arange(3)).frame.to_dict(as_series=False) == {"x0": [0, 1, 2]}
    mixed = read_table([[1, "a", "2.5"], [2, "b", None]]).frame
    assert mixed.schema == {"x0": pl.Int64, "x1": pl.String, "x2": pl.Float64}
    tall_array = np.random.default_rng(0).random((30_000, 7))
    np.testing.assert_array_equal(read_table(tall_array).frame.to_numpy(), tall_array)


@pytest.mark.parametrize("order", "CF")
def test_table_does_not_share_memory_with_array(order):
    array = np.ones((3, 2), order=order)
    tables = [read_table(array), read_table({"x": array[:, 0]})]
    array[:] = 0
    assert [table.frame[0, 0] for table in tables] == [1, 1]


@pytest.mark.parametrize(
    ("data", "code", "values"),
    [
        (
            np.array([[1, 2], [3, -np.inf]]),
            "cell-infinite",
            {"row": 2, "column": "x1", "cell": "-inf"},
        ),
        (np.zeros((2, 2, 2)), "array-too-many-dimensions", {"shape": "(2, 2, 2)"}),
        (np.zeros((0, 2)), "table-has-no-rows", {}),
        (np.ones((2, 2), dtype=complex), "cell-type-unsupported", {"type_name": "complex"}),
        ([[1, 2], [3]], "rows-differ-in-length", {}),
        ({"a": [1, 2], "b": [1]}, "columns-differ-in-length", {"column": "b", "value_count": 1}),
        (pl.DataFrame({"a": [[1], [2]]}), "column-dtype-unsupported", {"dtype": "List"}),
        (pd.DataFrame({"a": [[1], [2]]}), "cell-type-unsupported", {"type_name": "list"}),
        (pd.DataFrame(), "table-has-no-rows", {}),
        (None, "input-type-unsupported", {"type_name": "NoneType"}),
    ],
)
def test_invalid_input_is_rejected(data, code, values):
    with raises_code(code, InputError, **values):
        read_table(data)


def test_na_option_applies_to_numeric_columns():
    assert read_table({"x": [1, -999]}, ReadOptions(na=["-999"])).frame["x"].to_list() == [1, None]


def test_schema_reorders_columns_and_ignores_invalid_extras(table_writer):
    rows = [["extra", "Day", "level", "x"], [1, DAY, 1, "007"], ["oops", "", 2, 2], [3, "", "", 3]]
    frame = read_table(table_writer(rows), schema=SCHEMA).frame
    assert frame.columns == list(SCHEMA)
    assert frame.rows() == [(7, "1", DAY), (2, "2", None), (3, None, None)]
    invalid_frame = pd.DataFrame({"x": [1], "lists": [[1]], "huge": [np.inf]})
    assert read_table(invalid_frame, schema={"x": "number"}).frame.rows() == [(1,)]


def test_single_all_missing_row_keeps_schema(table_writer):
    path = table_writer([list(SCHEMA), ["NA", "", ""]])
    frame = pd.DataFrame({name: [np.nan] for name in SCHEMA})
    for data in (path, frame):
        table = read_table(data, schema=SCHEMA)
        assert table.schema == SCHEMA
        assert table.frame.rows() == [(None, None, None)]


def test_all_missing_rows_keep_their_indices(text_writer):
    frame = read_table(text_writer("x,level,day\n1,a,\n,,\n2,b,\n,,\n"), schema=SCHEMA).frame
    assert frame["x"].to_list() == [1, None, 2]
    frame = read_table(text_writer('x\n1\n""\n2\n'), schema={"x": "number"}).frame
    assert frame["x"].to_list() == [1, None, 2]


def test_number_has_one_spelling_as_category(table_writer):
    values = [1, 1.0, "1", np.float32(1), Decimal("1.0")]
    sources = [{"c": [value]} for value in values] + [table_writer([["c"], [values[0]]])]
    for data in sources:
        assert read_table(data, schema={"c": "category"}).frame["c"].to_list() == ["1"]


def test_error_lists_all_missing_columns():
    with raises_code("columns-not-found", missing=["level", "day"]):
        read_table({"x": [1]}, schema=SCHEMA)
    assert read_table(
        {"x": [1]}, schema=SCHEMA, optional_columns=["level", "day"]
    ).frame.columns == ["x"]


def test_values_that_violate_schema_are_rejected():
    with raises_code("cell-unparsable", cell="a", column_type="number"):
        read_table({"x": ["a"]}, schema={"x": "number"})
    with raises_code("cell-unparsable", cell="5", column_type="date"):
        read_table({"x": [5]}, schema={"x": "date"})


def test_array_columns_match_schema_by_position():
    schema = {"id": "category", "x": "number"}
    assert read_table(np.array([[1.0, 2.0]]), schema=schema).frame.rows() == [("1", 2.0)]
    assert read_table([[2.0]], schema=schema, optional_columns=["id"]).frame.columns == ["x"]
    with raises_code("array-width-mismatch", column_count=3, expected_count=2):
        read_table(np.ones((1, 3)), schema=schema)


@pytest.mark.parametrize(
    "text", ["1,a,b\n", ",a,b\n", "a,b\n", "column_3,column_2\nb,a\n"], ids=range(4)
)
def test_headerless_rows_match_stored_layouts(text_writer, text):
    schema = {"column_2": "category", "column_3": "category"}
    parsing_metadata = {"layouts": [["column_1", *schema], list(schema)]}
    assert read_table(
        text_writer(text), schema=schema, parsing_metadata=parsing_metadata
    ).frame.rows() == [("a", "b")]


@pytest.mark.parametrize("frame_type", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_take_rows_preserves_frame_type(frame_type):
    data = frame_type({"x": [10, 20, 30], "word": ["a", "b", "c"]})
    subset = take_rows(data, np.array([2, 0]))
    assert type(subset) is type(data)
    assert read_table(subset).frame.rows() == [(30, "c"), (10, "a")]


def test_take_rows_supports_index_array_and_path(text_writer):
    assert list(take_rows(pd.DataFrame({"x": [1, 2]}, index=["a", "b"]), [1]).index) == ["b"]
    assert take_rows(np.eye(2), [1]).tolist() == [[0, 1]]
    assert take_rows(text_writer("Title\nx,y\n1,2\n\n3,4\n"), [1]).rows() == [(3, 4)]


def test_reading_csv_imports_no_other_format_library(text_writer):
    code = "import sys, unseen.data; unseen.data.read_table(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", code, text_writer("a,b\n1,x\n2,y\n")]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert not loaded & {"python_calamine", "xlsxwriter", "pyarrow", "pandas"}


def test_long_and_short_columns_get_same_types():
    short_frame = pl.DataFrame(
        {"word": ["a", "NA"], "spaced": ["a ", ""], "missing": ["NA", "?"], "percent": ["1%", "2%"]}
    )
    table = read_table(pl.concat([short_frame] * 50_000))
    expected = read_table(short_frame)
    assert table.frame.tail(2).equals(expected.frame)
    assert [note.code for note in table.notes] == [note.code for note in expected.notes]
