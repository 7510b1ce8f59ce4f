"""Coverage and width of 90% prediction intervals on public tables, against MAPIE if installed.

Run: python benchmarks/prediction_intervals.py

MAPIE's split conformal regressor wraps the same selected model, and its conformalized quantile
regressor uses LightGBM. Both calibrate on the last fold. Their widths are measured after scaling
the intervals to our coverage of the test rows.
"""

import os
import tempfile
from importlib.util import find_spec

import numpy as np
import polars as pl
from harness import PUBLIC_DATA, print_table
from lightgbm import LGBMRegressor
from sklearn.base import clone
lazy from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor

import unseen
from unseen.estimators import Columns

LEVEL = 0.9
MAX_ROWS = 10_000
# The file, its target, the columns that leak it, and the options of `select`.
TABLES = [
    ("housing.csv", "median_house_value", [], {"split": "random"}),
    ("wages.csv.gz", "realrinc", [], {"split": "random"}),
    ("abalone.csv", "column_9", [], {"split": "random"}),
    ("hour.csv", "cnt", ["casual", "registered", "instant"], {"time": "dteday"}),
    ("chicago.csv.gz", "ridership", [], {"time": "date"}),
    ("txhousing.csv.gz", "sales", [], {"time": "date"}),
    ("parkinsons_updrs.csv", "total_UPDRS", ["motor_UPDRS"], {"group": "subject#"}),
]


def measure_width_at_coverage(bounds, y, coverage):
    """Return the mean width after scaling `bounds` about their centers to reach `coverage`."""
    centers = bounds.mean(axis=1)
    widths = np.maximum(np.abs(bounds[:, 1] - bounds[:, 0]), 1e-12)
    factor = np.quantile(2 * np.abs(y - centers) / widths, coverage)
    # These targets are non-negative, so MAPIE's bounds are clipped as ours are.
    return np.mean(centers + factor * widths / 2 - np.maximum(centers - factor * widths / 2, 0))


def predict_mapie_bounds(study, table, target):
    """Yield the test rows' bounds from the split conformal and from the quantile regressor."""
    subsets = [*study.folds[-1], study.sealed_rows]
    train_y, calibration_y, _ = (table[target].to_numpy()[rows] for rows in subsets)
    columns = Columns(study.model[0].kinds).fit(table[subsets[0]])
    train_X, calibration_X, test_X = (columns.transform(table[rows]) for rows in subsets)
    quantile_model = LGBMRegressor(objective="quantile", alpha=0.5, n_jobs=1, verbosity=-1)
    for regressor in (
        SplitConformalRegressor(clone(study.model[1:]), confidence_level=LEVEL, prefit=False),
        ConformalizedQuantileRegressor(quantile_model, confidence_level=LEVEL),
    ):
        regressor.fit(train_X, train_y).conformalize(calibration_X, calibration_y)
        yield regressor.predict_interval(test_X)[1][:, :, 0]


def measure_table(file_name, target, leaking_columns, options):
    table = pl.read_csv(
        PUBLIC_DATA / file_name,
        has_header=file_name != "abalone.csv",
        new_columns=[f"column_{n}" for n in range(1, 10)] if file_name == "abalone.csv" else None,
        infer_schema_length=None,
        try_parse_dates=True,
    )
    table = table.drop(leaking_columns).drop_nulls(target)
    table = table.sample(min(MAX_ROWS, table.height), seed=0)
    model = LGBMRegressor(n_estimators=60, n_jobs=1, verbosity=-1)
    study = unseen.select(table, target=target, models={"lightgbm": (model, {})}, cv=5, **options)
    test_rows = table[study.sealed_rows]
    y = test_rows[target].to_numpy()
    lower, upper = study.predict_interval(test_rows, LEVEL).T
    is_covered = (lower <= y) & (y <= upper)
    thirds = np.array_split(np.argsort(study.predict(test_rows), kind="stable"), 3)
    peer_widths = ["-", "-"]
    if find_spec("mapie"):
        peer_widths = [
            f"{measure_width_at_coverage(bounds, y, is_covered.mean()):,.1f}"
            for bounds in predict_mapie_bounds(study, table, target)
        ]
    return [
        file_name,
        study.to_dict()["split"]["kind"],
        f"{is_covered.mean():.1%}",
        ", ".join(f"{is_covered[rows].mean():.1%}" for rows in thirds),
        f"{np.mean(upper - lower):,.1f}",
        *peer_widths,
    ]


def main():
    header = ["Table", "Split", "Coverage", "By third", "Width", "MAPIE split", "MAPIE quantile"]
    with tempfile.TemporaryDirectory() as registry_directory:
        os.environ["UNSEEN_HOME"] = registry_directory
        print_table(header, (measure_table(*table) for table in TABLES))


if __name__ == "__main__":
    main()
