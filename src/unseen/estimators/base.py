"""Code that several estimators share."""

from abc import abstractmethod
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, is_classifier
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from unseen._typing import FloatArray
from unseen.exceptions import InputError


class ProbabilisticClassifierMixin(ClassifierMixin):
    """Implements `predict` from `predict_proba` and `classes_`."""

    classes_: np.ndarray

    @abstractmethod
    def predict_proba(self, X: Any) -> FloatArray:
        """Return class probabilities, of shape (n_samples, n_classes)."""

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]


class AllowNanMixin:
    """Declares that `X` may have missing values."""

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = True
        return tags


def validate_features(estimator: Any, X: Any, *, reset: bool = False) -> FloatArray:
    """Return `X` as a float matrix. `reset` records its columns; otherwise they must match."""
    if not reset:
        check_is_fitted(estimator)
    finiteness = "allow-nan" if isinstance(estimator, AllowNanMixin) else True
    # A feature search may select no column, and its model is then a constant.
    min_feature_count = 0 if getattr(estimator, "degree", None) == 0 else 1
    return validate_data(
        estimator,
        X,
        reset=reset,
        dtype=np.float64,
        ensure_all_finite=finiteness,
        ensure_min_features=min_feature_count,
    )


def validate_target(estimator: Any, y: Any) -> np.ndarray:
    """Return `y` as a vector of class labels or of floats, as `estimator` requires."""
    if y is None:
        raise InputError("estimator-target-missing", estimator=type(estimator).__name__)
    dtype = None if is_classifier(estimator) else np.float64
    y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=dtype, input_name="y")
    if is_classifier(estimator):
        check_classification_targets(y)
    return y


def validate_sample_weight(sample_weight: Any, row_count: int) -> FloatArray | None:
    """Return `sample_weight` as `row_count` non-negative floats that are not all 0, or None."""
    if sample_weight is None:
        return None
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (row_count,):
        raise InputError("sample-weight-shape", shape=weights.shape, row_count=row_count)
    minimum, maximum = float(weights.min()), float(weights.max())
    if minimum < 0 or maximum == 0:
        raise InputError("sample-weight-values", minimum=minimum, maximum=maximum)
    return weights


def validate_fit_inputs(
    estimator: Any, X: Any, y: Any, sample_weight: Any
) -> tuple[FloatArray, np.ndarray, FloatArray | None]:
    """Validate and convert the arguments of `fit`, and record the columns of `X`."""
    X = validate_features(estimator, X, reset=True)
    y = validate_target(estimator, y)
    check_consistent_length(X, y)
    return X, y, validate_sample_weight(sample_weight, len(X))


def standardize_target(y: FloatArray) -> tuple[FloatArray, float, float]:
    """Return the standardized `y`, its mean and its scale. A constant `y` has scale 1."""
    mean = float(np.mean(y))
    scale = float(np.std(y)) or 1.0
    return (np.asarray(y, float) - mean) / scale, mean, scale
