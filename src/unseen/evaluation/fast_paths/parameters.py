"""The constructor parameters that the fast paths were written for.

A later release of a library may add a parameter that changes the fit. An estimator that sets an
unlisted parameter to a non-default value is therefore fitted by its own `fit` method. Before
listing a parameter, check that every fast path for the class honours it or falls back.
"""

from functools import cache
from inspect import Parameter, signature
from typing import Any

import lightgbm
from sklearn import compose, ensemble, impute, linear_model, neighbors, pipeline, preprocessing, svm

_NAMES_BY_CLASSES: dict[tuple[type, ...], str] = {
    (compose.ColumnTransformer,): (
        "n_jobs remainder sparse_threshold transformer_weights transformers verbose "
        "verbose_feature_names_out"
    ),
    (pipeline.Pipeline,): ("memory steps transform_input verbose"),
    (impute.SimpleImputer,): (
        "add_indicator copy fill_value keep_empty_features missing_values strategy"
    ),
    (preprocessing.OneHotEncoder,): (
        "categories drop dtype feature_name_combiner handle_unknown max_categories min_frequency "
        "sparse_output"
    ),
    (preprocessing.PolynomialFeatures,): ("degree include_bias interaction_only order"),
    (preprocessing.StandardScaler,): ("copy with_mean with_std"),
    (linear_model.LinearRegression,): ("copy_X fit_intercept n_jobs positive tol"),
    (linear_model.Ridge,): ("alpha copy_X fit_intercept max_iter positive random_state solver tol"),
    (linear_model.Lasso, linear_model.ElasticNet): (
        "alpha copy_X fit_intercept l1_ratio max_iter positive precompute random_state selection "
        "tol warm_start"
    ),
    (linear_model.LogisticRegression,): (
        "C alpha class_weight fit_intercept l1_ratio max_iter random_state solver tol verbose "
        "warm_start"
    ),
    (neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor): (
        "algorithm leaf_size metric metric_params n_jobs n_neighbors p weights"
    ),
    (svm.SVC, svm.SVR): (
        "C break_ties cache_size class_weight coef0 decision_function_shape degree epsilon gamma "
        "kernel max_iter probability random_state shrinking tol verbose"
    ),
    (ensemble.AdaBoostClassifier,): ("estimator learning_rate n_estimators random_state"),
    (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor): (
        "alpha ccp_alpha criterion init learning_rate loss max_depth max_features max_leaf_nodes "
        "min_impurity_decrease min_samples_leaf min_samples_split min_weight_fraction_leaf "
        "n_estimators n_iter_no_change random_state subsample tol validation_fraction verbose "
        "warm_start"
    ),
    (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor): (
        "categorical_features class_weight early_stopping interaction_cst l2_regularization "
        "learning_rate loss max_bins max_depth max_features max_iter max_leaf_nodes "
        "min_samples_leaf monotonic_cst n_iter_no_change quantile random_state scoring tol "
        "validation_fraction verbose warm_start"
    ),
    (
        ensemble.ExtraTreesClassifier,
        ensemble.ExtraTreesRegressor,
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
    ): (
        "bootstrap categorical_features ccp_alpha class_weight criterion max_depth max_features "
        "max_leaf_nodes max_samples min_impurity_decrease min_samples_leaf min_samples_split "
        "min_weight_fraction_leaf monotonic_cst n_estimators n_jobs oob_score random_state "
        "verbose warm_start"
    ),
    (lightgbm.LGBMClassifier, lightgbm.LGBMRegressor): (
        "boosting_type class_weight colsample_bytree importance_type learning_rate max_depth "
        "min_child_samples min_child_weight min_split_gain n_estimators n_jobs num_leaves "
        "objective random_state reg_alpha reg_lambda subsample subsample_for_bin subsample_freq"
    ),
}

KNOWN_PARAMETERS: dict[type, frozenset[str]] = {
    estimator_class: frozenset(names.split())
    for classes, names in _NAMES_BY_CLASSES.items()
    for estimator_class in classes
}


def find_unknown_parameter(estimator: Any) -> str | None:
    """Return the name of an unlisted constructor parameter with a non-default value, if any.

    Classes outside `KNOWN_PARAMETERS` give None: they are this package's, or have no fast path.
    """
    known_names = KNOWN_PARAMETERS.get(type(estimator))
    if known_names is None:
        return None
    defaults = _get_defaults(estimator.__class__)
    for name in sorted(defaults.keys() - known_names):
        value, default = getattr(estimator, name), defaults[name]
        if value is not default and not (type(value) is type(default) and value == default):
            return name
    return None


@cache
def _get_defaults(estimator_class: type) -> dict[str, Any]:
    return {
        name: parameter.default
        for name, parameter in signature(estimator_class).parameters.items()
        if parameter.kind is not Parameter.VAR_KEYWORD
    }
