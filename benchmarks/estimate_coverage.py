"""How often `estimate` covers the true error of the final model, by seeded simulation.

Usage: python benchmarks/estimate_coverage.py [--runs 400] [--families linear tree] [--rows 30 60]
                                              [--problems curve groups mixed classes]
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from itertools import product
from unittest.mock import patch

import numpy as np
from harness import format_against_target, print_table
from joblib import Parallel, delayed
from race_tables import generate_table
from sklearn import metrics
from sklearn.tree import DecisionTreeRegressor

import unseen

FAMILIES = {
    "linear": ["baseline", "polynomial", "ridge"],
    "tree": {"tree": (DecisionTreeRegressor(), {"max_leaf_nodes": [2, 3, 4, 6, 10, 20]})},
    "ensembles": ["forest", "boosting"],
    "default": None,
}
PROBLEMS = ("curve", "groups", "mixed", "classes")
NOISE_STD = 5
GROUP_NOISE_STD = 3
GROUP_SIZE = 3
MAX_RELATIVE_WIDTHS = {30: 0.8, 60: 0.6, 150: 0.4}
MAX_EXCESS_MSE = {20: 45, 50: 8, 100: 4}
NEW_HOURS = np.linspace(0.5, 7.5, 1_000)


def compute_true_mean(hours: np.ndarray) -> np.ndarray:
    return 85 - 60 * np.exp(-hours / 2.2)


def simulate_curve_problem(
    row_count: int, is_grouped: bool, seed: int, **options
) -> tuple[dict, float]:
    """Return a study's record, and its model's exact RMSE on new rows."""
    rng = np.random.default_rng([seed, row_count, is_grouped])
    hours = rng.uniform(0.5, 7.5, row_count)
    group = np.arange(row_count) // GROUP_SIZE
    noise = rng.normal(0, NOISE_STD, row_count)
    if is_grouped:
        group_noise = rng.normal(0, GROUP_NOISE_STD, row_count)[group]
        noise = group_noise + noise * np.sqrt(1 - (GROUP_NOISE_STD / NOISE_STD) ** 2)
    group = group if is_grouped else None
    study = unseen.select(hours[:, None], compute_true_mean(hours) + noise, group=group, **options)
    excess = np.mean((study.predict(NEW_HOURS[:, None]) - compute_true_mean(NEW_HOURS)) ** 2)
    return study.to_dict(), np.sqrt(NOISE_STD**2 + excess)


def simulate_mixed_problem(
    row_count: int, class_count: int, seed: int, **options
) -> tuple[dict, float]:
    """Return a study's record, and its model's error on thousands of new rows."""
    X, y, X_test, y_test = generate_table(row_count, 6, class_count, seed)
    study = unseen.select(X, y, test_size=0, **options)
    if class_count:
        return study.to_dict(), metrics.log_loss(y_test, study.predict_proba(X_test))
    return study.to_dict(), metrics.root_mean_squared_error(y_test, study.predict(X_test))


def run_simulation(family: str, problem: str, row_count: int, seed: int) -> tuple[dict, float]:
    options = {"models": FAMILIES[family], "jobs": 1}
    # The diagnosis comes after the estimate and does not affect it, so it is skipped.
    with (
        tempfile.TemporaryDirectory() as home,
        patch("unseen.workflow.selection.diagnose_selected_model"),
    ):
        os.environ["UNSEEN_HOME"] = home
        if problem in ("curve", "groups"):
            return simulate_curve_problem(row_count, problem == "groups", seed, **options)
        class_count = 2 if problem == "classes" else 0
        return simulate_mixed_problem(row_count, class_count, seed, **options)


def run_simulations(
    family: str, problem: str, row_count: int, runs: int
) -> tuple[list[dict], np.ndarray]:
    results = Parallel(-1)(
        delayed(run_simulation)(family, problem, row_count, seed) for seed in range(runs)
    )
    return [record for record, _ in results], np.array([error for _, error in results])


def compute_naive_interval(record: dict) -> np.ndarray:
    """Return the best mean fold score, and that mean minus and plus two standard errors."""
    power = 2 if record["metric"] == "rmse" else 1
    fold_scores = [
        np.array(entry["fold_scores"]) ** power
        for entry in record["leaderboard"]
        if "fold_scores" in entry
    ]
    best = min(fold_scores, key=np.mean)
    half_width = 2 * best.std(ddof=1) / np.sqrt(len(best))
    return np.maximum(best.mean() + np.array([0, -half_width, half_width]), 0) ** (1 / power)


def summarize_intervals(
    intervals: np.ndarray, true_errors: np.ndarray
) -> tuple[float, float, float]:
    """Return the coverage in %, the median width over the true error and the median bias in %."""
    value, low, high = intervals.T
    covered = np.mean((low <= true_errors) & (true_errors <= high))
    return (
        100 * covered,
        np.median((high - low) / true_errors),
        100 * np.median(value / true_errors - 1),
    )


def iter_coverage_rows(arguments: argparse.Namespace) -> Iterator[list[str]]:
    for family, row_count, problem in product(
        arguments.families, arguments.rows, arguments.problems
    ):
        records, errors = run_simulations(family, problem, row_count, arguments.runs)
        intervals = [
            [record["estimate"][key] for key in ("value", "low", "high")] for record in records
        ]
        naive_intervals = np.array([compute_naive_interval(record) for record in records])
        covered, width, bias = summarize_intervals(np.array(intervals), errors)
        has_target = row_count in MAX_RELATIVE_WIDTHS and problem == "curve"
        yield [
            f"{family}, {problem}, {row_count:,} rows",
            format_against_target(covered, 92),
            format_against_target(width, MAX_RELATIVE_WIDTHS[row_count], at_most=True)
            if has_target
            else f"{width:.3g}",
            f"{bias:+.1f} (MISSES 4)" if abs(bias) > 4 else f"{bias:+.1f}",
            "{:.1f}, {:.2f}, {:+.1f}".format(*summarize_intervals(naive_intervals, errors)),
            f"{np.mean([record['chosen']['family'] == 'blend' for record in records]):.0%}",
        ]


def iter_excess_error_rows(runs: int) -> Iterator[list[str]]:
    for row_count, max_excess in MAX_EXCESS_MSE.items():
        excess = run_simulations("linear", "curve", row_count, runs)[1] ** 2 - NOISE_STD**2
        yield [
            str(row_count),
            format_against_target(np.quantile(excess, 0.95), max_excess, at_most=True),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--families", nargs="*", choices=FAMILIES, default=["linear", "tree"])
    parser.add_argument("--problems", nargs="*", choices=PROBLEMS, default=PROBLEMS[:2])
    parser.add_argument("--rows", nargs="*", type=int, default=[30, 60, 150, 1_000])
    arguments = parser.parse_args()
    header = [
        "Cell",
        "Covers, %",
        "Width ÷ error",
        "Median bias, %",
        "Naive interval: the same three",
    ]
    print_table([*header, "Blends"], iter_coverage_rows(arguments))
    if "linear" in arguments.families:
        print()
        print_table(["Rows", "95th-percentile excess MSE"], iter_excess_error_rows(arguments.runs))


if __name__ == "__main__":
    main()
