"""The splits that `select` and `split` make, checked through the public API."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import mixed_table

import unseen

FAST_OPTIONS = {"models": ["ridge"], "degrees": [1, 2]}


@pytest.mark.parametrize(("classes", "model"), [(0, "ridge"), (2, "boosting")])
def test_row_order_does_not_change_results(classes, model, monkeypatch, tmp_path):
    table = mixed_table(classes=classes)
    first = unseen.select(table, target="y", models=[model], cv=3)
    monkeypatch.setenv("UNSEEN_HOME", str(tmp_path))
    ordered = table.sort_values("y")
    second = unseen.select(ordered, target="y", models=[model], cv=3)
    assert second.to_dict() == first.to_dict()
    assert sorted(ordered.index[second.sealed_rows]) == first.sealed_rows.tolist()


def test_row_number_in_sorted_file_is_dropped():
    noise = np.random.default_rng(0).normal(size=120)
    table = pd.DataFrame({"n": range(1, 121), "x": noise, "y": np.repeat(["a", "b"], 60)})
    options = {"target": "y", "models": ["logistic"], "metric": "accuracy", "cv": 3}
    record = unseen.select(table, **options).to_dict()
    assert record["chosen"]["features"] == ["x"]
    assert record["estimate"]["value"] < 0.65
    assert [finding["code"] for finding in record["findings"]] == ["identifier"]
    assert unseen.select(table, keep=["n"], **options).to_dict()["estimate"]["value"] > 0.9


def test_groups_are_disjoint_between_subsets():
    table = mixed_table().assign(person=np.arange(240) // 4)
    study = unseen.select(table, target="y", group="person", **FAST_OPTIONS)
    people = table["person"].to_numpy()
    assert "person" not in study.to_dict()["chosen"]["features"]
    assert len(study.sealed_rows) == 48
    for train, validation in study.folds:
        group_sets = [set(people[rows]) for rows in (train, validation, study.sealed_rows)]
        assert sum(map(len, group_sets)) == 60
        assert len(set.union(*group_sets)) == 60


def test_duplicate_rows_stay_in_one_subset():
    table = pd.concat([mixed_table(120)] * 2)
    study = unseen.select(table, target="y", test_size=0.2, **FAST_OPTIONS)
    assert study.to_dict()["split"]["kind"] == "random"
    for rows in (study.sealed_rows, *(validation for _, validation in study.folds)):
        assert 2 * table.index[rows].nunique() == len(rows) > 0


def test_tied_timestamps_stay_in_one_subset():
    rng = np.random.default_rng(0)
    day = rng.permutation([1, 1, 1, 2, 2, 2, 3, 3, 3, 3])
    table = pd.DataFrame({"day": day, "x": rng.normal(size=10), "y": rng.normal(size=10)})
    study = unseen.select(table, target="y", time="day")
    assert [(day[train].max(), set(day[validation])) for train, validation in study.folds] == [
        (1, {2}),
        (2, {3}),
    ]


def test_forward_folds_score_only_validated_rows():
    table = pd.DataFrame({"t": np.arange(12), "y": np.arange(12.0) ** 2})
    study = unseen.select(table, target="y", time="t", cv=3, models=["baseline"], metric="mse")
    y = table["y"].to_numpy()
    errors = np.concatenate([y[validation] - y[train].mean() for train, validation in study.folds])
    assert len(errors) == 9
    assert study.to_dict()["chosen"]["validation"] == pytest.approx(np.mean(errors**2))


def test_early_fold_with_one_class_fails_no_candidate():
    table = mixed_table(120, classes=2).assign(day=np.arange(120))
    table.loc[:45, "y"] = "low"
    study = unseen.select(table, target="y", time="day", models=["logistic"], cv=3)
    assert set(table["y"][study.folds[0][0]]) == {"low"}
    assert all(entry["validation"] < 2 for entry in study.to_dict()["leaderboard"][:5])


def test_time_gap_separates_train_validation_and_test():
    table = mixed_table(300).assign(day=pd.date_range("2020-01-01", periods=300))
    study = unseen.select(table, target="y", time="day", gap=7, **FAST_OPTIONS)
    assert study.sealed_rows.max() == 299
    for train, validation in study.folds:
        assert train.max() + 7 < validation.min() <= validation.max() < study.sealed_rows.min() - 7


def test_holdout_split_is_60_20_20():
    table = pd.DataFrame({"x": np.sin(np.arange(20)), "y": np.arange(20) + 0.5})
    study = unseen.select(table, target="y", cv="holdout")
    assert [len(rows) for rows in (*study.folds[0], study.sealed_rows)] == [12, 4, 4]
    parts = unseen.split(table, target="y")
    assert [len(part) for part in (parts.train, parts.validation, parts.test)] == [12, 4, 4]
    for part in (parts.validation, parts.test):
        assert part["y"].min() < 6
        assert part["y"].max() > 14


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_split_returns_input_frame_type(convert):
    table = convert(mixed_table(100, classes=2))
    parts = unseen.split(table, target="y", validation=0)
    assert type(parts.train) is type(table)
    assert (len(parts.train), len(parts.validation), len(parts.test)) == (70, 0, 30)


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from(["polynomial", "ridge", "lasso", "knn", "boosting"]))
def test_holdout_rows_do_not_affect_selection(seed, model):
    table = mixed_table(100, seed=seed).assign(held=np.arange(100) % 5 == 0)
    changed = table.copy()
    changed.loc[table["held"], ["size", "age", "colour"]] = [1e9, np.nan, "never seen"]
    changed.loc[table["held"], "y"] *= -3
    before, after = (
        unseen.select(t, target="y", test_where="held=true", models=[model], cv=3)
        for t in (table, changed)
    )
    for part in ("leaderboard", "chosen", "estimate"):
        assert after.to_dict()[part] == before.to_dict()[part]
    assert np.array_equal(after.predict(table), before.predict(table))
