"""Tables that are streamed under a lowered cell limit, and in-memory refits to compare with."""

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from unseen.estimators import Columns, Encoder, PolynomialRegression
from unseen.estimators.fitting import FoldContext, fit_pipeline

STREAM_CELL_LIMIT = "30000"
FEATURE_SCHEMA = {"a": "number", "b": "number", "c": "number", "color": "category"}


def make_mixed_table(row_count=12_000, seed=0):
    """Return a table with missing values and a category that is too rare to be sampled."""
    rng = np.random.default_rng(seed)
    a, b, c, noise = rng.normal(size=(4, row_count))
    color = rng.choice(["red", "green", "blue"], row_count).astype(object)
    color[rng.choice(row_count, 6, replace=False)] = "mauve"
    y = 2 * a - b + 0.5 * a * b + (color == "red") + 3 * (color == "mauve") + noise
    b[rng.random(row_count) < 0.1] = np.nan
    columns = {"a": a + 50, "b": b, "c": c, "color": color.tolist(), "y": y}
    return pl.DataFrame(columns).fill_nan(None)


def write_table(table, path):
    """Write a CSV file, a Parquet file or, without a suffix, a directory of Parquet files."""
    if path.suffix == ".csv":
        table.write_csv(path)
    elif path.suffix == ".parquet":
        table.write_parquet(path, row_group_size=1_500)
    else:
        path.mkdir()
        for index, partition in enumerate(table.iter_slices(2_500)):
            partition.write_parquet(path / f"part-{index}.parquet")
    return path


def build_least_squares_pipeline(entry, schema=FEATURE_SCHEMA):
    """Return the unfitted model of a polynomial or ridge leaderboard entry."""
    categorical = [index for index, dtype in enumerate(schema.values()) if dtype == "category"]
    params = entry["params"]
    model = PolynomialRegression(categorical, params.get("degree", 0), params.get("alpha", 0.0))
    return Pipeline([("columns", Columns(schema)), ("model", model)])


def build_encoded_pipeline(entry, estimator):
    """Return `estimator` behind the polynomial encoding of a leaderboard entry."""
    encoder = Encoder([3], entry["params"]["degree"])
    steps = [("columns", Columns(FEATURE_SCHEMA)), ("encode", encoder), ("model", estimator)]
    return Pipeline(steps)


def fit_on_rows(model, table, row_indices, weight_column=None):
    rows = table[row_indices]
    sample_weight = rows[weight_column].to_numpy() if weight_column else None
    return fit_pipeline(clone(model), rows, rows["y"].to_numpy(), FoldContext(sample_weight))


def predict_out_of_fold(model, table, folds, method="predict", weight_column=None):
    """Refit `model` on each fold, and return the validation rows and their predictions."""
    predictions = []
    for train, validation in folds:
        fitted_model = fit_on_rows(model, table, train, weight_column)
        predictions.append(getattr(fitted_model, method)(table[validation]))
    validation_indices = np.concatenate([validation for _, validation in folds])
    return table[validation_indices], np.concatenate(predictions)
