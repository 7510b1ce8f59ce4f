"""Ridge at degrees 1-4 with 20 penalties and 10 folds, against GridSearchCV, on one thread each.

Usage: python benchmarks/polynomial_ridge.py [ROWS]
"""

import sys

import numpy as np
import polars as pl
from harness import format_against_target, measure_best_time, print_table
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from threadpoolctl import threadpool_limits

from unseen import select
from unseen.data.splitting import SplitConstraints, make_folds
from unseen.estimators import Columns
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.executor import Executor
from unseen.evaluation.metrics import METRICS
from unseen.search.families import FAMILIES, SearchContext

DEGREES = [1, 2, 3, 4]
ALPHA_COUNT = 20


def main(row_count: int) -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 6))
    y = X[:, 0] * X[:, 1] + np.sin(X[:, 2]) + rng.normal(size=row_count)

    frame = pl.DataFrame(X)
    dataset = Dataset(frame, Columns(dict.fromkeys(frame.columns, "number")), y, None, None)
    context = SearchContext(dataset, METRICS["mse"], DEGREES)
    family = FAMILIES["ridge"]
    candidates = family.generate_candidates(context)
    folds = make_folds(SplitConstraints(row_count, y), 10, repeats=None, seed=0)

    def compute_validation_errors() -> np.ndarray:
        cross_validate = family.get_cross_validator(context)
        predictions = cross_validate(candidates, dataset, folds, Executor(n_jobs=1)).validation
        y_true = y[np.concatenate([fold.validation_indices for fold in folds])]
        return ((predictions - y_true) ** 2).mean(axis=1)

    def run_select() -> None:
        select(X, y, models=["ridge"], degrees=DEGREES, cv=10, test_size=0, jobs=1)

    steps = [
        ("center", StandardScaler()),
        ("expand", PolynomialFeatures(include_bias=False)),
        ("scale", StandardScaler()),
        ("ridge", Ridge()),
    ]
    alphas = [candidate.params["alpha"] for candidate in candidates[:ALPHA_COUNT]]
    grid_search = GridSearchCV(
        Pipeline(steps),
        {"expand__degree": DEGREES, "ridge__alpha": alphas},
        cv=list(folds),
        scoring="neg_mean_squared_error",
        refit=False,
    )

    sklearn_seconds, _ = measure_best_time(lambda: grid_search.fit(X, y))
    validation_seconds, errors = measure_best_time(compute_validation_errors)
    select_seconds, _ = measure_best_time(run_select)
    validation_speedup = format_against_target(sklearn_seconds / validation_seconds, 150)
    select_speedup = f"{sklearn_seconds / select_seconds:.0f}"
    print_table(
        [f"{row_count:,} × 6", "Seconds", "Times faster"],
        [
            ["`GridSearchCV`", f"{sklearn_seconds:.1f}", ""],
            ["Cross-validation alone", f"{validation_seconds:.3f}", validation_speedup],
            ["All of `unseen.select`, with the refit", f"{select_seconds:.3f}", select_speedup],
        ],
    )
    difference = np.abs(errors / -grid_search.cv_results_["mean_test_score"] - 1).max()
    print(f"\nLargest relative difference between the scores: {difference:.0e}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 5_000)
