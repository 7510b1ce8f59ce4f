"""The accuracy of the diagnosis on simulated problems with a known true function."""

import argparse
from typing import Any, NamedTuple

import numpy as np
from diagnosis_problems import PROBLEMS, Problem
from harness import format_against_target, print_table
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import unseen
from unseen.evaluation.metrics import METRICS, TargetValues

TEST_ROW_COUNT = 2_000


class GroundTruth(NamedTuple):
    verdict: str
    variance: float
    doubled_rows_score: float
    """The median score with twice the rows."""


class RunResult(NamedTuple):
    is_verdict_correct: bool
    variance_ratio: float
    """The estimated variance over the true variance."""
    is_forecast_covering: bool


def run_problem(problem: Problem, seed: int, truth_cache: dict[str, GroundTruth]) -> RunResult:
    X, y, roles = problem.distribution.draw_sample(problem.row_count, np.random.default_rng(seed))
    study = unseen.select(X, y, test_size=0, jobs=1, seed=seed, **roles, **problem.options)
    record = study.to_dict()
    cache_key = repr(record["chosen"]["params"])
    if cache_key not in truth_cache:
        truth_cache[cache_key] = simulate_ground_truth(problem, study.model[1:], record["metric"])
    truth = truth_cache[cache_key]
    diagnosis = record["diagnosis"]
    forecast = diagnosis["twice_the_rows"]
    decomposition = diagnosis["decomposition"]
    return RunResult(
        is_verdict_correct=diagnosis["verdict"] == truth.verdict,
        variance_ratio=decomposition["variance"] / truth.variance if decomposition else np.inf,
        is_forecast_covering=(
            forecast is not None and forecast["low"] <= truth.doubled_rows_score <= forecast["high"]
        ),
    )


def simulate_ground_truth(problem: Problem, model: Any, metric_name: str) -> GroundTruth:
    """Refit `model` on independent samples.

    It is balanced if squared bias plus variance is less than a quarter of its squared error.
    """
    rng = np.random.default_rng(10**6)
    distribution = problem.distribution
    metric = METRICS[metric_name]
    X_test, y_test, _ = distribution.draw_sample(TEST_ROW_COUNT, rng)

    def refit_and_predict(row_count: int) -> np.ndarray:
        X, y, _ = distribution.draw_sample(row_count, rng)
        fitted = clone(model).fit(X, y)
        if distribution.is_classification:
            return fitted.predict_proba(X_test)
        return fitted.predict(X_test)

    doubled_predictions = np.array([refit_and_predict(2 * problem.row_count) for _ in range(15)])
    doubled_losses = metric.compute_loss(
        TargetValues.from_arrays(y_test, None), doubled_predictions
    )
    refit_count = 150 if hasattr(model[-1], "coef_") else 30
    predictions = np.array([refit_and_predict(problem.row_count) for _ in range(refit_count)])
    if distribution.is_classification:
        predictions = predictions[..., 1]
    true_mean = distribution.compute_conditional_mean(X_test)
    variance = predictions.var(axis=0, ddof=1).mean()
    reducible_error = np.mean((predictions - true_mean) ** 2)
    if not np.ptp(true_mean):
        verdict = "no-signal"
    elif reducible_error < np.mean((predictions - y_test) ** 2) / 4:
        verdict = "balanced"
    else:
        verdict = "overfit" if variance > reducible_error / 2 else "underfit"
    return GroundTruth(verdict, variance, metric.convert_to_score(np.median(doubled_losses)))


def run_benchmark(problems: list[Problem], seeds: range) -> None:
    all_results: list[RunResult] = []

    def build_row(problem: Problem) -> list[str]:
        truth_cache: dict[str, GroundTruth] = {}
        results = [run_problem(problem, seed, truth_cache) for seed in seeds]
        all_results.extend(results)
        is_correct, variance_ratios, is_covering = np.array(results).T
        return [
            problem.name,
            str(problem.row_count),
            "/".join(dict.fromkeys(truth.verdict for truth in truth_cache.values())),
            f"{is_correct.mean():.0%}",
            f"{np.median(variance_ratios):.2f}",
            f"{np.median(abs(variance_ratios - 1)):.0%}",
            f"{is_covering.mean():.0%}",
        ]

    header = ["Problem", "Rows", "Verdict", "Correct", "Variance / true", "Error", "Coverage"]
    print_table(header, map(build_row, problems))
    is_correct, variance_ratios, is_covering = np.array(all_results).T
    variance_error = 100 * np.median(abs(variance_ratios - 1))
    print(f"\nCorrect verdicts, %: {format_against_target(100 * is_correct.mean(), 90)}")
    print(f"Median variance error, %: {format_against_target(variance_error, 25, at_most=True)}")
    print(f"Forecast coverage, %: {format_against_target(100 * is_covering.mean(), 85)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_count", nargs="?", type=int, default=20)
    parser.add_argument("first_seed", nargs="?", type=int, default=0)
    parser.add_argument("name_filter", nargs="?", default="", help="a substring of problem names")
    arguments = parser.parse_args()
    problems = [problem for problem in PROBLEMS if arguments.name_filter in problem.name]
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.run_count)
    with threadpool_limits(1):
        run_benchmark(problems, seeds)


if __name__ == "__main__":
    main()
