"""Score a `SharedLinearSolver`: from moments where the scorer allows, else from predictions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from time import perf_counter

import numpy as np
from sklearn.linear_model import Ridge

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.evaluation.fold_evaluator import Subset
from unseen.evaluation.metrics.sklearn_scorers import ResponseGetter, ResponseScorer
from unseen.evaluation.metrics.vectorized_scores import (
    REGRESSION_SCORES,
    SCORES_FROM_SQUARED_ERROR,
    ScoringTarget,
)
from unseen.evaluation.shared_statistics.linear_models import LinearFit, SharedLinearSolver, Splits
from unseen.evaluation.shared_statistics.splits import LeaveOneOutSplits, predict_out_of_fold
from unseen.model_selection._score_table import ScoreTable, ScoringConfig, SplitScores

# Scorers read only its tags and its method names.
_PLACEHOLDER_REGRESSOR = Ridge()
# For a nearly perfect fit, the rounding error of the moments would dominate the squared error.
_MAX_RELATIVE_ROUNDING_ERROR = 1e-11


def score_linear_models(solver: SharedLinearSolver, splits: Splits, table: ScoreTable) -> None:
    """Fill in the entries of `table` that `solver` can compute. If it raises, none is filled."""
    if isinstance(splits, LeaveOneOutSplits) and not table.scoring.return_train_score:
        _score_leave_one_out(solver, splits, table)
        return
    results = list(_iter_split_scores(solver, splits, table.scoring))
    for split_index, result in results:
        table.add_scores(split_index, result)


def _iter_split_scores(
    solver: SharedLinearSolver, splits: Splits, scoring: ScoringConfig
) -> Iterator[tuple[int, SplitScores]]:
    candidate_indices = np.array(solver.candidate_indices)
    start_time = perf_counter()
    for split_index, (fit, split) in enumerate(zip(solver.fit_splits(splits), splits, strict=True)):
        fit_end_time = perf_counter()
        is_solved = ~np.isnan(fit.intercepts)
        if is_solved.any():
            solved_fit = replace(
                fit,
                coefficients=fit.coefficients[:, is_solved],
                intercepts=fit.intercepts[is_solved],
            )
            indices = {"train": split[0], "test": split[1]}
            scores = [
                _score_subset(solved_fit, subset, indices[subset], solver, scoring)
                for subset in scoring.subsets
            ]
            if all(subset_scores is not None for subset_scores in scores):
                result = SplitScores(
                    candidate_indices=candidate_indices[is_solved].tolist(),
                    scores=np.array(scores),
                    fit_time=fit_end_time - start_time,
                    score_time=perf_counter() - fit_end_time,
                    route_name=solver.route_name,
                )
                yield split_index, result
        start_time = perf_counter()


def _score_subset(
    fit: LinearFit,
    subset: Subset,
    row_indices: IntArray,
    solver: SharedLinearSolver,
    scoring: ScoringConfig,
) -> list[FloatArray] | None:
    """Return the candidates' scores for each scorer, or None if one of them raises."""
    get_responses = cache(lambda method: fit.predict(row_indices))
    # The moments carry the weights of the fit, which the scorers may not receive.
    has_same_weights = scoring.sample_weight is solver.sample_weight
    all_scores = []
    for scorer in scoring.scorers.values():
        scores = _score_from_moments(fit, subset, scorer) if has_same_weights else None
        if scores is None:
            target = ScoringTarget(solver.y[row_indices], scoring.get_weights(row_indices))
            scores = _try_scorer(scorer, len(fit.intercepts), get_responses, target)
        if scores is None:
            return None
        all_scores.append(scores)
    return all_scores


def _try_scorer(
    scorer: ResponseScorer,
    candidate_count: int,
    get_responses: ResponseGetter,
    target: ScoringTarget,
) -> FloatArray | None:
    try:
        return scorer.score_responses(
            [_PLACEHOLDER_REGRESSOR] * candidate_count, get_responses, target
        )
    except Exception:  # The refit raises it again, and applies `error_score`.
        return None


def _score_from_moments(
    fit: LinearFit, subset: Subset, scorer: ResponseScorer
) -> FloatArray | None:
    name = scorer.get_name(is_classification=False)
    if name not in SCORES_FROM_SQUARED_ERROR or fit.moments is None:
        return None
    moments = fit.moments[subset]
    if not moments.is_varying[-1]:
        return None
    squared_errors, rounding_errors = moments.compute_squared_errors(
        fit.coefficients, fit.intercepts
    )
    if (rounding_errors > _MAX_RELATIVE_ROUNDING_ERROR * squared_errors).any():
        return None
    return SCORES_FROM_SQUARED_ERROR[name](squared_errors, moments.std[-1] ** 2)


def _score_leave_one_out(
    solver: SharedLinearSolver, splits: LeaveOneOutSplits, table: ScoreTable
) -> None:
    start_time = perf_counter()
    predictions = predict_out_of_fold(solver, splits)
    fit_end_time = perf_counter()
    is_solved = ~np.isnan(predictions)
    all_scores = []
    for scorer in table.scoring.scorers.values():
        name = scorer.get_name(is_classification=False)
        scores = None
        if name in REGRESSION_SCORES:
            # With one row in each split, its weight cancels.
            target = ScoringTarget(solver.y[:, None])
            scores = REGRESSION_SCORES[name].compute(target, predictions[..., None])
        if scores is None:
            scores = _score_each_row(scorer, solver.y, predictions, is_solved, table.scoring)
        all_scores.append(scores)
    indices = solver.candidate_indices
    table.scores[0][:, indices] = all_scores
    table.fit_time[indices] = (fit_end_time - start_time) / predictions.size
    table.score_time[indices] = (perf_counter() - fit_end_time) / predictions.size
    table.is_pending[indices] = ~is_solved
    if is_solved.any():
        table.route_names.append(solver.leave_one_out_route_name)


def _score_each_row(
    scorer: ResponseScorer,
    y: FloatArray,
    predictions: FloatArray,
    is_solved: BoolArray,
    scoring: ScoringConfig,
) -> FloatArray:
    """Return shape (n_candidates, n_rows). Clears `is_solved` for rows where `scorer` raises."""
    scores = np.full(predictions.shape, np.nan)
    for row in range(len(y)):
        responses = {"predict": predictions[is_solved[:, row], row, None]}
        target = ScoringTarget(y[[row]], scoring.get_weights([row]))
        row_scores = _try_scorer(scorer, len(responses["predict"]), responses.__getitem__, target)
        if row_scores is None:
            is_solved[:, row] = False
        else:
            scores[is_solved[:, row], row] = row_scores
    return scores
