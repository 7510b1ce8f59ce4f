"""Recognize the pipelines that a `SharedLinearSolver` can reproduce."""

from collections.abc import Sequence
from math import comb
from typing import Any, NamedTuple

from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from unseen.evaluation.fast_paths import find_fast_path, find_unknown_parameter, linear
from unseen.evaluation.fast_paths.base import is_boolean, is_one_of, is_positive_integer
from unseen.evaluation.pipeline_steps import StepList
from unseen.evaluation.shared_statistics.encodings import is_supported_encoding


class Expansion(NamedTuple):
    """The steps before a linear model: a scaler, a polynomial and a scaler, each optional."""

    standardize_inputs: bool = False
    interaction_only: bool = False
    degree: int = 1
    standardize_terms: bool = False

    def count_terms(self, feature_count: int) -> int:
        """Return the number of output columns, without the bias."""
        if self.interaction_only:
            return sum(comb(feature_count, degree) for degree in range(1, self.degree + 1))
        return comb(feature_count + self.degree, self.degree) - 1


def parse_linear_pipeline(steps: StepList) -> tuple[list[Any], Expansion] | None:
    """Return the imputers and encoders of `steps`, and the expansion after them.

    None if shared statistics cannot reproduce `steps`.
    """
    *transformers, estimator = steps
    expected_path = linear.FAST_PATHS.get(type(estimator))
    if expected_path is None or find_fast_path(estimator) is not expected_path:
        return None
    if transformers and not estimator.fit_intercept:
        return None
    if any(map(find_unknown_parameter, transformers)):
        return None
    if (expansion := _parse_expansion(transformers)) is not None:
        return [], expansion
    if is_supported_encoding(transformers):
        return transformers, Expansion()
    *encoding_steps, last_step = transformers
    if _is_scaler(last_step) and last_step.with_std and is_supported_encoding(encoding_steps):
        return encoding_steps, Expansion(standardize_terms=True)
    return None


def _parse_expansion(transformers: Sequence[Any]) -> Expansion | None:
    steps = list(transformers)
    expansion = Expansion()
    if steps and _is_scaler(steps[-1]):
        # `with_mean` does not matter here, because the model has an intercept.
        expansion = Expansion(standardize_terms=bool(steps.pop().with_std))
    if steps and _is_polynomial(steps[-1]):
        polynomial = steps.pop()
        expansion = expansion._replace(
            degree=int(polynomial.degree), interaction_only=polynomial.interaction_only
        )
        if len(steps) == 1 and _is_scaler(steps[0]) and steps[0].with_mean and steps[0].with_std:
            return expansion._replace(standardize_inputs=True)
    return None if steps else expansion


def _is_scaler(step: Any) -> bool:
    if type(step) is not StandardScaler:
        return False
    return all(map(is_boolean, (step.copy, step.with_mean, step.with_std)))


def _is_polynomial(step: Any) -> bool:
    return (
        type(step) is PolynomialFeatures
        and is_positive_integer(step.degree)
        and is_boolean(step.interaction_only)
        and is_boolean(step.include_bias)
        and is_one_of(step.order, "C", "F")
    )
