"""Small seeded tables, and a reference that scores a study by refitting every fold."""

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict

from unseen.estimators import Encoder
from unseen.estimators.fitting import flatten_pipeline

TEN_STUDENTS = pd.DataFrame(
    {
        "hours": [0.5, 1.5, 2.1, 3.1, 3.4, 4.2, 5.1, 5.8, 6.9, 7.4],
        "score": [31.9, 55.7, 58.5, 64.3, 71.6, 80.7, 79.9, 73.7, 83.9, 81.5],
    }
)


def mixed_table(rows=240, classes=0, seed=0):
    """Return numeric, categorical and date columns with missing values, and the target "y"."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "size": rng.normal(50, 10, rows),
            "age": rng.uniform(1, 9, rows),
            "colour": rng.choice(["red", "green", "blue"], rows),
            "born": pd.Timestamp("2000-01-01") + pd.to_timedelta(rng.integers(0, 3000, rows), "D"),
        }
    )
    y = table["size"] / 5 + (table["age"] - 5) ** 2 / 3 + 2 * (table["colour"] == "red")
    y += rng.normal(size=rows)
    table.loc[rng.random(rows) < 0.08, "age"] = np.nan
    table.loc[rng.random(rows) < 0.03, "colour"] = None
    if classes:
        class_edges = np.quantile(y, [0.7] if classes == 2 else [0.4, 0.8])
        y = np.array(["low", "raised", "high"])[np.searchsorted(class_edges, y)]
    return table.assign(y=y)


def entry_for(record, family=None, **params):
    """Return the only matching leaderboard entry; by default, that of the selected model."""
    if family is None and not params:
        family, params = record["chosen"]["family"], record["chosen"]["params"]
    (entry,) = (
        entry
        for entry in record["leaderboard"]
        if family in (None, entry["family"]) and params.items() <= entry["params"].items()
    )
    return entry


def predict_by_refitting(study, table, method="predict"):
    """Return out-of-fold predictions. Rows are sorted as in a study, since order affects trees."""
    order = table.sort_values(["y", "size"]).index.to_numpy()
    folds = [(order[np.isin(order, train)], validation) for train, validation in study.folds]
    params = {}
    if "w" in table:
        # The encoder standardizes with the weights, and the final step fits with them.
        steps = flatten_pipeline(study.model)
        for prefix, step in steps:
            if isinstance(step, Encoder) or step is steps[-1][1]:
                params[f"{prefix}sample_weight"] = table["w"].to_numpy()
    return cross_val_predict(
        clone(study.model), table, table["y"], cv=folds, params=params, method=method
    )


def add_weight_column(table):
    return table.assign(w=np.random.default_rng(1).uniform(0.5, 4, len(table)))
