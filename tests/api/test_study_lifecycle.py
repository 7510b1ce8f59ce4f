"""The lifecycle of a study: saving, loading, testing, finalizing and predicting."""

import json

import numpy as np
import polars as pl
import pytest
from message_codes import raises_code
from samples import mixed_table
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import unseen
from unseen.workflow import persistence

FAST_OPTIONS = {"target": "y", "models": ["ridge"], "degrees": [1, 2], "cv": 3}


def test_holdout_score_matches_predictions_on_test_rows():
    table = mixed_table()
    study = unseen.select(table, **FAST_OPTIONS)
    test_rows = table.iloc[study.sealed_rows]
    result = study.test()
    assert result.value == pytest.approx(
        np.sqrt(np.mean((study.predict(test_rows) - test_rows["y"]) ** 2))
    )
    assert result.low < result.value < result.high
    assert (result.rows, result.looks) == (48, 1)
    assert study.test() == result


def test_separate_test_table_becomes_the_test_set():
    table = mixed_table(80, classes=2)
    test = mixed_table(40, classes=2, seed=1)
    study = unseen.select(
        table, target="y", test=test, models=["logistic"], metric="accuracy", cv=3
    )
    assert study.sealed_rows.tolist() == list(range(80, 120))
    assert study.test().value == pytest.approx(np.mean(study.predict(test) == test["y"]))


def test_finalize_requires_test_and_then_fits_all_rows(tmp_path):
    table = mixed_table()
    study = unseen.select(table, target="y", models=["baseline"], study=tmp_path / "s")
    with raises_code("finalize-before-test"):
        study.finalize()
    result = study.test()
    unseen.load(tmp_path / "s").finalize()
    final = unseen.load(tmp_path / "s")
    assert final.predict(table) == pytest.approx(table["y"].mean(), rel=1e-12)
    assert final.test() == result


@pytest.mark.parametrize("is_cached", [False, True])
@pytest.mark.parametrize("model", ["logistic", "knn", "svm", "forest", "boosting"])
def test_loaded_study_equals_saved_study(tmp_path, monkeypatch, model, is_cached):
    monkeypatch.setattr(persistence, "MIN_CACHED_FIT_SECONDS", 0 if is_cached else 1e9)
    table = mixed_table(100, classes=3)
    study = unseen.select(
        table, target="y", models=[model], cv=2, metric="f1", study=tmp_path / "s"
    )
    loaded = unseen.load(tmp_path / "s")
    assert loaded.to_dict() == json.loads(json.dumps(study.to_dict()))
    assert np.array_equal(loaded.predict_proba(table), study.predict_proba(table))
    assert all(np.array_equal(a[1], b[1]) for a, b in zip(loaded.folds, study.folds, strict=True))


def double_values(values):
    return 2 * values


def test_load_requires_trust_for_user_code(tmp_path):
    X = np.random.default_rng(0).normal(size=(40, 3))
    model = make_pipeline(
        FunctionTransformer(double_values), SelectKBest(f_regression, k=2), Ridge()
    )
    study = unseen.select(X, X[:, 0], models={"mine": model}, cv=2, study=tmp_path / "s")
    with raises_code("recipe-untrusted-name", name=f"{__name__}.double_values"):
        unseen.load(tmp_path / "s")
    loaded = unseen.load(tmp_path / "s", trusted=[f"{__name__}.double_values"])
    assert np.array_equal(loaded.predict(X), study.predict(X))


def test_failed_select_leaves_study_unchanged(tmp_path):
    table = mixed_table()
    study_directory = tmp_path / "s"
    unseen.select(table, study=study_directory, **FAST_OPTIONS)
    before = {file.name: file.read_bytes() for file in study_directory.iterdir()}
    with pytest.raises(unseen.UnseenError):
        unseen.select(table, study=study_directory, **FAST_OPTIONS | {"cv": 500})
    assert {file.name: file.read_bytes() for file in study_directory.iterdir()} == before


def test_select_refuses_directory_with_other_files(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with raises_code("study-path-occupied"):
        unseen.select(mixed_table(), study=tmp_path, **FAST_OPTIONS)
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.txt"]


def test_predict_accepts_any_frame_type_and_column_order():
    table = mixed_table()
    study = unseen.select(table, **FAST_OPTIONS)
    shuffled = table[table.columns[::-1]].assign(extra="x")
    for new_rows in (shuffled, pl.from_pandas(shuffled), pl.from_pandas(table).to_arrow()):
        assert np.array_equal(study.model.predict(new_rows), study.predict(table))


def test_predict_accepts_full_width_array_after_column_is_dropped():
    X = np.random.default_rng(0).normal(size=(50, 3)) * [0, 1, 1]
    groups = np.arange(50) // 5
    study = unseen.select(X, 3 * X[:, 2], group=groups, models=["polynomial"])
    assert study.to_dict()["chosen"]["features"] == ["x1", "x2"]
    assert study.model.predict(X) == pytest.approx(3 * X[:, 2])
