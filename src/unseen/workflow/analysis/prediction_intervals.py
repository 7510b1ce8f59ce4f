"""Prediction intervals of a study's selected model, calibrated on its out-of-fold predictions."""

from numbers import Real

import numpy as np
import polars as pl

from unseen._typing import FloatArray
from unseen.estimators import Columns
from unseen.evaluation.conformal import ConformalCalibration
from unseen.exceptions import InputError
from unseen.workflow.analysis.out_of_fold import OutOfFoldRows
from unseen.workflow.state import StudyState


class IntervalPredictor:
    """Bounds the predictions of the regression study `state`. It does not refit the model."""

    def __init__(self, state: StudyState):
        if state.record["task"] != "regression":
            raise InputError("interval-needs-regression", target=state.record["target"])
        rows = OutOfFoldRows.from_state(state)
        model_schema = state.unfitted_pipeline[0].kinds
        schema = {name: kind for name, kind in model_schema.items() if kind != "text"}
        self._columns = Columns(schema).fit_frame(rows.frame)
        self._calibration = ConformalCalibration(
            self._columns.encode_frame(rows.frame),
            rows.labels.astype(np.float64),
            rows.predictions[:, 0],
            rows.sample_weight,
            rows.constraints,
            [index for index, kind in enumerate(schema.values()) if kind == "category"],
        )

    def predict_bounds(
        self, frame: pl.DataFrame, predictions: np.ndarray, level: float
    ) -> FloatArray:
        """Return the bounds, of shape (n_rows, 2), around the `predictions` for `frame`."""
        if not (isinstance(level, Real) and 0 < level < 1):
            raise InputError("interval-level-invalid", level=repr(level))
        X = self._columns.encode_frame(frame)
        return self._calibration.predict_bounds(X, np.ravel(predictions), float(level))

    def append_bounds(self, table: pl.DataFrame, frame: pl.DataFrame, level: float) -> pl.DataFrame:
        """Add the columns `lower` and `upper` to `table`, the prediction table of `frame`."""
        lower, upper = self.predict_bounds(frame, table["prediction"].to_numpy(), level).T
        # Only the ID column can have one of these names.
        table = table.rename({"lower": "id", "upper": "id"}, strict=False)
        return table.with_columns(lower=pl.Series(lower), upper=pl.Series(upper))
