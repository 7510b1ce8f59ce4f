"""Build a function that uses a fast path where it can, and otherwise calls scikit-learn's."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

from unseen.evaluation.fast_paths import FastPathUnsupportedError
from unseen.evaluation.route import last_route, record_route
from unseen.model_selection._search import convert_to_drop_in, is_drop_in_search

type Planner = Callable[..., Callable[[], Any]]
"""Takes a call's arguments by name, and returns a function that computes the result.

It may instead raise `FastPathUnsupportedError`, before it has had any side effect.
"""


def make_drop_in(sklearn_function: Callable[..., Any]) -> Callable[[Planner], Callable[..., Any]]:
    """Return a decorator that gives a planner the signature and docs of `sklearn_function`."""
    sklearn_signature = signature(sklearn_function)

    def decorate(planner: Planner) -> Callable[..., Any]:
        @wraps(sklearn_function, assigned=("__name__", "__qualname__", "__doc__"), updated=())
        def drop_in(*args: Any, **kwargs: Any) -> Any:
            call = sklearn_signature.bind(*args, **kwargs)
            call.apply_defaults()
            estimator = convert_to_drop_in(call.arguments["estimator"])
            call.arguments["estimator"] = estimator
            try:
                compute_result = planner(**call.arguments)
            except FastPathUnsupportedError as error:
                reason = error.message
            else:
                return compute_result()

            previous_route = last_route()
            result = sklearn_function(*call.args, **call.kwargs)
            # An inner search that ran in this thread has recorded a more informative route.
            has_inner_route = is_drop_in_search(estimator) and last_route() is not previous_route
            if not has_inner_route:
                record_route([], [reason])
            return result

        drop_in.__module__ = planner.__module__
        return drop_in

    return decorate
