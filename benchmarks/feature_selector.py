"""`SequentialFeatureSelector` against scikit-learn's and mlxtend's, on one thread each.

Usage: python benchmarks/feature_selector.py [--whole] [CASE ...]

A case is "large" or a key of CASES. The other libraries take minutes for a regression, so unless
--whole is given they are timed and compared on their first step, and scaled by the number of
candidates. That understates the speedup forward, and overstates it backward by about a seventh.
"""

import sys
import tracemalloc
from typing import Any

import numpy as np
from harness import format_against_target, measure_best_time, print_table
from mlxtend import feature_selection as mlxtend
from sklearn import feature_selection as scikit_learn
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from unseen.feature_selection import SequentialFeatureSelector

REGRESSORS = {
    "least-squares": LinearRegression(),
    "ridge": Ridge(),
    "scaled-least-squares": make_pipeline(StandardScaler(), LinearRegression()),
    "scaled-ridge": make_pipeline(StandardScaler(), Ridge()),
}
CASES = {
    f"{name}-{direction}": (model, direction)
    for name, model in REGRESSORS.items()
    for direction in ("forward", "backward")
} | {"logistic": (LogisticRegression(), "forward")}


def compare_selectors(case: str, times_all_steps: bool) -> list[str]:
    model, direction = CASES[case]
    if case == "logistic":
        X, y = make_classification(2_000, 20, n_informative=5, random_state=0)
        step_count = 6
        fold_count = 5
        target_speedup = 25
    else:
        X, y = make_regression(5_000, 60, noise=50, random_state=0)
        step_count = 15
        fold_count = 10
        target_speedup = 1_000
    feature_count = X.shape[1]
    timed_steps = step_count if times_all_steps or case == "logistic" else 1

    def get_subset_size(steps: int) -> int:
        return steps if direction == "forward" else feature_count - steps

    def count_candidates(steps: int) -> int:
        return sum(range(feature_count - steps + 1, feature_count + 1))

    def fit_selector(selector_class: Any, steps: int) -> Any:
        size = get_subset_size(steps)
        selector = selector_class(
            model, n_features_to_select=size, direction=direction, cv=fold_count
        )
        return selector.fit(X, y)

    mlxtend_selector = mlxtend.SequentialFeatureSelector(
        model, get_subset_size(timed_steps), direction == "forward", cv=fold_count
    )
    sklearn_seconds, sklearn_selector = measure_best_time(
        lambda: fit_selector(scikit_learn.SequentialFeatureSelector, timed_steps), max_calls=1
    )
    mlxtend_seconds, _ = measure_best_time(lambda: mlxtend_selector.fit(X, y), max_calls=1)
    seconds, _ = measure_best_time(
        lambda: fit_selector(SequentialFeatureSelector, step_count), seconds=0.5
    )
    support = fit_selector(SequentialFeatureSelector, timed_steps).support_
    scale = count_candidates(step_count) / count_candidates(timed_steps)
    speedup = min(sklearn_seconds, mlxtend_seconds) * scale / seconds
    return [
        case,
        f"{sklearn_seconds * scale:.1f}",
        f"{mlxtend_seconds * scale:.1f}",
        f"{seconds:.4f}",
        format_against_target(speedup, target_speedup),
        "yes" if np.array_equal(support, sklearn_selector.support_) else "NO",
    ]


def measure_large_selection() -> list[str]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100_000, 1_000))
    y = X[:, :40] @ rng.normal(size=40) + rng.normal(size=len(X))
    selector = SequentialFeatureSelector(LinearRegression(), n_features_to_select=50, cv=10)
    gram_seconds, _ = measure_best_time(lambda: X.T @ X, max_calls=1)
    tracemalloc.start()
    seconds, _ = measure_best_time(lambda: selector.fit(X, y), max_calls=1)
    _, peak_bytes = tracemalloc.get_traced_memory()
    return [
        f"{gram_seconds:.2f}",
        f"{seconds:.2f}",
        format_against_target(seconds / gram_seconds, 5, at_most=True),
        format_against_target(1 + peak_bytes / X.nbytes, 2, at_most=True),
    ]


if __name__ == "__main__":
    cases = [argument for argument in sys.argv[1:] if argument != "--whole"] or [*CASES, "large"]
    with threadpool_limits(1):
        if small_cases := [case for case in cases if case != "large"]:
            header = ["Case", "scikit-learn, s", "mlxtend, s", "unseen, s", "Times faster", "Same"]
            rows = (compare_selectors(case, "--whole" in sys.argv) for case in small_cases)
            print_table(header, rows)
        if "large" in cases:
            header = ["X'X, s", "50 steps, s", "Times X'X", "Peak memory / input"]
            print_table(header, [measure_large_selection()])
