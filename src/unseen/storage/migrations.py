"""Converts the manifest of an older study to the current format, in memory.

Format 1 omitted every parameter that had its default value, and was written under scikit-learn
1.9. Its migration adds those defaults and replaces the scikit-learn classes and parameters that
have since changed. The classes and parameters of `unseen.estimators` have kept their names.

Migrations transform JSON before any class is imported, so the allowlist applies to their output.
They leave invalid values for the constructor or `fit` to reject.
"""

from typing import Any

from unseen.storage.schemas import STUDY_FORMAT, StoredManifest

_LINEAR_MODEL = "sklearn.linear_model."
_INFINITY = {"float": "inf"}
_EMPTY_TUPLE: dict[str, Any] = {"tuple": []}
_SEARCH_PARAMS = {"param_grid", "param_distributions"}

_BOOSTING_DEFAULTS = {
    "rounds": 100,
    "leaves": 4,
    "min_leaf": 20,
    "penalty": 1.0,
    "rate": 0.1,
    "column_share": 1.0,
    "row_share": 1.0,
    "bins": 255,
    "random_cuts": False,
    "linear_start": False,
    "seed": 0,
}
_FOREST_DEFAULTS = {"min_split": 2, "trees": 100, "share": 0.6, "seed": 0}
_LASSO_DEFAULTS = {
    "alpha": 1.0,
    "fit_intercept": True,
    "max_iter": 1000,
    "positive": False,
    "selection": "cyclic",
    "tol": 1e-4,
}

# The defaults of release 0.2.0 and scikit-learn 1.9, in serialized form. Never edit a value.
# Of scikit-learn, it lists the parameters that affect the built-in families' fits, and the defaults
# that changed in 1.10.
FORMAT_1_DEFAULTS: dict[str, dict[str, Any]] = {
    "unseen.estimators.BlendClassifier": {"members": _EMPTY_TUPLE},
    "unseen.estimators.BlendRegressor": {"members": _EMPTY_TUPLE},
    "unseen.estimators.BoostedClassifier": _BOOSTING_DEFAULTS,
    "unseen.estimators.BoostedRegressor": _BOOSTING_DEFAULTS,
    "unseen.estimators.Columns": {
        "positions": None,
        "as_frame": False,
        "habits": None,
        "limits": None,
    },
    "unseen.estimators.Encoder": {"categorical": _EMPTY_TUPLE, "degree": 1, "strongest": None},
    "unseen.estimators.ForestClassifier": _FOREST_DEFAULTS,
    "unseen.estimators.ForestRegressor": _FOREST_DEFAULTS,
    "unseen.estimators.NeighboursClassifier": {"k": 5},
    "unseen.estimators.NeighboursRegressor": {"k": 5},
    "unseen.estimators.PolynomialRegression": {
        "categorical": _EMPTY_TUPLE,
        "degree": 1,
        "alpha": 0.0,
    },
    "unseen.estimators.SoftSVC": {"C": 1.0, "gamma": 1.0, "sharpness": 2.0},
    "unseen.estimators.Thresholded": {},
    "sklearn.dummy.DummyClassifier": {"strategy": "prior"},
    "sklearn.dummy.DummyRegressor": {"strategy": "mean"},
    "sklearn.impute.SimpleImputer": {
        "strategy": "mean",
        "add_indicator": False,
        "keep_empty_features": False,
    },
    "sklearn.linear_model.ElasticNet": _LASSO_DEFAULTS | {"l1_ratio": 0.5},
    "sklearn.linear_model.GammaRegressor": {"solver": "lbfgs"},
    "sklearn.linear_model.Lasso": _LASSO_DEFAULTS,
    "sklearn.linear_model.LogisticRegression": {
        "alpha": 1.0,  # 1 / C.
        "fit_intercept": True,
        "l1_ratio": 0.0,
        "max_iter": 100,
        "solver": "lbfgs",
        "tol": 1e-4,
    },
    "sklearn.linear_model.LogisticRegressionCV": {"solver": "lbfgs"},
    "sklearn.linear_model.PoissonRegressor": {"solver": "lbfgs"},
    "sklearn.linear_model.TweedieRegressor": {"solver": "lbfgs"},
    "sklearn.manifold.MDS": {"init": "random"},
    "sklearn.svm.SVR": {"C": 1.0, "epsilon": 0.1, "gamma": "scale", "kernel": "rbf", "tol": 1e-3},
}


def migrate_manifest(manifest: StoredManifest) -> StoredManifest:
    """Return `manifest` in the current format. The record keeps its own format number."""
    migrated = manifest.copy()
    if manifest["format"] < 2:
        migrated["recipe"] = migrate_format_1_recipe(manifest["recipe"])
    migrated["format"] = STUDY_FORMAT
    return migrated


def migrate_format_1_recipe(recipe: Any, is_in_search: bool = False) -> Any:
    """Return the format 2 recipe of the same model as `recipe`. The conversion is idempotent.

    `is_in_search` is true inside a search, whose grid may set `C`. `C` is kept there, because
    `LogisticRegression` rejects it together with `alpha`.
    """
    match recipe:
        case {"class": str(class_name), "params": {"dict": list(items)}}:
            is_in_search = is_in_search or not _SEARCH_PARAMS.isdisjoint(dict(items))
            params = {name: migrate_format_1_recipe(value, is_in_search) for name, value in items}
            class_name = _migrate_estimator(class_name, params, is_in_search)
            defaults = FORMAT_1_DEFAULTS.get(class_name, {})
            omitted_params = {name: defaults[name] for name in defaults if name not in params}
            return recipe | {
                "class": class_name,
                "params": {"dict": [list(item) for item in (params | omitted_params).items()]},
                "defaults": [*recipe.get("defaults", ()), *omitted_params],
            }
        case dict():
            return {
                key: migrate_format_1_recipe(value, is_in_search) for key, value in recipe.items()
            }
        case list():
            return [migrate_format_1_recipe(item, is_in_search) for item in recipe]
    return recipe


def _migrate_estimator(class_name: str, params: dict[str, Any], is_in_search: bool) -> str:
    """Update `params` in place, and return the name of the class that takes them."""
    match class_name.removeprefix(_LINEAR_MODEL):
        case "LogisticRegression":
            _migrate_logistic_regression(params, keep_c=is_in_search)
        case "LogisticRegressionCV":
            _migrate_logistic_regression_cv(params)
        case "PassiveAggressiveClassifier":
            _migrate_passive_aggressive(params, "hinge")
            return _LINEAR_MODEL + "SGDClassifier"
        case "PassiveAggressiveRegressor":
            _migrate_passive_aggressive(params, "epsilon_insensitive")
            return _LINEAR_MODEL + "SGDRegressor"
    return class_name


def _migrate_logistic_regression(params: dict[str, Any], keep_c: bool) -> None:
    """scikit-learn 1.10 removed `n_jobs` and `penalty`, and deprecated `C` for `alpha = 1 / C`."""
    params.pop("n_jobs", None)
    penalty = params.pop("penalty", "deprecated")
    if penalty is None:
        params["C"] = _INFINITY
    if penalty == "l1":
        params["l1_ratio"] = 1.0
    elif "l1_ratio" in params and (penalty in ("l2", None) or params["l1_ratio"] is None):
        params["l1_ratio"] = 0.0
    if not keep_c and "alpha" not in params and _is_valid_c(params.get("C")):
        params["alpha"] = _convert_c_to_alpha(params.pop("C"))


def _migrate_logistic_regression_cv(params: dict[str, Any]) -> None:
    """scikit-learn 1.10 removed `penalty`. The deprecated `Cs` still works, and is kept."""
    penalty = params.pop("penalty", "deprecated")
    if penalty == "l1":
        params["l1_ratios"] = [1.0]
    elif penalty == "l2" or params.get("l1_ratios") is None:
        params.pop("l1_ratios", None)


def _migrate_passive_aggressive(params: dict[str, Any], base_loss: str) -> None:
    """scikit-learn 1.10 removed these classes for the SGD learning rates "pa1" and "pa2"."""
    is_squared = params.get("loss", base_loss) != base_loss
    params["learning_rate"] = "pa2" if is_squared else "pa1"
    params |= {"loss": base_loss, "penalty": None, "eta0": params.pop("C", 1.0)}


def _is_valid_c(value: Any) -> bool:
    return value == _INFINITY or (isinstance(value, int | float) and value > 0)


def _convert_c_to_alpha(value: Any) -> float:
    return 0.0 if value == _INFINITY else 1 / value
