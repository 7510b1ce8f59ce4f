import json
import subprocess
import sys
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest
from message_codes import find_messages
from samples import TEN_STUDENTS, mixed_table


def test_select_test_finalize_predict(run_command):
    table = mixed_table(classes=2).assign(case=[f"c{k}" for k in range(240)])
    table.to_csv("cases.csv", index=False)
    selected = run_command("select", "cases.csv", "--target", "Y", "--models", "baseline,logistic")
    assert selected.status == 0
    assert selected.out.rstrip().endswith("unseen test cases.y.unseen")
    assert "192 development rows" in run_command("predict", "cases.y.unseen", "cases.csv").err
    score = json.loads(run_command("test", "cases.y.unseen", "--json").out)
    assert score.keys() >= {"metric", "value", "low", "high", "rows", "looks"}
    assert run_command("finalize", "cases.y.unseen").status == 0
    predicted = run_command("predict", "cases.y.unseen", "cases.csv")
    printed = pd.read_csv(StringIO(predicted.out))
    assert list(printed) == ["case", "prediction", "probability_low", "probability_raised"]
    assert printed["case"].tolist() == table["case"].tolist()
    assert (printed["prediction"] == table["y"]).mean() > 0.8
    assert "final fit on all rows" in predicted.err


def test_split_writes_every_row_once(run_command):
    mixed_table(100).to_csv("t.csv", index=False)
    summary = json.loads(
        run_command("split", "t.csv", "--out", "parts", "--target", "y", "--json").out
    )
    parts = [Path(path).read_text().splitlines()[1:] for path in summary["files"].values()]
    assert list(map(len, parts)) == [60, 20, 20]
    assert sorted(row for part in parts for row in part) == sorted(
        Path("t.csv").read_text().splitlines()[1:]
    )


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("select none.csv --target score", "file-not-found"),
        ("select s.csv --target scor", "column-not-found"),
        ("select empty.csv --target score", "table-has-no-rows"),
        ("select s.csv --target same", "target-constant"),
        ("select s.csv --target score --cv 11", "folds-exceed-units"),
        ("select s.csv --target score --group half --cv 3", "folds-exceed-units"),
        ("select s.csv --target score --models rigde", "unknown-choice"),
        ("select s.csv --target score --metric auc", "target-singleton-class"),
        ("select s.csv --target score --degrees 3-1", "degrees-invalid"),
        ("select s.csv --target score --test-size 10", "test-size-covers-all-rows"),
        ("select s.csv --target score --test-where half=c", "test-where-does-not-split"),
        ("select s.csv --target score --weight half", "weight-invalid"),
        ("select s.csv --target score --time half", "time-column-is-text"),
        ("select s.csv --target score --group score", "column-roles-conflict"),
        ("select s.csv --target score --drop hours --drop half", "no-feature-columns-left"),
        ("split s.csv --out parts --train 0.9 --test 0.3", "split-fractions-invalid"),
        ("test nowhere", "study-not-found"),
    ],
)
def test_invalid_input_exits_2_and_writes_nothing(run_command, arguments, code):
    TEN_STUDENTS.assign(same=1, half=["a", "b"] * 5).to_csv("s.csv", index=False)
    Path("empty.csv").write_text("hours,score\n")
    result = run_command(*arguments.split())
    assert (result.status, result.out) == (2, "")
    assert code in find_messages(result.err)
    assert {file.name for file in Path().iterdir()} == {"s.csv", "empty.csv"}


def test_predict_names_missing_column_and_does_not_overwrite(run_command):
    TEN_STUDENTS.to_csv("s.csv", index=False)
    TEN_STUDENTS[["score"]].to_csv("new.csv", index=False)
    run_command("select", "s.csv", "--target", "score", "--study", "s")
    missing = run_command("predict", "s", "new.csv")
    assert missing.status == 2
    assert "hours" in missing.err
    assert run_command("predict", "s", "s.csv", "--out", "new.csv").status == 2
    assert Path("new.csv").read_text().startswith("score")


def test_column_names_are_escaped_in_terminal(run_command):
    TEN_STUDENTS.rename(columns={"hours": "[bold]h\x1b[2Jx"}).to_csv("s.csv", index=False)
    arguments = ["select", "s.csv", "--target", "score", "--models", "polynomial", "--verbose"]
    output = run_command(*arguments).out
    assert "[bold]h\\x1b[2Jx" in output
    assert "\x1b" not in output


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "unseen", "select", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target" in process.stdout
    assert not any(library in process.stderr for library in ("sklearn", "numpy", "polars"))


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("penguins.csv", "--target species --models logistic"),
        ("housing.csv", "--target median_house_value --models polynomial,ridge"),
        ("auto-mpg.csv", "--target mpg --models polynomial,ridge"),
        (
            "parkinsons_updrs.csv",
            "--target total_UPDRS --group subject# --drop motor_UPDRS --models baseline,ridge",
        ),
        ("day.csv", "--target cnt --time dteday --drop casual --drop registered --models ridge"),
    ],
)
def test_public_tables(run_command, public_data, file, options):
    selected = run_command("select", public_data / file, *options.split(), "--study", "s", "--json")
    record, score = json.loads(selected.out), json.loads(run_command("test", "s", "--json").out)
    assert score["low"] < score["value"] < min(score["high"], 1.6 * record["baseline"])
    assert (
        run_command("predict", "s", public_data / file).out.count("\n")
        == record["rows"]["read"] + 1
    )
    if record["task"] == "regression":
        assert {entry["route"] for entry in record["leaderboard"]} == {"shared statistics"}
