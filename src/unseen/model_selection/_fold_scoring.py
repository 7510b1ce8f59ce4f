"""Score, on one split, the candidates that share their preprocessing."""

import warnings
from collections.abc import Sequence
from copy import deepcopy
from functools import cache
from time import perf_counter
from traceback import format_exc, format_exception
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing as take_rows  # Public despite its name.

from unseen._typing import FloatArray
from unseen.estimators.fitting import FoldContext
from unseen.evaluation.fast_paths import PredictFunction
from unseen.evaluation.fold_evaluator import EstimatorGroup, FoldEvaluator, PreprocessedFold, Subset
from unseen.evaluation.metrics.sklearn_scorers import ResponseGetter
from unseen.evaluation.metrics.vectorized_scores import ScoringTarget
from unseen.model_selection._inputs import ValidatedInput
from unseen.model_selection._score_table import ScoringConfig, SplitScores, find_rank_truncation


class _MissingResponsesError(Exception):
    """The fast path returned no responses at the positions in `args`."""


def score_split(
    data: ValidatedInput,
    scoring: ScoringConfig,
    transformers: list[Any],
    groups: list[EstimatorGroup],
    split: tuple[Any, Any],
    verify: bool = False,
) -> list[SplitScores]:
    """Fit `transformers` once, then fit and score `groups`. See `FoldEvaluator` for `verify`."""
    candidate_indices = [index for group in groups for index in group.estimators]
    start_time = perf_counter()
    train_indices, test_indices = map(np.asarray, split)
    # Without metadata routing, scikit-learn passes no metadata to transformers.
    raw_fold = PreprocessedFold(data.X, data.y, train_indices, test_indices, context=None)
    try:
        fold = raw_fold.apply_transformers(transformers)
    except Exception as error:  # A user's step may raise anything.
        return [_apply_error_score(scoring, candidate_indices, error, perf_counter() - start_time)]
    scorer = _FoldScorer(fold, data, scoring)
    preprocessing_time = (perf_counter() - start_time) / len(candidate_indices)

    results = [result for group in groups for result in scorer.evaluate_group(group, verify)]
    results[0].fallback_reasons = scorer.fallback_reasons
    for result in results:
        result.fit_time += preprocessing_time * len(result.candidate_indices)
        if transformers and len(candidate_indices) > 1:
            result.route_name = result.route_name or "shared preprocessing"
    return results


class _FoldScorer(FoldEvaluator[SplitScores]):
    """Applies the scorers and `error_score` as scikit-learn does."""

    def __init__(self, fold: PreprocessedFold, data: ValidatedInput, scoring: ScoringConfig):
        train_indices = fold.indices["train"]
        target = None if data.target is None else data.target[train_indices]
        super().__init__(fold, target, FoldContext(data.sample_weight).take_rows(train_indices))
        self._data = data
        self._scoring = scoring
        y_test = None if data.y is None else take_rows(data.y, fold.indices["test"])
        self._y_by_subset = {"train": fold.y_train, "test": y_test}

    def fit_estimator(self, estimator: Any) -> Any:
        model = clone(estimator)
        # An estimator may modify its input in place.
        X, y, weights = deepcopy((self.fold.X_train, self.fold.y_train, self.context.sample_weight))
        fit_params = {} if weights is None else {"sample_weight": weights}
        if y is None and not self.fold.has_transformers:
            model.fit(X, **fit_params)
        else:
            model.fit(X, y, **fit_params)
        return model

    def handle_shared_fit(
        self, group: EstimatorGroup, predict: PredictFunction, fit_time: float
    ) -> tuple[list[int], list[SplitScores]]:
        start_time = perf_counter()
        all_indices = list(group.estimators)
        estimators = list(group.estimators.values())
        positions = list(range(len(estimators)))
        while positions:
            try:
                scores = self._score_responses(estimators, positions, predict)
            except _MissingResponsesError as error:
                positions = [position for position in positions if position not in error.args]
                continue
            indices = [all_indices[position] for position in positions]
            score_time = perf_counter() - start_time
            return indices, [
                SplitScores(indices, scores, fit_time, score_time, group.fast_path.name)
            ]
        return [], []

    def handle_single_fit(self, index: int, model: Any, fit_time: float) -> SplitScores:
        start_time = perf_counter()
        scorers = [scorer.sklearn_scorer for scorer in self._scoring.scorers.values()]
        scores = [
            [self._score_model(scorer, model, subset) for scorer in scorers]
            for subset in self._scoring.subsets
        ]
        return SplitScores(
            candidate_indices=[index],
            scores=np.array(scores, float)[..., None],
            fit_time=fit_time,
            score_time=perf_counter() - start_time,
            rank_truncation=find_rank_truncation(model),
        )

    def handle_fit_error(self, index: int, error: Exception, fit_time: float) -> SplitScores:
        return _apply_error_score(self._scoring, [index], error, fit_time)

    def _score_responses(
        self, all_estimators: list[Any], positions: list[int], predict: PredictFunction
    ) -> FloatArray:
        """Return shape (n_subsets, n_scorers, len(positions))."""
        assert self._data.target is not None and self.target is not None
        estimators = [all_estimators[position] for position in positions]
        classes = np.unique(self.target) if is_classifier(estimators[0]) else None
        scorers = self._scoring.scorers.values()
        scores = []
        for subset in self._scoring.subsets:
            row_indices = self.fold.indices[subset]
            weights = self._scoring.get_weights(row_indices)
            target = ScoringTarget(self._data.target[row_indices], weights, classes)
            get_responses = _cache_responses(predict, self.fold.transform_subset(subset), positions)
            scores.append(
                [scorer.score_responses(estimators, get_responses, target) for scorer in scorers]
            )
        return np.array(scores)

    def _score_model(self, scorer: Any, model: Any, subset: Subset) -> Any:
        """Callers match the exact text of scikit-learn's warning and error."""
        error_score = self._scoring.error_score
        weights = self._scoring.get_weights(self.fold.indices[subset])
        score_params = {} if weights is None else {"sample_weight": weights}
        y = self._y_by_subset[subset]
        try:
            X = deepcopy(self.fold.transform_subset(subset))
            score = (
                scorer(model, X, **score_params)
                if y is None
                else scorer(model, X, y, **score_params)
            )
        except Exception:
            if error_score == "raise":
                raise
            warnings.warn(
                "Scoring failed. The score on this train-test partition for these parameters will "
                f"be set to {error_score}. Details: \n{format_exc()}",
                stacklevel=2,
            )
            return error_score
        if np.size(score) != 1 or np.asarray(score).dtype.kind not in "biuf":
            raise ValueError(f"scoring must return a number, got {score} ({type(score)}) instead.")
        return np.asarray(score).item()


def _apply_error_score(
    scoring: ScoringConfig, candidate_indices: Sequence[int], error: Exception, fit_time: float
) -> SplitScores:
    if scoring.error_score == "raise":
        raise error
    shape = (len(scoring.subsets), len(scoring.scorers), len(candidate_indices))
    return SplitScores(
        candidate_indices=candidate_indices,
        scores=np.full(shape, float(scoring.error_score)),
        fit_time=fit_time,
        score_time=0,
        fit_traceback="".join(format_exception(error)),
    )


def _cache_responses(predict: PredictFunction, X: Any, positions: list[int]) -> ResponseGetter:
    """Return a getter of the stacked responses on `X` of the estimators at `positions`."""
    latest_responses: list[Any] = []

    @cache
    def get_responses(method: str) -> np.ndarray:
        # A fast path often returns other methods' responses along with the requested one.
        if not latest_responses or method not in latest_responses[0]:
            all_responses = predict(X, [method])
            if missing := [position for position in positions if all_responses[position] is None]:
                raise _MissingResponsesError(*missing)
            latest_responses[:] = [all_responses[position] for position in positions]
        return np.array([responses[method] for responses in latest_responses])

    return get_responses
