"""How often the test's 95% interval contains the true score of the tested model.

    python benchmarks/held_out_coverage.py [rows] [groups] [time] [--runs N]

Each scenario fixes a model, so its true score is known from a very large sample. The naive
interval is shown for comparison: the mean of five fold scores, plus or minus two standard errors.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from harness import print_table
from scipy.signal import lfilter
from scipy.special import expit

from unseen.data.splitting import SplitConstraints, assign_independent_blocks
from unseen.evaluation.holdout_intervals import compute_holdout_interval
from unseen.evaluation.metrics import METRICS, TargetValues

TRUTH_ROWS = 1_000_000
BURN_IN_STEPS = 200

type Sampler = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray, SplitConstraints]]
"""Draws a standard normal signal and noise, with the constraints that describe their dependence."""


def draw_independent(rng, row_count):
    return rng.normal(size=row_count), rng.normal(size=row_count), SplitConstraints(row_count)


def draw_grouped(rng, group_count):
    """Draw groups of 2 to 14 rows, which share half the variance of both signal and noise."""
    groups = np.repeat(np.arange(group_count), rng.integers(2, 15, group_count))
    group_effects = rng.normal(size=(2, group_count))[:, groups]
    row_effects = rng.normal(size=(2, len(groups)))
    signal, noise = (group_effects + row_effects) / np.sqrt(2)
    return signal, noise, SplitConstraints(len(groups), groups=groups)


def draw_autocorrelated(rng, row_count, correlation):
    innovations = rng.normal(size=(2, row_count + BURN_IN_STEPS)) * np.sqrt(1 - correlation**2)
    signal, noise = lfilter([1], [1, -correlation], innovations)[:, BURN_IN_STEPS:]
    return signal, noise, SplitConstraints(row_count, timestamps=np.arange(row_count, dtype=float))


def make_regression_outcome(rng, signal, noise, degrees_of_freedom=None):
    if degrees_of_freedom:
        noise = noise / np.sqrt(rng.chisquare(degrees_of_freedom, len(noise)) / degrees_of_freedom)
    return 2 * signal + noise, 1.9 * signal + 0.1


def make_binary_outcome(rng, signal, noise, strength, shift):
    """The probabilities are slightly overconfident, as those of fitted models are."""
    margin = strength * signal + shift
    probability = expit(1.9 * margin)
    return (margin + noise > 0).astype(int), np.stack([1 - probability, probability], 1)


REGRESSION_OUTCOMES = {
    "normal noise": make_regression_outcome,
    "t(5) noise": partial(make_regression_outcome, degrees_of_freedom=5),
}
BINARY_OUTCOMES = {
    "even classes": partial(make_binary_outcome, strength=1, shift=0),
    "easy classes": partial(make_binary_outcome, strength=3, shift=0),
    "20% positive": partial(make_binary_outcome, strength=1.2, shift=-1.3),
}
OUTCOMES = REGRESSION_OUTCOMES | BINARY_OUTCOMES


class Scenario(NamedTuple):
    label: str
    sampler: Sampler
    size: int
    target_coverage: int | None


SCENARIOS = {
    "rows": [Scenario(f"{n:,} rows", draw_independent, n, 93) for n in (20, 50, 200, 1000)],
    "groups": [
        Scenario("30 groups", draw_grouped, 30, 92),
        Scenario("10 groups", draw_grouped, 10, None),
    ],
    "time": [
        Scenario(
            f"{row_count:,} rows in time, ρ = {correlation}",
            partial(draw_autocorrelated, correlation=correlation),
            row_count,
            90,
        )
        for row_count, correlation in ((60, 0.5), (200, 0.8), (1000, 0.9), (100, 0.9))
    ],
}


@dataclass(frozen=True)
class CoverageResult:
    coverage: float
    naive_coverage: float
    width: float
    """The median, as a multiple of the range that contains 95% of the scores."""


def draw_sample(rng, metric, outcome, sampler, size):
    signal, noise, constraints = sampler(rng, size)
    y, predictions = OUTCOMES[outcome](rng, signal, noise)
    if metric.prediction_type == "labels":
        predictions = predictions.argmax(axis=1)
    return y, predictions, constraints


def compute_score(metric, y, predictions):
    loss = metric.compute_loss(TargetValues.from_arrays(y, None, 1), predictions[None])[0]
    return float(metric.convert_to_score(loss))


@cache
def compute_true_score(metric, outcome):
    """Every sampler has the same marginal distribution, so independent rows serve for all."""
    rng = np.random.default_rng(1)
    y, predictions, _ = draw_sample(rng, metric, outcome, draw_independent, TRUTH_ROWS)
    return compute_score(metric, y, predictions)


def is_covered_by_naive_interval(rng, metric, y, predictions, true_score) -> bool:
    folds = np.array_split(rng.permutation(len(y)), 5)
    scores = np.array([compute_score(metric, y[rows], predictions[rows]) for rows in folds])
    scores = scores[np.isfinite(scores)]
    if not len(scores):
        return False
    return abs(scores.mean() - true_score) <= 2 * scores.std() / len(scores) ** 0.5


def simulate_coverage(
    metric_name: str, outcome: str, sampler: Sampler, size: int, runs: int
) -> CoverageResult:
    metric = METRICS[metric_name]
    rng = np.random.default_rng(0)
    true_score = compute_true_score(metric, outcome)
    intervals = []
    naive_hits = []
    while len(intervals) < runs:
        y, predictions, constraints = draw_sample(rng, metric, outcome, sampler, size)
        if np.ptp(y) == 0:
            continue
        block_ids = assign_independent_blocks(constraints)
        target = TargetValues.from_arrays(y, None, 1)
        in_time = constraints.split_type == "time"
        intervals.append(compute_holdout_interval(metric, target, predictions, block_ids, in_time))
        naive_hits.append(is_covered_by_naive_interval(rng, metric, y, predictions, true_score))
    scores, lows, highs = np.array(intervals).T
    return CoverageResult(
        coverage=100 * np.mean((lows <= true_score) & (true_score <= highs)),
        naive_coverage=100 * np.mean(naive_hits),
        width=np.median(highs - lows) / np.ptp(np.quantile(scores, [0.025, 0.975])),
    )


def format_cell(metric_name: str, outcome: str, scenario: Scenario, runs: int) -> str:
    result = simulate_coverage(metric_name, outcome, scenario.sampler, scenario.size, runs)
    target = scenario.target_coverage
    if target and outcome == "t(5) noise" and metric_name == "rmse":
        target = min(target, 90)
    flag = " MISSES" if target and result.coverage < target else ""
    return f"{result.coverage:.1f}{flag} ({result.naive_coverage:.0f}) ×{result.width:.1f}"


def iter_table_rows(scenarios: list[Scenario], runs: int) -> Iterator[list[str]]:
    for name, metric in METRICS.items():
        if name == "mse":  # Its interval is the square of RMSE's.
            continue
        for outcome in REGRESSION_OUTCOMES if metric.task == "regression" else BINARY_OUTCOMES:
            cells = [format_cell(name, outcome, scenario, runs) for scenario in scenarios]
            yield [metric.display_name, outcome, *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--runs", type=int, default=1000)
    arguments = parser.parse_args()
    print("Each cell: coverage in % (the naive interval's coverage) ×width\n")
    for part in arguments.parts:
        header = ["Metric", "Outcome", *(scenario.label for scenario in SCENARIOS[part])]
        print_table(header, iter_table_rows(SCENARIOS[part], arguments.runs))
        print()


if __name__ == "__main__":
    main()
