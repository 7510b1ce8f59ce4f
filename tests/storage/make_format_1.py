"""Write the format 1 fixtures that every later release must open.

This script must be run with release 0.2.0 (commit 16f2478) and scikit-learn 1.9:

    python tests/storage/make_format_1.py

It replaces `format_1/release_0_2_0`, which holds one registry (`ledger.sqlite.gz`) and, for each
case, `table.csv`, `study/` and `expected.json`. The expected record is the one in `study.json`.
`format_1/release_0_1_0` was written by release 0.1.0 and is never regenerated.
"""

import gzip
import hashlib
import json
import os
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import unseen

OUTPUT_DIRECTORY = Path(__file__).resolve().with_name("format_1") / "release_0_2_0"
STREAM_CELLS = "2000"
MAX_SEED_COUNT = 40
SPLIT_OPTIONS = ("group", "time", "gap", "weight", "id")
NEW_ROWS = """\
row_id,x1,x2,x3,color,day
n0,0.31,-1.2,0.5,red,2021-02-01
n1,-1.4,0.25,,green,2021-03-15
n2,1.1,0.9,-0.7,blue,2021-04-20
n3,-0.2,-0.4,1.6,violet,2021-01-09
n4,0.75,1.7,0.1,,2021-05-02
n5,9.0,-8.0,0.0,red,2026-01-01
"""


@dataclass(frozen=True)
class Case:
    """One fixture. Table seeds are tried in order until the recipe has all `recipe_substrings`."""

    options: dict[str, Any]
    recipe_substrings: tuple[str, ...] = ()
    class_count: int = 0  # 0 for regression.
    signal: str = "smooth"
    stage: str = "selected"
    is_streamed: bool = False
    is_frame: bool = False


def build_supplied_pipeline() -> Pipeline:
    numeric = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = ColumnTransformer(
        [
            ("numeric", numeric, ["x1", "x2", "x3"]),
            ("categorical", OneHotEncoder(handle_unknown="ignore"), ["color"]),
        ]
    )
    return Pipeline([("columns", columns), ("ridge", Ridge())])


def build_logistic_case(class_count: int = 2, **parameters: Any) -> Case:
    models = {"supplied": (LogisticRegression(**parameters), {"C": [0.1, 0.5]})}
    return Case({"models": models}, tuple(f'"{name}"' for name in ["C", *parameters]), class_count)


LINEAR = {"models": ["polynomial"], "degrees": [1]}
LOGISTIC = {"models": ["logistic"], "degrees": [1]}
BOOSTING = {"models": ["boosting"], "rule": "lowest"}
CASES = {
    "baseline_regression": Case({"models": ["baseline"]}),
    "baseline_classification": Case({"models": ["baseline"]}, class_count=3),
    "polynomial": Case({"models": ["polynomial"], "degrees": [2]}, ("PolynomialRegression",)),
    "polynomial_with_limits": Case({"cv": 2}, ('"limits"',), signal="quadratic"),
    "ridge": Case({"models": ["ridge"], "degrees": [2]}, ("PolynomialRegression",)),
    "lasso": Case({"models": ["lasso"], "degrees": [2]}, ("Lasso",)),
    "elastic_net": Case({"models": ["elastic-net"], "degrees": [1]}, ("ElasticNet",)),
    "logistic_binary": Case({"models": ["logistic"], "degrees": [2]}, ("Encoder",), 2),
    "logistic_multiclass": Case(LOGISTIC, class_count=3),
    "screened_logistic": Case({"models": ["screened-logistic"]}, ("strongest",), 2),
    "knn_regression": Case({"models": ["knn"]}, ("NeighboursRegressor",)),
    "knn_classification": Case({"models": ["knn"]}, ("NeighboursClassifier",), 3),
    "svm_regression": Case({"models": ["svm"]}, ("SVR",)),
    "svm_classification": Case({"models": ["svm"]}, ("SoftSVC",), 3),
    "forest_regression": Case({"models": ["forest"]}, ("ForestRegressor",)),
    "forest_classification": Case({"models": ["forest"]}, ("ForestClassifier",), 2),
    "boosting_mean_regression": Case(BOOSTING, ("BoostedRegressor", "start=mean"), signal="step"),
    "boosting_mean_classification": Case(BOOSTING, ("BoostedClassifier", "start=mean"), 2, "step"),
    "boosting_linear_regression": Case(BOOSTING, ("BoostedRegressor", "linear_start")),
    "boosting_linear_classification": Case(BOOSTING, ("BoostedClassifier", "linear_start"), 3),
    "blend_regression": Case({"rule": "lowest", "cv": 2}, ("BlendRegressor",)),
    "blend_classification": Case({"rule": "lowest", "cv": 2}, ("BlendClassifier",), 2),
    "thresholded_binary": Case(LOGISTIC | {"metric": "f1"}, ("Thresholded",), 2),
    "thresholded_multiclass": Case(LOGISTIC | {"metric": "balanced_accuracy"}, ("Thresholded",), 3),
    "time_split": Case(LINEAR | {"time": "day", "gap": 2}),
    "group_split": Case(LINEAR | {"group": "site", "id": "row_id"}),
    "weights": Case(LINEAR | {"weight": "weight"}),
    "feature_search": Case(LINEAR | {"features": "forward"}),
    "supplied_pipeline": Case(
        {"models": {"supplied": (build_supplied_pipeline(), {"ridge__alpha": [0.5, 5.0]})}},
        ("ColumnTransformer",),
    ),
    "supplied_logistic": build_logistic_case(3),
    "supplied_logistic_n_jobs": build_logistic_case(n_jobs=2),
    "supplied_logistic_penalty": build_logistic_case(penalty="l1", solver="liblinear"),
    "tested": Case(LINEAR, stage="tested"),
    "tested_twice": Case(LINEAR, stage="tested_twice"),
    "finalized": Case(LOGISTIC, class_count=2, stage="finalized"),
    "streamed_regression": Case({"models": ["ridge"], "degrees": [2]}, is_streamed=True),
    "streamed_logistic": Case(LOGISTIC, class_count=2, is_streamed=True),
    "streamed_grouped": Case(LINEAR | {"group": "site"}, stage="tested", is_streamed=True),
    "streamed_time": Case(LINEAR | {"time": "day"}, stage="finalized", is_streamed=True),
    "streamed_frame": Case({"models": ["knn"]}, is_streamed=True, is_frame=True),
}


def generate_table(name: str, case: Case, seed: int) -> pl.DataFrame:
    """The target is called `name`, so that the registry tells the streamed tables apart."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
    row_count = 600 if case.is_streamed else 100
    x1, x2, x3 = rng.normal(size=(3, row_count)).round(2)
    color = rng.integers(3, size=row_count)
    signals = {
        "smooth": 1.5 * x1 + np.sin(2 * x2) + 0.5 * x1 * x2 + 0.5 * color,
        "quadratic": 4 * x1**2 + 3 * x1 * x2,
        "step": 4.0 * (np.abs(x1) > 0.7),
    }
    target = (signals[case.signal] + rng.normal(scale=0.8, size=row_count)).round(2)
    if case.class_count:
        quantiles = [0.6] if case.class_count == 2 else [0.3, 0.7]
        target = np.array(["a", "b", "c"])[np.digitize(target, np.quantile(target, quantiles))]
    row_indices = np.arange(row_count)
    role_columns = {
        "row_id": [f"r{index}" for index in row_indices],
        "site": [f"s{index // 4}" for index in row_indices],
        "day": np.datetime64("2021-01-01") + row_indices.astype("timedelta64[D]"),
        "weight": rng.integers(1, 5, size=row_count),
    }
    role_names = [case.options.get(option) for option in SPLIT_OPTIONS]
    columns = {
        "x1": x1,
        "x2": x2,
        "x3": pl.Series(np.where(row_indices % 13 == 0, np.nan, x3), nan_to_null=True),
        "color": np.array(["red", "green", "blue"])[color],
        **{column: values for column, values in role_columns.items() if column in role_names},
        name: target,
    }
    return pl.DataFrame(columns)


def write_study(name: str, case: Case, seed: int) -> None:
    """Write `table.csv` and `study` in the working directory."""
    table = generate_table(name, case, seed)
    table.write_csv("table.csv")
    data = table if case.is_frame else "table.csv"
    options = {"target": name, "cv": 3, "test_size": 0.2, "jobs": 1} | case.options
    if case.stage == "tested_twice":
        unseen.select(data, **options | {"models": ["knn"], "degrees": None}).test()
    study = unseen.select(data, study="study", **options)
    assert ("streaming" in study.to_dict()) == case.is_streamed, name
    if case.stage != "selected":
        study.test(again=case.stage == "tested_twice")
    if case.stage == "finalized":
        study.finalize()


@contextmanager
def use_temporary_directory() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        os.environ["UNSEEN_HOME"] = str(Path(directory, "home"))
        yield


def find_seed(name: str, case: Case) -> int:
    if not case.recipe_substrings:
        return 0
    for seed in range(MAX_SEED_COUNT):
        with use_temporary_directory():
            write_study(name, case, seed)
            manifest = json.loads(Path("study/study.json").read_text())
        start = manifest["record"]["chosen"]["params"].get("start")
        text = f"{json.dumps(manifest['recipe'])} start={start}"
        if all(substring in text for substring in case.recipe_substrings):
            return seed
    raise RuntimeError(f"No seed gives {name} a recipe with {case.recipe_substrings}.")


def make_study_portable() -> None:
    """Remove the model cache, make a streamed table's path relative, and update the checksum."""
    manifest_path = Path("study/study.json")
    manifest = json.loads(manifest_path.read_text().replace(f"{Path.cwd()}/", ""))
    if model_file := manifest["files"].pop("model.skops", None):
        Path("study", model_file).unlink()
    unchecked_keys = ("format", "versions", "checksum")
    checked = {key: value for key, value in manifest.items() if key not in unchecked_keys}
    manifest["checksum"] = hashlib.sha256(json.dumps(checked, sort_keys=True).encode()).hexdigest()
    manifest_path.write_text(json.dumps(manifest))
    Path("study/unseen.lock").unlink()


def compute_predictions(study: unseen.Study) -> dict[str, Any]:
    new_rows = OUTPUT_DIRECTORY / "new.csv"
    predictions = {"predictions": study.predict(new_rows).tolist()}
    if study.to_dict()["task"] == "classification":
        predictions["classes"] = study.classes_.tolist()
        predictions["probabilities"] = study.predict_proba(new_rows).tolist()
    return predictions


def compute_expected(name: str, case: Case) -> dict[str, Any]:
    """Use a copy of the study and the registry, since `test` and `finalize` modify both."""
    with use_temporary_directory():
        shutil.copytree(OUTPUT_DIRECTORY / name, ".", dirs_exist_ok=True)
        shutil.copytree(OUTPUT_DIRECTORY / "home", "home")
        study = unseen.load("study")
        expected = {
            "split_options": {
                key: case.options[key] for key in SPLIT_OPTIONS if key in case.options
            },
            "stream_cells": STREAM_CELLS if case.is_streamed else None,
            "test_rows": study.sealed_rows.tolist(),
            "folds_sha256": hash_folds(study.folds),
            "stored": compute_predictions(study),
        }
        score = study.test()
        expected["test"] = {
            key: getattr(score, key) for key in ("value", "low", "high", "rows", "looks")
        }
        expected["finalized"] = compute_predictions(study.finalize())
    return expected


def hash_folds(folds: list[tuple[np.ndarray, np.ndarray]]) -> str:
    row_indices = [[train.tolist(), validation.tolist()] for train, validation in folds]
    return hashlib.sha256(json.dumps(row_indices).encode()).hexdigest()


def compress_registry() -> None:
    home = OUTPUT_DIRECTORY / "home"
    with closing(sqlite3.connect(home / "ledger.sqlite")) as connection:
        connection.execute("VACUUM")
    compressed = gzip.compress((home / "ledger.sqlite").read_bytes(), mtime=0)
    (OUTPUT_DIRECTORY / "ledger.sqlite.gz").write_bytes(compressed)
    shutil.rmtree(home)


def main() -> None:
    if unseen.__version__ != "0.2.0":
        raise SystemExit(f"This script needs unseen 0.2.0, not {unseen.__version__}.")
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    OUTPUT_DIRECTORY.mkdir()
    (OUTPUT_DIRECTORY / "new.csv").write_text(NEW_ROWS)
    for name, case in CASES.items():
        os.environ["UNSEEN_STREAM_CELLS"] = STREAM_CELLS if case.is_streamed else ""
        seed = find_seed(name, case)
        print(f"{name}: seed {seed}", flush=True)
        os.environ["UNSEEN_HOME"] = str(OUTPUT_DIRECTORY / "home")
        case_directory = OUTPUT_DIRECTORY / name
        case_directory.mkdir()
        with chdir(case_directory):
            write_study(name, case, seed)
            make_study_portable()
        expected = compute_expected(name, case)
        (case_directory / "expected.json").write_text(json.dumps(expected) + "\n")
    compress_registry()


if __name__ == "__main__":
    main()
