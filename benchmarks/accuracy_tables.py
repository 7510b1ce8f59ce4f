"""The public tables of the accuracy benchmark, each with a fixed held-out split."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import polars as pl
from harness import PUBLIC_DATA

from unseen.data import read_table

TEST_FRACTION = 0.25
MAX_TRAIN_ROWS = 10_000


@dataclass(frozen=True)
class BenchmarkTable:
    file_name: str
    target: str | int
    category: str
    """One of "plain", "levels", "dates" and "text"."""
    is_classification: bool = False
    dropped_columns: tuple[str, ...] = ()
    """Columns that leak the target or number the rows."""
    time_column: str | None = None
    """If given, the held-out rows are the latest ones."""
    is_reserved: bool = False
    """Whether the table is kept out of all tuning."""

    @property
    def name(self) -> str:
        return self.file_name.split(".")[0]


_BIKE_LEAKS = ("instant", "casual", "registered")
TABLES = [
    BenchmarkTable("penguins.csv", "species", "plain", True),
    BenchmarkTable("LSVT_voice_rehabilitation.xlsx", -1, "plain", True),
    BenchmarkTable("student-mat.csv", "G3", "plain", is_reserved=True),
    BenchmarkTable("ENB2012_data.xlsx", "Y1", "plain", dropped_columns=("Y2",)),
    BenchmarkTable("Concrete_Data.xls", -1, "plain", is_reserved=True),
    BenchmarkTable("winequality-red.csv", "quality", "plain"),
    BenchmarkTable("bank-additional.csv", "y", "plain", True, is_reserved=True),
    BenchmarkTable("abalone.csv", -1, "plain"),
    BenchmarkTable("mammography.csv", -1, "plain", True),
    BenchmarkTable("housing.csv", "median_house_value", "plain", is_reserved=True),
    BenchmarkTable("adult-train.csv", -1, "plain", True),
    BenchmarkTable("auto-mpg.csv", "mpg", "levels"),
    BenchmarkTable("titanic3.csv", "survived", "levels", True, ("boat", "body"), is_reserved=True),
    BenchmarkTable("epa2021.csv.gz", "comb_mpg", "levels", is_reserved=True),
    BenchmarkTable("parkinsons_updrs.csv", "total_UPDRS", "levels", False, ("motor_UPDRS",)),
    BenchmarkTable("loans.csv.gz", "interest_rate", "levels"),
    BenchmarkTable("inspections.csv.gz", "inspection_score", "levels"),
    BenchmarkTable("wages.csv.gz", "realrinc", "levels", is_reserved=True),
    BenchmarkTable("day.csv", "cnt", "dates", False, _BIKE_LEAKS, "dteday"),
    BenchmarkTable("hour.csv", "cnt", "dates", False, _BIKE_LEAKS, "dteday"),
    BenchmarkTable("chicago.csv.gz", "ridership", "dates", time_column="date", is_reserved=True),
    BenchmarkTable("txhousing.csv.gz", "sales", "dates", time_column="date"),
    BenchmarkTable("fine_foods.csv.gz", "score", "text", True),
]


def write_split(table: BenchmarkTable, output_directory: Path, seed: int = 0) -> None:
    """Write train.parquet, test.parquet and table.json, which every tool then reads."""
    frame = read_table(PUBLIC_DATA / table.file_name).frame.drop(table.dropped_columns)
    target = frame.columns[table.target] if isinstance(table.target, int) else table.target
    target_type = pl.String if table.is_classification else pl.Float64
    frame = frame.drop_nulls(target).with_columns(frame[target].drop_nulls().cast(target_type))
    frame = frame.with_columns(pl.col(pl.Date, pl.Datetime).cast(pl.Datetime("us")))
    frame = frame[np.random.default_rng(seed).permutation(frame.height)]
    train_count = round(frame.height * (1 - TEST_FRACTION))
    if table.time_column:
        frame = frame.sort(table.time_column, maintain_order=True)
        train_count = frame[table.time_column].index_of(frame[table.time_column][train_count])
    output_directory.mkdir(parents=True, exist_ok=True)
    frame[:train_count].tail(MAX_TRAIN_ROWS).write_parquet(output_directory / "train.parquet")
    frame[train_count:].write_parquet(output_directory / "test.parquet")
    description = asdict(table) | {"target": target}
    (output_directory / "table.json").write_text(json.dumps(description))
