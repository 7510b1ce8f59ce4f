"""The time that the diagnosis adds to a run, and the size of the report.

python benchmarks/diagnosis_cost.py [SUBSTRING of the names of the cases to run]
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any
from unittest.mock import patch

import numpy as np
from harness import format_against_target, print_table

import unseen
from unseen.workflow import selection
from unseen.workflow.diagnosis import diagnose_selected_model

MIN_TOTAL_SECONDS = 1.5


@dataclass(frozen=True)
class Case:
    row_count: int
    true_function: Callable[[np.ndarray], np.ndarray]
    is_classification: bool = False
    options: dict[str, Any] = field(default_factory=dict)


def evaluate_smooth(X: np.ndarray) -> np.ndarray:
    return X[:, 0] * X[:, 1] + np.sin(X[:, 2])


def evaluate_steps(X: np.ndarray) -> np.ndarray:
    return 2 * (np.sin(3 * X[:, 0]) > 0) + 2 * (X[:, 1] > 0) * (X[:, 2] > 0.5)


RIDGE_OPTIONS = {"models": ["ridge"], "degrees": [1, 2, 3, 4], "test_size": 0}
CASES = {
    "default, 400 rows, smooth": Case(400, evaluate_smooth),
    "default, 400 rows, steps": Case(400, evaluate_steps),
    "default, 400 rows, classes": Case(400, evaluate_smooth, is_classification=True),
    "default, 400 rows, time": Case(400, evaluate_steps, options={"time": np.arange(400)}),
    "default, 5,000 rows, smooth": Case(5_000, evaluate_smooth),
    "default, 5,000 rows, steps": Case(5_000, evaluate_steps),
    "default, 5,000 rows, classes": Case(5_000, evaluate_steps, is_classification=True),
    "ridge only, 5,000 rows": Case(5_000, evaluate_smooth, options=RIDGE_OPTIONS),
    "default, a million rows": Case(1_000_000, evaluate_steps),
}


def measure_case(name: str) -> list[str]:
    case = CASES[name]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(case.row_count, 6))
    y = case.true_function(X) + rng.normal(size=case.row_count)
    if case.is_classification:
        y = y > np.median(y)
    diagnosis_times: list[float] = []
    total_times: list[float] = []

    def diagnose_with_timing(*args: Any, **kwargs: Any) -> Any:
        start = perf_counter()
        diagnosis = diagnose_selected_model(*args, **kwargs)
        diagnosis_times.append(perf_counter() - start)
        return diagnosis

    with (
        patch.object(selection, "diagnose_selected_model", diagnose_with_timing),
        TemporaryDirectory() as home_directory,
    ):
        os.environ["UNSEEN_HOME"] = home_directory
        while sum(total_times) < MIN_TOTAL_SECONDS:
            start = perf_counter()
            study = unseen.select(X, y, **case.options)
            total_times.append(perf_counter() - start)
        report_bytes = study.report(Path(home_directory, "report.html")).stat().st_size
    diagnosis_seconds = min(diagnosis_times)
    other_seconds = min(np.subtract(total_times, diagnosis_times))
    overhead = 100 * diagnosis_seconds / other_seconds
    is_default_search = "models" not in case.options
    return [
        name,
        study.to_dict()["chosen"]["family"],
        f"{other_seconds:.2f}",
        f"{diagnosis_seconds:.3f}",
        format_against_target(overhead, 25, at_most=True)
        if is_default_search
        else f"{overhead:.0f}",
        format_against_target(report_bytes / 1e6, 6, at_most=True),
    ]


if __name__ == "__main__":
    name_filter = sys.argv[1] if len(sys.argv) > 1 else ""
    header = ["Case, 6 columns", "Selected", "Other, s", "Diagnosis, s", "Added, %", "Report, MB"]
    print_table(header, (measure_case(name) for name in CASES if name_filter in name))
