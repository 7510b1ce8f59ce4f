"""Time `read_table` on a clean CSV against `polars.read_csv`, and on arrays.

python benchmarks/reading.py [MEGABYTES]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from unseen.data import read_table

BYTES_PER_ROW = 100
REPEAT_COUNT = 5
ARRAY_SHAPES = [(5_000, 6), (300, 5_000), (1_000_000, 50)]


def make_clean_table(row_count: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    columns = {f"measure_{index}": rng.normal(50, 20, row_count).round(5) for index in range(7)}
    columns |= {f"count_{index}": rng.integers(0, 10_000, row_count) for index in range(3)}
    columns["region"] = rng.choice(["north", "south", "east", "west"], row_count)
    columns["plan"] = rng.choice(["basic", "family", "student"], row_count)
    day_offsets = rng.integers(0, 1500, row_count).astype("timedelta64[D]")
    columns["day"] = np.datetime64("2020-01-01") + day_offsets
    return pl.DataFrame(columns)


def measure_best_seconds(*functions: Callable[[], object]) -> list[float]:
    """Return the best time of each function. They alternate, so that load slows them equally."""
    seconds = np.empty((REPEAT_COUNT, len(functions)))
    for repeat_index, function_index in np.ndindex(seconds.shape):
        start = time.perf_counter()
        functions[function_index]()
        seconds[repeat_index, function_index] = time.perf_counter() - start
    return seconds.min(axis=0).tolist()


def main(megabytes: float = 100) -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "clean.csv")
        make_clean_table(int(megabytes * 1e6 / BYTES_PER_ROW)).write_csv(path)
        unseen_seconds, polars_seconds = measure_best_seconds(
            partial(read_table, path), partial(pl.read_csv, path)
        )
        print(
            f"{path.stat().st_size / 1e6:.0f} MB CSV: read_table {unseen_seconds:.2f} s, "
            f"polars.read_csv {polars_seconds:.2f} s, ratio {unseen_seconds / polars_seconds:.2f}"
        )
    for row_count, column_count in ARRAY_SHAPES:
        array = np.random.default_rng(0).random((row_count, column_count))
        (seconds,) = measure_best_seconds(partial(read_table, array))
        print(f"{row_count:,} x {column_count:,} array: {seconds * 1e3:.1f} ms")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
