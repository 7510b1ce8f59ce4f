"""Memory estimates for a pipeline, from sizes alone.

They are lower bounds, so that a search that could have run is never refused.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np

from unseen.estimators import Encoder, PolynomialRegression
from unseen.evaluation.candidate import Candidate

BYTES_PER_VALUE = 8

# Classes are matched by name, including subclasses, so that none has to be imported.
_KERNEL_MACHINE_CLASSES = {"SoftSVC", "SVC", "SVR", "NuSVC", "NuSVR"}
_FULL_KERNEL_MATRIX_CLASSES = {
    "KernelRidge",
    "KernelPCA",
    "GaussianProcessRegressor",
    "GaussianProcessClassifier",
}
_FOREST_CLASSES = {"ForestRegressor", "ForestClassifier"}
# Transformers in these modules never reduce the number of columns.
_WIDTH_PRESERVING_MODULES = ("sklearn.preprocessing.", "sklearn.impute.")
_MAX_COUNTED_DEGREE = 30


@dataclass(frozen=True, kw_only=True)
class ProblemSize:
    """The dimensions of a cross-validation.

    Attributes
    ----------
    train_row_count : int
        Training rows in the last fold.
    feature_count : int
        Feature columns before encoding.
    output_count : int
        Predicted values per row: 1, or the number of classes.
    gram_matrix_count : int
        Per-fold Gram matrices that the least-squares solver holds.
    concurrent_fit_count : int
        Folds that are fitted at the same time.
    count_terms : callable
        Maps a polynomial degree to the number of encoded columns.
    """

    train_row_count: int
    feature_count: int
    output_count: int
    gram_matrix_count: int
    concurrent_fit_count: int
    count_terms: Callable[[int], float]


def estimate_pipeline_memory_bytes(candidate: Candidate, size: ProblemSize) -> float:
    """Return a lower bound on the peak memory of fitting `candidate` across the folds."""
    steps = candidate.flatten_steps()
    if isinstance(steps[-1], PolynomialRegression):
        return BYTES_PER_VALUE * _count_least_squares_values(steps[-1].degree, size)
    width: float = size.feature_count
    values_per_row = width + 2 * size.output_count
    for step in steps:
        width = _estimate_output_width(step, width, size)
        values_per_row = max(values_per_row, 2 * width + _count_stored_values_per_row(step, size))
    return BYTES_PER_VALUE * size.concurrent_fit_count * size.train_row_count * values_per_row


def is_kernel_machine(candidate: Candidate) -> bool:
    """Return whether the final step of `candidate` is a kernel support vector machine."""
    return _has_class_name(candidate.flatten_steps()[-1], _KERNEL_MACHINE_CLASSES)


def _count_least_squares_values(degree: int, size: ProblemSize) -> float:
    term_count = size.count_terms(degree)
    if term_count > size.train_row_count:
        return 4 * size.train_row_count * term_count
    return (size.gram_matrix_count + 4) * term_count**2


def _estimate_output_width(step: Any, input_width: float, size: ProblemSize) -> float:
    """Return the column count after `step`, or 0 if it may keep any number of columns."""
    if isinstance(step, Encoder):
        return size.count_terms(step.degree)
    if _has_class_name(step, {"PolynomialFeatures"}) and isinstance(step.degree, int | np.integer):
        degree = min(max(int(step.degree), 0), _MAX_COUNTED_DEGREE)
        pool_size = int(input_width) if step.interaction_only else int(input_width) + degree
        return float(comb(pool_size, degree))
    keeps_remainder = _has_class_name(step, {"ColumnTransformer"}) and step.remainder != "drop"
    if keeps_remainder or type(step).__module__.startswith(_WIDTH_PRESERVING_MODULES):
        return input_width
    return 0


def _count_stored_values_per_row(step: Any, size: ProblemSize) -> float:
    if _has_class_name(step, _FULL_KERNEL_MATRIX_CLASSES):
        return 2 * size.train_row_count
    if _has_class_name(step, _FOREST_CLASSES) and hasattr(step, "trees"):
        return step.trees * (8 + 2 * size.output_count)
    return 0


def _has_class_name(step: Any, class_names: set[str]) -> bool:
    return any(base.__name__ in class_names for base in type(step).__mro__)
