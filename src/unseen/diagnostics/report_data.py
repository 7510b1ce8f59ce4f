"""The per-row data that a report shows in addition to the study record."""

from dataclasses import dataclass

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Folds
from unseen.diagnostics.explanations.importance import PermutationImportances


@dataclass(frozen=True)
class ReportData:
    """Data about the development rows only. It contains no test row.

    Attributes
    ----------
    folds : Folds
    groups : ndarray of shape (n_rows,) or None
    timestamps : ndarray of shape (n_rows,) or None
    time_is_date : bool
        Whether `timestamps` encode dates rather than plain numbers.
    y_true : ndarray of shape (n_rows,)
        The numeric target, or indices into the record's classes.
    oof_predictions : ndarray of shape (n_rows, 1) or (n_rows, n_classes)
        NaN for the rows that no fold validates.
    thresholds : ndarray or None
        The tuned thresholds that convert class scores to labels.
    has_probabilities : bool
        Whether the class scores are probabilities.
    importances : PermutationImportances
    """

    folds: Folds
    groups: IntArray | None
    timestamps: FloatArray | None
    time_is_date: bool
    y_true: np.ndarray
    oof_predictions: FloatArray
    thresholds: FloatArray | None
    has_probabilities: bool
    importances: PermutationImportances
