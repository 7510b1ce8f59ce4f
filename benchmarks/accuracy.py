"""Held-out error and CPU time of a default run, relative to the peers' on the same splits.

Usage: python benchmarks/accuracy.py SPLITS_DIRECTORY [TABLE ...]
Missing splits are written first. Run accuracy_peers.py on each split to get the ratios.
"""

import json
import os
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import polars as pl
from accuracy_tables import TABLES, BenchmarkTable, write_split
from harness import print_table
from sklearn.metrics import log_loss, root_mean_squared_error

import unseen

PEERS = ("autogluon", "catboost", "skrub")


def measure_table(table: BenchmarkTable, split_directory: Path) -> dict:
    """Select and refit on the training rows, and score the held-out rows."""
    target = json.loads((split_directory / "table.json").read_text())["target"]
    train = pl.read_parquet(split_directory / "train.parquet")
    test = pl.read_parquet(split_directory / "test.parquet")
    task = "classification" if table.is_classification else "regression"
    metric = "log_loss" if table.is_classification else "rmse"
    start_seconds = time.process_time()
    study = unseen.select(
        train, target=target, task=task, metric=metric, time=table.time_column, jobs=1
    )
    study.test()
    study.finalize()
    cpu_seconds = time.process_time() - start_seconds
    if table.is_classification:
        probabilities = study.predict_proba(test.drop(target))
        error = log_loss(test[target], probabilities, labels=np.unique(train[target]))
    else:
        error = root_mean_squared_error(test[target], study.predict(test.drop(target)))
    family = study.to_dict()["chosen"]["family"]
    return {"error": float(error), "cpu_seconds": cpu_seconds, "family": family}


def compute_ratios(result: dict, split_directory: Path) -> dict[str, float]:
    """Return the error relative to each peer that has run, and the CPU time to AutoGluon's."""
    ratios = {}
    for peer in PEERS:
        if (path := split_directory / f"{peer}.json").exists():
            peer_result = json.loads(path.read_text())
            ratios[peer] = result["error"] / peer_result["error"]
            if peer == "autogluon":
                ratios["cpu"] = result["cpu_seconds"] / peer_result["cpu_seconds"]
    return ratios


def format_mean_ratios(ratios: list[dict[str, float]]) -> list[str]:
    """Return the geometric mean of each ratio, over the tables that have it."""
    columns = ([each[key] for each in ratios if key in each] for key in (*PEERS, "cpu"))
    return [f"{geometric_mean(values):.3f}" if values else "" for values in columns]


def generate_rows(tables: list[BenchmarkTable], splits_directory: Path) -> Iterator[list[str]]:
    """Yield a row for each table, and then the means, with the reserved tables apart."""
    ratios_by_subset = defaultdict(list)
    for table in tables:
        split_directory = splits_directory / table.name
        if not split_directory.exists():
            write_split(table, split_directory)
        with tempfile.TemporaryDirectory() as home_directory:
            os.environ["UNSEEN_HOME"] = home_directory
            result = measure_table(table, split_directory)
        ratios = compute_ratios(result, split_directory)
        subset = "plain" if table.category == "plain" else "not plain"
        subset += ", reserved" if table.is_reserved else ""
        ratios_by_subset[subset].append(ratios)
        error = f"{result['error']:.4g}"
        yield [table.name, subset, result["family"], error, *format_mean_ratios([ratios])]
    for subset, subset_ratios in ratios_by_subset.items():
        yield ["Geometric mean", subset, "", "", *format_mean_ratios(subset_ratios)]


def main() -> None:
    splits_directory, *names = sys.argv[1:]
    tables = [table for table in TABLES if not names or table.name in names]
    header = ["Table", "Subset", "Model", "Error", *PEERS, "CPU / autogluon"]
    print_table(header, generate_rows(tables, Path(splits_directory)))


if __name__ == "__main__":
    main()
