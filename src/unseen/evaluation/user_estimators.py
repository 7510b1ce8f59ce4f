"""Out-of-fold predictions of a user's pipelines, by the same routes as the drop-ins."""

from collections.abc import Sequence

import numpy as np

from unseen._typing import FloatArray
from unseen.data.splitting import Fold, Folds
from unseen.evaluation.candidate import Candidate, OutOfFoldPredictions
from unseen.evaluation.cross_validation import allocate_predictions, cross_validate_pipelines
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.executor import Executor, limit_threads
from unseen.evaluation.fast_paths import FastPathUnsupportedError
from unseen.evaluation.shared_statistics.linear_models import (
    SharedLinearSolver,
    build_linear_solvers,
)
from unseen.evaluation.shared_statistics.splits import LeaveOneOutSplits, predict_out_of_fold


def cross_validate_user_estimators(
    candidates: Sequence[Candidate], dataset: Dataset, folds: Sequence[Fold], executor: Executor
) -> OutOfFoldPredictions:
    """Like `cross_validate_pipelines`, but linear regressors share statistics across folds."""
    predictions, largest_fold_index = allocate_predictions(
        len(candidates), dataset, folds, executor
    )
    if dataset.classes is None:
        training_fold = Fold(folds[largest_fold_index].train_indices, predictions.training_rows)
        with limit_threads(executor.worker_count):
            _fill_linear_predictions(predictions, candidates, dataset, folds, training_fold)

    remaining_indices = [index for index, route in enumerate(predictions.routes) if not route]
    if remaining_indices:
        remaining_candidates = [candidates[index] for index in remaining_indices]
        remaining = cross_validate_pipelines(remaining_candidates, dataset, folds, executor)
        predictions.validation[remaining_indices] = remaining.validation
        predictions.training[remaining_indices] = remaining.training
        for index, route in zip(remaining_indices, remaining.routes, strict=True):
            predictions.routes[index] = route
        for position, message in remaining.failures.items():
            predictions.failures[remaining_indices[position]] = message
    return predictions


def _fill_linear_predictions(
    predictions: OutOfFoldPredictions,
    candidates: Sequence[Candidate],
    dataset: Dataset,
    folds: Sequence[Fold],
    training_fold: Fold,
) -> None:
    """Fill in the candidates that shared statistics solve on every fold."""
    columns = candidates[0].columns
    X = dataset.encode_features(columns)
    step_lists = {
        index: candidate.flatten_steps()
        for index, candidate in enumerate(candidates)
        if candidate.columns is columns
    }
    validation_row_count = predictions.validation.shape[1]
    for solver in build_linear_solvers(step_lists, X, dataset.y, dataset.sample_weight):
        try:
            all_values, route = _predict_folds(solver, folds, training_fold)
        except FastPathUnsupportedError:
            continue
        for index, values in zip(solver.candidate_indices, all_values, strict=True):
            if not np.isnan(values).any():
                predictions.validation[index] = values[:validation_row_count]
                predictions.training[index] = values[validation_row_count:]
                predictions.routes[index] = route


def _predict_folds(
    solver: SharedLinearSolver, folds: Sequence[Fold], training_fold: Fold
) -> tuple[FloatArray, str]:
    """Return the predictions for `folds` and then `training_fold`, and the route name."""
    if isinstance(folds, Folds) and folds.is_row_wise_loo:
        row_count = len(solver.y)
        validation = predict_out_of_fold(solver, LeaveOneOutSplits(row_count, range(row_count)))
        training = predict_out_of_fold(solver, [training_fold])
        return np.hstack([validation, training]), solver.leave_one_out_route_name
    all_folds = [*folds, training_fold] if len(training_fold.validation_indices) else folds
    return predict_out_of_fold(solver, all_folds), solver.route_name
