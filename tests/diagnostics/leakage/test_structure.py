"""How `select`, `split` and `audit` handle duplicates, groups and time order."""

import json
import os
import warnings
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from diagnostics.leakage import leaky_tables
from diagnostics.leakage.audit_helpers import (
    FAST_OPTIONS,
    get_finding,
    get_finding_codes,
    make_drifting_table,
    make_panel_table,
)
from hypothesis import example, given, settings
from hypothesis import strategies as st
from message_codes import find_messages
from sklearn.datasets import make_blobs

import unseen
from unseen.results import FINDING_CODES

SEEDS = st.integers(0, 10**6)
LEAKY_GENERATORS = st.sampled_from(list(leaky_tables.LEAKY_GENERATORS))


def run_audit(table):
    return unseen.audit(table, target="y").to_dict()


def add_group_attribute(table):
    return table.assign(age=table["k"] * 37 % 61)


def replace_rows_with_counts(findings):
    return [finding | {"rows": len(finding.get("rows", ()))} for finding in findings]


@pytest.mark.parametrize(
    ("table", "role"),
    [(make_panel_table(), {"group": "k"}), (make_drifting_table(), {"time": "day"})],
)
def test_detected_role_matches_declared_role(table, role, monkeypatch, tmp_path):
    detected = unseen.select(table, **FAST_OPTIONS)
    monkeypatch.setenv("UNSEEN_HOME", str(tmp_path))
    declared = unseen.select(table, **FAST_OPTIONS, **role)
    assert np.array_equal(detected.sealed_rows, declared.sealed_rows)
    for key in ("split", "chosen", "estimate"):
        assert detected.to_dict()[key] == declared.to_dict()[key]
    (finding,) = detected.to_dict()["findings"]
    assert finding["price"]["with"] < 0.8 * finding["price"]["without"]


@pytest.mark.parametrize("override", [{"keep": "k"}, {"split": "random"}])
def test_override_keeps_group_id_as_feature(override):
    table = add_group_attribute(make_panel_table())
    table["height"] = table["k"] * 53 % 29
    messages = find_messages(get_finding(run_audit(table), "hidden-group")["message"])
    assert messages["leak-groups-split-by-id"].values == {"column": "k"}
    record = unseen.select(table, **FAST_OPTIONS, **override).to_dict()
    assert record["split"]["kind"] == "random"
    assert "k" in record["chosen"]["features"]


@pytest.mark.parametrize("override", [{"keep": "day"}, {"split": "random"}, {"repeats": 2}])
def test_override_ignores_time_and_equivalent_row_number(override):
    table = make_drifting_table().assign(row=range(300))
    record = unseen.select(table, **FAST_OPTIONS, **override).to_dict()
    assert record["split"]["kind"] == "random"
    assert "row" not in record["chosen"]["features"]


def test_drifting_panel_is_split_by_group_and_time():
    table = make_panel_table()
    table["y"] += np.arange(300) % 10
    assert run_audit(table)["split"] == {"kind": "group-time", "group": "k", "time": "week"}


def test_row_number_of_table_sorted_by_group_is_not_time():
    table = make_panel_table().drop(columns="week").assign(row=range(300))
    assert get_finding_codes(run_audit(table)) == ["identifier", "hidden-group"]


def test_nested_ids_are_split_by_parent_id():
    table = add_group_attribute(make_panel_table(600).assign(session=np.arange(600) // 2))
    assert run_audit(table)["split"]["group"] == "k"


def test_group_id_ordered_by_class_is_not_target_leak():
    table = make_panel_table()
    table["y"] = table["k"] < 15
    assert get_finding_codes(run_audit(table)) == ["hidden-group"]


def test_many_classes_are_not_detected_as_groups():
    X, y = make_blobs(900, 6, centers=25, random_state=0)
    table = pd.DataFrame(X).assign(y=[f"c{code}" for code in y])
    assert get_finding_codes(run_audit(table)) == []
    relabeled = table.assign(k=[f"z{7 * code % 25}" for code in y]).drop(columns=[0, 1, 2, 3])
    assert get_finding_codes(run_audit(relabeled)) == ["target-leak"]


@pytest.mark.parametrize("column", ["k", "day", "row"])
def test_single_feature_stays_feature(column):
    table = make_panel_table().assign(day=pd.date_range("2020", periods=300), row=range(300))
    record = unseen.select(table[[column, "y"]].assign(constant=1), **FAST_OPTIONS).to_dict()
    assert record["split"]["kind"] == "random"
    assert record["chosen"]["features"] == [column]


def test_study_with_groups_without_id_loads_tests_and_predicts(tmp_path):
    leaky_table = leaky_tables.make_groups_with_attributes(np.random.default_rng(4), 600)
    table = leaky_table.table
    if table["y"].dtype != float:
        table["y"] = (table["y"] == "yes").astype(float)
    unseen.select(table, study=tmp_path / "study", task="regression", **FAST_OPTIONS)
    study = unseen.load(tmp_path / "study")
    assert study.to_dict()["split"]["kind"] == "group"
    train_indices, _ = study.folds[0]
    groups = leaky_table.group_codes
    assert set(groups[study.sealed_rows]).isdisjoint(groups[train_indices])
    assert study.test().rows > 0
    assert len(study.finalize().predict(table)) == 600


def test_rows_with_missing_date_are_training_rows():
    table = make_drifting_table()
    table.loc[[150, 299], "day"] = pd.NaT
    subsets = unseen.split(table, target="y").positions
    assert {150, 299} <= set(subsets["train"])
    assert subsets["test"].min() > subsets["validation"].max()


def test_oversampled_rows_are_never_scored():
    table = leaky_tables.make_oversampled_class(np.random.default_rng(0), 300).table
    study = unseen.select(table, target="y", models=["logistic"], degrees=[1], cv=3)
    validation_rows = [validation_indices for _, validation_indices in study.folds]
    assert sorted(np.concatenate([study.sealed_rows, *validation_rows])) == list(range(300))
    assert min(get_finding(study.to_dict(), "oversampled")["rows"]) >= 300


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_three_duplicates_are_found_in_large_table(noise):
    table = leaky_tables.make_clean_table(np.random.default_rng(0), 50_000, column_count=6)
    table = pd.concat([table, table.iloc[[5, 600, 7000]] + noise], ignore_index=True)
    (finding,) = unseen.split(table, target="y").to_dict()["findings"]
    assert sorted(finding["rows"]) == [5, 600, 7000, 50_000, 50_001, 50_002]


def test_groups_of_two_rows_are_found_in_large_table():
    rng = np.random.default_rng(0)
    groups = np.arange(60_000) // 2
    table = leaky_tables.make_clean_table(rng, 60_000, column_count=4).assign(k=groups)
    table["y"] += rng.normal(size=30_000)[groups]
    assert unseen.split(table, target="y").to_dict()["split"]["group"] == "k"


def test_split_without_target_detects_groups_from_attributes():
    table = add_group_attribute(make_panel_table())
    table["k"] = "s" + table["k"].astype(str)
    assert unseen.split(table).to_dict()["split"]["group"] == "k"


@settings(max_examples=10)
@given(seed=SEEDS, make_table=LEAKY_GENERATORS)
def test_findings_are_invariant_to_row_order(seed, make_table):
    table = make_table(np.random.default_rng(seed), 250).table
    expected = run_audit(table)["findings"]
    actual = run_audit(table.sample(frac=1, random_state=seed))["findings"]
    assert replace_rows_with_counts(actual) == replace_rows_with_counts(expected)


@settings(max_examples=10)
@given(seed=SEEDS, make_table=LEAKY_GENERATORS)
@example(seed=214, make_table=leaky_tables.make_duplicates)
def test_findings_are_invariant_to_supplied_test_targets(seed, make_table):
    table = make_table(np.random.default_rng(seed), 250).table
    test_mask = table.index % 5 == 0
    table["is_test"] = test_mask
    modified_table = table.copy()
    modified_table.loc[test_mask, "y"] = table.loc[test_mask, "y"].to_numpy()[::-1]

    def get_findings_or_error(data):
        # An empty registry, so that the rows of an earlier run are not recognized.
        with TemporaryDirectory() as home, mock.patch.dict(os.environ, UNSEEN_HOME=home):
            try:
                study = unseen.select(
                    data, target="y", test_where="is_test=true", models=["baseline"]
                )
            except unseen.DecisionNeeded as error:
                return str(error)
        return replace_rows_with_counts(study.to_dict()["findings"])

    assert get_findings_or_error(modified_table) == get_findings_or_error(table)


COLUMN_GENERATORS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy-tailed": lambda rng, n: rng.lognormal(0, 20, n),
    "low-cardinality": lambda rng, n: rng.integers(0, 3, n),
    "high-cardinality": lambda rng, n: rng.integers(0, max(n // 3, 2), n),
    "runs": lambda rng, n: np.arange(n) // 3,
    "counter": lambda rng, n: np.arange(n),
    "constant": lambda rng, n: np.ones(n),
    "one-hot": lambda rng, n: np.arange(n) == 1,
    "text": lambda rng, n: [f"t{code}" for code in rng.integers(0, max(n // 4, 2), n)],
    "date": lambda rng, n: pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, n, n), "D"),
}


@settings(max_examples=60)
@given(
    seed=SEEDS,
    row_count=st.sampled_from([4, 13, 31, 90, 260]),
    column_specs=st.lists(
        st.tuples(st.sampled_from([*COLUMN_GENERATORS]), st.sampled_from([0, 0, 0.1, 0.7, 1])),
        min_size=1,
        max_size=5,
    ),
    target_type=st.sampled_from(["normal", "heavy-tailed", "low-cardinality", "runs", "counter"]),
    copy_count=st.sampled_from([1, 1, 2]),
    has_test_set=st.booleans(),
)
def test_audit_handles_degenerate_table_without_warnings(
    seed, row_count, column_specs, target_type, copy_count, has_test_set
):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"y": COLUMN_GENERATORS[target_type](rng, row_count)})
    for index, (column_type, missing_fraction) in enumerate(column_specs):
        column = pd.Series(COLUMN_GENERATORS[column_type](rng, row_count))
        if missing_fraction and column_type != "one-hot":
            column = column.where(rng.random(row_count) >= missing_fraction, None)
        table[f"c{index}"] = column
    table = pd.concat([table] * copy_count, ignore_index=True)
    test_table = table.tail(9) if has_test_set else None
    with warnings.catch_warnings(action="error"):
        try:
            record = unseen.audit(table, target="y", test=test_table).to_dict()
        except unseen.UnseenError as error:
            assert "y" in error.values.values()
            return
        unseen.split(table, target="y" if has_test_set else None, validation=0)
    json.dumps(record, allow_nan=False)
    checks = record["checks"]
    assert sorted([*checks["ran"], *checks["not_run"]]) == sorted(FINDING_CODES)
