"""`select --features`: its estimate on pure noise, and its results on public tables.

Usage: python benchmarks/feature_search.py noise [TABLES] | public
"""

import sys
from collections.abc import Iterator
from time import process_time

import numpy as np
from harness import PUBLIC_DATA, print_table

import unseen
from unseen.data import read_table
from unseen.messages.formatting import format_model_name
from unseen.messages.rendering import format_number

DEVELOPMENT_ROWS = 60
FRESH_ROWS = 2_000
NOISE_FEATURES = 200


def measure_bias_on_noise(table_count: int) -> list[str]:
    """Compare each estimate with the selected model's true error, measured on fresh rows."""
    estimates = []
    true_errors = []
    empty_count = 0
    for seed in range(table_count):
        shape = (DEVELOPMENT_ROWS + FRESH_ROWS, NOISE_FEATURES + 1)
        values = np.random.default_rng(seed).normal(size=shape)
        development, fresh = np.split(values, [DEVELOPMENT_ROWS])
        study = unseen.select(
            development[:, :-1], development[:, -1], features="forward", metric="mse"
        )
        record = study.to_dict()
        estimates.append(record["estimate"]["value"])
        true_errors.append(np.mean((study.predict(fresh[:, :-1]) - fresh[:, -1]) ** 2))
        if not record["chosen"]["features"]:
            empty_count += 1
    mean_estimate = np.mean(estimates)
    mean_error = np.mean(true_errors)
    standard_error = np.std(np.subtract(estimates, true_errors)) / np.sqrt(table_count)
    return [
        f"{mean_estimate:.3f}",
        f"{mean_error:.3f}",
        f"{mean_estimate / mean_error - 1:+.1%} ± {standard_error / mean_error:.1%}",
        f"{empty_count} of {table_count}",
    ]


def search_public_tables() -> Iterator[list[str]]:
    voice_path = PUBLIC_DATA / "LSVT_voice_rehabilitation.xlsx"
    voice_target = read_table(voice_path).frame.columns[-1]
    options_by_table = {
        "prostate.data": {"target": "lpsa", "drop": ["row_names", "train"]},
        "student-mat.csv": {"target": "G3", "keep": ["G1", "G2"]},
        voice_path.name: {"target": voice_target, "group": np.arange(126) // 9},
    }
    for name, options in options_by_table.items():
        directions = ["forward", "floating"]
        if name != voice_path.name:  # That table has more columns than rows.
            directions.append("backward")
        for direction in directions:
            start_time = process_time()
            record = unseen.select(PUBLIC_DATA / name, features=direction, **options).to_dict()
            seconds = process_time() - start_time
            frequencies = record["feature_frequency"]
            features = record["chosen"]["features"]
            yield [
                name,
                direction,
                format_model_name(record["chosen"]["family"], {}),
                ", ".join(f"{feature} {frequencies[feature]:.0%}" for feature in features),
                format_number(record["estimate"]["value"]),
                format_number(record["baseline"]),
                f"{seconds:.1f}",
            ]


if __name__ == "__main__":
    if sys.argv[1] == "noise":
        header = ["Estimated MSE", "True MSE", "Bias", "No column chosen"]
        print_table(header, [measure_bias_on_noise(int(sys.argv[2]) if len(sys.argv) > 2 else 100)])
    else:
        header = ["Table", "Search", "Model", "Columns", "Estimate", "Baseline", "CPU seconds"]
        print_table(header, search_public_tables())
