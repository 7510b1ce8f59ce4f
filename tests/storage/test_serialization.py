"""Recipes store every parameter, and survive changes to the installed classes."""

import json
from inspect import Parameter, signature

import pytest
from message_codes import raises_code
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators

from unseen import estimators
from unseen.storage.serialization import deserialize_estimator, serialize_estimator


class Model(BaseEstimator):
    def __init__(self, depth=3, legacy=False, mode="warn"):
        self.depth = depth
        self.legacy = legacy
        self.mode = mode


class WithChangedDefaults(BaseEstimator):
    def __init__(self, depth=8, legacy=False, mode="fast"):
        self.depth = depth
        self.legacy = legacy
        self.mode = mode


class WithDeprecatedParameter(BaseEstimator):
    def __init__(self, depth=3, legacy="deprecated", mode="warn"):
        self.depth = depth
        self.legacy = legacy
        self.mode = mode


class WithRemovedParameter(BaseEstimator):
    def __init__(self, depth=3, mode="warn"):
        self.depth = depth
        self.mode = mode


class WithLambdaDefault(BaseEstimator):
    def __init__(self, function=lambda: 1):
        self.function = function


def round_trip(estimator, installed_class=None):
    """Store `estimator`, and load it as if a later release defined it as `installed_class`."""
    recipe = json.loads(json.dumps(serialize_estimator(estimator), allow_nan=False))
    if installed_class is None:
        return deserialize_estimator(recipe)
    recipe["class"] = f"{__name__}.{installed_class.__name__}"
    return deserialize_estimator(recipe, trusted=[recipe["class"]])


def has_required_parameters(estimator_class):
    return any(
        parameter.default is Parameter.empty
        for parameter in signature(estimator_class).parameters.values()
    )


def test_every_default_estimator_stores_all_parameters_and_needs_no_trust():
    classes = [
        estimator_class
        for name, estimator_class in all_estimators()
        if name != "PatchExtractor"  # The allowlist omits the image module.
    ]
    classes += [getattr(estimators, name) for name in estimators.__all__]
    for estimator_class in classes:
        if has_required_parameters(estimator_class):
            continue
        estimator = estimator_class()
        recipe = serialize_estimator(estimator)
        expected_names = set(estimator.get_params(deep=False))
        assert set(dict(recipe["params"]["dict"])) == expected_names
        assert set(recipe["defaults"]) == expected_names, estimator_class
        assert serialize_estimator(round_trip(estimator)) == recipe


def test_changed_default_does_not_change_stored_model():
    assert round_trip(Model(), WithChangedDefaults).depth == 3


def test_placeholder_default_gives_way_to_installed_default():
    assert round_trip(Model(), WithChangedDefaults).mode == "fast"


def test_deprecated_parameter_is_passed_only_if_it_was_set():
    assert round_trip(Model(), WithDeprecatedParameter).legacy == "deprecated"
    assert round_trip(Model(legacy=True), WithDeprecatedParameter).legacy is True


def test_removed_parameter_is_an_error_only_if_it_was_set():
    assert round_trip(Model(depth=5), WithRemovedParameter).depth == 5
    with raises_code("recipe-params-rejected"):
        round_trip(Model(legacy=True), WithRemovedParameter)


@pytest.mark.parametrize("depth", [3.0, True])
def test_value_of_another_type_is_not_a_default(depth):
    assert type(round_trip(Model(depth=depth), Model).depth) is type(depth)


def test_unserializable_default_is_left_to_constructor():
    assert round_trip(WithLambdaDefault(), WithLambdaDefault).function() == 1
    with raises_code("recipe-not-serializable"):
        serialize_estimator(WithLambdaDefault(lambda: 2))


def test_pipeline_memory_is_not_stored(tmp_path):
    pipeline = make_pipeline(StandardScaler(), Ridge(), memory=str(tmp_path))
    assert round_trip(pipeline).memory is None


def test_frozen_estimator_is_rejected():
    frozen = clone(FrozenEstimator(Ridge().fit([[0], [1]], [0, 1])))
    with raises_code("recipe-not-serializable", value=repr(frozen)):
        serialize_estimator(frozen)
