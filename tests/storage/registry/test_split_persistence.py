"""Test rows stay test rows across runs, and development rows never become test rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from message_codes import find_messages, raises_code
from quick_selection import select_quickly
from samples import mixed_table

import unseen


def get_test_rows(study, table):
    return set(table.index[study.sealed_rows])


def get_development_rows(study, table):
    return set(table.index[np.concatenate([rows for fold in study.folds for rows in fold])])


def get_split_messages(study):
    return find_messages(study.to_dict()["split"]["reason"])


def make_daily_table(row_count):
    return mixed_table(500).assign(day=pd.date_range("2020-01-01", periods=500))[:row_count]


def test_appended_row_moves_no_old_row():
    table = mixed_table(1001)
    before = select_quickly(table[:1000])
    after = select_quickly(table)
    assert get_test_rows(after, table) - {1000} == get_test_rows(before, table)
    assert get_development_rows(after, table) - {1000} == get_development_rows(before, table)


def test_repeated_call_differs_only_by_evaluation_count():
    table = mixed_table()
    first = select_quickly(table)
    expected = first.to_dict()
    first.test()
    second = select_quickly(table)
    assert get_split_messages(second)["history-evaluation-count"].values["count"] == 1
    assert second.to_dict() | {"split": None} == expected | {"split": None}


def test_new_seed_changes_only_folds():
    table = mixed_table()
    before = select_quickly(table)
    after = select_quickly(table, seed=1)
    assert get_test_rows(after, table) == get_test_rows(before, table)
    assert after.folds[0][1].tolist() != before.folds[0][1].tolist()
    assert "holdout-reused" in get_split_messages(after)


@pytest.mark.parametrize(
    ("suffix", "write_method"),
    [("csv", "write_csv"), ("parquet", "write_parquet"), ("xlsx", "write_excel")],
)
def test_split_survives_file_format_and_row_order(tmp_path, suffix, write_method):
    table = mixed_table(240, 2).assign(flag=np.arange(240) % 7 == 0)
    first = select_quickly(table, models=["logistic"])
    shuffled = table.sample(frac=1, random_state=0)
    path = tmp_path / f"renamed.{suffix}"
    getattr(pl.from_pandas(shuffled), write_method)(path)
    second = select_quickly(path, models=["logistic"], seed=1)
    assert get_test_rows(second, shuffled) == get_test_rows(first, table)


def test_split_does_not_depend_on_dropped_columns():
    table = mixed_table(240, 2)
    first = select_quickly(table, models=["logistic"], drop=["size", "age", "colour"])
    second = select_quickly(table, models=["logistic"], drop=["born"], seed=1)
    assert get_test_rows(second, table) == get_test_rows(first, table)


def test_new_target_keeps_split_and_counts_evaluations_separately():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    first, second = (
        unseen.select(X, X[:, column] + rng.normal(size=300), models=["ridge"], cv=2)
        for column in (0, 1)
    )
    assert first.sealed_rows.tolist() == second.sealed_rows.tolist()
    assert first.test().looks == second.test().looks == 1


def test_test_targets_do_not_affect_selection():
    table = mixed_table()
    before = select_quickly(table)
    table.loc[before.sealed_rows, "y"] *= -3
    after = select_quickly(table)
    assert get_test_rows(after, table) == get_test_rows(before, table)
    assert after.to_dict() | {"split": None} == before.to_dict() | {"split": None}


RUNS = st.fixed_dictionaries(
    {
        "start": st.integers(0, 100),
        "stop": st.integers(340, 500),
        "drop": st.sampled_from([[], ["size"], ["age", "born"]]),
        "seed": st.integers(0, 9),
        "test_size": st.sampled_from([None, 0, 0.1, 0.4]),
    }
)


@settings(max_examples=4)
@given(st.lists(RUNS, min_size=3, max_size=4), st.booleans())
def test_no_sequence_of_edits_and_options_moves_a_row(runs, is_grouped):
    for entry in unseen.looks():
        unseen.forget(entry["id"])
    full_table = mixed_table(500).assign(who=np.arange(500) // 3)
    roles = {"group": "who"} if is_grouped else {"drop": ["who"]}
    all_test_rows = set()
    all_development_rows = set()
    for run in runs:
        table = full_table[run["start"] : run["stop"]].drop(columns=run["drop"])
        table = table.sample(frac=1, random_state=run["seed"])
        study = select_quickly(table, seed=run["seed"], test_size=run["test_size"], **roles)
        test_rows = get_test_rows(study, table)
        development_rows = get_development_rows(study, table)
        assert all_test_rows & set(table.index) <= test_rows
        all_test_rows |= test_rows
        all_development_rows |= development_rows
        assert all_test_rows.isdisjoint(all_development_rows)
        if is_grouped:
            test_groups = {row // 3 for row in test_rows}
            assert test_groups.isdisjoint(row // 3 for row in development_rows)


def test_concatenated_tables_keep_splits_and_evaluations():
    table = mixed_table(500)
    halves = [table[:250], table[250:]]
    studies = [select_quickly(half) for half in halves]
    studies[0].test()
    combined = select_quickly(table)
    expected = get_test_rows(studies[0], halves[0]) | get_test_rows(studies[1], halves[1])
    assert get_test_rows(combined, table) == expected
    assert studies[1].test().looks == 1
    assert len(unseen.looks()) == 1
    assert combined.test(again=True).looks == 3


def test_rows_of_table_without_test_set_stay_development_rows():
    table = mixed_table(300)
    assert not get_test_rows(select_quickly(table[:150]), table)
    with_test_size = select_quickly(table[:150], test_size=0.2)
    assert not get_test_rows(with_test_size, table)
    assert "holdout-too-few-unused-rows" in get_split_messages(with_test_size)
    test_rows = get_test_rows(select_quickly(table), table)
    assert len(test_rows) == 60
    assert min(test_rows) >= 150


def test_too_few_new_rows_make_no_test_set():
    table = mixed_table(203)
    select_quickly(table[:199])
    assert "holdout-too-few-unused-rows" in get_split_messages(select_quickly(table))


def test_zero_test_size_releases_no_test_row():
    table = mixed_table()
    first = select_quickly(table)
    second = select_quickly(table, test_size=0)
    assert get_test_rows(second, table) == get_test_rows(first, table)
    assert "holdout-reused" in get_split_messages(second)


def test_failed_run_registers_nothing():
    with pytest.raises(unseen.UnseenError):
        select_quickly(mixed_table(), test_size=0, cv=500)
    assert unseen.looks() == []


def test_table_of_only_test_rows_needs_decision():
    table = mixed_table()
    test_table = table.iloc[select_quickly(table).sealed_rows]
    with raises_code("no-development-rows", unseen.DecisionNeeded):
        select_quickly(test_table)


def test_explicit_test_rows_used_in_development_need_decision():
    table = mixed_table().assign(late=np.arange(240) >= 200)
    late_rows = set(range(200, 240))
    overlap_count = len(get_development_rows(select_quickly(table), table) & late_rows)
    with raises_code(
        "given-test-rows-used-in-selection",
        unseen.DecisionNeeded,
        used_count=overlap_count,
        test_count=40,
    ):
        select_quickly(table, test_where="late=true")
    select_quickly(table, test_where="late=true", reseal=True)
    study = select_quickly(table, test_where="late=true")
    assert get_test_rows(study, table) == late_rows
    assert study.to_dict()["split"]["history"]["chosen_before"] == overlap_count


def test_new_test_file_releases_no_earlier_test_row():
    table = mixed_table()
    first = select_quickly(table)
    second = select_quickly(table, test=mixed_table(50, seed=1))
    assert second.sealed_rows.tolist() == list(range(240, 290))
    assert get_development_rows(second, table) == get_development_rows(first, table)
    assert get_split_messages(second)["holdout-rows-withheld"].values["row_count"] == 48


def test_reseal_replaces_split_and_is_reported_in_later_runs():
    table = mixed_table()
    first = select_quickly(table)
    second = select_quickly(table, reseal=True, seed=1)
    third = select_quickly(table, seed=2)
    assert get_test_rows(second, table) != get_test_rows(first, table)
    assert get_test_rows(third, table) == get_test_rows(second, table)
    moved_count = len(get_test_rows(second, table) - get_test_rows(first, table))
    test_messages = find_messages(third.test().notes)
    for messages in (get_split_messages(second), get_split_messages(third), test_messages):
        assert messages["history-resplit"].values["count"] == 1
        assert messages["history-test-rows-used"].values["row_count"] == moved_count


@pytest.mark.parametrize("role", [{"group": "who"}, {"time": "day"}])
def test_new_role_forces_new_split_and_is_reported_in_later_runs(role):
    table = make_daily_table(300).assign(who=np.arange(300) // 3)
    select_quickly(table, split="random")
    forced = select_quickly(table, split="random", **role)
    assert "holdout-resplit-forced" in get_split_messages(forced)
    assert len(forced.sealed_rows) == 60
    later = select_quickly(table, split="random", seed=1)
    assert get_test_rows(later, table) == get_test_rows(forced, table)
    assert "history-resplit-forced" in get_split_messages(later)


def test_development_row_moved_into_test_group_is_unused():
    table = mixed_table().assign(who=np.arange(240) // 3)
    first = select_quickly(table, group="who")
    moved_row = min(get_development_rows(first, table))
    table.loc[moved_row, "who"] = table.loc[first.sealed_rows[0], "who"]
    second = select_quickly(table, group="who")
    assert get_test_rows(second, table) == get_test_rows(first, table)
    assert get_development_rows(second, table) == get_development_rows(first, table) - {moved_row}


def test_test_period_advances_with_new_rows_and_reports_released_rows():
    select_quickly(make_daily_table(300), time="day")
    advanced = select_quickly(make_daily_table(350), time="day")
    assert advanced.sealed_rows.tolist() == list(range(280, 350))
    values = get_split_messages(advanced)["holdout-period-moved"].values
    assert values == {
        "released_count": 40,
        "column": "day",
        "start": "2020-08-28",
        "end": "2020-10-06",
    }
    later = select_quickly(make_daily_table(350), time="day")
    assert later.to_dict()["split"]["history"]["released"] == 40


@pytest.mark.parametrize("test_size", [0, 0.1, 0.5])
def test_test_period_does_not_depend_on_later_options(test_size):
    table = make_daily_table(300)
    select_quickly(table, time="day")
    second = select_quickly(table, time="day", gap=5, test_size=test_size)
    assert second.sealed_rows.tolist() == list(range(240, 300))
    assert max(get_development_rows(second, table)) == 234


def test_growing_panel_keeps_test_groups_disjoint():
    table = mixed_table(1200).assign(who=np.arange(1200) % 40, day=np.arange(1200) // 40)
    first = select_quickly(table[:1000], group="who", time="day")
    second = select_quickly(table, group="who", time="day", seed=1)
    test_table = table.iloc[second.sealed_rows]
    development_table = table.loc[sorted(get_development_rows(second, table))]
    assert set(test_table["who"]) == set(table["who"][first.sealed_rows])
    assert set(test_table["who"]).isdisjoint(development_table["who"])
    assert development_table["day"].max() < test_table["day"].min()
    assert test_table["day"].max() == 29


def test_grid_with_redrawn_noise_is_split_as_new_table(monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 200)
    tables = [pd.DataFrame({"x": x, "y": x + rng.normal(size=200)}) for _ in range(3)]
    studies = [select_quickly(table) for table in tables]
    assert [study.test().looks for study in studies] == [1, 1, 1]
    monkeypatch.setenv("UNSEEN_HOME", str(tmp_path))
    assert select_quickly(tables[-1]).sealed_rows.tolist() == studies[-1].sealed_rows.tolist()
