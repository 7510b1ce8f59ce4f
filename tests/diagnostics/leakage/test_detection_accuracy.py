"""A small version of the benchmark: each type of leak is found, and clean tables pass."""

from operator import attrgetter

import numpy as np
import pytest
from diagnostics.leakage import leaky_tables
from diagnostics.leakage.public_tables import (
    CLEAN_FILE_TARGETS,
    KNOWN_LEAKS,
    SKLEARN_DATASET_NAMES,
    find_missed_codes,
)
from sklearn import datasets

import unseen


@pytest.mark.parametrize("make_table", leaky_tables.LEAKY_GENERATORS)
def test_audit_reports_injected_leak(make_table):
    for seed, row_count in enumerate((300, 600)):
        leaky_table = make_table(np.random.default_rng(seed), row_count)
        findings = unseen.audit(leaky_table.table, target="y").findings
        assert leaky_tables.is_leak_reported(findings, leaky_table)


@pytest.mark.parametrize("make_table", leaky_tables.GROUPED_GENERATORS)
def test_split_keeps_duplicates_and_groups_together(make_table):
    leaky_table = make_table(np.random.default_rng(4), 600)
    subsets = unseen.split(leaky_table.table, target="y").positions.values()
    groups_by_subset = [set(leaky_table.group_codes[row_indices]) for row_indices in subsets]
    assert sum(map(len, subsets)) == len(leaky_table.table)
    assert sum(map(len, groups_by_subset)) == len(set(leaky_table.group_codes))


@pytest.mark.parametrize("make_table", leaky_tables.CLEAN_GENERATORS)
def test_audit_has_no_false_positive_on_clean_table(make_table):
    for seed, row_count in enumerate((60, 150, 400, 1000)):
        table = make_table(np.random.default_rng(seed), row_count)
        findings = unseen.audit(table, target="y").findings
        assert not leaky_tables.has_disruptive_finding(findings), findings


@pytest.mark.parametrize("name", SKLEARN_DATASET_NAMES)
def test_audit_passes_sklearn_dataset(name):
    audit = unseen.audit(getattr(datasets, f"load_{name}")(as_frame=True).frame, target="target")
    assert not audit.blocking()
    assert audit.to_dict()["split"]["kind"] == "random"


@pytest.mark.parametrize(("file_name", "target"), CLEAN_FILE_TARGETS.items())
def test_audit_passes_clean_public_table(public_data, file_name, target):
    audit = unseen.audit(public_data / file_name, target=target)
    assert not audit.blocking()
    assert audit.to_dict()["split"]["kind"] == "random"


@pytest.mark.parametrize("known_leaks", KNOWN_LEAKS, ids=attrgetter("file_name"))
def test_audit_finds_public_leaks_without_column_names(public_data, known_leaks):
    assert find_missed_codes(public_data, known_leaks, anonymize=True) == []
