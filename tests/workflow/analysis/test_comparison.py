"""`compare` pairs out-of-fold losses, and refuses studies that it cannot pair."""

import numpy as np
import polars as pl
import pytest
from message_codes import find_messages, raises_code
from quick_selection import select_quickly

import unseen


def make_table(seed=0, row_count=200):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, row_count))
    return pl.DataFrame({"a": a, "b": b, "y": a + b + noise})


def make_labeled_table(seed=0):
    labels = pl.Series("y", ["no"] * 140 + ["yes"] * 60)
    return make_table(seed).sort("y").with_columns(labels)


def select_classifier(table, **options):
    return unseen.select(table, target="y", models=["logistic"], degrees=[1], cv=2, **options)


def test_difference_is_that_of_the_validation_scores_and_opens_no_test_set(tmp_path):
    full = select_quickly(make_table())
    reduced = select_quickly(make_table(), drop=["b"], study=tmp_path / "reduced")
    evaluations = unseen.looks()
    comparison = unseen.compare(full, tmp_path / "reduced", full)
    worse, same = comparison.to_dict()["comparisons"]
    full_score, reduced_score = (s.to_dict()["chosen"]["validation"] for s in (full, reduced))
    assert worse["difference"] == pytest.approx(reduced_score - full_score)
    assert 0 < worse["low"] < worse["difference"] < worse["high"]
    assert (same["low"], same["high"]) == (0, 0)
    assert "Worse than" in repr(comparison)
    assert "Better than" in repr(unseen.compare(reduced, full))
    assert unseen.looks() == evaluations


@pytest.mark.parametrize("metric", ["auc", "f1", "log_loss"])
def test_classification_scores_equal_those_of_the_study(metric):
    study = select_classifier(make_labeled_table(), metric=metric)
    score = unseen.compare(study, study).to_dict()["studies"][0]["validation"]
    assert score == pytest.approx(study.to_dict()["chosen"]["validation"])


def test_group_effects_widen_the_interval():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), 20)
    table = make_table(row_count=400).with_columns(b=rng.normal(size=20)[groups])
    table = table.with_columns(y=pl.col("a") + 3 * pl.col("b") + 0.3 * rng.normal(size=400))

    def measure_width(table, **options):
        studies = [select_quickly(table, drop=drop, **options) for drop in ([], ["b"])]
        (result,) = unseen.compare(*studies).to_dict()["comparisons"]
        return result["high"] - result["low"]

    grouped_width = measure_width(table.with_columns(g=groups), group="g")
    jittered = table + pl.DataFrame(rng.normal(scale=0.01, size=(400, 3)))
    assert grouped_width > 2 * measure_width(jittered, split="random")


def test_different_folds_are_noted():
    studies = [select_quickly(make_table(), cv=cv) for cv in (2, 3)]
    assert "compare-folds-differ" in find_messages(unseen.compare(*studies).to_dict()["notes"])


@pytest.mark.parametrize(
    ("seed", "options", "code"),
    [
        (1, {}, "compare-rows"),
        (0, {"target": "a"}, "compare-targets"),
        (0, {"weight": np.linspace(1, 2, 200)}, "compare-weights"),
        (0, {"group": np.arange(200) // 5, "reseal": True}, "compare-splits"),
    ],
)
def test_unpaired_studies_are_refused_with_the_reason(seed, options, code):
    studies = select_quickly(make_table()), select_quickly(make_table(seed), **options)
    with raises_code("compare-unpaired") as raised:
        unseen.compare(*studies)
    assert raised.value.values["reason"].code == code


def test_unrelated_tables_with_equal_labels_are_refused():
    with raises_code("compare-unpaired"):
        unseen.compare(*(select_classifier(make_labeled_table(seed)) for seed in (0, 1)))


def test_invalid_arguments_are_refused():
    study = select_quickly(make_table())
    with raises_code("compare-too-few-studies"):
        unseen.compare(study)
    with raises_code("compare-not-a-study", number=2):
        unseen.compare(study, 3)
    with raises_code("compare-metric-invalid"):
        unseen.compare(study, study, metric="auc")
