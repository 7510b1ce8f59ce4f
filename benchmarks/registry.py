"""False matches, false assurances and lookup time of the test-set registry.

Usage: python benchmarks/registry.py [--tables 2000] [--chains 300] [FILE ...]

Each FILE is an unrelated table, with its last column as the target. A temporary registry is used.
"""

import argparse
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from sqlite3 import Connection
from time import perf_counter

import numpy as np
import polars as pl
from sklearn import datasets

from unseen.data import read_table
from unseen.storage.registry.database import open_transaction
from unseen.storage.registry.fingerprints import compute_fingerprint, select_fingerprint_columns
from unseen.storage.registry.lookup import TableLookup
from unseen.storage.registry.row_history import ROW_IN_TEST, update_flags

type Edit = Callable[[pl.DataFrame, np.random.Generator], pl.DataFrame]

TRUE_INDEX = "true_index"
BUNDLED_TABLES = ("iris", "wine", "diabetes", "digits", "breast_cancer")


def make_column(row_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return a column of a kind whose values unrelated tables have in common."""
    columns = [
        rng.integers(1, 6, row_count),
        rng.integers(0, 2, row_count),
        rng.poisson(rng.uniform(1, 30), row_count),
        rng.uniform(0, rng.choice([10, 100]), row_count).round(1),
        rng.normal(50, 10, row_count).round(1),
        rng.lognormal(size=row_count),
        rng.choice(["north", "south", "east"], row_count),
        np.arange(row_count),
        np.datetime64("2020-01-01") + np.arange(row_count).astype("timedelta64[D]"),
    ]
    return columns[rng.integers(len(columns))]


def make_table(rng: np.random.Generator) -> pl.DataFrame:
    """Return a table with a random target, and with column names that no other table has."""
    row_count = int(rng.choice([100, 300, 300, 1000]))
    columns = [make_column(row_count, rng) for _ in range(rng.integers(1, 9))]
    targets = [rng.integers(0, 2, row_count), rng.normal(50, 10, row_count).round(1)]
    features = {f"column_{rng.integers(10**9)}": column for column in columns}
    return pl.DataFrame(features | {"y": targets[rng.integers(2)]})


def look_up_table(connection: Connection, table: pl.DataFrame) -> TableLookup:
    """Return the registry's information on `table`, whose target is "y" or else its last column."""
    table = table.drop(TRUE_INDEX, strict=False)
    target = "y" if "y" in table.columns else table.columns[-1]
    names = select_fingerprint_columns(table.columns, [target], table.height)
    return TableLookup(connection, *compute_fingerprint([table[name] for name in names]))


def count_false_matches(tables: Iterable[pl.DataFrame]) -> tuple[Counter[str], list[float]]:
    """Register unrelated `tables`. Return the outcome counts, and each lookup's seconds."""
    outcomes: Counter[str] = Counter()
    durations = []
    with open_transaction() as connection:
        for table in tables:
            start_time = perf_counter()
            lookup = look_up_table(connection, table)
            has_warning = lookup.find_unverified_rows().any()
            durations.append(perf_counter() - start_time)
            outcomes["merged" if lookup.flags.any() else "warned" if has_warning else "new"] += 1
            lookup.save_flags("table", update_flags(lookup.flags, np.zeros(table.height, int)))
    return outcomes, durations


def transform_column(transform: Callable[[pl.Expr], pl.Expr]) -> Edit:
    """Return the edit that applies `transform` to one random numeric column."""

    def apply_transform(table: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
        name = rng.choice(table.drop(TRUE_INDEX).select(pl.selectors.numeric()).columns)
        return table.with_columns(transform(pl.col(name).cast(pl.Float64)))

    return apply_transform


def append_rows(table: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Append rows whose cells are drawn from each column independently."""
    columns = [column.gather(rng.integers(table.height, size=40)) for column in table]
    new_rows = pl.DataFrame(columns).with_columns(pl.lit(-1, pl.Int64).alias(TRUE_INDEX))
    return pl.concat([table, new_rows])


EDITS: dict[str, Edit] = {
    "filter": lambda table, rng: table.filter(rng.random(table.height) < 0.8),
    "shuffle": lambda table, rng: table[rng.permutation(table.height)],
    "append": append_rows,
    "rename": lambda table, _: table.rename(
        lambda name: name if name in ("y", TRUE_INDEX) else f"new_{name}"
    ),
    "round": transform_column(lambda column: column.round(0)),
    "log": transform_column(lambda column: column.abs().log1p()),
    "impute": lambda table, _: table.with_columns(pl.selectors.float().fill_null(strategy="mean")),
    "one-hot": lambda table, _: table.to_dummies(pl.selectors.string()),
    "recode the target": lambda table, _: table.with_columns(1 - pl.col("y")),
    "change precision": lambda table, _: table.cast({pl.Float64: pl.Float32}),
}


def run_edit_chain(connection: Connection, rng: np.random.Generator) -> str:
    """Split a table, edit it, and return what the registry makes of its test rows."""
    table = make_table(rng)
    measurements = rng.normal(50, 10, (2, table.height)).round(1)
    measurements[0, rng.random(table.height) < 0.1] = np.nan
    table = table.with_columns(
        *(pl.Series(f"value_{rng.integers(10**9)}", row, nan_to_null=True) for row in measurements),
        pl.Series(TRUE_INDEX, np.arange(table.height)),
    )
    test_mask = rng.random(table.height) < 0.2
    lookup = look_up_table(connection, table)
    lookup.save_flags("table", update_flags(lookup.flags, test_mask.astype(int)))
    for name in rng.choice(list(EDITS), rng.integers(1, 6), replace=False):
        table = EDITS[name](table, rng)
    lookup = look_up_table(connection, table)
    flags = lookup.flags if lookup.flags.any() else lookup.related_flags
    is_test_row = np.isin(table[TRUE_INDEX], np.flatnonzero(test_mask))
    if (flags[is_test_row] & ROW_IN_TEST).all():
        return "all test rows matched"
    return "warned" if lookup.find_unverified_rows().any() else "false assurance"


def count_chain_outcomes(chain_count: int) -> Counter[str]:
    """Run `chain_count` seeded chains of edits, and count their outcomes."""
    with open_transaction() as connection:
        return Counter(
            run_edit_chain(connection, np.random.default_rng([1, seed]))
            for seed in range(chain_count)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=2000)
    parser.add_argument("--chains", type=int, default=300)
    parser.add_argument("files", nargs="*")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    tables = [make_table(rng) for _ in range(arguments.tables)]
    public_tables = [read_table(path).frame for path in arguments.files]
    for name in BUNDLED_TABLES:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        names = [f"{name}_{index}" for index in range(X.shape[1] + 1)]
        public_tables.append(pl.DataFrame(np.column_stack([X, y]), names, orient="row"))
    with tempfile.TemporaryDirectory() as home:
        os.environ["UNSEEN_HOME"] = home
        for label, group in (("Generated", tables), ("Public", public_tables)):
            outcomes, durations = count_false_matches(group)
            median_milliseconds = 1000 * np.median(durations[len(durations) // 2 :])
            print(f"{label} tables: {dict(outcomes)}; median lookup {median_milliseconds:.0f} ms")
        print(f"Edit chains: {dict(count_chain_outcomes(arguments.chains))}")


if __name__ == "__main__":
    main()
