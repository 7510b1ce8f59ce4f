"""Small pandas tables for the tests that run a whole selection."""

import numpy as np
import pandas as pd

FAST_OPTIONS = {"target": "y", "models": ["ridge"], "degrees": [1], "cv": 3}


def make_regression_table(rng, row_count, feature_count):
    """Return independent rows with the features f0, f1, ... and the target y."""
    X = rng.normal(size=(row_count, feature_count))
    signal = X[:, :3] @ rng.uniform(0.5, 1.2, 3) + 0.5 * np.sin(2 * X[:, 0])
    y = signal + rng.uniform(0.5, 1.5) * rng.normal(size=row_count)
    X = X * rng.uniform(1, 20, feature_count) + rng.uniform(0, 100, feature_count)
    columns = [f"f{index}" for index in range(feature_count)]
    return pd.DataFrame(X.round(4), columns=columns).assign(y=y)


def make_grouped_table(row_count=300):
    """Return ten rows for each subject in the column k, with a subject effect on the target."""
    rng = np.random.default_rng(0)
    subjects = np.arange(row_count) // 10
    table = make_regression_table(rng, row_count, feature_count=4)
    return table.assign(k=subjects, y=table["y"] + 3 * rng.normal(size=row_count)[subjects])


def make_drifting_table(row_count=300):
    """Return one row per day, with a target that drifts over time."""
    table = make_regression_table(np.random.default_rng(0), row_count, feature_count=4)
    drift = 3 * np.sin(np.arange(row_count) / 30)
    return table.assign(day=pd.date_range("2020", periods=row_count), y=table["y"] + drift)
