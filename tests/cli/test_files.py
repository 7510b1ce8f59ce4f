"""Files as people save them, from `select` to `predict`."""

import csv
import json
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from message_codes import find_messages, raises_code

import unseen

ROWS = range(1, 31)
LINEAR_OPTIONS = ["--models", "polynomial", "--degrees", "1", "--study", "s", "--json"]
LOGISTIC_OPTIONS = ["--models", "logistic", "--cv", "2", "--study", "s", "--json"]


def write_csv(name, header, rows, delimiter=",", encoding="utf-8"):
    with Path(name).open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows([*filter(None, [header]), *rows])
    return name


def run_select(run_command, *arguments):
    result = run_command("select", *arguments)
    assert result.status == 0, result.err
    return json.loads(result.out)


def run_predict(run_command, text, encoding="utf-8"):
    Path("new.csv").write_text(text, encoding=encoding)
    result = run_command("predict", "s", "new.csv")
    assert result.status == 0, result.err
    return pd.read_csv(StringIO(result.out), dtype=str)


def predict_approximately(run_command, text, encoding="utf-8"):
    return pytest.approx(
        run_predict(run_command, text, encoding)["prediction"].astype(float).tolist()
    )


def test_select_reports_column_types(run_command):
    rows = [(k / 2, "ab"[k % 2], f"2023-01-{k:02}", 0, k * k % 17) for k in ROWS]
    file = write_csv("t.csv", ["x", "kind", "day", "spare", "y"], rows, ";")
    output = " ".join(
        run_command(
            "select", file, "--target", "y", "--drop", "spare", "--verbose", *LINEAR_OPTIONS[:-1]
        ).out.split()
    )
    assert find_messages(output)["read-as-text"].values["delimiter"] == ";"
    expected_types = {"numbers": ["x", "y"], "categories": ["kind"], "dates": ["day"]}
    assert find_messages(output)["column-types"].values == expected_types


@pytest.mark.parametrize("role", ["--drop", "--group", "--id"])
@pytest.mark.parametrize(
    "cell", [lambda k: "oops" if k == 7 else k / 4, lambda k: f"0{k % 9 + 1}/0{k % 7 + 1}/2023"]
)
def test_invalid_cell_is_ignored_in_label_columns(run_command, role, cell):
    file = write_csv("t.csv", ["x", "Odd", "y"], [(k / 2, cell(k), k) for k in ROWS])
    assert run_command("select", file, "--target", "y", *LINEAR_OPTIONS).status == 2
    assert run_select(run_command, file, "--target", "y", role, "odd", *LINEAR_OPTIONS)["chosen"][
        "features"
    ] == ["x"]
    assert (
        run_command(
            "select", file, "--target", "y", role, "odd", "--time", "Odd", *LINEAR_OPTIONS
        ).status
        == 2
    )


def test_group_labels_may_have_any_dtype():
    table = pd.DataFrame({"x": np.arange(30) / 2, "y": np.arange(30.0)})
    table = table.assign(tags=[[k] for k in ROWS], pair=[(k % 5, "a") for k in ROWS], far=np.inf)
    options = {"target": "y", "drop": ["tags", "far"], "group": "pair", "models": "polynomial"}
    for train, validation in unseen.select(table, **options).folds:
        assert not set(table["pair"][train]) & set(table["pair"][validation])


@pytest.mark.parametrize(
    ("layout", "last_day", "options"),
    [("%d/%m/%Y", 30, []), ("%m/%d/%Y", 30, []), ("%m/%d/%y", 12, ["--date-format", "%m/%d/%y"])],
)
def test_predict_reuses_date_format(run_command, layout, last_day, options):
    days = pd.date_range("2023-01-01", periods=last_day)
    file = write_csv("t.csv", ["day", "y"], [(day.strftime(layout), day.day - 0.5) for day in days])
    run_select(run_command, file, "--target", "y", "--keep", "day", *options, *LINEAR_OPTIONS)
    new = pd.Timestamp("2023-02-03").strftime(layout)
    assert predict_approximately(run_command, f"day\n{new}\n") == [33.5]
    assert unseen.load("s").model.predict(pd.DataFrame({"day": [new]})) == pytest.approx([33.5])


@pytest.mark.parametrize(
    ("delimiter", "mark", "cell", "value"),
    [
        (";", ",", "1.234", 1234),
        (";", ",", "1,234", 1.234),
        (";", ",", "1.5", 1.5),
        (";", ".", "1.234", 1.234),
        (",", ",", '"1,234"', 1.234),
        ("\t", ",", "1.234", 1234),
    ],
)
def test_predict_reuses_decimal_mark(run_command, delimiter, mark, cell, value):
    rows = [[str(k / 2).replace(".", mark)] * 2 for k in ROWS]
    run_select(
        run_command,
        write_csv("t.csv", ["x", "y"], rows, delimiter),
        "--target",
        "y",
        *LINEAR_OPTIONS,
    )
    assert predict_approximately(run_command, f"note{delimiter}x\na{delimiter}{cell}\n") == [value]
    assert predict_approximately(run_command, f"x\n{cell}\n") == [value]


def test_predict_detects_decimal_mark_for_other_delimiter(run_command):
    rows = [[f"{k},5"] * 2 for k in ROWS]
    run_select(
        run_command, write_csv("t.csv", ["x", "y"], rows, ";"), "--target", "y", *LINEAR_OPTIONS
    )
    assert predict_approximately(run_command, "note,x\na,1.234\n") == [1.234]


def test_predict_reuses_missing_markers_and_encoding(run_command):
    rows = [(-999 if k < 4 else k / 2, ["да", "нет"][k % 2], 10 * (k % 2) + 0.5) for k in ROWS]
    file = write_csv("t.csv", ["x", "word", "y"], rows, encoding="cp1251")
    options = ["--task", "regression", "--na=-999", "--encoding", "windows-1251"]
    run_select(run_command, file, "--target", "y", *options, *LINEAR_OPTIONS)
    for encoding in ("cp1251", "utf-8"):
        assert predict_approximately(run_command, "x,word\n1,нет\n2,да\n", encoding) == [10.5, 0.5]
    encoded = unseen.load("s").model[0].transform({"x": [-999], "word": ["да"]})
    assert np.isnan(encoded[0, 0])


@pytest.mark.parametrize("ending", ["", ","])
@pytest.mark.parametrize("new", ["0,10,1,7", ",10,1,7", "10,1,7", "10,1"])
def test_headerless_rows_with_or_without_the_target(run_command, new, ending):
    rows = [(k + 100 * (k * k % 7), k * 1.0 + 5, k * k % 7, k % 3) for k in ROWS]
    Path("t.csv").write_text("".join(",".join(map(str, row)) + f"{ending}\n" for row in rows))
    run_select(run_command, "t.csv", "--target", "1", "--drop", "4", "--keep", "3", *LINEAR_OPTIONS)
    assert predict_approximately(run_command, f"{new}{ending}\n" * 2) == [105, 105]
    Path("new.csv").write_text("0,10,1,7,7,7\n" * 2)
    assert "headerless-width-mismatch" in find_messages(run_command("predict", "s", "new.csv").err)


@pytest.mark.parametrize(
    ("levels", "new"),
    [
        (["1", "2", "3+"], ["1.0", "2.00"]),
        (["1.0", "2.0", "many"], ["1", "2"]),
        (["007", "012", "030"], ["7", "12.0"]),
        (["True", "False", "unsure"], ["TRUE", "false"]),
        (["New York", "18-25", "other"], ["New\u00a0York", "18–25"]),
    ],
)
def test_predict_matches_category_spellings(run_command, levels, new):
    file = write_csv("t.csv", ["level", "y"], [(levels[k % 3], k % 3 + 0.5) for k in ROWS])
    run_select(run_command, file, "--target", "y", *LINEAR_OPTIONS)
    assert predict_approximately(run_command, "\n".join(["level", *new])) == [0.5, 1.5]
    assert "no-rows-out-of-range" in find_messages(run_command("predict", "s", "new.csv").err)


def test_predict_reports_excluded_totals_row(run_command):
    run_select(
        run_command,
        write_csv("t.csv", ["x", "y"], [(k / 2, k) for k in ROWS]),
        "--target",
        "y",
        *LINEAR_OPTIONS,
    )
    new = write_csv("new.csv", ["name", "x"], [*(("a", k) for k in range(2, 7)), ("Total", 20)])
    messages = find_messages(run_command("predict", "s", new).err)
    assert messages["totals-row-skipped"].values["row"] == 7


@pytest.mark.parametrize("labels", [("False", "True"), ("FALSE", "TRUE"), ("false", "true")])
def test_predict_keeps_label_spelling(run_command, labels):
    file = write_csv("t.csv", ["x", "y"], [(k / 2, labels[k > 15]) for k in ROWS])
    run_select(run_command, file, "--target", "y", *LOGISTIC_OPTIONS)
    table = run_predict(run_command, "x\n0\n20\n")
    assert tuple(table["prediction"]) == labels
    assert list(table)[1:] == [f"probability_{label}" for label in labels]


def test_predict_keeps_workbook_boolean_spelling(run_command):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        for row_index, row in enumerate([("x", "y"), *((k / 2, k > 15) for k in ROWS)]):
            sheet.write_row(row_index, 0, row)
    run_select(run_command, "t.xlsx", "--target", "y", *LOGISTIC_OPTIONS)
    assert list(run_predict(run_command, "x\n0\n20\n")["prediction"]) == ["FALSE", "TRUE"]


@pytest.mark.parametrize(
    "names", [("t.csv", "u.parquet"), ("t.parquet", "u.csv"), ("t.csv", "u.csv")]
)
def test_test_file_with_boolean_target(run_command, names):
    for name, x in zip(names, (np.arange(30) / 2, np.array([-5, -4, 20.5, 21])), strict=True):
        table = pd.DataFrame({"x": x, "y": x > 7})
        if name.endswith("parquet"):
            table.to_parquet(name)
        else:
            text = table.to_csv(index=False)
            Path(name).write_text(text.upper() if name == "u.csv" else text)
    run_select(
        run_command,
        names[0],
        "--target",
        "y",
        "--test",
        names[1],
        "--metric",
        "accuracy",
        *LOGISTIC_OPTIONS,
    )
    assert json.loads(run_command("test", "s", "--json").out)["value"] == 1


def test_invalid_boolean_in_test_file_raises():
    table = pd.DataFrame({"x": np.arange(30) / 2, "y": np.arange(30) > 15})
    with raises_code("test-value-not-boolean", value="yes"):
        unseen.select(table, target="y", test={"x": [1, 2], "y": ["yes", "False"]})


def test_test_where_matches_boolean_spellings(run_command):
    file = write_csv("t.csv", ["x", "held", "y"], [(k / 2, k % 5 == 0, k) for k in ROWS])
    assert (
        run_select(
            run_command, file, "--target", "y", "--test-where", "held=true", *LINEAR_OPTIONS
        )["rows"]["test"]
        == 6
    )
