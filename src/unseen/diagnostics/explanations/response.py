"""The output of a fitted model that explanations refer to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from unseen._typing import FloatArray
from unseen.estimators.fitting import predict_class_scores


@dataclass(frozen=True)
class ModelResponse:
    """The prediction of a regressor, or the class scores of a classifier, for typed frames.

    Attributes
    ----------
    model : Pipeline
        Fitted, with a `Columns` transformer as its first step.
    positive_label : object
        The positive class of a binary target, otherwise None.
    """

    model: Pipeline
    positive_label: Any = None

    @property
    def schema(self) -> dict[str, str]:
        """The type of each column that the model reads."""
        return dict(self.model[0].kinds)

    def predict_outputs(self, frame: pl.DataFrame) -> FloatArray:
        """Return shape (n_rows, 1) or, for a multiclass target, (n_rows, n_classes)."""
        encoded = self.model[0].encode_frame(frame)
        estimator = self.model[1:]
        if not hasattr(estimator, "classes_"):
            return np.asarray(estimator.predict(encoded), dtype=np.float64).reshape(-1, 1)
        scores = predict_class_scores(estimator, encoded)
        if self.positive_label is None:
            return scores
        return (scores @ (estimator.classes_ == self.positive_label)).reshape(-1, 1)
