"""Small inputs on which fitting or scoring commonly fails."""

import numpy as np
import pandas as pd
import pytest
from message_codes import find_messages, raises_code
from samples import entry_for, mixed_table
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import unseen

LINEAR_FAMILIES = ["baseline", "polynomial", "ridge"]


def test_polynomial_fits_calendar_years_exactly():
    x = np.arange(1990.0, 2021)
    study = unseen.select(x[:, None], (x - 2005) ** 2)
    assert entry_for(study.to_dict())["params"] == {"degree": 2}
    assert study.predict([[2030.0]]) == pytest.approx(625, abs=1e-9)


@pytest.mark.parametrize(("shift", "factor"), [(2000, 1), (0, 1e6), (-5e4, 1e-2)])
def test_affine_column_transform_changes_no_score(shift, factor):
    table = mixed_table(150)
    transformed = table.assign(age=table["age"] * factor + shift)
    before, after = (
        unseen.select(t, target="y", models=LINEAR_FAMILIES).to_dict() for t in (table, transformed)
    )
    assert after["chosen"]["params"] == before["chosen"]["params"]
    for old, new in zip(before["leaderboard"], after["leaderboard"], strict=True):
        assert new["validation"] == pytest.approx(old["validation"], rel=1e-6)


def test_columns_of_very_different_scale_fit_exactly():
    X = np.random.default_rng(0).normal(size=(40, 2)) * [1e6, 0.1]
    study = unseen.select(X, 10 * X[:, 1], metric="r2")
    assert study.to_dict()["chosen"]["validation"] == pytest.approx(1, abs=1e-12)
    assert study.predict(X) == pytest.approx(10 * X[:, 1], abs=1e-10)


def test_leave_one_out_r2_uses_pooled_predictions():
    x = np.arange(10.0)
    models = {"ridge": (Ridge(), {"alpha": [1e6, 1e-3]})}
    record = unseen.select(x[:, None], 2 * x, models=models, cv="loo", metric="r2").to_dict()
    assert record["chosen"]["params"] == {"alpha": 1e-3}
    assert entry_for(record, alpha=1e6)["validation"] == pytest.approx(1 - (10 / 9) ** 2, abs=1e-3)


def test_r2_on_noise_is_near_zero():
    x, y = np.random.default_rng(0).normal(size=(2, 12))
    record = unseen.select(x[:, None], y, cv="loo", metric="r2").to_dict()
    assert record["chosen"]["validation"] < 0.1
    assert record["estimate"]["value"] < 0.05


def test_weights_apply_to_fit_and_score():
    table = pd.DataFrame({"x": np.arange(8.0), "y": [0, 10] * 4, "w": [9, 1] * 4})
    study = unseen.select(table, target="y", weight="w", models=["baseline"], metric="mse", cv=2)
    entry = entry_for(study.to_dict())
    assert (entry["train"], entry["validation"]) == pytest.approx((9, 9))
    assert study.predict(table) == pytest.approx(1)


def test_scaler_is_refitted_in_each_fold():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 4))
    y = X[:, 0] + X[:, 1] + rng.normal(size=30)
    X[0, 0] = 50
    study = unseen.select(X, y, models=["lasso"], degrees=[1], cv=5, metric="mse", rule="lowest")
    expected_losses = {}
    for entry in study.to_dict()["leaderboard"]:
        alpha = entry["params"]["alpha"]
        model = make_pipeline(StandardScaler(), Lasso(alpha, tol=1e-12))
        expected_losses[alpha] = np.mean((cross_val_predict(model, X, y, cv=study.folds) - y) ** 2)
        assert entry["validation"] == pytest.approx(expected_losses[alpha], rel=1e-5)
    assert study.to_dict()["chosen"]["params"]["alpha"] == min(
        expected_losses, key=expected_losses.get
    )


@pytest.mark.parametrize("cv", [5, "loo"])
def test_rare_and_unknown_categories_are_handled(cv):
    table = mixed_table(120)
    table.loc[0, "colour"] = "violet"
    study = unseen.select(table, target="y", models=LINEAR_FAMILIES, cv=cv)
    assert all(entry["validation"] > 0 for entry in study.to_dict()["leaderboard"])
    assert 5 < study.predict(table.head(1).assign(colour="new"))[0] < 25


class FragileRegressor(RegressorMixin, BaseEstimator):
    """Predicts exactly, but fails to fit without the row where x = 0, unless `is_robust`."""

    def __init__(self, is_robust=False):
        self.is_robust = is_robust

    def fit(self, X, y):
        if not self.is_robust and X.min() > 0:
            raise ValueError("the first row is missing")
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return X[:, 0] + self.is_robust


def test_candidate_failing_in_some_folds_is_listed_but_not_selected():
    x = np.arange(20.0)
    models = {"fragile": (FragileRegressor(), {"is_robust": [False, True]})}
    record = unseen.select(x[:, None], x, models=models, cv=4).to_dict()
    failed = entry_for(record, is_robust=False)
    assert failed["validation"] is None
    assert "the first row is missing" in failed["reason"]
    assert record["chosen"]["params"] == {"is_robust": True}
    (note,) = (note for note in record["notes"] if "candidates-failed" in find_messages(note))
    values = find_messages(note)["candidates-failed"].values
    assert (values["failed_count"], values["candidate_count"]) == (1, 2)


def test_estimate_discounts_best_of_many_noise_columns():
    column_selectors = [make_column_transformer(("passthrough", [j])) for j in range(30)]
    model = make_pipeline(column_selectors[0], LogisticRegression())
    options = {
        "models": {"one": (model, {"columntransformer": column_selectors})},
        "metric": "accuracy",
    }
    records = [
        unseen.select(X, np.arange(60) % 2, cv=3, rule="lowest", **options).to_dict()
        for X in np.random.default_rng(0).normal(size=(4, 60, 30))
    ]
    assert np.mean([record["chosen"]["validation"] for record in records]) > 0.62
    assert np.mean([record["estimate"]["value"] for record in records]) == pytest.approx(
        0.5, abs=0.07
    )


@pytest.mark.parametrize(
    ("value", "code"),
    [(3.5, "target-constant"), ("same", "target-constant"), (np.nan, "target-all-missing")],
)
def test_constant_or_empty_target_is_rejected(value, code):
    with raises_code(code, column="price"):
        unseen.select(mixed_table(30).assign(price=value), target="price")


def test_rows_with_missing_target_are_dropped_and_counted():
    table = mixed_table(60)
    table.loc[[3, 7, 9], "y"] = np.nan
    study = unseen.select(table, target="y", models=LINEAR_FAMILIES, cv=3)
    assert study.to_dict()["rows"] == {"read": 60, "development": 57, "test": 0, "unused": 3}
    note = find_messages(repr(study))["missing-target-rows-dropped"]
    assert note.values == {"column": "y", "row_count": 3}
    assert set(range(60)) - set(np.concatenate(study.folds[0])) == {3, 7, 9}


def test_class_with_one_row_is_rejected():
    table = mixed_table(60, classes=2)
    table.loc[5, "y"] = "odd"
    with raises_code("target-singleton-class", column="y", label="odd"):
        unseen.select(table, target="y")


def test_empty_and_constant_features_are_dropped_and_reported():
    table = mixed_table(60)
    study = unseen.select(table.assign(void=np.nan, same="a"), target="y", models=LINEAR_FAMILIES)
    note = find_messages(study.to_dict()["notes"])["constant-features-dropped"]
    assert note.values["columns"] == ["void", "same"]
    assert len(study.predict(table)) == 60


@pytest.mark.parametrize("model", ["forest", "boosting"])
@pytest.mark.parametrize("sentinel", [-999_999_999, 1e12])
def test_large_missing_value_sentinel_does_not_degrade_trees(model, sentinel):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    X[:8, 0] = 0
    y = X[:, 0] + rng.normal(0, 0.1, 400)
    X[:8, 0] = sentinel
    study = unseen.select(X, y, models=[model], cv=3, test_size=0)
    assert study.to_dict()["estimate"]["value"] < 0.45  # Without the column, it is 1.


@pytest.mark.parametrize("models", [None, ["ridge"]])
def test_overflow_in_every_candidate_is_reported(models):
    X = np.random.default_rng(0).normal(size=(250, 2))
    with raises_code("all-candidates-failed") as raised:
        unseen.select(X, 1e80 * np.sin(9 * X[:, 0]), models=models, cv=4)
    assert "candidate-not-finite" in find_messages(str(raised.value))


def test_k_above_fold_size_uses_all_training_rows():
    X = np.random.default_rng(0).normal(size=(120, 2))
    record = unseen.select(X, X[:, 0], time=np.arange(120), models=["knn"]).to_dict()
    assert all(entry["validation"] is not None for entry in record["leaderboard"])
