"""Fast paths run without warnings, and fall back for parameters that they do not know."""

from inspect import Parameter, signature

import numpy as np
import pytest
from model_selection.sklearn_comparison import compare_searches, get_reasons, make_dataset
from numpy.testing import assert_array_equal
from sklearn import feature_selection
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from unseen.diagnostics.bias_variance.hyperparameter_grid import build_local_grid
from unseen.evaluation.fast_paths import _FAST_PATHS
from unseen.evaluation.fast_paths.parameters import KNOWN_PARAMETERS
from unseen.feature_selection import SequentialFeatureSelector
from unseen.model_selection import GridSearchCV

pytestmark = pytest.mark.filterwarnings("error")

CONVERGED_PARAMS = {"solver": "newton-cholesky", "tol": 1e-12}
RIDGE_GRID = {"ridge__alpha": [0.1, 1, 10]}


def test_default_pipeline_takes_fast_path():
    search = compare_searches(make_pipeline(StandardScaler(), Ridge()), RIDGE_GRID, *make_dataset())
    assert search.route.name == "shared statistics"


def test_pipeline_that_transforms_sample_weight_falls_back():
    model = make_pipeline(StandardScaler(), Ridge(), transform_input=["sample_weight"])
    search = GridSearchCV(model, RIDGE_GRID)
    with pytest.raises(ValueError, match="transform_input"):
        search.fit(*make_dataset())


def test_default_logistic_regression_takes_fast_path():
    search = GridSearchCV(LogisticRegression(), {"alpha": [0.1, 1, 10]}).fit(
        *make_dataset(class_count=2)
    )
    assert search.route.name == "logistic path"


@pytest.mark.parametrize("grid", [{"C": [0.01, 1, 50]}, [{"C": [0.01, 1]}, {"alpha": [0.1]}]])
def test_deprecated_c_gives_scores_and_warning_of_sklearn(grid):
    model = LogisticRegression(**CONVERGED_PARAMS)
    X, y = make_dataset(class_count=2)
    options = {"scoring": "neg_log_loss", "refit": False}
    with pytest.warns(FutureWarning, match="'C' was deprecated"):
        search = GridSearchCV(model, grid, **options).fit(X, y)
    assert search.route.name == "logistic path"
    with pytest.warns(FutureWarning):
        compare_searches(model, grid, X, y, 1e-6, **options)


def test_alpha_with_c_raises_error_of_sklearn():
    search = GridSearchCV(LogisticRegression(alpha=2), {"C": [1, 10]}, refit=False)
    with pytest.raises(ValueError, match="but not both"):
        search.fit(*make_dataset(class_count=2))


def test_selector_uses_deprecated_c_and_warns():
    model = LogisticRegression(C=0.01)
    X, y = make_dataset(class_count=2)
    supports = []
    for selector_class in (SequentialFeatureSelector, feature_selection.SequentialFeatureSelector):
        with pytest.warns(FutureWarning, match="'C' was deprecated"):
            supports.append(selector_class(model, scoring="neg_log_loss").fit(X, y).support_)
    assert_array_equal(*supports)


@pytest.mark.parametrize(("params", "expected"), [({}, "alpha"), ({"C": 5}, "C")])
def test_diagnosis_varies_penalty_parameter_in_use(params, expected):
    assert list(build_local_grid(LogisticRegression(**params), 100, 4)) == [expected]


def test_forest_with_categorical_features_falls_back():
    X, y = make_dataset()
    X[:, 0] = np.arange(len(X)) % 3
    model = RandomForestRegressor(categorical_features=[0], random_state=0)
    route = compare_searches(model, {"n_estimators": [2, 4]}, X, y, cv=2).route
    assert not route.is_fast
    assert get_reasons(route)["fast-path-parameter"]["parameter"] == "categorical_features"


@pytest.mark.parametrize(
    ("estimator_class", "name", "params"),
    [
        (Ridge, "copy_X", {"ridge__copy_X": False}),
        (StandardScaler, "with_std", {"encode__numbers__standardscaler__with_std": False}),
        (SimpleImputer, "strategy", {"encode__numbers__simpleimputer__strategy": "median"}),
        (ColumnTransformer, "sparse_threshold", {"encode__sparse_threshold": 0.0}),
        (Pipeline, "transform_input", {"transform_input": None}),
    ],
)
def test_unknown_parameter_falls_back_unless_at_default(monkeypatch, estimator_class, name, params):
    branch = make_pipeline(SimpleImputer(), StandardScaler())
    encoder = ColumnTransformer([("numbers", branch, [0, 1, 2])])
    model = Pipeline([("encode", encoder), ("ridge", Ridge())])
    known_names = KNOWN_PARAMETERS[estimator_class]

    def has_fast_path():
        return (
            "shared statistics"
            in compare_searches(model, RIDGE_GRID, *make_dataset()).route.shortcuts
        )

    monkeypatch.setitem(KNOWN_PARAMETERS, estimator_class, known_names - {name})
    assert has_fast_path()
    model.set_params(**params)
    assert not has_fast_path()
    monkeypatch.setitem(KNOWN_PARAMETERS, estimator_class, known_names)
    assert has_fast_path()


def test_every_third_party_class_with_a_fast_path_lists_parameters():
    classes = {each for each in _FAST_PATHS if not each.__module__.startswith("unseen.")}
    assert classes <= KNOWN_PARAMETERS.keys()
    for estimator_class, known_names in KNOWN_PARAMETERS.items():
        parameters = signature(estimator_class).parameters.items()
        required = {
            name
            for name, parameter in parameters
            if parameter.default is Parameter.empty and name != "kwargs"
        }
        assert required <= known_names
