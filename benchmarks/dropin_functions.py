"""Time each drop-in function against scikit-learn's, in a typical call, on one thread each.

Usage: python benchmarks/dropin_functions.py
"""

from functools import partial
from itertools import product

import numpy as np
from harness import measure_best_time, print_table
from sklearn import model_selection as sklearn_ms
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from unseen import model_selection as unseen_ms

SHAPES = [(200, 10), (50_000, 30)]
ESTIMATORS = {"Ridge": Ridge(), "Logistic": LogisticRegression()}
ALPHAS = np.logspace(-3, 1, 6)
GRID = {"model__alpha": ALPHAS}
SECONDS_PER_MEASUREMENT = 0.4
CALLS = {
    "cross_val_score": lambda function, model, X, y: function(model, X, y),
    "cross_validate": lambda function, model, X, y: function(model, X, y, return_train_score=True),
    "cross_val_predict": lambda function, model, X, y: function(model, X, y),
    "learning_curve": lambda function, model, X, y: function(model, X, y),
    "validation_curve": lambda function, model, X, y: function(
        model, X, y, param_name="model__alpha", param_range=ALPHAS
    ),
    "GridSearchCV": lambda search_class, model, X, y: search_class(model, GRID).fit(X, y),
    "RandomizedSearchCV": lambda search_class, model, X, y: search_class(
        model, GRID, n_iter=4, random_state=0
    ).fit(X, y),
}


def measure_speedup(function_name: str, estimator_name: str, shape: tuple[int, int]) -> float:
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = X[:, :3].sum(axis=1) + rng.normal(size=len(X))
    if estimator_name == "Logistic":
        y = y > 0
    model = Pipeline([("scale", StandardScaler()), ("model", ESTIMATORS[estimator_name])])

    def measure_seconds(module) -> float:
        call = partial(CALLS[function_name], getattr(module, function_name), model, X, y)
        return measure_best_time(call, SECONDS_PER_MEASUREMENT)[0]

    return measure_seconds(sklearn_ms) / measure_seconds(unseen_ms)


if __name__ == "__main__":
    cases = list(product(ESTIMATORS, SHAPES))
    header = ["Function", *(f"{name}, {shape[0]:,} × {shape[1]}" for name, shape in cases)]
    rows = (
        [f"`{name}`", *(f"{measure_speedup(name, *case):.1f}" for case in cases)] for name in CALLS
    )
    with threadpool_limits(1):
        print_table(header, rows)
