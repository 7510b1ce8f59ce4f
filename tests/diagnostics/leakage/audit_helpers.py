"""Tables and accessors that the leakage tests share."""

import numpy as np
import pandas as pd
from diagnostics.leakage.leaky_tables import make_clean_table

FAST_OPTIONS = {"target": "y", "models": ["ridge"], "degrees": [1], "cv": 3}


def make_panel_table(row_count=300):
    """Return ten weekly rows for each group "k", with a group effect."""
    rng = np.random.default_rng(0)
    groups = np.arange(row_count) // 10
    table = make_clean_table(rng, row_count, column_count=4)
    weeks = pd.Timestamp("2020-01-06") + pd.to_timedelta(np.arange(row_count) % 10 * 7, "D")
    return table.assign(k=groups, week=weeks, y=table["y"] + 3 * rng.normal(size=row_count)[groups])


def make_drifting_table(row_count=300):
    """Return daily rows whose target drifts along "day"."""
    table = make_clean_table(np.random.default_rng(0), row_count, column_count=4)
    drift = 3 * np.sin(np.arange(row_count) / 30)
    return table.assign(day=pd.date_range("2020", periods=row_count), y=table["y"] + drift)


def get_finding(record, code):
    (finding,) = (finding for finding in record["findings"] if finding["code"] == code)
    return finding


def get_finding_codes(record):
    return [finding["code"] for finding in record["findings"]]
