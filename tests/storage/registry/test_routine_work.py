"""The registry neither blocks routine work nor gives an assurance that it has not verified."""

import importlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from message_codes import find_messages, raises_code
from quick_selection import select_quickly
from samples import mixed_table

import unseen
from unseen.storage.registry.database import open_transaction
from unseen.storage.registry.row_history import read_history, write_history
from unseen.storage.registry.study_history import import_study_history
from unseen.storage.study_directory import StudyDirectory


def get_split_messages(study):
    return find_messages(study.to_dict()["split"]["reason"])


@pytest.fixture
def benchmark_module(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath / "benchmarks")
    return importlib.import_module("registry")


def test_generated_tables_do_not_merge(benchmark_module):
    rng = np.random.default_rng(1)
    tables = [benchmark_module.make_table(rng) for _ in range(40)]
    outcomes, _ = benchmark_module.count_false_matches([*tables, tables[0]])
    assert outcomes == {"new": 40, "merged": 1}


def test_edit_chains_give_no_false_assurance(benchmark_module):
    outcomes = benchmark_module.count_chain_outcomes(20)
    assert not outcomes["false assurance"]
    assert outcomes["all test rows matched"] >= 19


@pytest.mark.parametrize("seed", range(5))
def test_common_set_of_values_does_not_merge_tables(benchmark_module, seed):
    rng = np.random.default_rng(seed)
    large = pl.DataFrame({"y": rng.normal(size=2000), "a": rng.uniform(0, 100, 2000).round(1)})
    small = pl.DataFrame({"y": rng.choice(large["a"], 1500), "b": rng.normal(size=1500)})
    outcomes, _ = benchmark_module.count_false_matches([large, small])
    assert outcomes == {"new": 2}


def test_two_targets_of_one_table_are_both_scored():
    table = mixed_table()
    first = select_quickly(table)
    second = select_quickly(table, target="size")
    assert first.test().looks == second.test().looks == 1
    assert "history-rows-unverified" not in get_split_messages(second)
    with raises_code("test-rows-already-evaluated", unseen.DecisionNeeded):
        select_quickly(table, degrees=[2]).test()


def test_growing_table_is_scored_on_its_new_rows_each_month():
    full_table = mixed_table(1090).assign(day=pd.date_range("2020-01-01", periods=1090))
    for month in range(4):
        study = select_quickly(full_table[: 1000 + 30 * month], time="day")
        score = study.test()
        assert (score.rows, score.looks) == (30 if month else 200, 1)
        assert study.finalize().test().looks == 1
        assert "history-rows-unverified" not in get_split_messages(study)
    assert select_quickly(full_table, time="day").test() == score
    with raises_code("test-rows-already-evaluated", unseen.DecisionNeeded):
        select_quickly(full_table, time="day", degrees=[2]).test()


def test_finalize_proceeds_if_too_few_test_rows_are_new():
    table = mixed_table(270)
    select_quickly(table[:240]).test()
    study = select_quickly(table)
    with raises_code("test-rows-already-evaluated", unseen.DecisionNeeded, evaluated_count=48):
        study.test()
    assert study.finalize().to_dict()["fit"] == "all"
    with raises_code("test-after-finalize"):
        study.test(again=True)


def test_any_number_of_concatenated_tables_keep_their_test_rows():
    table = mixed_table(14 * 60)
    expected = set()
    for start in range(0, len(table), 60):
        study = select_quickly(table[start : start + 60], test_size=0.2)
        expected.update(start + study.sealed_rows)
    assert set(select_quickly(table).sealed_rows) == expected


def test_ambiguous_rows_are_reported_in_every_later_run():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.poisson(1.5, (600, 4)), columns=["y", "a", "b", "c"])
    table["fare"] = rng.lognormal(size=600)
    select_quickly(table)
    edited = table.assign(fare=np.log(table["fare"])).sample(frac=0.9, random_state=0)
    for seed in (0, 1):
        messages = get_split_messages(select_quickly(edited, seed=seed))
        assert "history-rows-unverified" in messages
        assert "holdout-reused" not in messages


def test_recoded_target_keeps_test_rows_and_evaluation():
    table = mixed_table(300, 2)
    first = select_quickly(table, models=["logistic"])
    first.test()
    edited = table.assign(y=pd.factorize(table["y"])[0] + 5).sample(frac=1, random_state=0)
    second = select_quickly(pd.get_dummies(edited, columns=["colour"]), models=["baseline"])
    assert set(edited.index[second.sealed_rows]) == set(first.sealed_rows)
    with raises_code("test-rows-already-evaluated", unseen.DecisionNeeded):
        second.test()


def test_split_follows_test_rows_of_select():
    table = mixed_table().assign(row=np.arange(240))
    expected = set(select_quickly(table, seed=3, drop=["row"]).sealed_rows)
    assert set(unseen.split(table, target="y").test["row"]) == expected


def test_study_directory_binds_in_another_registry(tmp_path, monkeypatch):
    first = select_quickly(mixed_table(), study=tmp_path / "study")
    first.test()
    monkeypatch.setenv("UNSEEN_HOME", str(tmp_path / "home"))
    second = select_quickly(mixed_table(), degrees=[2], seed=1, study=tmp_path / "study")
    assert second.sealed_rows.tolist() == first.sealed_rows.tolist()
    with raises_code("test-rows-already-evaluated", unseen.DecisionNeeded, evaluation_count=1):
        second.test()
    unseen.forget(unseen.looks()[0]["id"])
    import_study_history(StudyDirectory(tmp_path / "study"))
    assert unseen.looks() == []


@pytest.mark.parametrize("evaluated_seed", [0, 1])
def test_migration_separates_unrelated_tables_and_keeps_evaluation(evaluated_seed):
    studies = [select_quickly(mixed_table(seed=seed)) for seed in (0, 1)]
    studies[evaluated_seed].test()
    first_id, second_id = (entry["id"] for entry in unseen.looks())
    with open_transaction() as connection:
        history = read_history(connection, first_id)
        other_history = read_history(connection, second_id)
        history.set_flags(other_history.row_ids, other_history.flags)
        write_history(connection, first_id, "merged", history)
        for sql_table in ("versions", "looks"):
            connection.execute(f"UPDATE {sql_table} SET table_id = ?", [first_id])
        connection.execute("DELETE FROM tables WHERE id = ?", [second_id])
        connection.execute("PRAGMA user_version = 1")
    assert [len(entry["looks"]) for entry in unseen.looks()] == [1 - evaluated_seed, evaluated_seed]
    assert select_quickly(mixed_table(seed=1 - evaluated_seed), degrees=[2]).test().looks == 1
    with raises_code("test-rows-already-evaluated", unseen.DecisionNeeded):
        select_quickly(mixed_table(seed=evaluated_seed), degrees=[2]).test()
