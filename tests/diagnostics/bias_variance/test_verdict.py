"""The verdict, cautions, validation curves and next step of a diagnosis."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from message_codes import find_messages, raises_code
from samples import TEN_STUDENTS, mixed_table
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import unseen
from unseen.evaluation.metrics import METRICS


def make_saturating_data(row_count, seed=0):
    rng = np.random.default_rng(seed)
    hours = rng.uniform(0.5, 7.5, (row_count, 1))
    return hours, 85 - 60 * np.exp(-hours[:, 0] / 2.2) + rng.normal(0, 5, row_count)


def make_linear_data(row_count, column_count=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count))
    return X, X[:, 0] - X[:, 1] + rng.normal(size=row_count)


def select_and_diagnose(X, y, **options):
    return unseen.select(X, y, test_size=0, jobs=1, **options).to_dict()["diagnosis"]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("row_count", "degree", "expected_verdict", "expected_actions"),
    [
        (200, 1, "underfit", {"more-flexible"}),
        (14, 9, "overfit", {"simpler", "more-regularisation"}),
        (200, 3, "balanced", {"better-features"}),
    ],
)
def test_verdict_follows_polynomial_degree(
    row_count, degree, expected_verdict, expected_actions, seed
):
    X, y = make_saturating_data(row_count, seed)
    diagnosis = select_and_diagnose(X, y, models=["polynomial"], degrees=[degree])
    assert diagnosis["verdict"] == expected_verdict
    assert diagnosis["next_step"]["action"] in expected_actions
    assert diagnosis["parameters"] == degree + 1
    has_caution = "diagnosis-few-rows-per-parameter" in find_messages(diagnosis["cautions"])
    assert has_caution == (row_count == 14)


def test_noise_target_gets_no_signal_verdict():
    X, _ = make_linear_data(120)
    study = unseen.select(X, np.random.default_rng(5).normal(size=120), models=["ridge"])
    diagnosis = study.to_dict()["diagnosis"]
    assert diagnosis["verdict"] == "no-signal"
    assert diagnosis["next_step"]["action"] == "better-features"
    assert {reference["family"] for reference in diagnosis["references"]} == {"knn", "boosting"}
    assert "No signal" in repr(study)


def test_weak_signal_is_detected():
    X, _ = make_linear_data(190)
    for noise in np.random.default_rng(1).normal(size=(4, 190)):
        diagnosis = select_and_diagnose(X, 0.45 * X[:, 0] + noise, models=["ridge"])
        assert diagnosis["verdict"] == "balanced"


def test_high_auc_on_two_positive_rows_is_not_signal():
    X = make_linear_data(80)[0][:, :1]
    y = np.isin(np.arange(80), np.argsort(X[:, 0])[[-9, -14]])
    diagnosis = select_and_diagnose(
        X, y, models=["logistic"], degrees=[1], metric="auc", cv=2, budget=0
    )
    assert diagnosis["verdict"] == "no-signal"


def test_signal_found_only_by_reference_model_gives_underfit():
    X, _ = make_linear_data(300, 2)
    diagnosis = unseen.diagnose(LogisticRegression(), X, X[:, 0] * X[:, 1] > 0, cv=3).to_dict()
    assert diagnosis["estimate"]["value"] > 0.97 * diagnosis["baseline"]
    assert diagnosis["verdict"] == "underfit"


def test_group_effect_is_not_signal():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 6)
    X = rng.normal(size=(40, 3))[groups] + rng.normal(0, 0.01, (240, 3))
    y = rng.normal(size=40)[groups] + rng.normal(0, 0.1, 240)
    estimator = KNeighborsRegressor(3)
    assert unseen.diagnose(estimator, X, y, group=groups, cv=5).verdict == "no-signal"
    assert unseen.diagnose(estimator, X, y, split="random", cv=5).verdict != "no-signal"


@pytest.mark.parametrize(
    ("estimator", "expected_verdict", "expected_action"),
    [
        (DecisionTreeRegressor(), "overfit", "simpler"),
        (Ridge(alpha=2_000), "underfit", "more-flexible"),
        (LinearRegression(), "balanced", "better-features"),
    ],
    ids=repr,
)
def test_diagnose_assesses_estimator_without_modifying_it(
    estimator, expected_verdict, expected_action
):
    original_attributes = dict(vars(estimator))
    result = unseen.diagnose(estimator, *make_linear_data(250), cv=5)
    assert result.verdict == expected_verdict
    assert result.to_dict()["next_step"]["action"] == expected_action
    assert expected_verdict in repr(result)
    assert vars(estimator) == original_attributes


def test_wide_least_squares_gets_regularization_advice():
    diagnosis = select_and_diagnose(*make_linear_data(60, 40), models=["polynomial"], degrees=[1])
    assert diagnosis["verdict"] == "overfit"
    assert diagnosis["next_step"]["action"] == "more-regularisation"


def test_diagnose_varies_pipeline_hyperparameter_around_its_value():
    pipeline = make_pipeline(StandardScaler(), PolynomialFeatures(9), LinearRegression())
    diagnosis = unseen.diagnose(pipeline, *make_saturating_data(14)).to_dict()
    (curve,) = diagnosis["flexibility"]
    assert diagnosis["verdict"] == "overfit"
    assert curve["values"] == [1, 2, 3, 7, 8, 9, 10, 11]
    assert curve["validation"][5] == pytest.approx(diagnosis["estimate"]["value"])


def test_diagnose_supports_named_columns_and_label_only_classifier():
    table = mixed_table(120, classes=3).dropna()
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]), (StandardScaler(), ["size"]))
    diagnosis = unseen.diagnose(make_pipeline(encoder, SVC()), table, target="y", cv=3).to_dict()
    assert diagnosis["metric"] == "accuracy"
    error_rate = 1 - diagnosis["estimate"]["value"]
    assert diagnosis["decomposition"]["total"] == pytest.approx(2 * error_rate)


def test_exact_fit_is_balanced():
    years = np.arange(1990.0, 2021)
    y = (years - 2005) ** 2
    diagnosis = select_and_diagnose(years[:, None], y, models=["polynomial"], split="random")
    assert diagnosis["verdict"] == "balanced"
    assert "diagnosis-exact-fit" in find_messages(diagnosis["summary"])


def test_flexibility_curve_matches_leaderboard():
    options = {"models": ["polynomial"], "degrees": "0-9", "cv": "loo", "metric": "mse"}
    diagnosis = unseen.select(TEN_STUDENTS, target="score", **options).to_dict()["diagnosis"]
    (curve,) = diagnosis["flexibility"]
    assert curve["values"] == list(range(10))
    assert curve["best"] == 3
    assert curve["edge"] is None
    assert curve["validation"][2:4] == pytest.approx([36.3099730, 32.4348332])
    assert curve["validation"][9] is None
    assert curve["train"][2] == pytest.approx(15.1644663)
    assert diagnosis["next_step"]["action"] == "more-rows"


@pytest.mark.parametrize(
    ("estimator", "grid", "expected_edge"),
    [
        (Ridge(), {"alpha": [300, 1_000, 3_000]}, "smallest"),
        (DecisionTreeRegressor(), {"max_depth": [1, 2, 3]}, "largest"),
        (KNeighborsRegressor(), {"n_neighbors": [1, 10, 150]}, None),
    ],
    ids=["smallest", "largest", "interior"],
)
def test_optimum_at_grid_edge_adds_caution(estimator, grid, expected_edge):
    X, y = make_linear_data(300, 2)
    diagnosis = select_and_diagnose(X, y, models={"custom": (estimator, grid)}, cv=3, rule="lowest")
    assert diagnosis["flexibility"][0]["edge"] == expected_edge
    caution = find_messages(diagnosis["cautions"]).get("diagnosis-optimum-at-edge")
    assert (caution.values["edge"] if caution else None) == expected_edge


def test_diagnose_excludes_registered_test_rows():
    table = pd.DataFrame(np.column_stack(make_linear_data(250, 2)), columns=["a", "b", "y"])
    study = unseen.select(table, target="y", models=["ridge"])
    diagnosis = unseen.diagnose(Ridge(), table, target="y", cv=3).to_dict()
    assert diagnosis["rows"] == 200
    assert diagnosis["sealed"] == 50
    development_rows = table.drop(index=study.sealed_rows)
    expected = unseen.diagnose(Ridge(), development_rows, target="y", cv=3).to_dict()
    assert diagnosis | {"sealed": 0} == expected


@pytest.mark.parametrize(
    ("estimator", "options", "expected_code", "expected_values"),
    [
        ("ridge", {}, "model-invalid", {}),
        (Ridge(), {"truth": [1, 2]}, "diagnose-truth-invalid", {"shape": (60,)}),
        (KNeighborsRegressor(500), {}, "diagnose-fit-failed", {"estimator": "KNeighborsRegressor"}),
        (
            LogisticRegression(),
            {"task": "regression"},
            "model-task-unsupported",
            {"task": "regression"},
        ),
    ],
    ids=["not-estimator", "truth-shape", "fit-failure", "wrong-task"],
)
def test_diagnose_rejects_invalid_input(estimator, options, expected_code, expected_values):
    with raises_code(expected_code, **expected_values):
        unseen.diagnose(estimator, *make_linear_data(60), cv=3, **options)


def test_diagnose_rejects_unknown_keyword():
    with pytest.raises(TypeError, match="test_size"):
        unseen.diagnose(Ridge(), *make_linear_data(60), test_size=0.2)


@settings(max_examples=20)
@given(
    row_count=st.sampled_from([8, 13, 45]),
    metric=st.sampled_from(sorted(METRICS)),
    cv=st.sampled_from([2, 4, "holdout"]),
    role=st.sampled_from([None, "group", "time", "weight"]),
    use_knn=st.booleans(),
    seed=st.integers(0, 99),
)
def test_diagnosis_of_small_table_is_consistent(row_count, metric, cv, role, use_knn, seed):
    X, y = make_linear_data(row_count, 2, seed)
    linear_family = "polynomial"
    if METRICS[metric].task == "classification":
        y = np.arange(row_count) % 2
        linear_family = "logistic"
    models = ["knn" if use_knn else linear_family]
    roles = {role: 1 + np.arange(row_count) // 2} if role else {}
    try:
        diagnosis = select_and_diagnose(
            X, y, metric=metric, cv=cv, models=models, degrees=[1], **roles
        )
    except unseen.UnseenError:
        reject()
    json.dumps(diagnosis, allow_nan=False)
    train_sizes = diagnosis["learning_curve"]["rows"]
    assert train_sizes == sorted(train_sizes)
    if forecast := diagnosis["twice_the_rows"]:
        assert forecast["low"] - 1e-9 <= forecast["value"] <= forecast["high"] + 1e-9
    if decomposition := diagnosis["decomposition"]:
        assert 0 <= decomposition["variance"] <= decomposition["total"]
