"""The usual scores and the decision threshold, against scikit-learn on the same predictions."""

import numpy as np
import polars as pl
import pytest
from message_codes import find_messages, raises_code
from quick_selection import select_quickly
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.svm import LinearSVC

import unseen


def make_binary_table(row_count=3000, intercept=-3.3, slope=1.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=row_count)
    is_positive = rng.random(row_count) < expit(intercept + slope * x)
    return pl.DataFrame({"x": x, "y": np.where(is_positive, "bad", "good")})


def select_logistic(table, **options):
    return select_quickly(table, **{"models": ["logistic"]} | options)


def compute_expected_scores(is_positive, probabilities, threshold):
    is_flagged = probabilities > threshold
    return {
        "accuracy": metrics.accuracy_score(is_positive, is_flagged),
        "precision": metrics.precision_score(is_positive, is_flagged),
        "recall": metrics.recall_score(is_positive, is_flagged),
        "f1": metrics.f1_score(is_positive, is_flagged),
        "log_loss": metrics.log_loss(is_positive, probabilities),
        "brier": metrics.brier_score_loss(is_positive, probabilities),
    }


def test_stored_study_scores_test_rows_at_given_threshold(tmp_path):
    table = make_binary_table()
    select_logistic(table, threshold=0.1, study=tmp_path / "study")
    study = unseen.load(tmp_path / "study")
    rows = table[study.sealed_rows]
    is_positive = (rows["y"] == "bad").to_numpy()
    probabilities = study.predict_proba(rows)[:, 0]
    result = study.test()
    assert result.scores == pytest.approx(
        compute_expected_scores(is_positive, probabilities, 0.1)
        | {
            "auc": metrics.roc_auc_score(is_positive, probabilities),
            "average_precision": metrics.average_precision_score(is_positive, probabilities),
        }
    )
    assert result.class_frequencies["bad"] == pytest.approx(is_positive.mean())
    for name, (low, high) in result.score_intervals.items():
        assert low < result.scores[name] < high
    study.finalize()
    assert ((study.predict(rows) == "bad") == (study.predict_proba(rows)[:, 0] > 0.1)).all()


@pytest.mark.parametrize("positive", ["bad", "good"])
def test_rare_class_defaults_to_best_f1(positive):
    table = make_binary_table()
    study = select_logistic(table, models=[LogisticRegression()], test_size=0, positive=positive)
    record = study.to_dict()
    X, y = table.select("x").to_numpy(), table["y"].to_numpy()
    out_of_fold = cross_val_predict(
        LogisticRegression(), X, y, cv=study.folds, method="predict_proba"
    )
    threshold = record["threshold"]
    probabilities = out_of_fold[:, ["bad", "good"].index(positive)]
    expected = compute_expected_scores(y == positive, probabilities, threshold["value"])
    assert {name: record["scores"][name] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert threshold["rule"] == "f1"
    assert threshold["recall"] == pytest.approx(expected["recall"])
    assert "threshold-best-f1" in find_messages(record["notes"])

    precisions, recalls, _ = metrics.precision_recall_curve(y == "bad", out_of_fold[:, 0])
    best_f1 = np.max(2 * precisions * recalls / np.maximum(precisions + recalls, 1e-12))
    is_flagged = (probabilities > threshold["value"]) == (positive == "bad")
    assert metrics.f1_score(y == "bad", is_flagged) > best_f1 - 0.01
    assert 0.02 < np.mean(study.predict(table) == "bad") < 0.3


@pytest.mark.parametrize("table_options", [{"intercept": -0.5}, {"slope": 0}])
def test_balanced_or_unpredictable_class_keeps_default_threshold(table_options):
    threshold = select_logistic(make_binary_table(**table_options)).to_dict()["threshold"]
    assert (threshold["rule"], threshold["value"]) == ("default", 0.5)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_costs_reach_optimum_whether_or_not_model_is_calibrated(class_weight):
    model = LogisticRegression(class_weight=class_weight)
    study = select_logistic(make_binary_table(), models=[model], costs="1,10")
    new = make_binary_table(50_000, seed=1)
    is_positive = (new["y"] == "bad").to_numpy()

    def compute_cost(is_flagged):
        return np.mean((is_flagged != is_positive) * np.where(is_positive, 10, 1))

    optimal_cost = compute_cost(expit(new["x"].to_numpy() - 3.3) > 1 / 11)
    assert compute_cost(study.predict(new) == "bad") < 1.08 * optimal_cost
    assert study.to_dict()["threshold"]["expected_cost"] == pytest.approx(optimal_cost, rel=0.25)


@pytest.mark.parametrize("metric", ["rmsle", "poisson_deviance", "average_precision", "brier"])
def test_metric_selects_tests_and_reports(metric, tmp_path):
    table = make_binary_table(300, intercept=-1)
    if metric in ("rmsle", "poisson_deviance"):
        counts = np.random.default_rng(0).poisson(10 + 2 * table["x"].to_numpy())
        study = select_quickly(table.with_columns(y=counts), metric=metric)
        assert list(study.to_dict()["scores"]) == ["rmse", "mae", "r2", metric]
    else:
        study = select_logistic(table, metric=metric)
    record, result = study.to_dict(), study.test()
    assert record["scores"][metric] == pytest.approx(record["chosen"]["validation"])
    assert result.scores[metric] == result.value
    assert study.report(tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("options", "code"),
    [
        *(({"threshold": value}, "threshold-invalid") for value in (0, 1, np.nan, "high")),
        *(
            ({"costs": value}, "costs-invalid")
            for value in (1, "1", "a,b", (0, 1), (-1, -2), (1, np.inf), (1, 2, 3), {1, 2})
        ),
        ({"costs": (1, 2), "threshold": 0.2}, "threshold-and-costs"),
        ({"costs": (1, 2), "target": "x", "models": ["ridge"]}, "threshold-needs-two-classes"),
        ({"threshold": 0.2, "metric": "f1"}, "threshold-with-label-metric"),
        ({"threshold": 0.2, "models": [LinearSVC()]}, "threshold-needs-probabilities"),
        ({"metric": "rmsle", "target": "x"}, "metric-needs-non-negative-target"),
    ],
)
def test_invalid_options_are_refused(options, code):
    with raises_code(code):
        select_logistic(make_binary_table(200, intercept=0), **options)
