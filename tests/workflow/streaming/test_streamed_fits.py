"""Streamed results equal in-memory refits on the same folds."""

from unittest import mock

import numpy as np
import polars as pl
import pytest
from large_tables import (
    FEATURE_SCHEMA,
    build_encoded_pipeline,
    build_least_squares_pipeline,
    fit_on_rows,
    make_mixed_table,
    predict_out_of_fold,
    write_table,
)
from message_codes import find_messages
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import Lasso, LogisticRegression

import unseen
from unseen.evaluation.streaming import statistics

TABLE = make_mixed_table()
SCORE_FUNCTIONS = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
}


def run_select(data, **options):
    study = unseen.select(data, target="y", **{"cv": 3, "degrees": "1-2"} | options)
    return study, study.to_dict()


def fit_on_development_rows(model, study, table, weight_column=None):
    row_indices = np.setdiff1d(np.arange(table.height), study.sealed_rows)
    return fit_on_rows(model, table, row_indices, weight_column)


def compute_out_of_fold_rmse(model, table, folds):
    rows, predictions = predict_out_of_fold(model, table, folds)
    return metrics.root_mean_squared_error(rows["y"], predictions)


@pytest.mark.parametrize("metric", SCORE_FUNCTIONS)
def test_weighted_least_squares_matches_refits(tmp_path, metric):
    table = TABLE.with_columns(w=np.random.default_rng(1).integers(1, 4, TABLE.height))
    path = write_table(table, tmp_path / "table.parquet")
    study, record = run_select(path, models="polynomial,ridge", metric=metric, weight="w")
    assert record["streaming"]["validated_on"] == "all"
    assert record["streaming"]["sample_rows"] < table.height / 5
    for entry in record["leaderboard"][::10]:
        model = build_least_squares_pipeline(entry)
        rows, predictions = predict_out_of_fold(model, table, study.folds, weight_column="w")
        expected = SCORE_FUNCTIONS[metric](rows["y"], predictions, sample_weight=rows["w"])
        assert entry["route"] == "streamed"
        assert entry["validation"] == pytest.approx(expected, rel=1e-10)
    model = build_least_squares_pipeline(record["chosen"])
    model = fit_on_development_rows(model, study, table, "w")
    assert_allclose(study.predict(table[:500]), model.predict(table[:500]), atol=1e-9)


def test_scores_do_not_depend_on_file_format_or_row_order(tmp_path, monkeypatch):
    names = ("table.parquet", "table.csv", "directory")
    paths = [write_table(TABLE, tmp_path / name) for name in names]
    shuffled = TABLE.sample(fraction=1, shuffle=True, seed=1)
    scores = []
    for index, data in enumerate([*paths, TABLE.to_pandas(), shuffled]):
        monkeypatch.setenv("UNSEEN_HOME", str(tmp_path / f"home{index}"))
        study, record = run_select(data, models="ridge")
        assert record["streaming"]["streamed"] == ["ridge"]
        validation_scores = [entry["validation"] for entry in record["leaderboard"]]
        scores.append([*validation_scores, record["estimate"]["low"], study.test().high])
    assert_allclose(scores, [scores[0]] * 5, rtol=1e-10)


def test_ill_conditioned_fit_takes_a_factorization_pass(monkeypatch):
    compute_factors = statistics._compute_partition_factors
    spy = mock.create_autospec(compute_factors, side_effect=compute_factors)
    monkeypatch.setattr(statistics, "_compute_partition_factors", spy)
    table = TABLE.with_columns(
        c=pl.col("a") + 1e-6 * pl.col("c"), y=pl.col("a") + 1e-5 * pl.col("y")
    )
    study, record = run_select(table, models="polynomial", degrees=1, keep=["a", "c"])
    (entry,) = record["leaderboard"]
    expected = compute_out_of_fold_rmse(build_least_squares_pipeline(entry), table, study.folds)
    assert spy.called
    assert entry["validation"] == pytest.approx(expected, rel=1e-8)


def test_lasso_matches_refits():
    def build_lasso(entry):
        lasso = Lasso(entry["params"]["alpha"], tol=1e-13, max_iter=100_000)
        return build_encoded_pipeline(entry, lasso)

    study, record = run_select(TABLE, models="lasso")
    for entry in record["leaderboard"][::8]:
        expected = compute_out_of_fold_rmse(build_lasso(entry), TABLE, study.folds)
        assert entry["validation"] == pytest.approx(expected, rel=1e-8)
    model = fit_on_development_rows(build_lasso(record["chosen"]), study, TABLE)
    assert_allclose(study.predict(TABLE[:99]), model.predict(TABLE[:99]), atol=1e-7)


@pytest.mark.parametrize("thresholds", [[1.0], [-1.0, 1.5]], ids=["binary", "multiclass"])
def test_logistic_regression_matches_refits(thresholds, tmp_path):
    def build_logistic(entry):
        alpha = 1 / entry["params"]["C"]
        logistic = LogisticRegression(alpha=alpha, solver="newton-cholesky", tol=1e-12)
        return build_encoded_pipeline(entry, logistic)

    labels = np.array(["low", "middle", "high"])[np.searchsorted(thresholds, TABLE["y"])]
    table = TABLE.with_columns(y=labels)
    study_path = tmp_path / "study"
    study, record = run_select(table, models="baseline,logistic", study=study_path)
    assert "streamed-logistic-not-converged" not in find_messages(record["notes"])
    for entry in record["leaderboard"][1::9]:
        rows, probabilities = predict_out_of_fold(
            build_logistic(entry), table, study.folds, "predict_proba"
        )
        expected = metrics.log_loss(rows["y"], probabilities)
        assert entry["validation"] == pytest.approx(expected, rel=1e-8)

    test_rows = table[study.sealed_rows]
    model = fit_on_development_rows(build_logistic(record["chosen"]), study, table)
    expected = metrics.log_loss(test_rows["y"], model.predict_proba(test_rows))
    assert unseen.load(study_path).test().value == pytest.approx(expected, rel=1e-8)

    finalized = unseen.load(study_path).finalize()
    model = fit_on_rows(model, table, np.arange(table.height))
    assert_allclose(finalized.predict_proba(test_rows), model.predict_proba(test_rows), atol=1e-6)


@pytest.mark.parametrize("metric", ["f1", "auc"])
def test_non_additive_metric_validates_on_the_sample_and_tests_on_all_rows(metric):
    table = TABLE.with_columns(y=pl.col("y") > 2)
    study, record = run_select(table, models="logistic", degrees=1, metric=metric)
    assert record["streaming"]["validated_on"] == "sample"
    test_rows = table[study.sealed_rows]
    if metric == "f1":
        expected = metrics.f1_score(test_rows["y"], study.predict(test_rows))
    else:
        expected = metrics.roc_auc_score(test_rows["y"], study.predict_proba(test_rows)[:, 1])
    assert expected > 0.7
    assert study.test().value == pytest.approx(expected)


def test_forward_selection_matches_refits_on_the_selected_features():
    study, record = run_select(TABLE, features="forward", models="polynomial")
    expected_features = ["a", "b", "color"]
    assert [step["column"] for step in record["feature_path"]][:3] == expected_features
    assert record["chosen"]["features"] == expected_features
    assert record["streaming"]["sampled"] == []

    def build_model(entry):
        names = expected_features[: entry["params"]["features"]]
        return build_least_squares_pipeline(entry, {name: FEATURE_SCHEMA[name] for name in names})

    entries = [
        entry for entry in record["leaderboard"][1:] if entry["params"]["features"] in (1, 3)
    ]
    assert entries
    for entry in entries:
        expected = compute_out_of_fold_rmse(build_model(entry), TABLE, study.folds)
        assert entry["validation"] == pytest.approx(expected, rel=1e-10)
    model = fit_on_development_rows(build_model(record["chosen"]), study, TABLE)
    assert_allclose(study.predict(TABLE[:99]), model.predict(TABLE[:99]), atol=1e-9)


def test_sampled_family_restricts_all_validation_to_the_sample(tmp_path):
    study, record = run_select(TABLE, models="ridge,knn", study=tmp_path / "study")
    assert record["streaming"]["streamed"] == ["ridge"]
    assert record["streaming"]["sampled"] == ["knn"]
    assert record["streaming"]["validated_on"] == "sample"
    assert find_messages(record["notes"])["stream-trained-on-sample"].values == {
        "families": ["knn"]
    }
    sampled_indices = study._state.input_indices
    folds = [
        (train, np.intersect1d(validation, sampled_indices)) for train, validation in study.folds
    ]
    entry = record["leaderboard"][10]
    expected = compute_out_of_fold_rmse(build_least_squares_pipeline(entry), TABLE, folds)
    assert entry["validation"] == pytest.approx(expected, rel=1e-10)
    assert study.report(tmp_path / "report.html").stat().st_size > 10_000


@pytest.mark.parametrize(
    "options", [{"metric": "mae"}, {"features": "forward"}, {"task": "classification"}]
)
def test_selected_baseline_can_be_tested_and_finalized(options):
    table = TABLE.with_columns(y=np.random.default_rng(5).integers(0, 12, TABLE.height))
    study, record = run_select(table, models="baseline", **options)
    assert record["chosen"]["family"] == "baseline"
    assert study.test().value == pytest.approx(record["baseline"], rel=0.05)
    assert len(set(study.finalize().predict(table))) == 1
