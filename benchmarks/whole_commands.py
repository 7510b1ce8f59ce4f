"""Whole commands against importing scikit-learn's linear models, and how well budgets are kept.

Usage: python benchmarks/whole_commands.py [targets] [every] [budgets]
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl
from harness import format_against_target, measure_best_time, print_table
from race_tables import generated

from unseen import select

STUDENTS = Path(__file__).resolve().parents[1] / "examples" / "students.csv"
SIZES = (2_000, 200_000)
COMMANDS = (
    "select {0}.csv --target y --study {0}",
    "test {0}",
    "report {0}",
    "finalize {0}",
    "predict {0} {0}.csv",
    "audit {0}.csv --target y",
    "split {0}.csv --target y --out {0}-parts",
    "explore {0}.csv --x x0 --target y --out {0}-fits.html",
)


def time_python(*arguments: str, max_calls: int = 3) -> float:
    run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
    return measure_best_time(run, seconds=5, max_calls=max_calls)[0]


time_command = partial(time_python, "-m", "unseen")
time_import = partial(time_python, "-c", "import sklearn.linear_model")


def write_table(rows: int, classes: int = 0) -> str:
    X, y, *_ = generated(rows, 20, classes, seed=0)
    pl.from_pandas(X.assign(y=y)).write_csv(f"{rows}.csv", float_precision=5)
    return f"{rows}.csv"


def measure_targets() -> Iterator[list[str]]:
    students = pl.read_csv(STUDENTS)
    students.select("hours", "score").head(10).write_csv("ten.csv")
    students.sample(1_000, with_replacement=True, seed=0).write_csv("new.csv")
    select(STUDENTS, target="score", study="students")
    import_seconds, help_seconds = time_import(), time_command("--help")
    yield ["Importing `sklearn.linear_model`", f"{import_seconds:.2f}", ""]
    yield [
        "`--help`",
        format_against_target(help_seconds, 0.3, at_most=True),
        f"{help_seconds / import_seconds:.2f}",
    ]
    for name, seconds in {
        "`select` on ten rows": time_command("select", "ten.csv", "--target", "score"),
        "`predict` on 1,000 rows": time_command("predict", "students", "new.csv"),
    }.items():
        yield [
            name,
            f"{seconds:.2f}",
            format_against_target(seconds / import_seconds, 2, at_most=True),
        ]


def measure_all_commands() -> Iterator[list[str]]:
    import_seconds = time_import()
    for rows in SIZES:
        write_table(rows)
    for command in COMMANDS:
        times = (time_command(*command.format(rows).split(), max_calls=1) for rows in SIZES)
        yield [f"`{command.split()[0]}`", *(f"{t:.1f} s, {t / import_seconds:.1f}" for t in times)]


def measure_budgets() -> Iterator[list[str]]:
    for rows, classes, budget in ((2_000, 0, 1), (10_000, 3, 3), (100_000, 0, 5), (50_000, 2, 8)):
        X, y, *_ = generated(rows, 20, classes, seed=0)
        seconds, study = measure_best_time(partial(select, X, y, budget=budget), max_calls=1)
        fractions = [seconds / budget]
        if budget > 2:  # The command takes that long to start.
            arguments = (
                "select",
                write_table(rows, classes),
                "--target",
                "y",
                "--budget",
                str(budget),
            )
            fractions.append(time_command(*arguments, max_calls=1) / budget)
        text = " and ".join(
            format_against_target(fraction, 1.1, at_most=True) for fraction in fractions
        )
        yield [f"{rows:,} × 20", f"{budget} s", text, study.to_dict()["chosen"]["family"]]


SECTIONS = {
    "targets": (["Command", "Seconds", "÷ the import"], measure_targets),
    "every": (
        ["Command", *(f"{rows:,} × 20, and ÷ the import" for rows in SIZES)],
        measure_all_commands,
    ),
    "budgets": (
        ["Table", "Budget", "Fraction used by the call and the command", "Choice"],
        measure_budgets,
    ),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.environ["UNSEEN_HOME"] = directory
        os.chdir(directory)
        for header, rows in map(SECTIONS.get, sys.argv[1:] or SECTIONS):
            print_table(header, rows())
            print()
