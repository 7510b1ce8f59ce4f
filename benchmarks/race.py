"""A default `unseen.select` against a careful scikit-learn search and FLAML, on held-out rows.

Usage: python benchmarks/race.py [TABLE ...] [--seeds 3] [--peers search flaml]
A TABLE is a name from race_tables.py, or FILE:TARGET for any other. Errors are RMSE or log loss.
Needs the extra `benchmarks`.
"""

import argparse
import os
import tempfile
import warnings
from collections.abc import Iterator
from time import perf_counter

import numpy as np
from harness import format_against_target, print_table
from race_tables import TABLES, Split, load_user_table
from scipy.stats import gmean
from sklearn import ensemble, linear_model, metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
lazy from flaml import AutoML

from unseen import select

# On more cells the search would take hours. It then runs two of its folds, and its time is scaled.
MAX_CELLS_FOR_ALL_FOLDS = 1_000_000
FOLD_COUNT = 10
REDUCED_FOLD_COUNT = 2
# On more rows its forests are omitted, which only shortens its time.
MAX_ROWS_FOR_FORESTS = 50_000


def infer_task(y: np.ndarray) -> str:
    return "classification" if y.dtype.kind == "U" else "regression"


def fit_unseen(X, y, seed):
    with tempfile.TemporaryDirectory() as home:
        os.environ["UNSEEN_HOME"] = home
        return select(X, y, test_size=0, split="random", task=infer_task(y), seed=seed).model


def fit_search(X, y, seed):
    numeric_columns = make_column_selector(dtype_include="number")
    other_columns = make_column_selector(dtype_exclude="number")
    preprocessor = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numeric_columns),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), other_columns),
    )
    if infer_task(y) == "classification":
        linear = linear_model.LogisticRegression(max_iter=1_000)
        boosting = ensemble.HistGradientBoostingClassifier
        forest = ensemble.RandomForestClassifier
        splitter = StratifiedKFold
        scoring = "neg_log_loss"
    else:
        linear = linear_model.Ridge()
        boosting = ensemble.HistGradientBoostingRegressor
        forest = ensemble.RandomForestRegressor
        splitter = KFold
        scoring = "neg_mean_squared_error"
    grid = [
        {"model": [linear], "model__alpha": np.logspace(-3, 3, 10)},
        {
            "model": [boosting(random_state=seed)],
            "model__max_leaf_nodes": [4, 16],
            "model__max_iter": [50, 100, 300],
        },
    ]
    if len(y) <= MAX_ROWS_FOR_FORESTS:
        grid.append({"model": [forest(100, random_state=seed)], "model__min_samples_leaf": [1, 5]})
    folds = [*splitter(FOLD_COUNT, shuffle=True, random_state=seed).split(X, y)]
    folds = folds[: REDUCED_FOLD_COUNT if X.size > MAX_CELLS_FOR_ALL_FOLDS else FOLD_COUNT]
    model = Pipeline([("prepare", preprocessor), ("model", linear)])
    return GridSearchCV(model, grid, scoring=scoring, cv=folds, n_jobs=-1).fit(X, y)


def fit_flaml(X, y, seed, seconds):
    task = infer_task(y)
    metric = "log_loss" if task == "classification" else "rmse"
    model = AutoML(task=task, metric=metric, time_budget=seconds, seed=seed, verbose=0)
    model.fit(X.copy(), y)
    return model


def measure_fit(fit, split: Split, *arguments) -> tuple[float, float]:
    """Return the wall time, and the error on the outer test rows."""
    X, y, X_test, y_test = split
    start_time = perf_counter()
    model = fit(X, y, *arguments)
    seconds = perf_counter() - start_time
    if isinstance(model, GridSearchCV):
        seconds += (seconds - model.refit_time_) * (FOLD_COUNT / model.n_splits_ - 1)
    if infer_task(y) == "regression":
        return seconds, metrics.root_mean_squared_error(y_test, model.predict(X_test))
    return seconds, metrics.log_loss(y_test, model.predict_proba(X_test), labels=np.unique(y))


def compare_tools(name: str, seeds: int, peers: list[str]) -> dict[str, np.ndarray]:
    """Return each tool's mean seconds and mean error over the seeds."""
    results = {tool: [] for tool in ("unseen", *peers)}
    for seed in range(seeds):
        split = (
            TABLES[name](seed) if name in TABLES else load_user_table(*name.rsplit(":", 1), seed)
        )
        results["unseen"].append(measure_fit(fit_unseen, split, seed))
        if "search" in peers:
            results["search"].append(measure_fit(fit_search, split, seed))
        if "flaml" in peers:
            results["flaml"].append(
                measure_fit(fit_flaml, split, seed, 2 * results["unseen"][-1][0])
            )
    return {tool: np.mean(runs, axis=0) for tool, runs in results.items()}


def iter_table_rows(names: list[str], seeds: int, peers: list[str]) -> Iterator[list[str]]:
    ratios = []
    for name in names:
        means = compare_tools(name, seeds, peers)
        seconds, error = means["unseen"]
        absent = np.full(2, np.nan)
        search = means.get("search", absent)
        flaml = means.get("flaml", absent)
        ratios.append([seconds / search[0], error / search[1], error / flaml[1]])
        yield [name, f"{seconds:.1f}", f"{error:.4g}", *(f"{ratio:.3f}" for ratio in ratios[-1])]
    overall = zip(gmean(ratios), (0.333, 1, 1), strict=True)
    yield [
        "Geometric mean",
        "",
        "",
        *(format_against_target(ratio, target, at_most=True) for ratio, target in overall),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"Any of: {', '.join(TABLES)}")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--peers", nargs="*", choices=["search", "flaml"], default=["search", "flaml"]
    )
    arguments = parser.parse_args()
    # Imports, and the start of the search's worker processes, are excluded from the timings.
    fit_unseen(*TABLES["100x5"](0)[:2], 0)
    if "search" in arguments.peers:
        fit_search(*TABLES["100x5"](0)[:2], 0)
    header = ["Table", "Seconds", "Error", "Time ÷ search", "Error ÷ search", "Error ÷ FLAML"]
    print_table(
        header, iter_table_rows(arguments.tables or list(TABLES), arguments.seeds, arguments.peers)
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
