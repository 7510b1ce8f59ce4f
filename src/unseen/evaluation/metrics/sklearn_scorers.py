"""Recognize scikit-learn's scorers, and apply them to predictions instead of fitted estimators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils import Tags, get_tags

from unseen._typing import FloatArray
from unseen.evaluation.fast_paths import FastPathUnsupportedError
from unseen.evaluation.metrics.vectorized_scores import (
    CLASSIFICATION_SCORES,
    REGRESSION_SCORES,
    ScoringTarget,
)

type ResponseGetter = Callable[[str], np.ndarray]
"""Maps the name of a prediction method to the candidates' responses, stacked on the first axis."""

_MAKE_SCORER_CLASS = type(get_scorer("r2"))
_PREDICTION_METHODS = ("predict", "predict_proba", "decision_function")


@dataclass(frozen=True)
class ResponseScorer:
    """A scorer that reads only predictions, so that the final step can represent a pipeline."""

    scoring: Any
    """The user's argument: None, a name, or the result of `make_scorer`."""
    sklearn_scorer: Any

    @classmethod
    def from_scoring(cls, estimator: Any, scoring: Any) -> Self:
        """Raises `FastPathUnsupportedError` for a custom callable or an invalid `scoring`."""
        if scoring is not None and type(scoring) not in (str, _MAKE_SCORER_CLASS):
            raise FastPathUnsupportedError("fast-path-custom-scorer")
        try:
            return cls(scoring, check_scoring(estimator, scoring))
        except (TypeError, ValueError) as error:
            raise FastPathUnsupportedError("fast-path-invalid-scorer", error=str(error)) from error

    def get_name(self, is_classification: bool) -> str | None:
        """Return the scorer's name. The default is that of every estimator with a fast path."""
        if self.scoring is None:
            return "accuracy" if is_classification else "r2"
        return self.scoring if isinstance(self.scoring, str) else None

    def score_responses(
        self, estimators: Sequence[Any], get_responses: ResponseGetter, target: ScoringTarget
    ) -> FloatArray:
        """Return the scores that `estimators` would get if they predicted as `get_responses`."""
        is_classification = target.classes is not None
        name = self.get_name(is_classification)
        vectorized_scores = CLASSIFICATION_SCORES if is_classification else REGRESSION_SCORES
        if name in vectorized_scores:
            methods, compute_scores = vectorized_scores[name]
            method = next((method for method in methods if hasattr(estimators[0], method)), None)
            scores = compute_scores(target, get_responses(method)) if method else None
            if scores is not None:
                return scores
        scorer = get_scorer(name) if self.scoring is None else self.sklearn_scorer
        score_params = (
            {} if target.sample_weight is None else {"sample_weight": target.sample_weight}
        )
        proxies = (
            _FittedEstimatorProxy(estimator, index, get_responses, target.classes)
            for index, estimator in enumerate(estimators)
        )
        return np.array([float(scorer(proxy, None, target.y, **score_params)) for proxy in proxies])


def is_multimetric(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | dict)


def build_scorers(estimator: Any, scoring: Any) -> dict[str, ResponseScorer]:
    """Return the scorers of `scoring`, by the names under which scikit-learn reports them."""
    if not is_multimetric(scoring):
        return {"score": ResponseScorer.from_scoring(estimator, scoring)}
    has_string_names = scoring and all(type(name) is str for name in scoring)
    if not has_string_names or len(set(scoring)) < len(scoring):
        raise FastPathUnsupportedError("fast-path-scorer-names")
    scorings = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    return {name: ResponseScorer.from_scoring(estimator, each) for name, each in scorings.items()}


class _FittedEstimatorProxy:
    """Acts as a fitted `estimator` towards a scorer, and returns precomputed responses."""

    def __init__(
        self, estimator: Any, index: int, get_responses: ResponseGetter, classes: np.ndarray | None
    ):
        self._estimator = estimator
        self._index = index
        self._get_responses = get_responses
        if is_classifier(estimator):
            self.classes_ = classes

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._estimator)

    def __getattr__(self, name: str) -> Callable[[Any], np.ndarray]:
        if name not in _PREDICTION_METHODS or not hasattr(self._estimator, name):
            raise AttributeError(name)

        def predict(X: Any) -> np.ndarray:
            return self._get_responses(name)[self._index].copy()

        predict.__name__ = name  # Scorers dispatch on it.
        return predict
