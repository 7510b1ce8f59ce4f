"""An exported directory predicts as its study does, without the library."""

import io
import subprocess
import sys
import zipfile
from copy import deepcopy
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from message_codes import find_messages, raises_code
from polars.testing import assert_frame_equal
from quick_selection import select_quickly
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from threadpoolctl import threadpool_limits
from typer.testing import CliRunner

from unseen import estimators, select
from unseen.cli import app
from unseen.search.families import FAMILIES
from unseen.workflow.export.serialization import serialize_model

# Runs each predict.py with its own copy of the runtime package.
PREDICT_WITHOUT_LIBRARY = """
import runpy, sys
sys.modules["unseen"] = None
new_path, *directories = sys.argv[1:]
for directory in directories:
    for name in [name for name in sys.modules if name.startswith("model_runtime")]:
        del sys.modules[name]
    sys.path[0] = directory
    sys.argv = ["predict.py", new_path]
    with open(directory + ".csv", "w") as sys.stdout:
        runpy.run_path(directory + "/predict.py", run_name="__main__")
sys.stdout = sys.__stdout__
"""


class LocalRidge(Ridge):
    pass


def make_table(row_count, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=row_count)
    words = ["late", "broken", "fast", "cheap", "parcel", "refund", "great", "never", "again"]
    return pl.DataFrame(
        {
            "key": [f"row-{seed}-{index}" for index in range(row_count)],
            "x": x,
            "size": pl.Series(rng.normal(size=row_count)).scatter([3, 7], None),
            "<b>color": rng.choice(["red", "blue", f"color {seed}"], row_count),
            "day": [date(2024, 1, 1) + timedelta(int(n)) for n in rng.integers(0, 700, row_count)],
            "review": [" ".join(rng.choice(words, 8)) for _ in range(row_count)],
            "y": x + rng.normal(size=row_count),
        }
    )


def read_card(directory):
    return (directory / "README.md").read_text(encoding="utf-8")


def test_every_family_predicts_without_the_library(tmp_path):
    regression = make_table(90, seed=0)
    labels = pl.when(pl.col("y") > 0.7).then(pl.lit("yes")).otherwise(pl.lit("no"))
    tables = {"regression": regression, "classification": regression.with_columns(y=labels)}
    text_model = make_pipeline(make_column_transformer((TfidfVectorizer(), "review")), Ridge())
    options = {"id": "key", "split": "random", "jobs": 1}
    studies = {
        "text": select_quickly(regression, models=[text_model], keep="review", **options),
        "threshold": select_quickly(
            tables["classification"], models=["logistic"], metric="f1", **options
        ),
    }
    with threadpool_limits(1):
        for name, family in FAMILIES.items():
            for task in family.tags.tasks:
                studies[f"{name}-{task}"] = select_quickly(tables[task], models=[name], **options)
    new_path = tmp_path / "new.csv"
    make_table(30, seed=1).drop("y").write_csv(new_path)
    directories = [study.export(tmp_path / name) for name, study in studies.items()]

    command = [sys.executable, "-c", PREDICT_WITHOUT_LIBRARY, new_path, *directories]
    subprocess.run(command, check=True, cwd=tmp_path)

    for name, study in studies.items():
        actual = pl.read_csv(tmp_path / f"{name}.csv")
        assert_frame_equal(actual, study.predict_table(new_path), rel_tol=0, abs_tol=1e-6)
        stores_rows = "card-stores-rows" in find_messages(read_card(tmp_path / name))
        assert stores_rows == name.startswith(("knn", "svm")), name
    assert "card-stores-vocabulary" in find_messages(read_card(tmp_path / "text"))
    assert "card-thresholds" in find_messages(read_card(tmp_path / "threshold"))


@pytest.fixture
def study():
    table = make_table(100, seed=0).drop("review")
    return select_quickly(table, id="key", split="random", test_size=0.3)


def test_directory_has_a_card_and_pins_but_no_rows(study, tmp_path):
    score = study.test()
    directory = study.export(tmp_path / "nested" / "model")
    card = read_card(directory)
    assert r"- \<b\>color: category" in card
    assert f"on {score.rows} test rows" in card
    requirements = (directory / "requirements.txt").read_text()
    assert f"numpy=={np.__version__}\n" in requirements
    assert "unseen" not in requirements
    assert not (directory / "model_runtime" / "storage").exists()
    with zipfile.ZipFile(directory / "model.skops") as archive:
        assert b"row-0-" not in archive.read("schema.json")
        arrays = [name for name in archive.namelist() if name.endswith(".npy")]
        assert max(np.load(io.BytesIO(archive.read(name))).size for name in arrays) < 30


def test_existing_directory_is_refused(study, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with raises_code("export-directory-exists"):
        study.export(tmp_path)
    assert read_card(tmp_path) == "mine"


def test_failed_write_leaves_no_directory(study, tmp_path, monkeypatch):
    def fail_write(path, content):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail_write)
    with raises_code("output-write-failed"):
        study.export(tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_local_class_is_refused():
    with raises_code("export-local-code", module=__name__):
        serialize_model(Pipeline([("model", LocalRidge())]))


@pytest.mark.parametrize("min_split", [2, 5, 20, 500])
def test_pruned_forest_predicts_the_same_from_fewer_nodes(min_split):
    X, new_X = np.random.default_rng(min_split).normal(size=(2, 80, 3))
    forest = estimators.ForestRegressor(min_split, trees=4).fit(X, X[:, 0])
    pruned = deepcopy(forest)
    pruned.prune_trees()
    np.testing.assert_array_equal(pruned.predict(new_X), forest.predict(new_X))
    assert (len(pruned.node_values_) < len(forest.node_values_)) == (min_split > 2)


def test_forest_inside_a_blend_is_pruned_in_a_copy():
    X = np.random.default_rng(0).normal(size=(200, 3))
    blend = estimators.BlendRegressor([estimators.ForestRegressor(500, trees=4)])
    pipeline = Pipeline([("model", clone(blend))]).fit(X, X[:, 0])
    with zipfile.ZipFile(io.BytesIO(serialize_model(pipeline).content)) as archive:
        arrays = [name for name in archive.namelist() if name.endswith(".npy")]
        assert max(np.load(io.BytesIO(archive.read(name))).size for name in arrays) <= 8
    assert len(pipeline[0].members_[0].node_values_) > 200


def test_export_command_writes_the_stored_model(tmp_path):
    study_path = tmp_path / "study.unseen"
    select_quickly(make_table(60, seed=0).select("x", "y"), study=study_path)
    result = CliRunner().invoke(app, ["export", str(study_path), "--out", str(tmp_path / "model")])
    assert result.exit_code == 0, result.exception
    assert "- x: number" in read_card(tmp_path / "model")


@pytest.mark.parametrize("family", ["additive", "feature-boosting", "ridge"])
def test_export_holds_no_training_documents(family, tmp_path):
    rng = np.random.default_rng(0)
    words = rng.choice([f"word{index}" for index in range(40)], (200, 12))
    documents = [" ".join(row) for row in words]
    x = rng.normal(size=200)
    table = {"review": documents, "x": x, "y": x + (words == "word1").sum(axis=1)}
    study = select(table, target="y", models=[family], degrees=1, cv=2, keep="review")
    directory = study.export(tmp_path / "model")

    with zipfile.ZipFile(directory / "model.skops") as archive:
        content = b"".join(archive.read(name) for name in archive.namelist())
    assert [document for document in documents if document.encode() in content] == []
    model = deepcopy(study.model)
    model[0].remove_documents()
    assert np.allclose(model.predict(table), study.predict(table), rtol=0, atol=1e-9)


def test_free_text_is_dropped_when_no_requested_model_reads_it():
    table = make_table(90, seed=0)
    record = select_quickly(table, models=["polynomial"], id="key", split="random").to_dict()
    assert "review" not in record["chosen"]["features"]
    assert find_messages(record["notes"])["text-features-dropped"].values == {"columns": ["review"]}
