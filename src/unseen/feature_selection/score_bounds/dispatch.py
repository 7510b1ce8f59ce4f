"""Decides whether a selection has a fast path, and builds its score bounds."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Protocol

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from unseen._typing import FloatArray, IntArray
from unseen.evaluation.fast_paths import FastPathUnsupportedError
from unseen.evaluation.fast_paths.logistic import warn_if_c_is_used
from unseen.evaluation.metrics.vectorized_scores import CLASSIFICATION_SCORES
from unseen.evaluation.shared_statistics.splits import has_valid_indices
from unseen.feature_selection.score_bounds.least_squares import (
    LEAST_SQUARES_SCORINGS,
    LeastSquaresBounds,
)
from unseen.feature_selection.score_bounds.logistic import LogisticBounds
from unseen.feature_selection.supported_estimators import extract_linear_model
from unseen.solvers.stepwise.scatter import FoldIndices

# With more than two classes, precision also depends on which wrong class an uncertain row gets.
_MULTICLASS_SCORINGS = ("accuracy", "balanced_accuracy", "neg_log_loss", "recall_macro")
_POSITIVE_LABEL_SCORINGS = ("f1", "precision", "recall")


class ScoreBounds(Protocol):
    """Bounds on the validation scores that scikit-learn would compute."""

    route: str

    def compute_bounds(
        self, selected: IntArray, candidates: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Bound the score after adding, or removing, each of the features `candidates` alone.

        Returns the lower and the upper bounds, of shape (n_candidates, n_folds), NaN where unknown.
        """


def resolve_scoring_name(model: Any, scoring: Any) -> str:
    """Return the name of the effective scorer, or raise `FastPathUnsupportedError`."""
    is_classifier = type(model) is LogisticRegression
    if scoring is None:
        return "accuracy" if is_classifier else "r2"
    supported = CLASSIFICATION_SCORES if is_classifier else LEAST_SQUARES_SCORINGS
    if not isinstance(scoring, str) or scoring not in supported:
        raise FastPathUnsupportedError("selector-scoring-unsupported", scoring=repr(scoring))
    return scoring


def check_deterministic_cv(cv: Any) -> None:
    """Require the same folds from every call, as scikit-learn splits again for each candidate."""
    if not hasattr(cv, "split"):
        is_fold_count = isinstance(cv, Integral) and int(cv) > 1
        if not (cv is None or isinstance(cv, Iterable) or is_fold_count):
            raise FastPathUnsupportedError("selector-cv-invalid")
        return
    shuffles = getattr(cv, "shuffle", hasattr(cv, "random_state"))
    is_seeded = isinstance(getattr(cv, "random_state", None), Integral)
    if not type(cv).__module__.startswith("sklearn.") or (shuffles and not is_seeded):
        raise FastPathUnsupportedError("selector-cv-nondeterministic")


def build_score_bounds(
    estimator: Any, scoring: Any, X: Any, y: Any, folds: FoldIndices
) -> ScoreBounds:
    """Return the score bounds of `estimator` on these folds.

    Raises
    ------
    FastPathUnsupportedError
        Also for any input that would make one of scikit-learn's fits or scores fail or warn.
    """
    model, is_scaled = extract_linear_model(estimator)
    scoring = resolve_scoring_name(model, scoring)
    y = np.asarray(y)
    if sparse.issparse(X) or X.dtype.kind not in "iuf" or X.dtype == np.float16:
        raise FastPathUnsupportedError("selector-features-not-dense")
    if y.shape != (len(X),) or (y.dtype.kind == "f" and not np.isfinite(y).all()):
        raise FastPathUnsupportedError("selector-target-not-vector")
    if not folds or not has_valid_indices(folds, len(X)):
        raise FastPathUnsupportedError("selector-fold-indices-invalid")
    if type(model) is LogisticRegression:
        _check_class_labels(scoring, y, folds)
        warn_if_c_is_used([model])
        return LogisticBounds(model, is_scaled, scoring, X, y, folds)
    if y.dtype.kind not in "iuf":
        raise FastPathUnsupportedError("selector-target-not-numeric")
    if scoring == "r2" and not all(np.ptp(y[validation]) for _, validation in folds):
        raise FastPathUnsupportedError("selector-fold-target-constant")
    return LeastSquaresBounds(model, is_scaled, scoring, X, y, folds)


def _check_class_labels(scoring: str, y: np.ndarray, folds: FoldIndices) -> None:
    if y.dtype.kind == "O" and not all(isinstance(label, str) for label in y):
        raise FastPathUnsupportedError("selector-labels-not-strings")
    classes, class_codes = np.unique(y, return_inverse=True)
    if len(classes) < 2 or (y.dtype.kind == "f" and (classes % 1).any()):
        raise FastPathUnsupportedError("selector-target-not-classes")
    row_sets = [train for train, _ in folds]
    if scoring != "accuracy":
        row_sets += [validation for _, validation in folds]
    if not all(np.bincount(class_codes[rows], minlength=len(classes)).all() for rows in row_sets):
        raise FastPathUnsupportedError("selector-fold-class-missing")
    if len(classes) > 2 and scoring not in _MULTICLASS_SCORINGS:
        raise FastPathUnsupportedError("selector-scoring-binary-only", scoring=scoring)
    if scoring in _POSITIVE_LABEL_SCORINGS and classes.tolist() not in ([0, 1], [-1, 1]):
        raise FastPathUnsupportedError("selector-positive-label-missing", scoring=scoring)
