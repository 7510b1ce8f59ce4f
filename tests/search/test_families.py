"""Every leaderboard score equals that of refitting the final model in each fold."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import add_weight_column, entry_for, mixed_table, predict_by_refitting
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import unseen
from unseen.data.splitting import SplitConstraints, make_folds
from unseen.estimators import Columns
from unseen.estimators.fitting import fit_pipeline
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.executor import Executor
from unseen.evaluation.metrics import METRICS
from unseen.search.families import FAMILIES, SearchContext

REGRESSION_ROUTES = {
    "baseline": "shared statistics",
    "polynomial": "shared statistics",
    "ridge": "shared statistics",
    "lasso": "lasso path",
    "elastic-net": "lasso path",
    "knn": "one neighbour query",
    "svm": "one kernel",
    "forest": "one forest, stopped at each depth",
    "boosting": "boosting stages",
    "additive": "refit",
}
CLASSIFICATION_ROUTES = {
    "baseline": "refit",
    "logistic": "logistic path",
    "screened-logistic": "logistic path",
    "knn": "one neighbour query",
    "svm": "one kernel",
    "forest": "one forest, stopped at each depth",
    "boosting": "boosting stages",
    "additive": "logistic path",
}


def get_family_names(task):
    # A plain scikit-learn refit passes no inner folds, so "feature-boosting" has its own test.
    names = [name for name, family in FAMILIES.items() if task in family.tags.tasks]
    return [name for name in names if name != "feature-boosting"]


def test_feature_boosting_predictions_equal_refitting_with_inner_folds():
    rng = np.random.default_rng(0)
    codes = rng.integers(20, size=150)
    y = codes + rng.normal(size=150)
    frame = pl.DataFrame({"level": codes.astype(str)})
    constraints = SplitConstraints(row_count=150, target=y)
    dataset = Dataset(frame, Columns({"level": "category"}), y, None, None, None, constraints)
    family = FAMILIES["feature-boosting"]
    context = SearchContext(dataset, METRICS["mse"])
    candidates = family.generate_candidates(context)[:2]
    fold = make_folds(constraints, 3)[0]
    result = family.get_cross_validator(context)(candidates, dataset, [fold], Executor())
    train = dataset.take_rows(fold.train_indices)
    model = make_pipeline(*candidates[0].flatten_steps())
    fit_pipeline(model, train.frame, train.y, train.context)
    assert result.validation[0] == pytest.approx(model.predict(frame[fold.validation_indices]))


@pytest.mark.parametrize("name", get_family_names("regression"))
def test_regression_scores_equal_refitting(name):
    table = add_weight_column(mixed_table(120))
    study = unseen.select(table, target="y", weight="w", models=[name], cv=3, metric="mse")
    expected = metrics.mean_squared_error(
        table["y"], predict_by_refitting(study, table), sample_weight=table["w"]
    )
    entry = entry_for(study.to_dict())
    is_iterative = name in ("lasso", "elastic-net", "svm")
    assert entry["validation"] == pytest.approx(expected, rel=1e-4 if is_iterative else 1e-9)
    assert entry["route"] == REGRESSION_ROUTES[name]
    if name != "baseline":
        assert expected < study.to_dict()["baseline"] * 0.8


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", get_family_names("classification"))
def test_classification_scores_equal_refitting(name, classes):
    table = add_weight_column(mixed_table(120, classes))
    study = unseen.select(table, target="y", weight="w", models=[name], cv=3)
    probabilities = predict_by_refitting(study, table, "predict_proba")
    expected = metrics.log_loss(table["y"], probabilities, sample_weight=table["w"])
    assert entry_for(study.to_dict())["validation"] == pytest.approx(expected, rel=1e-4)
    assert entry_for(study.to_dict())["route"] == CLASSIFICATION_ROUTES[name]
    assert set(study.predict(table)) <= set(table["y"])


@pytest.mark.parametrize(
    ("metric", "classes"), [("f1", 2), ("balanced_accuracy", 2), ("accuracy", 3)]
)
def test_final_model_uses_validated_threshold(metric, classes):
    table = mixed_table(150, classes)
    study = unseen.select(table, target="y", models=["logistic"], cv=3, metric=metric)
    chosen = study.to_dict()["chosen"]
    options = {"pos_label": "raised"} if metric == "f1" else {}
    expected = getattr(metrics, f"{metric}_score")(
        table["y"], predict_by_refitting(study, table), **options
    )
    assert chosen["validation"] == pytest.approx(expected)
    if classes == 2:
        is_above_threshold = study.predict_proba(table)[:, 1] > chosen["params"]["threshold"]
        assert np.array_equal(study.predict(table) == "raised", is_above_threshold)


def test_leave_one_out_with_missing_values_and_categories_equals_refitting():
    table = mixed_table(70)
    study = unseen.select(table, target="y", models=["ridge"], degrees=[2], metric="mse")
    entry = entry_for(study.to_dict())
    assert entry["route"] == "closed-form leave-one-out"
    expected = metrics.mean_squared_error(table["y"], predict_by_refitting(study, table))
    assert entry["validation"] == pytest.approx(expected, rel=1e-9)


def test_user_estimator_receives_imputed_and_encoded_columns():
    table = mixed_table(120)
    models = {"tree": (DecisionTreeRegressor(), {"max_depth": [None, 1, 3]})}
    study = unseen.select(table, target="y", models=models, cv=3, metric="mse")
    record = study.to_dict()
    assert [entry["params"]["max_depth"] for entry in record["leaderboard"]] == [1, 3, None]
    expected = metrics.mean_squared_error(table["y"], predict_by_refitting(study, table))
    assert record["chosen"]["validation"] == pytest.approx(expected)


def test_pipeline_with_column_transformer_receives_raw_columns():
    table = mixed_table(120)
    encoder = make_column_transformer(
        (SimpleImputer(), ["size", "age"]), (OneHotEncoder(), ["colour"])
    )
    model = make_pipeline(encoder, Ridge())
    study = unseen.select(table, target="y", models={"mine": model}, cv=3, metric="mse")
    expected = cross_val_predict(model, table, table["y"], cv=study.folds)
    assert study.to_dict()["chosen"]["validation"] == pytest.approx(
        np.mean((expected - table["y"]) ** 2)
    )


def test_classifier_without_predict_proba_is_scored_by_accuracy():
    table = mixed_table(120, 2)[["size", "y"]]
    study = unseen.select(table, target="y", models={"svc": (SVC(), {"C": [1, 10]})}, cv=3)
    assert study.to_dict()["metric"] == "accuracy"
    assert study.to_dict()["chosen"]["validation"] == pytest.approx(
        np.mean(predict_by_refitting(study, table) == table["y"])
    )


@settings(max_examples=12)
@given(
    st.integers(0, 10**6), st.sampled_from(["ridge", "lasso", "knn", "svm", "forest", "boosting"])
)
def test_validation_row_does_not_affect_its_fold_fit(seed, name):
    table = mixed_table(60, seed=seed)
    columns = Columns({"size": "number", "age": "number", "colour": "category"})
    dataset = Dataset(pl.from_pandas(table.copy()), columns, table["y"].to_numpy(), None, None)
    folds = make_folds(SplitConstraints(60, dataset.y), 2, repeats=None, seed=seed)
    table.loc[folds[0].validation_indices[0], ["size", "age", "colour"]] = [1e7, np.nan, "amber"]
    context = SearchContext(dataset, METRICS["mse"], degrees=[2])
    cross_validate = FAMILIES[name].get_cross_validator(context)
    candidates = FAMILIES[name].generate_candidates(context)[:3]
    perturbed = replace(dataset, frame=pl.from_pandas(table))
    before = cross_validate(candidates, dataset, folds, Executor()).validation
    after = cross_validate(candidates, perturbed, folds, Executor()).validation
    unperturbed_rows = slice(1, len(folds[0].validation_indices))
    assert after[:, unperturbed_rows] == pytest.approx(before[:, unperturbed_rows], rel=1e-7)
    assert not np.allclose(after, before)


@pytest.mark.parametrize("has_signal", [True, False])
def test_screening_selects_informative_columns_without_leakage(has_signal):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 400))
    y = has_signal * 2 * (X[:, 7] - X[:, 300]) + rng.normal(size=120) > 0
    record = unseen.select(X, y, models=["logistic", "screened-logistic"], cv=4).to_dict()
    assert record["beats_baseline"] == has_signal
    if has_signal:
        assert set(record["chosen"]["coefficients"]) == {"1", "x7", "x300"}
    else:
        assert record["estimate"]["value"] > 0.66
