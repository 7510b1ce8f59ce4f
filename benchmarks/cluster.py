"""The speed-up of a compute-bound search on workers, and the cost of one streamed partition.

    python benchmarks/cluster.py [search] [partitions]

The scheduler and the one-thread workers are started here, on 127.0.0.1.
"""

import os
import pickle
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean
from time import perf_counter, process_time
from unittest.mock import patch

import numpy as np
from harness import format_against_target, print_table
from sklearn.ensemble import GradientBoostingRegressor
from streaming import ridge, write_table

import unseen
from unseen.evaluation.cluster import Cluster

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from loopback_cluster import start_loopback_cluster


def measure_search_speedup() -> None:
    X = np.random.default_rng(0).normal(size=(1_500, 10))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 9]
    grid = {"learning_rate": [0.05, 0.1, 0.2, 0.4], "max_depth": [3, 4]}
    models = {"trees": (GradientBoostingRegressor(), grid)}
    rows = []
    leaderboards = []
    for workers in (1, 2):
        with start_loopback_cluster(workers) as client:
            options = {"jobs": 1, "scheduler": client}
            unseen.select(X[:200, :9], y[:200], models="knn", **options)  # Warms up the imports.
            initial_worker_cpu = client.run(process_time)
            initial_client_cpu = process_time()
            start_time = perf_counter()
            study = unseen.select(X[:, :9], y, models=models, **options)
            seconds = perf_counter() - start_time
            client_cpu = process_time() - initial_client_cpu
            max_worker_cpu = max(
                now - initial_worker_cpu[name] for name, now in client.run(process_time).items()
            )
            rows.append(
                [workers, round(seconds, 1), round(max_worker_cpu, 1), round(client_cpu, 1)]
            )
            leaderboards.append(study.to_dict()["leaderboard"])
    assert leaderboards[0] == leaderboards[1]
    print_table(["Workers", "Seconds", "CPU of the busiest", "CPU of client and scheduler"], rows)
    print(
        f"\nTwo workers are {format_against_target(rows[0][1] / rows[1][1], 1.6)} times as fast.\n"
    )


def measure_partition_costs(row_count: int = 2_000_000) -> None:
    costs = defaultdict(list)
    call_on_worker = Cluster.call_on_worker

    def measure_call(self, function, shared, partition):
        start_time = perf_counter()
        initial_cpu = process_time()
        result = call_on_worker(self, function, shared, partition)
        seconds = perf_counter() - start_time
        cpu_seconds = process_time() - initial_cpu
        costs[function.__name__.strip("_")].append(
            (seconds, cpu_seconds, len(pickle.dumps(result)) / 1e6)
        )
        return result

    with tempfile.TemporaryDirectory() as directory, start_loopback_cluster(1) as client:
        path = Path(directory, "table.parquet")
        write_table(path, row_count)
        with patch.object(Cluster, "call_on_worker", measure_call):
            ridge(path, scheduler=client)
        count = max(map(len, costs.values()))
        megabytes = path.stat().st_size / count / 1e6
        print(f"A partition is {row_count // count:,} rows and {megabytes:.0f} MB.")
    print_table(
        ["Task", "Count", "Seconds", "CPU seconds of client and scheduler", "MB returned"],
        (
            [
                name,
                len(samples),
                *(f"{mean(column):.3f}" for column in zip(*samples[1:], strict=True)),
            ]
            for name, samples in costs.items()
        ),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["UNSEEN_HOME"] = home
        for part in sys.argv[1:] or ["search", "partitions"]:
            {"search": measure_search_speedup, "partitions": measure_partition_costs}[part]()
