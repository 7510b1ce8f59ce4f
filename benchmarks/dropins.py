"""Time the drop-ins against scikit-learn and the fastest alternative, on one thread each.

Usage: python benchmarks/dropins.py [--scale 0.1 1 10] [--only WORD ...] [--time-limit SECONDS]

A star marks a time that is extrapolated from part of the work, which would exceed the time limit.
"""

import argparse
import tracemalloc
import warnings
from functools import partial

import numpy as np
from dropins_workloads import TALL_RIDGE, WORKLOADS, Workload
from harness import format_against_target, measure_best_time, print_table
from sklearn import model_selection as sklearn_ms
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from unseen import model_selection as unseen_ms

HEADER = [
    "Workload",
    "Rows",
    "Seconds",
    "Against scikit-learn",
    "Against the alternative",
    "Agreement",
    "In X'X",
    "Route",
]


def format_speedup(speedup: float, target: float | None, scale: float, is_partial: bool) -> str:
    """Targets apply at the standard size. At any other, a drop-in only must not be slower."""
    if scale == 1 and target:
        text = format_against_target(speedup, target)
    else:
        text = f"{speedup:,.0f}" if speedup >= 100 else f"{speedup:.3g}"
    return f"{text}*" if is_partial else text


def measure_workload(workload: Workload, scale: float, time_limit: float) -> list[str]:
    """Return one row of the table."""
    workload = workload.with_scale(scale)
    X, y = workload.make_data()
    seconds, scores = measure_best_time(
        lambda: workload.compute_scores(unseen_ms, X, y), time_limit / 2
    )
    route = unseen_ms.last_route()

    reference = workload.time_sklearn(X, y, scores, time_limit)
    sklearn_speedup = format_speedup(
        reference.seconds / seconds, workload.target_speedup, scale, reference.is_partial
    )
    if reference.seconds < seconds:
        sklearn_speedup += " SLOWER"
    alternative_speedup = ""
    if alternative := workload.alternative:
        partial_seconds, _ = measure_best_time(partial(alternative.run, X, y), time_limit / 2)
        speedup = partial_seconds / alternative.work_fraction / seconds
        text = format_speedup(
            speedup, alternative.target_speedup, scale, alternative.work_fraction < 1
        )
        alternative_speedup = f"{text}, {alternative.name}"
    gram_seconds, _ = measure_best_time(lambda: X.T @ X if len(X) > X.shape[1] else X @ X.T, 0.2)
    return [
        workload.name,
        f"{len(X):,}",
        f"{seconds:.3g}",
        sklearn_speedup,
        alternative_speedup,
        f"{reference.score_difference:.0e}",
        f"{seconds / gram_seconds:,.1f}",
        route.name,
    ]


def measure_peak_memory() -> str:
    """Return the peak memory of tall ridge, its input included, as a multiple of the input."""
    X, y = TALL_RIDGE.make_data()
    tracemalloc.start()
    TALL_RIDGE.compute_scores(unseen_ms, X, y)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return format_against_target(1 + peak_bytes / X.nbytes, 2, at_most=True)


def measure_fallback_overhead() -> str:
    """Return the time of a very small search that falls back, as a multiple of scikit-learn's."""
    X, y = load_iris(return_X_y=True)

    def measure_seconds(module) -> float:
        search = module.GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 2, 3]})
        return measure_best_time(partial(search.fit, X, y), 0)[0]

    timings = [(measure_seconds(unseen_ms), measure_seconds(sklearn_ms)) for _ in range(30)]
    unseen_seconds, sklearn_seconds = np.min(timings, axis=0)
    return format_against_target(unseen_seconds / sklearn_seconds, 1.05, at_most=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, nargs="+", default=[1, 0.1, 10])
    parser.add_argument("--only", nargs="+", default=[""])
    parser.add_argument("--time-limit", type=float, default=3)
    options = parser.parse_args()
    workloads = [
        workload
        for workload in WORKLOADS
        if any(word in workload.name.lower() for word in options.only)
    ]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        for scale in options.scale:
            print_table(
                HEADER, (measure_workload(each, scale, options.time_limit) for each in workloads)
            )
            print()
        if TALL_RIDGE in workloads:
            print(f"Peak memory of tall ridge, relative to its input: {measure_peak_memory()}")
            print(f"Time of a fallback, relative to scikit-learn: {measure_fallback_overhead()}")
