"""Ridge regression on the sparse terms of an additive model."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from unseen._typing import FloatArray
from unseen.estimators.base import standardize_target, validate_sample_weight, validate_target

# On the log scale, predictions are at most this far above the largest training target.
_MAX_LOG_EXCESS = 1.0


class AdditiveRegressor(RegressorMixin, BaseEstimator):
    """Ridge regression that predicts no negative value if the training target has none.

    Parameters
    ----------
    alpha : float, default=1.0
        The L2 penalty. Only the ratios of the sample weights matter.
    log_target : bool, default=False
        Whether to fit the logarithm of the shifted target, so that effects multiply. Predictions
        are rescaled to the mean of the training target.
    """

    def __init__(self, alpha: float = 1.0, log_target: bool = False):
        self.alpha = alpha
        self.log_target = log_target

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: FloatArray, sample_weight: FloatArray | None = None) -> Self:
        """Fit on a dense or sparse `X`."""
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64)
        y = validate_target(self, y)
        sample_weight = validate_sample_weight(sample_weight, len(y))
        weights = None if sample_weight is None else sample_weight / np.mean(sample_weight)
        self.lower_bound_ = 0.0 if y.min() >= 0 else -np.inf
        # The shift is relative to the target's scale, so that its units have no effect.
        self.shift_ = (float(np.abs(y).mean()) / 100 or 1.0) - min(float(y.min()), 0.0)
        response = np.log(y + self.shift_) if self.log_target else y
        self.max_response_ = float(response.max())
        standardized, self.response_mean_, self.response_scale_ = standardize_target(response)
        self.ridge_ = Ridge(alpha=self.alpha, solver="lsqr", tol=1e-5).fit(X, standardized, weights)
        if self.log_target:
            fitted_mean = np.average(self._predict_uncorrected(X), weights=weights)
            self.correction_ = np.average(y + self.shift_, weights=weights) / fitted_mean
        return self

    def predict(self, X: Any) -> FloatArray:
        """Return the prediction for each row."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, accept_sparse="csr", dtype=np.float64)
        predictions = self._predict_uncorrected(X)
        if self.log_target:
            predictions = predictions * self.correction_ - self.shift_
        return np.maximum(predictions, self.lower_bound_)

    def _predict_uncorrected(self, X: Any) -> FloatArray:
        response = self.ridge_.predict(X) * self.response_scale_ + self.response_mean_
        if self.log_target:
            return np.exp(np.minimum(response, self.max_response_ + _MAX_LOG_EXCESS))
        return response
