"""Out-of-fold predictions of candidates that consist of one `PolynomialRegression`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unseen._typing import FloatArray
from unseen.data.splitting import Fold, Folds
from unseen.estimators import PolynomialRegression
from unseen.evaluation.candidate import Candidate, OutOfFoldPredictions, subsample_training_rows
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.executor import Executor, limit_threads
from unseen.messages import Message
from unseen.solvers.least_squares.cross_validation import (
    PolynomialPredictions,
    cross_validate_polynomials,
)
from unseen.solvers.least_squares.leave_one_out import predict_polynomial_leave_one_out
from unseen.solvers.least_squares.monomials import count_monomials
from unseen.solvers.least_squares.polynomial import AlphasByDegree

# Below this many multiplications in a Gram matrix, more threads cost more than they save.
_MIN_MULTIPLICATIONS_FOR_THREADS = 2e9
_MAX_TRAINING_ROWS_SCORED = 50_000

UNDETERMINED = Message("candidate-coefficients-undetermined")
"""The failure of an unpenalized model with more coefficients than a fold can determine."""


class _Solution(NamedTuple):
    predictions_by_degree: dict[int, FloatArray]
    """Shape (n_alphas, n_rows): the validation rows of each fold, then the training rows."""
    undetermined_degrees: set[int]
    route_name: str


def cross_validate_least_squares(
    candidates: Sequence[Candidate], dataset: Dataset, folds: Folds, executor: Executor
) -> OutOfFoldPredictions:
    """Solve all degrees and penalties on all folds from statistics that they share."""
    models = _get_models(candidates)
    alphas_by_degree = collect_alphas_by_degree(models)
    trains_on_all_rows = folds.scheme in ("kfold", "loo")
    train_indices = np.arange(len(dataset)) if trains_on_all_rows else folds[-1].train_indices
    training_rows = subsample_training_rows(train_indices, _MAX_TRAINING_ROWS_SCORED)
    training_fold = Fold(train_indices, training_rows)

    statistics = dataset.column_statistics
    term_count = count_monomials(
        statistics.max_powers, statistics.has_missing, max(alphas_by_degree)
    )
    is_large = len(dataset) * term_count**2 > _MIN_MULTIPLICATIONS_FOR_THREADS
    has_closed_form = folds.is_row_wise_loo and term_count <= len(dataset)
    solve = _solve_leave_one_out if has_closed_form else _solve_folds
    with limit_threads(executor.worker_count if is_large else 1):
        solution = solve(dataset, folds, training_fold, alphas_by_degree, executor)

    predictions = _stack_by_model(models, alphas_by_degree, solution.predictions_by_degree)
    validation, training = np.split(predictions, [-len(training_rows)], axis=1)
    undetermined_indices = _find_undetermined_models(models, solution.undetermined_degrees)
    return OutOfFoldPredictions(
        validation=validation,
        training=training,
        training_rows=training_rows,
        routes=[solution.route_name] * len(models),
        failures=dict.fromkeys(undetermined_indices, UNDETERMINED),
    )


def refit_least_squares(
    candidates: Sequence[Candidate], dataset: Dataset, folds: Sequence[Fold]
) -> list[FloatArray]:
    """Return, for each of any `folds`, predictions of shape (n_candidates, n_validation_rows).

    They are NaN for a candidate whose coefficients the fold does not determine.
    """
    models = _get_models(candidates)
    alphas_by_degree = collect_alphas_by_degree(models)
    result = cross_validate_polynomials(dataset.encoded_rows, folds, alphas_by_degree)
    predictions_by_fold = []
    for fold_index in range(len(folds)):
        by_degree = {degree: result.values[degree][fold_index] for degree in alphas_by_degree}
        predictions = _stack_by_model(models, alphas_by_degree, by_degree)
        undetermined_degrees = {
            degree for degree in alphas_by_degree if fold_index in result.undetermined[degree]
        }
        predictions[_find_undetermined_models(models, undetermined_degrees)] = np.nan
        predictions_by_fold.append(predictions)
    return predictions_by_fold


def collect_alphas_by_degree(models: Sequence[PolynomialRegression]) -> AlphasByDegree:
    """Return the sorted distinct `alpha` values of `models` for each `degree`."""
    return {
        degree: np.unique([model.alpha for model in models if model.degree == degree])
        for degree in sorted({model.degree for model in models})
    }


def _get_models(candidates: Sequence[Candidate]) -> list[PolynomialRegression]:
    return [candidate.steps[-1][1] for candidate in candidates]


def _stack_by_model(
    models: list[PolynomialRegression],
    alphas_by_degree: AlphasByDegree,
    predictions_by_degree: dict[int, FloatArray],
) -> FloatArray:
    predictions = []
    for model in models:
        alpha_index = np.searchsorted(alphas_by_degree[model.degree], model.alpha)
        predictions.append(predictions_by_degree[model.degree][alpha_index])
    return np.array(predictions)


def _find_undetermined_models(models: list[PolynomialRegression], degrees: set[int]) -> list[int]:
    """Return the indices of the models of `degrees` that have no penalty to make a fit unique."""
    return [
        index for index, model in enumerate(models) if model.alpha == 0 and model.degree in degrees
    ]


def _solve_folds(
    dataset: Dataset,
    folds: Folds,
    training_fold: Fold,
    alphas_by_degree: AlphasByDegree,
    executor: Executor,
) -> _Solution:
    fold_count = folds.folds_per_repeat
    results: list[PolynomialPredictions] = []
    # Each repeat partitions the rows into its own blocks.
    for repeat in range(folds.repeat_count):
        repeat_folds = folds[repeat * fold_count : (repeat + 1) * fold_count]
        if repeat == folds.repeat_count - 1:
            repeat_folds.append(training_fold)
        results.append(
            cross_validate_polynomials(dataset.encoded_rows, repeat_folds, alphas_by_degree)
        )
        executor.on_progress(len(results) / folds.repeat_count)

    predictions_by_degree = {}
    undetermined_degrees = set()
    for degree in alphas_by_degree:
        parts = [part for result in results for _, part in sorted(result.values[degree].items())]
        predictions_by_degree[degree] = np.hstack(parts)
        # The training fold, at index `fold_count`, does not count.
        if any(index < fold_count for result in results for index in result.undetermined[degree]):
            undetermined_degrees.add(degree)
    is_shared = any(result.routes["gram"] or result.routes["qr"] for result in results)
    route_name = "shared statistics" if is_shared else "ridge path"
    return _Solution(predictions_by_degree, undetermined_degrees, route_name)


def _solve_leave_one_out(
    dataset: Dataset,
    folds: Folds,
    training_fold: Fold,
    alphas_by_degree: AlphasByDegree,
    executor: Executor,
) -> _Solution:
    rows = dataset.encoded_rows
    predictions_by_degree = {}
    undetermined_degrees = set()
    for degree, all_alphas in alphas_by_degree.items():
        parts = []
        # alpha=0 is solved separately: it needs no series expansion, and its closed form fails on
        # rows where a penalized one holds.
        for alphas in filter(len, (all_alphas[all_alphas == 0], all_alphas[all_alphas > 0])):
            predictions, is_exact = predict_polynomial_leave_one_out(rows, degree, alphas)
            refit_rows = np.flatnonzero(~is_exact).tolist()
            refit_folds = [*(folds[row] for row in refit_rows), training_fold]
            refits = cross_validate_polynomials(rows, refit_folds, {degree: alphas})
            for fold_index, row in enumerate(refit_rows):
                predictions[:, row] = refits.values[degree][fold_index][:, 0]
            training_fold_index = len(refit_rows)
            parts.append(np.hstack([predictions, refits.values[degree][training_fold_index]]))
            if refits.undetermined[degree] - {training_fold_index}:
                undetermined_degrees.add(degree)
        predictions_by_degree[degree] = np.vstack(parts)
        executor.on_progress(len(predictions_by_degree) / len(alphas_by_degree))
    return _Solution(predictions_by_degree, undetermined_degrees, "closed-form leave-one-out")
