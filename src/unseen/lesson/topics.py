"""The plot data of the lesson's first six topics, as topics.js and the templates read it."""

from typing import Any

import numpy as np

from unseen._typing import FloatArray
from unseen.data.splitting import Folds, SplitConstraints, make_folds
from unseen.lesson.simulation.fits import (
    MAX_DEGREE,
    NO_PENALTY,
    compute_bias_and_variance,
    compute_out_of_fold_errors,
    compute_squared_errors,
    decompose_error,
    find_best_index,
    fit_curves,
    predict_curves,
)
from unseen.lesson.simulation.serialization import format_positional
from unseen.lesson.simulation.students import (
    HOURS,
    HOURS_GRID,
    NOISE_SD,
    SCORES,
    generate_hours,
    generate_scores,
)

PENALTIES = np.array([0, 1e-6, 1e-4, 1e-3, 0.01, 0.1, 1, 10, 100, 1e4])

_VALIDATION_ROW_COUNT = 30
_UNDERFIT_DEGREE = 1
_CROSS_VALIDATION_DEGREE = 2
_OVERFIT_DEGREE = MAX_DEGREE
_RESAMPLE_COUNT = 12
_FITTING_PROBE_HOURS = 0.7
_RESAMPLING_PROBE_HOURS = 1.0


def compute_degree_fits() -> dict[str, Any]:
    """Fit every degree to the ten students, and evaluate it on the validation students."""
    return {
        "training_points": _build_points(HOURS, SCORES),
        "validation_points": _build_points(*_generate_validation_set()),
        "probe_index": np.searchsorted(HOURS_GRID, _FITTING_PROBE_HOURS),
        **_fit_and_validate(NO_PENALTY, selector=np.s_[0, 0, :]),
    }


def compute_penalty_fits() -> dict[str, Any]:
    """Fit the highest degree to the ten students with each of `PENALTIES`."""
    fits = _fit_and_validate(PENALTIES, selector=np.s_[0, :, _OVERFIT_DEGREE])
    return {
        "penalty_labels": list(map(format_positional, PENALTIES)),
        "max_coefficients": np.abs(fits["coefficients"][:, 1:]).max(axis=1),
        **fits,
    }


def build_split_examples() -> list[dict[str, Any]]:
    """Return three examples of training, validation and test set sizes."""
    examples = [(1_000, [60, 20, 20]), (1_000, [70, 0, 30]), (1_000_000, [98, 1, 1])]
    return [
        {
            "row_count": row_count,
            "percentages": percentages,
            "subset_sizes": [row_count * percentage // 100 for percentage in percentages],
        }
        for row_count, percentages in examples
    ]


def simulate_random_classifiers() -> dict[str, Any]:
    """Return the accuracies, in percent, of classifiers that predict at random."""
    test_row_count = 20
    new_row_count = 10_000
    model_counts = [1, 2, 5, 10, 20, 50]
    rng = np.random.default_rng(59)
    test_accuracies = 100 * rng.binomial(test_row_count, 0.5, model_counts[-1]) / test_row_count
    new_accuracies = 100 * rng.binomial(new_row_count, 0.5, model_counts[-1]) / new_row_count
    return {
        "test_row_count": test_row_count,
        "new_row_count": new_row_count,
        "model_counts": model_counts,
        "test_accuracies": test_accuracies,
        "best_indices": [test_accuracies[:count].argmax() for count in model_counts],
        "new_accuracies": new_accuracies,
    }


def simulate_resampling() -> list[dict[str, Any]]:
    """For each sample size, fit an underfitting and an overfitting degree to several samples."""
    return [_resample_and_fit(sample_size) for sample_size in (10, 30, 100)]


def compute_cross_validation_examples() -> list[dict[str, Any]]:
    """Cross-validate on the ten students, with 5 folds and with leave-one-out."""
    constraints = SplitConstraints(len(HOURS), target=HOURS)
    return [_cross_validate_students(make_folds(constraints, cv)) for cv in (5, "loo")]


def _resample_and_fit(sample_size: int) -> dict[str, Any]:
    hours = generate_hours(sample_size)
    scores = generate_scores(sample_size, _RESAMPLE_COUNT)
    all_curves = predict_curves(hours, scores, NO_PENALTY, HOURS_GRID)
    curves = all_curves[:, 0, [_UNDERFIT_DEGREE, _OVERFIT_DEGREE]]
    probed = curves[..., np.searchsorted(HOURS_GRID, _RESAMPLING_PROBE_HOURS)]
    squared_bias, unit_variance = compute_bias_and_variance(hours, NO_PENALTY)
    return {
        "sample_size": sample_size,
        "probe_hours": _RESAMPLING_PROBE_HOURS,
        "samples": [
            {"points": _build_points(hours, y), "curves": sample_curves.round(2)}
            for y, sample_curves in zip(scores, curves, strict=True)
        ],
        # Row i is the range of the probed predictions over the first i + 1 samples.
        "prediction_ranges": np.maximum.accumulate(probed) - np.minimum.accumulate(probed),
        "decomposition": decompose_error(squared_bias, unit_variance, NOISE_SD)[0],
    }


def _cross_validate_students(folds: Folds) -> dict[str, Any]:
    errors_by_degree = compute_out_of_fold_errors(HOURS, SCORES[None], NO_PENALTY, folds)[0, 0]
    mse_by_degree = errors_by_degree.mean(axis=1)
    squared_errors = errors_by_degree[_CROSS_VALIDATION_DEGREE]
    curves = []
    fold_mse = []
    for train_indices, validation_indices in folds:
        targets = SCORES[None, train_indices]
        fold_curves = predict_curves(HOURS[train_indices], targets, NO_PENALTY, HOURS_GRID)
        curves.append(fold_curves[0, 0, _CROSS_VALIDATION_DEGREE])
        fold_mse.append(squared_errors[validation_indices].mean())
    return {
        "fold_count": len(folds),
        "fold_labels": folds.labels[0],
        "curves": curves,
        "fold_mse": fold_mse,
        "mean_mse": squared_errors.mean(),
        "mse_by_degree": mse_by_degree,
        "best_degree": find_best_index(mse_by_degree),
    }


def _fit_and_validate(penalties: FloatArray, selector: tuple[Any, ...]) -> dict[str, Any]:
    """Fit the ten students. `selector` indexes (sample, penalty, degree) and leaves one axis."""
    fits = fit_curves(HOURS, SCORES[None], penalties, HOURS_GRID)
    curves = fits.predictions[selector]
    validation_hours, validation_scores = _generate_validation_set()
    training_pred = curves[:, np.searchsorted(HOURS_GRID, HOURS)]
    validation_pred = curves[:, np.searchsorted(HOURS_GRID, validation_hours)]
    validation_mse = compute_squared_errors(validation_pred, validation_scores).mean(axis=1)
    return {
        "curves": curves,
        "coefficients": fits.coefficients[selector],
        "squared_errors": compute_squared_errors(training_pred, SCORES),
        "training_mse": fits.training_mse[selector],
        "validation_mse": validation_mse,
        "best_index": find_best_index(validation_mse),
    }


def _generate_validation_set() -> tuple[FloatArray, FloatArray]:
    (scores,) = generate_scores(_VALIDATION_ROW_COUNT, sample_count=1)
    return generate_hours(_VALIDATION_ROW_COUNT), scores


def _build_points(hours: FloatArray, scores: FloatArray) -> list[dict[str, float]]:
    grid_indices = np.searchsorted(HOURS_GRID, hours)
    return [
        {"x": x, "y": y, "grid_index": grid_index}
        for x, y, grid_index in zip(hours, scores, grid_indices, strict=True)
    ]
