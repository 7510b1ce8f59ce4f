"""Audits of a user-supplied test set, and the rows that an audit may score."""

import numpy as np
import pandas as pd
import pytest
from diagnostics.leakage.audit_helpers import (
    FAST_OPTIONS,
    get_finding,
    get_finding_codes,
    make_drifting_table,
    make_panel_table,
)
from diagnostics.leakage.leaky_tables import make_clean_table
from message_codes import find_messages, raises_code

import unseen

CLEAN_TABLE = make_clean_table(np.random.default_rng(0), 300, column_count=4)


def find_overlaps(train_table, test_table):
    findings = unseen.audit(train_table, target="y", test=test_table).findings
    return [finding for finding in findings if finding["code"] == "train-test-overlap"]


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_overlap_lists_duplicated_rows(noise):
    test_table = pd.concat([CLEAN_TABLE[240:], CLEAN_TABLE[7:9] + noise])
    (finding,) = find_overlaps(CLEAN_TABLE[:240], test_table)
    assert sorted(finding["rows"]) == [7, 8, 300, 301]
    evidence = find_messages(finding["message"])["leak-overlap-duplicates"]
    assert evidence.values == {"row_count": 2, "test_row_count": 62}


@pytest.mark.parametrize(
    ("table", "column"), [(make_panel_table(), "k"), (make_drifting_table(), "day")]
)
def test_groups_and_time_overlap_only_in_interleaved_split(table, column):
    test_mask = table.index % 5 == 0
    (finding,) = find_overlaps(table[~test_mask], table[test_mask])
    assert finding["columns"] == [column]
    assert find_overlaps(table[:240], table[240:]) == []


def test_restarted_row_numbers_are_not_overlap():
    table = make_drifting_table().drop(columns="day")
    train_table = table[:240].assign(row=range(240))
    test_table = table[240:].assign(row=range(60))
    assert find_overlaps(train_table, test_table) == []


@pytest.mark.parametrize(("fitted_row_count", "expected_codes"), [(300, ["pre-scaled"]), (240, [])])
def test_scaling_is_reported_only_if_fitted_on_test_rows(fitted_row_count, expected_codes):
    fitted_rows = CLEAN_TABLE[:fitted_row_count]
    table = ((CLEAN_TABLE - fitted_rows.mean()) / fitted_rows.std()).assign(y=CLEAN_TABLE["y"])
    record = unseen.audit(table[:240], target="y", test=table[240:]).to_dict()
    assert get_finding_codes(record) == expected_codes


def test_audit_neither_registers_nor_scores_test_rows():
    table = make_panel_table()
    assert unseen.audit(table, target="y").to_dict()["rows"]["scored"] == 240
    study = unseen.select(table, test_size=0.5, seed=3, **FAST_OPTIONS)
    assert len(study.sealed_rows) == 150
    assert unseen.audit(table, target="y").findings == study.to_dict()["findings"]


def test_select_drops_training_duplicates_of_test_rows():
    study = unseen.select(CLEAN_TABLE[:240], test=CLEAN_TABLE[230:], **FAST_OPTIONS)
    finding = get_finding(study.to_dict(), "train-test-overlap")
    assert finding["action"] == "left the training copies out"
    assert sorted(np.concatenate(study.folds[0])) == list(range(230))
    assert len(study.sealed_rows) == 70


def test_unlabeled_test_set_is_accepted_by_audit_but_not_select():
    test_table = pd.concat([CLEAN_TABLE[240:], CLEAN_TABLE[7:9]]).drop(columns="y")
    (finding,) = find_overlaps(CLEAN_TABLE[:240], test_table)
    assert sorted(finding["rows"]) == [7, 8, 300, 301]
    assert find_overlaps(CLEAN_TABLE[:240], test_table[:60]) == []
    with raises_code("given-test-rows-lack-target"):
        unseen.select(CLEAN_TABLE[:240], test=test_table, **FAST_OPTIONS)
