"""Groups, time order, duplicates and the test set of a table that is never in memory."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from large_tables import build_least_squares_pipeline, fit_on_rows, make_mixed_table, write_table
from message_codes import find_messages, raises_code
from sklearn.metrics import root_mean_squared_error

import unseen
from unseen import DecisionNeeded
from unseen.data.splitting.defaults import FoldPlan
from unseen.data.streaming import size
from unseen.data.streaming.row_keys import RowKey
from unseen.data.streaming.split_rules import FoldRule, GroupingRule, SplitRule
from unseen.data.streaming.table import RowBatch
from unseen.storage.registry.database import get_registry_path

TABLE = make_mixed_table(8_000)


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def select_streamed(data, **options):
    study = unseen.select(data, target="y", **{"models": "polynomial", "degrees": 1} | options)
    assert "streaming" in study.to_dict()
    return study


def list_splits(study):
    """Return the indices of each fold, and then of the development and test rows."""
    development_indices = np.concatenate([indices for fold in study.folds for indices in fold])
    return [*study.folds, (development_indices, study.sealed_rows)]


def assert_groups_disjoint(study, groups):
    for train, held_out in list_splits(study):
        assert len(train) > 0
        assert len(held_out) > 0
        assert set(groups[train]).isdisjoint(groups[held_out])


def find_split_messages(study):
    return find_messages(study.to_dict()["split"]["reason"])


@pytest.mark.parametrize("group_count", [40, 2_000])
def test_declared_groups_are_disjoint(rng, group_count):
    groups = rng.integers(group_count, size=TABLE.height)
    table = TABLE.with_columns(user=pl.Series(groups).cast(pl.String) + "x")
    study = select_streamed(table, group="user")
    assert_groups_disjoint(study, groups)
    assert study.test().rows == len(study.sealed_rows) == pytest.approx(1_600, rel=0.15)


def test_hidden_group_of_few_rows_is_detected(rng):
    groups = rng.permutation(TABLE.height) // 3
    group_effects = 3 * rng.normal(size=TABLE.height)[groups]
    table = TABLE.with_columns(pl.col("y") + group_effects, p=pl.format("k{}", pl.Series(groups)))
    study = select_streamed(table)
    assert study.to_dict()["split"]["group"] == "p"
    assert_groups_disjoint(study, groups)


@pytest.mark.parametrize("group", [None, "user"])
def test_training_rows_precede_held_out_rows_by_the_gap(rng, group):
    days = rng.integers(300, size=TABLE.height)
    groups = rng.integers(900, size=TABLE.height)
    table = TABLE.with_columns(day=pl.Series(days).cast(pl.Date), user=groups)
    study = select_streamed(table, time="day", gap=5, group=group, cv=3)
    for train, held_out in list_splits(study):
        assert days[train].max() + 5 < days[held_out].min()
    if group:
        assert_groups_disjoint(study, groups)
    row_counts = study.to_dict()["rows"]
    assert row_counts["unused"] > 0
    assert study.test().rows == row_counts["test"]
    _, out_of_range = study.predict_and_check(table)
    assert "day" not in out_of_range.columns
    distant_table = table.with_columns(day=pl.Series(days + 1_000).cast(pl.Date))
    _, out_of_range = study.predict_and_check(distant_table)
    assert out_of_range.columns["day"] == table.height


def test_duplicates_with_distinct_ids_stay_in_one_subset(rng):
    source_indices = rng.permutation(TABLE.height) // 2
    study = select_streamed(TABLE[source_indices].with_row_index("n"))
    assert "duplicate-rows" in [finding["code"] for finding in study.to_dict()["findings"]]
    assert_groups_disjoint(study, source_indices)


def test_coincidental_duplicates_are_split_independently(rng):
    table = pl.DataFrame(rng.integers(3, size=(12_000, 3)), schema=["u", "v", "y"])
    table = table.with_columns(pl.col("y") * 1.5 + pl.col("u"))
    study = select_streamed(table)
    train, _ = study.folds[0]
    assert table[study.sealed_rows].n_unique() == 27
    assert table[train].n_unique() == 27


def test_test_targets_do_not_affect_selection(tmp_path, monkeypatch):
    first = select_streamed(TABLE)
    test_indices = first.sealed_rows
    modified_target = TABLE["y"].clone().scatter(test_indices, TABLE["y"][test_indices] + 0.3)
    monkeypatch.setenv("UNSEEN_HOME", str(tmp_path))
    second = select_streamed(TABLE.with_columns(modified_target))
    for key in ("leaderboard", "chosen", "estimate"):
        assert first.to_dict()[key] == second.to_dict()[key]


def test_registry_keeps_test_rows_and_counts_evaluations_until_reseal():
    first = select_streamed(TABLE)
    test_targets = set(TABLE["y"][first.sealed_rows])
    first.test()

    extended = pl.concat([make_mixed_table(3_000, seed=9), TABLE.reverse()])
    second = select_streamed(extended, drop="c", seed=4, test_size=0.1)
    assert set(extended["y"][second.sealed_rows]) & set(TABLE["y"]) == test_targets
    with raises_code("test-rows-already-evaluated", DecisionNeeded, evaluation_count=1):
        second.test()
    assert second.test(again=True).looks == 2

    with raises_code("stream-no-longer-possible", DecisionNeeded):
        select_streamed(TABLE, repeats=2)
    with raises_code("stream-split-violates-structure", DecisionNeeded):
        select_streamed(TABLE, time="a")

    resplit = select_streamed(TABLE, reseal=True)
    assert len(set(TABLE["y"][resplit.sealed_rows]) & test_targets) < len(test_targets) / 2
    assert np.array_equal(select_streamed(TABLE).sealed_rows, resplit.sealed_rows)
    assert find_split_messages(resplit)["history-resplit"].values == {"count": 1}


def test_forget_removes_only_that_tables_rule():
    households = np.arange(TABLE.height) % 900
    select_streamed(TABLE.with_columns(household=households), group="household")
    other_table = make_mixed_table(8_000, seed=5)
    select_streamed(other_table)
    assert b"household" in get_registry_path().read_bytes()
    unseen.forget(unseen.looks()[0]["id"])
    assert b"household" not in get_registry_path().read_bytes()
    assert "stream-holdout-reused" in find_split_messages(select_streamed(other_table))


def test_streaming_a_table_that_was_split_in_memory_needs_a_decision():
    unseen.select(TABLE[:4_000], target="y", models="baseline")
    with raises_code("stream-split-conflict", DecisionNeeded):
        select_streamed(TABLE)


def test_study_references_the_file_and_detects_changes(tmp_path):
    path = write_table(TABLE, tmp_path / "table.csv")
    original_bytes = path.read_bytes()
    study_path = tmp_path / "study"
    study = select_streamed(path, study=study_path)
    test_rows = TABLE[study.sealed_rows]
    assert sum(file.stat().st_size for file in study_path.iterdir()) < len(original_bytes) / 4

    path.write_bytes(original_bytes.replace(b"red", b"rex", 1))
    with raises_code("stream-table-modified"):
        unseen.load(study_path).test()
    path.unlink()
    with raises_code("stream-table-missing"):
        unseen.load(study_path).test()
    expected = root_mean_squared_error(test_rows["y"], unseen.load(study_path).predict(test_rows))

    path.write_bytes(original_bytes)
    assert unseen.load(study_path).test().value == pytest.approx(expected, rel=1e-12)
    unseen.load(study_path).finalize()
    model = build_least_squares_pipeline(study.to_dict()["chosen"])
    model = fit_on_rows(model, TABLE, np.arange(TABLE.height))
    predictions = unseen.load(study_path).predict(path)
    np.testing.assert_allclose(predictions, model.predict(TABLE), atol=1e-9)


def test_unsupported_option_falls_back_to_memory_only_if_the_table_fits(monkeypatch):
    options = {"target": "y", "models": "baseline", "test_where": "color=red"}
    notes = unseen.select(TABLE, **options).to_dict()["notes"]
    assert find_messages(notes)["stream-fallback"].values["cause"].code == "stream-test-rows-given"
    monkeypatch.setattr(size, "describe_memory_shortfall", lambda required_bytes: "more memory")
    with raises_code("stream-fallback-exceeds-memory") as raised:
        unseen.select(TABLE, **options)
    assert raised.value.values["cause"].code == "stream-test-rows-given"


@given(st.integers(0, 99), st.booleans(), st.booleans(), st.integers(2, 6), st.integers(0, 3))
def test_rules_keep_groups_disjoint_and_time_ordered(seed, is_grouped, has_time, fold_count, gap):
    rng = np.random.default_rng(seed)
    groups = rng.integers(60, size=900)
    timestamps = rng.integers(80, size=900)
    batch = RowBatch(pl.DataFrame({"g": groups, "t": timestamps}), np.arange(900))
    key = RowKey(["g"] if is_grouped else [])
    grouping = GroupingRule(key, is_grouped, "t" if has_time else None, gap if has_time else 0)
    split_rule = SplitRule.from_fractions(np.array([0.6, 0.2, 0.2]), grouping, seed, batch, True)
    subsets = split_rule.assign_subsets(batch)
    fold_rule = FoldRule.from_plan(FoldPlan("kfold", fold_count, 1, ""), 0, grouping, seed, batch)
    folds = fold_rule.make_folds(fold_rule.assign_cells(batch), "", "")
    for train, held_out in [(subsets == 0, subsets == 1), (subsets == 1, subsets == 2), *folds]:
        assert len(groups[train]) > 0
        assert len(groups[held_out]) > 0
        if is_grouped:
            assert set(groups[train]).isdisjoint(groups[held_out])
        if has_time:
            assert timestamps[train].max() + gap < timestamps[held_out].min()


def test_missing_column_of_the_registered_rule_needs_a_decision():
    select_streamed(TABLE.with_columns(user=np.arange(TABLE.height) % 900), group="user")
    with raises_code("stream-split-column-missing", DecisionNeeded, column="user"):
        select_streamed(TABLE)
    assert select_streamed(TABLE, reseal=True).to_dict()["split"]["kind"] == "random"


def test_unrelated_table_with_the_same_target_values_gets_its_own_rule(rng):
    first_table = pl.DataFrame(rng.integers(3, size=(12_000, 3)), ["u", "v", "y"])
    second_table = TABLE.with_columns(y=rng.integers(3, size=TABLE.height))
    first = select_streamed(first_table, task="regression")._state
    second = select_streamed(second_table, task="regression")._state
    assert second.table_id != first.table_id
    assert second.stream.holdout_rule.grouping.key != first.stream.holdout_rule.grouping.key
    assert "stream-holdout-reused" not in find_messages(second.record["split"]["reason"])


def test_in_memory_part_of_streamed_table_is_reported_as_unverified():
    assert "history-rows-unverified" not in find_split_messages(select_streamed(TABLE))
    study = unseen.select(TABLE[:4_000], target="y", models="baseline")
    assert "streaming" not in study.to_dict()
    assert "history-rows-unverified" in find_split_messages(study)
    assert "holdout-reused" not in find_split_messages(study)
