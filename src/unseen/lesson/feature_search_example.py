"""A simulated table of students with several columns, and a forward search over them."""

from typing import Any

import numpy as np

from unseen._typing import FloatArray
from unseen.data.splitting import SplitConstraints, make_folds
from unseen.lesson.simulation.fits import NO_PENALTY
from unseen.lesson.simulation.students import NOISE_SD, compute_true_scores
from unseen.solvers.least_squares.cross_validation import cross_validate_polynomials
from unseen.solvers.least_squares.polynomial import EncodedRows

_SEARCH_ROW_COUNT = 60
_DOWNLOAD_ROW_COUNT = 300


def generate_student_table(row_count: int) -> dict[str, FloatArray]:
    """Return columns by name. Only hours, sleep and attendance affect the score."""
    rng = np.random.default_rng(1)
    columns: dict[str, np.ndarray] = {
        "hours": rng.uniform(0.5, 7.5, row_count).round(1),
        "sleep": rng.normal(7, 1.2, row_count).round(1),
        "attendance": rng.integers(50, 101, row_count),
        "shoe_size": rng.integers(36, 47, row_count),
        "birth_month": rng.integers(1, 13, row_count),
        "desk_row": rng.integers(1, 9, row_count),
    }
    sleep_effect = 4 * (columns["sleep"] - 8)
    attendance_effect = (columns["attendance"] - 90) / 3
    true_scores = compute_true_scores(columns["hours"]) + sleep_effect + attendance_effect
    scores = true_scores + rng.normal(0, NOISE_SD, row_count)
    return columns | {"score": scores.round(1)}


def generate_student_csv() -> str:
    """Return the table that the lesson offers for download."""
    table = generate_student_table(_DOWNLOAD_ROW_COUNT)
    rows = [list(table), *zip(*table.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def run_forward_search() -> dict[str, Any]:
    """Return each round's validation MSE for each candidate column. The last round adds none."""
    columns = generate_student_table(_SEARCH_ROW_COUNT)
    y = columns.pop("score")
    folds = make_folds(SplitConstraints(len(y)), 5)

    def compute_validation_mse(names: list[str]) -> float:
        # Without features the model has degree 0, which ignores X.
        degree = 1 if names else 0
        X = np.column_stack([columns[name] for name in names or columns]).astype(np.float64)
        rows = EncodedRows(X, y, None, np.zeros(X.shape[1], dtype=np.intp))
        predictions = cross_validate_polynomials(rows, folds, {degree: NO_PENALTY}).values[degree]
        residuals = [
            predictions[index][0] - y[fold.validation_indices] for index, fold in enumerate(folds)
        ]
        return float(np.mean(np.concatenate(residuals) ** 2))

    selected_columns: list[str] = []
    current_mse = compute_validation_mse(selected_columns)
    rounds = []
    while len(selected_columns) < len(columns):
        candidate_mse = {
            name: compute_validation_mse([*selected_columns, name])
            for name in columns
            if name not in selected_columns
        }
        best_column = min(candidate_mse, key=candidate_mse.__getitem__)
        is_improvement = candidate_mse[best_column] < current_mse
        rounds.append(
            {
                "selected_columns": selected_columns,
                "previous_mse": current_mse,
                "candidate_mse": candidate_mse,
                "best_column": best_column,
                "is_improvement": is_improvement,
            }
        )
        if not is_improvement:
            break
        selected_columns = [*selected_columns, best_column]
        current_mse = candidate_mse[best_column]
    return {"row_count": len(y), "columns": list(columns), "rounds": rounds}
