"""Classifiers whose mapping from scores to outputs is selected by cross-validation."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.svm import SVC
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from unseen._typing import FloatArray, IntArray
from unseen.estimators.base import (
    ProbabilisticClassifierMixin,
    validate_features,
    validate_fit_inputs,
)
from unseen.estimators.fitting import (
    FoldContext,
    convert_logits_to_probabilities,
    fit_pipeline,
    predict_class_scores,
)


def apply_thresholds(scores: FloatArray, thresholds: FloatArray) -> IntArray:
    """Return the index of the class, on the last axis, with the largest score / threshold."""
    return np.argmax(scores / thresholds, axis=-1)


class Thresholded(ClassifierMixin, BaseEstimator):
    """Predicts the class whose score is the largest multiple of its threshold.

    Parameters
    ----------
    estimator : classifier or pipeline
    classes : sequence
        The class labels, in the order of `thresholds`.
    thresholds : sequence of float
        For two classes, `(1 - t, t)` is the usual decision threshold `t`.
    """

    __metadata_request__fit: ClassVar = {"fold_context": True}

    def __init__(self, estimator: Any, classes: Sequence[Any], thresholds: Sequence[float]):
        self.estimator = estimator
        self.classes = classes
        self.thresholds = thresholds

    def fit(
        self,
        X: Any,
        y: np.ndarray,
        sample_weight: FloatArray | None = None,
        fold_context: FoldContext | None = None,
    ) -> Self:
        """Fit a clone of `estimator`. `fold_context`, if given, supersedes `sample_weight`."""
        context = fold_context or FoldContext(sample_weight)
        return self.fit_from_estimator(fit_pipeline(clone(self.estimator), X, y, context))

    def fit_from_estimator(self, fitted_estimator: Any) -> Self:
        """Fit without data, from an already fitted clone of `estimator`."""
        self.estimator_ = fitted_estimator
        self.classes_ = fitted_estimator.classes_
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen during `fit`."""
        return int(self.estimator_.n_features_in_)

    def predict(self, X: Any) -> np.ndarray:
        """Return the class label of each row."""
        check_is_fitted(self)
        threshold_by_class = dict(zip(self.classes, self.thresholds, strict=True))
        # A class that first occurs in a later refit gets the uniform threshold.
        uniform_threshold = 1 / len(threshold_by_class)
        thresholds = [threshold_by_class.get(label, uniform_threshold) for label in self.classes_]
        scores = predict_class_scores(self.estimator_, X)
        return self.classes_[apply_thresholds(scores, np.array(thresholds))]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> FloatArray:
        """Return the probabilities of `estimator`, which the thresholds do not affect."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)


class SoftSVC(ProbabilisticClassifierMixin, BaseEstimator):
    """An RBF support vector classifier whose probabilities are a softmax of its scaled margins.

    Cross-validating `sharpness` needs no extra fits, whereas Platt scaling needs five.

    Parameters
    ----------
    C, gamma : float, default=1.0
        As in `sklearn.svm.SVC`.
    sharpness : float, default=2.0
        The factor on the margins: the inverse temperature of the softmax.
    """

    def __init__(self, C: float = 1.0, gamma: float = 1.0, sharpness: float = 2.0):
        self.C = C
        self.gamma = gamma
        self.sharpness = sharpness

    def fit(self, X: FloatArray, y: np.ndarray, sample_weight: FloatArray | None = None) -> Self:
        """Fit the support vector classifier."""
        X, y, sample_weight = validate_fit_inputs(self, X, y, sample_weight)
        self.svc_ = SVC(C=self.C, gamma=self.gamma).fit(X, y, sample_weight)
        self.classes_ = self.svc_.classes_
        return self

    def predict_proba(self, X: FloatArray) -> FloatArray:
        """Return class probabilities, of shape (n_samples, n_classes)."""
        X = validate_features(self, X)
        return convert_logits_to_probabilities(self.sharpness * self.svc_.decision_function(X))
