"""Simulations of five leaks. Each gives the leaky, the leak-free and the true error."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from unseen._typing import BoolArray, FloatArray
from unseen.lesson.simulation.fits import predict_curves
from unseen.lesson.simulation.students import (
    HOURS_GRID,
    NOISE_SD,
    compute_true_scores,
    generate_hours,
)

REPEAT_COUNT = 400
_TUNING_TEST_ROW_COUNT = 6


class LeakageErrors(NamedTuple):
    """Mean squared errors, averaged over the repeats."""

    leaky_mse: float
    leak_free_mse: float
    true_mse: float
    """On rows from outside the table."""


class SimulatedTables(NamedTuple):
    """`X` has shape (n_repeats, n_rows, n_columns), and `y` has shape (n_repeats, n_rows)."""

    X: FloatArray
    y: FloatArray

    def take_rows(self, rows: BoolArray | slice) -> SimulatedTables:
        return SimulatedTables(self.X[:, rows], self.y[:, rows])


def simulate_leaks() -> dict[str, Any]:
    """Return the errors of the five leaks, in the order in which the lesson lists them."""
    simulations = [
        _simulate_scaling_leak,
        _simulate_duplicate_leak,
        _simulate_tuning_leak,
        _simulate_temporal_leak,
        _simulate_group_leak,
    ]
    errors = [simulate(np.random.default_rng(0))._asdict() for simulate in simulations]
    return {"repeat_count": REPEAT_COUNT, "errors": errors}


def _simulate_scaling_leak(rng: Generator) -> LeakageErrors:
    table = _generate_students(rng, 40)
    new_rows = _generate_students(rng, 40)
    train = table.take_rows(np.s_[:30])
    test = table.take_rows(np.s_[30:])

    def compute_scaled_mse(evaluated: SimulatedTables, scaler_rows: SimulatedTables) -> float:
        scale = scaler_rows.X.std(axis=1, keepdims=True)
        return _compute_nearest_neighbor_mse(
            SimulatedTables(train.X / scale, train.y),
            SimulatedTables(evaluated.X / scale, evaluated.y),
        )

    return LeakageErrors(
        leaky_mse=compute_scaled_mse(test, scaler_rows=table),
        leak_free_mse=compute_scaled_mse(test, scaler_rows=train),
        true_mse=compute_scaled_mse(new_rows, scaler_rows=train),
    )


def _simulate_duplicate_leak(rng: Generator) -> LeakageErrors:
    unique_rows = _generate_students(rng, 24)
    table = SimulatedTables(unique_rows.X.repeat(2, axis=1), unique_rows.y.repeat(2, axis=1))
    return _compare_row_and_group_splits(table, group_size=2, new_rows=_generate_students(rng, 40))


def _simulate_tuning_leak(rng: Generator) -> LeakageErrors:
    """Fit 30 polynomials to ten students, and select the best on a small test set."""
    hours = generate_hours(10)
    penalties = np.array([0, 0.01, 1])
    scores = compute_true_scores(hours) + rng.normal(0, NOISE_SD, (REPEAT_COUNT, len(hours)))
    curves = predict_curves(hours, scores, penalties, HOURS_GRID)
    # Shape (n_repeats, n_models, n_grid_points).
    deviations = curves.reshape(REPEAT_COUNT, -1, len(HOURS_GRID)) - compute_true_scores(HOURS_GRID)

    def compute_mse_on_new_test_set() -> FloatArray:
        grid_indices = rng.integers(len(HOURS_GRID), size=(REPEAT_COUNT, 1, _TUNING_TEST_ROW_COUNT))
        noise = rng.normal(0, NOISE_SD, grid_indices.shape)
        residuals = np.take_along_axis(deviations, grid_indices, axis=2) - noise
        return (residuals**2).mean(axis=2)

    selection_mse = compute_mse_on_new_test_set()
    independent_mse = compute_mse_on_new_test_set()
    true_mse = (deviations**2).mean(axis=2) + NOISE_SD**2
    selected_models = (np.arange(REPEAT_COUNT), selection_mse.argmin(axis=1))
    return LeakageErrors(
        leaky_mse=float(selection_mse[selected_models].mean()),
        leak_free_mse=float(independent_mse[selected_models].mean()),
        true_mse=float(true_mse[selected_models].mean()),
    )


def _simulate_temporal_leak(rng: Generator) -> LeakageErrors:
    """One student's weekly score is a random walk. The table has 40 weeks, and 10 more follow."""
    weeks = np.broadcast_to(np.arange(50.0)[:, None], (REPEAT_COUNT, 50, 1))
    drift = rng.normal(0, 3, (REPEAT_COUNT, 50)).cumsum(axis=1)
    all_weeks = SimulatedTables(weeks, 70 + drift + rng.normal(0, 2, drift.shape))
    table = all_weeks.take_rows(np.s_[:40])
    return LeakageErrors(
        leaky_mse=_compute_holdout_mse(table, test_mask=np.arange(40) % 4 == 1),
        leak_free_mse=_compute_holdout_mse(table, test_mask=np.arange(40) >= 30),
        true_mse=_compute_nearest_neighbor_mse(table, all_weeks.take_rows(np.s_[40:])),
    )


def _simulate_group_leak(rng: Generator) -> LeakageErrors:
    """Each student takes four exams, and has a random effect that no column records."""
    exam_count = 4

    def generate_exams(student_count: int) -> SimulatedTables:
        exams = _generate_students(rng, exam_count * student_count)
        age_and_height = rng.normal(0, 8, (REPEAT_COUNT, student_count, 2))
        student_effects = rng.normal(0, 12, (REPEAT_COUNT, student_count))
        X = np.dstack([exams.X, age_and_height.repeat(exam_count, axis=1)])
        return SimulatedTables(X, exams.y + student_effects.repeat(exam_count, axis=1))

    table = generate_exams(12)
    return _compare_row_and_group_splits(table, group_size=exam_count, new_rows=generate_exams(10))


def _compare_row_and_group_splits(
    table: SimulatedTables, group_size: int, new_rows: SimulatedTables
) -> LeakageErrors:
    """Hold out every fourth row, which leaks, or every fourth group of consecutive rows."""
    row_indices = np.arange(table.y.shape[1])
    group_test_mask = row_indices // group_size % 4 == 0
    return LeakageErrors(
        leaky_mse=_compute_holdout_mse(table, test_mask=row_indices % 4 == 0),
        leak_free_mse=_compute_holdout_mse(table, test_mask=group_test_mask),
        true_mse=_compute_nearest_neighbor_mse(table.take_rows(~group_test_mask), new_rows),
    )


def _generate_students(rng: Generator, row_count: int) -> SimulatedTables:
    shape = (REPEAT_COUNT, row_count)
    hours = rng.uniform(0.5, 7.5, shape)
    sleep = rng.normal(7, 1, shape)
    scores = compute_true_scores(hours) + 2 * (sleep - 7) + rng.normal(0, NOISE_SD, shape)
    return SimulatedTables(np.dstack([hours, sleep]), scores)


def _compute_holdout_mse(table: SimulatedTables, test_mask: BoolArray) -> float:
    return _compute_nearest_neighbor_mse(table.take_rows(~test_mask), table.take_rows(test_mask))


def _compute_nearest_neighbor_mse(train: SimulatedTables, test: SimulatedTables) -> float:
    """Return the test MSE of 1-nearest-neighbor regression."""
    # Squared distances, less the test row's squared norm, which does not affect the argmin.
    distances = (train.X**2).sum(axis=2)[:, None] - 2 * test.X @ train.X.mT
    y_pred = np.take_along_axis(train.y, distances.argmin(axis=2), axis=1)
    return float(((y_pred - test.y) ** 2).mean())
