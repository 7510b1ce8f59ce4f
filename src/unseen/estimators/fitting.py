"""Fit any scikit-learn estimator with its training rows' metadata, and read its predictions."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter, signature
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Folds, SplitConstraints, make_folds
from unseen.messages import Message

METADATA_NAMES = ("sample_weight", "groups", "timestamps", "inner_cv", "fold_context")
"""The metadata that a step can request for its `fit` method."""

_INNER_FOLD_COUNT = 5
# Route names within a `MetadataRouter`.
_SELF_ROUTE = "$self_request"
_CALLBACK_ROUTE = "callback"


@dataclass(frozen=True)
class FoldContext:
    """The metadata that a step may use in `fit`. It describes the training rows only.

    A step receives an item by requesting it through scikit-learn's metadata API, for example with
    the class attribute ``__metadata_request__fit = {"groups": True}``. A meta-estimator requests
    ``fold_context`` and passes it to `fit_pipeline` for each of its members.

    Parameters
    ----------
    sample_weight : ndarray of shape (n_rows,), optional
    constraints : SplitConstraints, optional
        The strata, groups, duplicates and time order of the training rows.
    """

    sample_weight: FloatArray | None = None
    constraints: SplitConstraints | None = None

    @property
    def groups(self) -> IntArray | None:
        """The group code of each training row, or None if the rows are not grouped."""
        return None if self.constraints is None else self.constraints.groups

    @property
    def timestamps(self) -> FloatArray | None:
        """The time of each training row, or None if the rows are not ordered."""
        return None if self.constraints is None else self.constraints.timestamps

    @cached_property
    def inner_cv(self) -> Folds | None:
        """Folds of the training rows that obey `constraints`, usable as any `cv` argument."""
        if self.constraints is None:
            return None
        # Only "auto" reduces the number of forward folds to what the timestamps allow.
        is_ordered = self.timestamps is not None
        cv = (
            "auto"
            if is_ordered
            else int(np.clip(self.constraints.unit_count, 2, _INNER_FOLD_COUNT))
        )
        return make_folds(self.constraints, cv, allow_singleton_classes=True)

    def take_rows(self, row_indices: IntArray) -> FoldContext:
        """Return the context of the rows at `row_indices`."""
        sample_weight = None if self.sample_weight is None else self.sample_weight[row_indices]
        constraints = None if self.constraints is None else self.constraints.take_rows(row_indices)
        return FoldContext(sample_weight, constraints)

    def build_fit_params(self, step: Any, *, is_final: bool = False) -> dict[str, Any]:
        """Return the keyword arguments for the `fit` method of one pipeline step.

        Parameters
        ----------
        step : estimator
            A transformer or a predictor.
        is_final : bool, default=False
            Whether `step` is the predictor, which receives `sample_weight` without a request.

        Returns
        -------
        dict
            The metadata that `step` requests, without the items that are None.

        Raises
        ------
        TypeError
            If there are weights, and the final step does not accept them.
        """
        fit_params = {}
        for parameter, name in _get_requests(step).parameters.items():
            value = self if name == "fold_context" else getattr(self, name)
            if value is not None:
                fit_params[parameter] = value
        if is_final and self.sample_weight is not None:
            if not _accepts_sample_weight(step):
                raise TypeError(Message("fit-weights-unsupported", estimator=type(step).__name__))
            fit_params["sample_weight"] = self.sample_weight
        return fit_params


def fit_pipeline[Estimator](
    estimator: Estimator, X: Any, y: Any, context: FoldContext | None = None
) -> Estimator:
    """Fit `estimator` in place, and pass each step the metadata that it requests.

    Cross-validation fits each step in the same way, so a refit matches what was validated.

    Parameters
    ----------
    estimator : estimator
        A single estimator or a pipeline, which may be nested.
    X, y : array-like
        The training rows.
    context : FoldContext, optional
        The metadata of those rows.

    Returns
    -------
    estimator
        The same object, fitted.
    """
    context = context or FoldContext()
    *transformers, final_step = (step for _, step in flatten_pipeline(estimator))
    for transformer in transformers:
        X = fit_transform_step(transformer, X, y, context)
    fit_params = context.build_fit_params(final_step, is_final=True)
    with _enable_routing_if_needed(final_step, fit_params):
        final_step.fit(X, y, **fit_params)
    return estimator


def fit_transform_step(transformer: Any, X: Any, y: Any, context: FoldContext | None) -> Any:
    """Fit `transformer` in place and return the transformed `X`. None passes no metadata."""
    fit_params = {} if context is None else context.build_fit_params(transformer)
    with _enable_routing_if_needed(transformer, fit_params):
        if hasattr(transformer, "fit_transform"):
            return transformer.fit_transform(X, y, **fit_params)
        return transformer.fit(X, y, **fit_params).transform(X)


def flatten_pipeline(estimator: Any, prefix: str = "") -> list[tuple[str, Any]]:
    """Return the steps of nested pipelines in order, each with the prefix of its parameters."""
    if estimator is None or isinstance(estimator, str):
        return []
    if not isinstance(estimator, Pipeline):
        return [(prefix, estimator)]
    steps = []
    for name, step in estimator.steps:
        steps += flatten_pipeline(step, f"{prefix}{name}__")
    return steps


def predict_class_scores(classifier: Any, X: Any) -> FloatArray:
    """Return probabilities or, without them, scores that rank and decide as `classifier` does."""
    method = get_response_method(classifier)
    return convert_to_class_scores(getattr(classifier, method)(X), method, classifier.classes_)


def get_response_method(classifier: Any) -> str:
    """Return the name of the most informative prediction method of `classifier`."""
    for method in ("predict_proba", "decision_function"):
        if hasattr(classifier, method):
            return method
    return "predict"


def convert_to_class_scores(response: np.ndarray, method: str, classes: np.ndarray) -> FloatArray:
    """Convert the output of `method` to scores of shape (n_rows, n_classes) that sum to 1."""
    if method == "predict_proba":
        return response
    if method == "decision_function":
        # arcsinh keeps large margins from saturating at 1, which would lose their order.
        return convert_logits_to_probabilities(np.arcsinh(response))
    return (response[:, None] == classes).astype(float)


def convert_logits_to_probabilities(logits: FloatArray) -> FloatArray:
    """Apply softmax to shape (n_rows, n_classes), or to binary logits of shape (n_rows,)."""
    if logits.ndim == 1:
        logits = np.column_stack([np.zeros_like(logits), logits])
    return softmax(logits, axis=1)


def expand_to_all_classes(
    scores: FloatArray, fitted_classes: np.ndarray, classes: np.ndarray
) -> FloatArray:
    """Expand the last axis of `scores` from `fitted_classes` to `classes`, filling with 0."""
    if len(fitted_classes) == len(classes):
        return scores
    expanded_scores = np.zeros((*scores.shape[:-1], len(classes)))
    expanded_scores[..., np.searchsorted(classes, fitted_classes)] = scores
    return expanded_scores


@dataclass(frozen=True)
class _FitRequests:
    parameters: Mapping[str, str]
    """The name in `METADATA_NAMES` for each requested parameter of `fit`."""
    is_composite: bool = False
    """Whether the step routes metadata to inner estimators, splitters or scorers."""


_REQUESTS_BY_CLASS: dict[type, _FitRequests] = {}


def _get_requests(step: Any) -> _FitRequests:
    # Reading requests inspects every method's signature, which is as slow as a small fit.
    # They depend only on the class, unless `set_fit_request` was called or `step` is composite.
    has_instance_requests = hasattr(step, "_metadata_request")
    if not has_instance_requests and type(step) in _REQUESTS_BY_CLASS:
        return _REQUESTS_BY_CLASS[type(step)]
    requests = _read_requests(step)
    if not has_instance_requests and not requests.is_composite:
        _REQUESTS_BY_CLASS[type(step)] = requests
    return requests


def _read_requests(step: Any) -> _FitRequests:
    try:
        # Only explicit requests count. An automatic one would weight a user's `StandardScaler`,
        # and so give other scores than a plain scikit-learn fit.
        with config_context(enable_metadata_auto_requests=False):
            routing = get_routing_for_object(step)
    except NotImplementedError, RecursionError, ValueError:
        # AdaBoost does not support routing, and a subclass whose `fit` drops a parameter of its
        # parent, such as a tree's `check_input`, has invalid requests. The routing of `RidgeCV`
        # with its default scorer refers to itself.
        return _FitRequests({})
    if isinstance(routing, MetadataRouter):
        routes = dict(routing)
        # An estimator that supports callbacks is a router too, though it has no inner steps.
        if routes.keys() != {_SELF_ROUTE, _CALLBACK_ROUTE}:
            methods = ["fit", "fit_transform"] if hasattr(step, "fit_transform") else ["fit"]
            names = [
                name for method in methods for name in routing.consumes(method, METADATA_NAMES)
            ]
            return _FitRequests({name: name for name in names}, is_composite=True)
        routing = routes[_SELF_ROUTE].router
    parameters = {}
    for parameter, request in routing.fit.requests.items():
        name = parameter if request is True else request  # A string request is an alias.
        if name in METADATA_NAMES:
            parameters[parameter] = name
    return _FitRequests(parameters)


def _enable_routing_if_needed(
    step: Any, fit_params: Mapping[str, Any]
) -> AbstractContextManager[Any]:
    """A composite such as `ColumnTransformer` forwards metadata only while routing is enabled."""
    if fit_params:
        requests = _get_requests(step)
        if requests.is_composite and not fit_params.keys().isdisjoint(requests.parameters):
            return config_context(enable_metadata_routing=True)
    return nullcontext()


def _accepts_sample_weight(estimator: Any) -> bool:
    parameters = signature(estimator.fit).parameters
    has_var_keyword = any(each.kind is Parameter.VAR_KEYWORD for each in parameters.values())
    return "sample_weight" in parameters or has_var_keyword
