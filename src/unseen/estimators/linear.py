"""Puts coefficients that were computed elsewhere into a scikit-learn linear model."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from unseen._typing import FloatArray


def set_linear_coefficients(
    estimator: Any, slopes: FloatArray, intercepts: FloatArray, classes: np.ndarray | None
) -> None:
    """Set the documented fitted attributes of a linear `estimator`, as its `fit` would.

    Parameters
    ----------
    estimator : linear regressor or classifier
    slopes : ndarray of shape (n_outputs, n_features)
        A regressor or a binary classifier has one output.
    intercepts : ndarray of shape (n_outputs,)
    classes : ndarray of shape (n_classes,), or None for a regressor
    """
    estimator.n_features_in_ = slopes.shape[1]
    if is_classifier(estimator):
        estimator.coef_ = slopes
        estimator.intercept_ = intercepts
        estimator.classes_ = classes
    else:
        estimator.coef_ = slopes[0]
        estimator.intercept_ = intercepts[0]
