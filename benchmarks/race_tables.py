"""The tables of race.py: public ones, if they are available, and synthetic ones."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import PUBLIC_DATA

from unseen.data import read_table

# File, target, whether it is categorical, and the identifier and leaky columns.
PUBLIC_TABLES = [
    ("LSVT_voice_rehabilitation.xlsx", -1, True, []),
    ("penguins.csv", "species", True, []),
    ("student-mat.csv", "G3", False, []),
    ("auto-mpg.csv", "mpg", False, ["car name"]),
    ("day.csv", "cnt", False, ["instant", "dteday", "casual", "registered"]),
    ("ENB2012_data.xlsx", "Y1", False, ["Y2"]),
    ("Concrete_Data.xls", -1, False, []),
    ("titanic3.csv", "survived", True, ["name", "ticket", "cabin", "boat", "body", "home.dest"]),
    ("winequality-red.csv", "quality", False, []),
    ("bank-additional.csv", "y", True, []),
    ("abalone.csv", -1, False, []),
    ("parkinsons_updrs.csv", "total_UPDRS", False, ["motor_UPDRS"]),
    ("mammography.csv", -1, True, []),
    ("hour.csv", "cnt", False, ["instant", "dteday", "casual", "registered"]),
    ("housing.csv", "median_house_value", False, []),
    ("adult-train.csv", -1, True, []),
]
# Training rows, columns, and classes (0 for regression).
GENERATED_SHAPES = [
    (100, 5, 0),
    (200, 10, 2),
    (1_000, 20, 0),
    (2_000, 30, 4),
    (300, 5_000, 2),
    (100_000, 20, 2),
    (1_000_000, 5, 0),
]

type Split = tuple[pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray]


def load_public_table(
    file: str | Path,
    target: str | int,
    is_classification: bool,
    excluded_columns: list[str],
    seed: int,
) -> Split:
    table = read_table(PUBLIC_DATA / file).frame.to_pandas().drop(columns=excluded_columns)
    target = table.columns[target] if isinstance(target, int) else target
    table = table.dropna(subset=target).sample(frac=1, random_state=seed, ignore_index=True)
    y = table.pop(target).to_numpy(dtype=str if is_classification else float)
    table.columns = [f"x{k}" for k in range(table.shape[1])]  # FLAML refuses some punctuation.
    return _split_table(table, y, len(y) * 3 // 4)


def load_user_table(file: str, target: str, seed: int) -> Split:
    path = Path(file).resolve()
    is_classification = not read_table(path).frame[target].dtype.is_numeric()
    return load_public_table(path, target, is_classification, [], seed)


def generate_table(train_row_count: int, column_count: int, class_count: int, seed: int) -> Split:
    """Return linear, smooth, step and interaction effects, with a category and missing values."""
    rng = np.random.default_rng([seed, train_row_count])
    row_count = train_row_count + 3_000
    X = rng.normal(size=(row_count, column_count - 1))
    category_codes = rng.integers(0, 6, row_count)
    y = (
        X[:, :10] @ (0.7 ** np.arange(min(10, column_count - 1)))
        + np.sin(2 * X[:, 1])
        + (X[:, 2] > 0.5)
    )
    y += (
        0.7 * X[:, 0] * X[:, 3] + np.linspace(-1, 1, 6)[category_codes] + rng.normal(size=row_count)
    )
    X[rng.random(row_count) < 0.05, 1] = np.nan
    table = pd.DataFrame(X).add_prefix("x").assign(kind=np.array(list("abcdef"))[category_codes])
    if class_count:
        y = np.searchsorted(np.quantile(y, np.arange(1, class_count) / class_count), y).astype(str)
    return _split_table(table, y, train_row_count)


def _split_table(table: pd.DataFrame, y: np.ndarray, train_row_count: int) -> Split:
    return (
        table[:train_row_count],
        y[:train_row_count],
        table[train_row_count:],
        y[train_row_count:],
    )


TABLES: dict[str, Callable[[int], Split]] = {
    **{
        spec[0].split(".")[0]: partial(load_public_table, *spec)
        for spec in PUBLIC_TABLES
        if PUBLIC_DATA.is_dir()
    },
    **{f"{spec[0]}x{spec[1]}": partial(generate_table, *spec) for spec in GENERATED_SHAPES},
}
