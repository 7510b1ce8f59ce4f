"""A scikit-learn estimator under each setting of a grid, as a flat list of unfitted steps."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from typing import Any

from sklearn import linear_model, preprocessing
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from unseen.evaluation.fast_paths import (
    FastPathUnsupportedError,
    find_unknown_parameter,
    make_cache_key,
    make_parameter_error,
)

type StepList = list[Any]
"""Transformers, then the final estimator. Lists share steps: clone a step before fitting it."""

# For these, `clone` would take longer than the shared fit, and a shallow copy is equivalent.
_SHALLOW_COPY_CLASSES = (
    linear_model.ElasticNet,
    linear_model.Lasso,
    linear_model.LogisticRegression,
    linear_model.Ridge,
    preprocessing.PolynomialFeatures,
)


def build_step_lists(estimator: Any, candidates: Sequence[Mapping[str, Any]]) -> list[StepList]:
    """Return the steps of `estimator` under each parameter setting in `candidates`.

    Raises `FastPathUnsupportedError` unless running the steps in order is all that it does.
    """
    try:
        template = clone(estimator)
        if type(template) is Pipeline:
            _check_plain_pipeline(template)
            step_lists = [_build_pipeline_steps(template, params) for params in candidates]
        else:
            step_lists = [[_copy_with_params(template, params)] for params in candidates]
        outer_steps = {id(step): step for steps in step_lists for step in (steps[0], steps[-1])}
        if any(get_tags(step).input_tags.pairwise for step in outer_steps.values()):
            raise FastPathUnsupportedError("fast-path-pairwise-input")
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise FastPathUnsupportedError("fast-path-setup-failed", error=repr(error)) from error
    return step_lists


def group_by_preprocessing(
    step_lists: Mapping[int, StepList], input_keys: Mapping[int, Hashable] | None = None
) -> list[list[int]]:
    """Group the keys of `step_lists` that have equal transformers and equal `input_keys`."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, steps in step_lists.items():
        input_key = None if input_keys is None else input_keys[index]
        groups[input_key, make_cache_key(steps[:-1])].append(index)
    return list(groups.values())


def _check_plain_pipeline(pipeline: Pipeline) -> None:
    # `transform_input` affects only arguments of `fit`, and fast paths take only `sample_weight`.
    is_default_input = pipeline.transform_input in (None, (), [], ("X_val",), ["X_val"])
    if pipeline.memory is not None or pipeline.verbose or not is_default_input:
        raise FastPathUnsupportedError("fast-path-pipeline-options")
    if unknown_parameter := find_unknown_parameter(pipeline):
        raise make_parameter_error(pipeline, unknown_parameter)
    names = [name for name, _ in pipeline.steps]
    has_reserved_name = any("__" in name or name in vars(pipeline) for name in names)
    if len(set(names)) < len(names) or has_reserved_name:
        raise FastPathUnsupportedError("fast-path-step-names")


def _build_pipeline_steps(pipeline: Pipeline, params: Mapping[str, Any]) -> StepList:
    steps = dict(pipeline.steps)
    params_by_step: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in params.items():
        step_name, _, parameter = key.partition("__")
        if step_name not in steps:
            raise FastPathUnsupportedError("fast-path-unknown-step", parameter=key)
        if parameter:
            params_by_step[step_name][parameter] = value
        else:
            steps[step_name] = clone(value, safe=False)
    *transformers, final_step = (
        _copy_with_params(step, params_by_step[name]) for name, step in steps.items()
    )
    transformers = [step for step in transformers if step is not None and step != "passthrough"]
    can_transform = all(hasattr(step, "transform") for step in transformers)
    if not (can_transform and hasattr(final_step, "fit")):
        raise FastPathUnsupportedError("fast-path-pipeline-structure")
    return [*transformers, final_step]


def _copy_with_params(step: Any, params: Mapping[str, Any]) -> Any:
    if not params:
        return step
    if type(step) in _SHALLOW_COPY_CLASSES and params.keys() <= vars(step).keys():
        step = copy(step)
        vars(step).update(params)
        return step
    return clone(step).set_params(**clone(dict(params), safe=False))
