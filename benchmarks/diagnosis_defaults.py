"""The verdicts of default runs, in which the best of many candidates could look like signal.

python benchmarks/diagnosis_defaults.py [RUN_COUNT]
"""

import sys
from collections import Counter

import numpy as np
from diagnosis_problems import NOISE, RANDOM_CLASSES, SATURATING, Distribution
from harness import print_table

import unseen

CASES = {
    "noise": (NOISE, 150, "no-signal"),
    "random classes": (RANDOM_CLASSES, 150, "no-signal"),
    "saturating": (SATURATING, 150, "balanced"),
    "weak linear, R² 0.16": (Distribution(5, lambda X: 0.75 * X[:, 0], 1), 190, "balanced"),
}


def run_case(name: str, run_count: int) -> list[str]:
    distribution, row_count, expected_verdict = CASES[name]
    verdict_counts: Counter[str] = Counter()
    for seed in range(run_count):
        X, y, _ = distribution.draw_sample(row_count, np.random.default_rng(seed))
        verdict_counts[unseen.select(X, y, jobs=1).to_dict()["diagnosis"]["verdict"]] += 1
    summary = ", ".join(f"{count} {verdict}" for verdict, count in verdict_counts.most_common())
    return [name, str(row_count), expected_verdict, summary]


if __name__ == "__main__":
    run_count = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    header = ["Problem", "Rows", "Expected", "Verdicts"]
    print_table(header, (run_case(name, run_count) for name in CASES))
