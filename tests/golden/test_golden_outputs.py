"""Seeded `select` runs reproduce the results in `expected/`, which release 0.2.0 wrote.

After an intended change of behaviour, regenerate the affected cases (by default, all of them):

    python tests/golden/test_golden_outputs.py [CASE ...]
"""

import json
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeRegressor

import unseen

EXPECTED_DIRECTORY = Path(__file__).with_name("expected")
# Allows for solver round-off between library versions. Integers and strings must be equal.
TOLERANCE = {"rel": 1e-5, "abs": 1e-8}
NEW_ROW_COUNT = 8


@dataclass(frozen=True)
class Case:
    options: dict[str, Any]
    class_count: int = 0  # 0 for regression.
    row_count: int = 150
    extra_columns: tuple[str, ...] = ()
    is_streamed: bool = False


LINEAR = {"models": ["polynomial", "ridge"], "degrees": [1, 2]}
LOGISTIC = {"models": ["logistic"], "degrees": [1]}
TREE = (DecisionTreeRegressor(), {"max_depth": [1, 2, 3], "min_samples_leaf": [10]})
CASES = {
    "regression": Case({"cv": 4}),
    "binary": Case({"cv": 3}, class_count=2),
    "multiclass": Case(LOGISTIC | {"models": ["logistic", "knn", "svm"], "cv": 3}, class_count=3),
    "groups": Case(LINEAR | {"group": "site"}, extra_columns=("site",)),
    "time": Case(LINEAR | {"time": "day", "gap": 2}, extra_columns=("day",)),
    "weights": Case(
        {"models": ["ridge", "lasso", "elastic-net"], "degrees": [1], "weight": "weight", "cv": 3},
        extra_columns=("weight",),
    ),
    "leave_one_out": Case(LINEAR | {"cv": "loo"}, row_count=50),
    "feature_search": Case({"models": ["polynomial"], "degrees": [1, 2], "features": "forward"}),
    "supplied_estimator": Case({"models": {"tree": TREE}, "cv": 3, "repeats": 2}),
    "label_metric": Case(LOGISTIC | {"metric": "f1", "cv": 4}, class_count=2),
    "findings": Case(LINEAR | {"cv": 3}, extra_columns=("row_id", "site")),
    "streamed": Case(LINEAR | {"cv": 3}, row_count=1000, is_streamed=True),
    "streamed_groups": Case(
        LOGISTIC | {"group": "site", "cv": 3},
        class_count=2,
        row_count=1000,
        extra_columns=("site",),
        is_streamed=True,
    ),
}


def generate_table(case, row_count, seed):
    rng = np.random.RandomState(seed)  # Unlike Generator, its stream is fixed across versions.
    x1, x2, x3 = rng.normal(size=(3, row_count)).round(4)
    color = rng.randint(3, size=row_count)
    row_indices = np.arange(row_count)
    target = 1.5 * x1 + np.sin(2 * x2) + 0.5 * x1 * x2 + 0.5 * color
    target += rng.normal(scale=0.8, size=row_count)
    if "site" in case.extra_columns:
        target += rng.normal(scale=2, size=row_count)[row_indices // 4]
    target = target.round(4)
    if case.class_count:
        thresholds = [1.0] if case.class_count == 2 else [-0.5, 1.5]
        target = np.array(["a", "b", "c"])[np.digitize(target, thresholds)]
    extra_columns = {
        "row_id": [f"r{index}" for index in row_indices],
        "site": [f"s{index // 4}" for index in row_indices],
        "day": np.datetime64("2021-01-01") + row_indices.astype("timedelta64[D]"),
        "weight": rng.randint(1, 5, size=row_count),
    }
    return pl.DataFrame(
        {
            "x1": x1,
            "x2": x2,
            "x3": pl.Series(np.where(row_indices % 13 == 0, np.nan, x3), nan_to_null=True),
            "color": np.array(["red", "green", "blue"])[color],
            **{name: extra_columns[name] for name in case.extra_columns},
            "y": target,
        }
    )


def select_keys(mapping, *keys):
    return {key: mapping.get(key) for key in keys}


def compute_outputs(case, directory):
    """Run one case with an empty registry, and return its results without prose or timings."""
    environment = {
        "UNSEEN_HOME": str(directory / "home"),
        "UNSEEN_STREAM_CELLS": "3000" if case.is_streamed else "",
    }
    table_path = directory / "table.csv"
    generate_table(case, case.row_count, seed=0).write_csv(table_path)
    new_rows = generate_table(case, NEW_ROW_COUNT, seed=1).drop("y")
    with mock.patch.dict(os.environ, environment):
        study = unseen.select(table_path, target="y", test_size=0.2, jobs=1, **case.options)
        record = study.to_dict()
        assert ("streaming" in record) == case.is_streamed
        score = study.test()
        return select_keys(record, "task", "metric", "rows", "baseline", "beats_baseline") | {
            "split": select_keys(record["split"], "kind", "group", "time", "gap"),
            "cv": select_keys(record["cv"], "scheme", "folds", "repeats"),
            "test_rows": study.sealed_rows.tolist(),
            "folds": [[train.tolist(), validation.tolist()] for train, validation in study.folds],
            "leaderboard": [
                select_keys(entry, "family", "params", "train", "validation", "se", "tied")
                for entry in record["leaderboard"]
            ],
            "skipped": sorted(record["skipped"]),
            "chosen": select_keys(record["chosen"], "family", "params", "features", "validation"),
            "estimate": select_keys(record["estimate"], "value", "low", "high"),
            "findings": [select_keys(finding, "code", "columns") for finding in record["findings"]],
            "verdict": record["diagnosis"]["verdict"],
            "predictions": study.predict(new_rows).tolist(),
            "probabilities": study.predict_proba(new_rows).tolist() if case.class_count else None,
            "test": {key: getattr(score, key) for key in ("value", "low", "high", "rows")},
        }


def assert_values_match(actual, expected, path):
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys(), path
        for key in expected:
            assert_values_match(actual[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, expected_item in enumerate(expected):
            assert_values_match(actual[index], expected_item, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, **TOLERANCE), path
    else:
        assert actual == expected, path


@pytest.mark.parametrize("name", CASES)
def test_select_reproduces_golden_outputs(name, tmp_path):
    expected = json.loads((EXPECTED_DIRECTORY / f"{name}.json").read_text())
    assert_values_match(compute_outputs(CASES[name], tmp_path), expected, name)


def write_expected_outputs(name):
    with tempfile.TemporaryDirectory() as directory:
        outputs = compute_outputs(CASES[name], Path(directory))
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in outputs.items()]
    EXPECTED_DIRECTORY.mkdir(exist_ok=True)
    (EXPECTED_DIRECTORY / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for case_name in sys.argv[1:] or CASES:
        write_expected_outputs(case_name)
