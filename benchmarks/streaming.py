"""Time and peak memory of a streamed ridge search, against one plain read that computes X'X.

    python benchmarks/streaming.py [--rows 2000000 20000000] [--directory DIR]

Each run has its own process, and its time excludes the imports. The columns are float32.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from time import perf_counter, process_time
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pyarrow as pa
from harness import format_against_target, print_table
from pyarrow import parquet
from threadpoolctl import threadpool_limits

# Lazy, so that the peak memory of the plain read does not include the library.
lazy from unseen import select
lazy from unseen.evaluation.streaming.passes import PassExecutor
lazy from unseen.search.families import polynomial
lazy from unseen.workflow.backends.streaming.backend import StreamingBackend

FEATURE_COUNT = 50
ALPHA_COUNT = 50
FOLD_COUNT = 10
ROW_GROUP_SIZE = 250_000


class Comparison(NamedTuple):
    row_count: int
    plain: dict
    ridge: dict


def write_table(path: Path, row_count: int) -> None:
    rng = np.random.default_rng(0)
    names = [*(f"x{index}" for index in range(FEATURE_COUNT)), "y"]
    coefficients = rng.normal(size=FEATURE_COUNT).astype(np.float32)
    schema = pa.schema(dict.fromkeys(names, pa.float32()))
    with parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, row_count, ROW_GROUP_SIZE):
            shape = (FEATURE_COUNT + 1, min(ROW_GROUP_SIZE, row_count - start))
            columns = rng.standard_normal(shape, np.float32)
            columns[-1] = coefficients @ columns[:-1] + 5 * columns[-1]
            writer.write_table(pa.table(list(columns), schema))


def time_plain_read(path: Path) -> dict:
    """The reader uses every core. BLAS uses one, because its idle threads would slow the reader."""
    start_time, start_cpu_time = perf_counter(), process_time()
    gram = 0
    with threadpool_limits(1):
        for batch in parquet.ParquetFile(path, pre_buffer=False).iter_batches():
            columns = np.array([column.to_numpy() for column in batch.columns], dtype=np.float64)
            gram += columns @ columns.T
    return {"seconds": perf_counter() - start_time, "cpu": process_time() - start_cpu_time}


def time_ridge_search(path: Path) -> dict:
    # Resolve the lazy imports before the clock starts.
    _ = select, StreamingBackend
    map_items = PassExecutor._map_items
    pass_seconds = Counter()

    def map_items_timed(self, items, stage, *arguments):
        pass_start_time = perf_counter()
        yield from map_items(self, items, stage, *arguments)
        pass_seconds[stage] += perf_counter() - pass_start_time

    with (
        patch.object(polynomial, "_ALPHA_COUNT", ALPHA_COUNT),
        patch.object(PassExecutor, "_map_items", map_items_timed),
    ):
        start_time, start_cpu_time = perf_counter(), process_time()
        record = select(path, target="y", models="ridge", degrees=1, cv=FOLD_COUNT).to_dict()
    assert len(record["leaderboard"]) == ALPHA_COUNT
    assert record["streaming"]["validated_on"] == "all"
    return {
        "seconds": perf_counter() - start_time,
        "cpu": process_time() - start_cpu_time,
        "passes": pass_seconds,
    }


JOBS = {"plain": time_plain_read, "ridge": time_ridge_search}


def run_job(name: str, path: str) -> None:
    result = JOBS[name](Path(path))
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(json.dumps(result | {"peak": peak_gigabytes}))


def run_job_in_subprocess(name: str, path: Path) -> dict:
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, __file__, "--job", name, str(path)]
        environment = os.environ | {"UNSEEN_HOME": home}
        return json.loads(subprocess.check_output(command, env=environment))


def format_comparison(comparison: Comparison) -> list[str]:
    row_count, plain, ridge = comparison
    return [
        f"{row_count:,}",
        f"{plain['seconds']:.1f} s ({plain['cpu']:.1f} CPU)",
        f"{ridge['seconds']:.1f} s ({ridge['cpu']:.1f} CPU)",
        format_against_target(ridge["seconds"] / plain["seconds"], 3, at_most=True),
        format_against_target(ridge["peak"], 1.5, at_most=True),
        ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in ridge["passes"].items()),
    ]


def print_scaling(small: dict, large: dict) -> None:
    time_ratio = format_against_target(large["seconds"] / small["seconds"], 11, at_most=True)
    memory_ratio = format_against_target(large["peak"] / small["peak"], 1.5, at_most=True)
    print(
        f"\nTen times the rows cost {time_ratio} times the time "
        f"and {memory_ratio} times the memory."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000_000, 20_000_000])
    parser.add_argument("--directory", type=Path, help="Keep the tables here, and reuse them.")
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.job:
        run_job(*arguments.job)
        return
    comparisons = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = arguments.directory or Path(temporary_directory)
        for row_count in arguments.rows:
            path = directory / f"{row_count}.parquet"
            if not path.exists():
                write_table(path, row_count)
            plain = run_job_in_subprocess("plain", path)
            ridge = run_job_in_subprocess("ridge", path)
            comparisons.append(Comparison(row_count, plain, ridge))
    print_table(
        ["Rows", "Plain read and X'X", "select", "Ratio", "Peak memory, GB", "Of which passes"],
        map(format_comparison, comparisons),
    )
    smallest, largest = comparisons[0], comparisons[-1]
    if largest.row_count == 10 * smallest.row_count:
        print_scaling(smallest.ridge, largest.ridge)


if __name__ == "__main__":
    main()
