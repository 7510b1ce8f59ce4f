"""Format 1 recipes, written under scikit-learn 1.9, build the same models in later releases."""

from inspect import Parameter, signature

import numpy as np
import pytest

from unseen import estimators
from unseen.storage.migrations import FORMAT_1_DEFAULTS, migrate_format_1_recipe
from unseen.storage.serialization import deserialize_estimator

X = np.random.default_rng(0).normal(size=(40, 3))
y = (X[:, 0] + X[:, 1] ** 2 > 1).astype(int)


def make_recipe(class_name, **params):
    items = [list(item) for item in params.items()]
    return {"class": f"sklearn.{class_name}", "params": {"dict": items}}


@pytest.mark.parametrize(
    ("stored", "alpha", "l1_ratio"),
    [
        ({}, 1, 0),
        ({"C": 4, "n_jobs": 2}, 0.25, 0),
        ({"C": {"float": "inf"}}, 0, 0),
        ({"C": 4, "penalty": None}, 0, 0),
        ({"C": 0.5, "penalty": "l2", "l1_ratio": 0.3}, 2, 0),
        ({"l1_ratio": None}, 1, 0),
        ({"penalty": "l1", "solver": "saga"}, 1, 1),
        ({"penalty": "elasticnet", "l1_ratio": 0.3, "solver": "saga"}, 1, 0.3),
        ({"alpha": 3.0}, 3, 0),
    ],
)
def test_logistic_regression_keeps_its_penalty(stored, alpha, l1_ratio):
    step = {"tuple": ["model", make_recipe("linear_model.LogisticRegression", **stored)]}
    migrated = migrate_format_1_recipe(make_recipe("pipeline.Pipeline", steps=[step]))
    model = deserialize_estimator(migrated).fit(X, y)[-1]
    assert (model.alpha, model.l1_ratio, model.C) == (alpha, l1_ratio, "deprecated")
    assert migrate_format_1_recipe(migrated) == migrated


def test_c_is_kept_inside_a_search():
    name = "model_selection.GridSearchCV"
    estimator = make_recipe("linear_model.LogisticRegression", C=4, n_jobs=2)
    recipe = make_recipe(name, estimator=estimator, param_grid={"dict": [["C", [1, 2]]]})
    with pytest.warns(FutureWarning, match="'C' was deprecated"):
        deserialize_estimator(migrate_format_1_recipe(recipe), [f"sklearn.{name}"]).fit(X, y)


def test_logistic_regression_cv_keeps_its_penalty():
    recipe = make_recipe("linear_model.LogisticRegressionCV", penalty="l1", solver="saga")
    assert deserialize_estimator(migrate_format_1_recipe(recipe)).l1_ratios == [1.0]


@pytest.mark.parametrize(
    ("suffix", "stored", "learning_rate"),
    [("Classifier", {"loss": "squared_hinge"}, "pa2"), ("Regressor", {}, "pa1")],
)
def test_passive_aggressive_models_become_sgd(suffix, stored, learning_rate):
    recipe = make_recipe(f"linear_model.PassiveAggressive{suffix}", C=0.5, **stored)
    model = deserialize_estimator(migrate_format_1_recipe(recipe)).fit(X, y)
    assert type(model).__name__ == f"SGD{suffix}"
    assert (model.learning_rate, model.eta0, model.penalty) == (learning_rate, 0.5, None)


@pytest.mark.parametrize("class_name", [name for name in FORMAT_1_DEFAULTS if "unseen." in name])
def test_migration_adds_every_optional_parameter(class_name):
    migrated = migrate_format_1_recipe({"class": class_name, "params": {"dict": []}})
    parameters = signature(getattr(estimators, class_name.rpartition(".")[2])).parameters
    expected = {name for name in parameters if parameters[name].default is not Parameter.empty}
    assert set(dict(migrated["params"]["dict"])) == expected


def test_migration_keeps_stored_values_and_adds_release_0_2_0_defaults():
    recipe = {"class": "unseen.estimators.ForestRegressor", "params": {"dict": [["trees", 7]]}}
    migrated = migrate_format_1_recipe(recipe)
    assert dict(migrated["params"]["dict"]) == {"min_split": 2, "trees": 7, "share": 0.6, "seed": 0}
    assert set(migrated["defaults"]) == {"min_split", "share", "seed"}


@pytest.mark.parametrize("class_name", ["LogisticRegression", "PoissonRegressor"])
def test_migration_keeps_scikit_learn_1_9_default_solver(class_name):
    migrated = migrate_format_1_recipe(make_recipe(f"linear_model.{class_name}"))
    assert deserialize_estimator(migrated).solver == "lbfgs"
