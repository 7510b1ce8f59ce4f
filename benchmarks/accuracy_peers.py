"""Fit one peer on one split of the accuracy benchmark, and write its error and CPU time.

Usage: PEER_PYTHON benchmarks/accuracy_peers.py autogluon|catboost|skrub SPLIT_DIRECTORY
The peers have their own environment, on Python 3.12:
    pip install "autogluon.tabular[lightgbm,catboost,xgboost,fastai]" "plum-dispatch<2.6" skrub
Each runs on one thread, so that no idle spinning counts as its CPU time. Imports do not count.
"""

import json
import os
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error


def get_cpu_seconds() -> float:
    return sum(os.times()[:4])


def load_autogluon(is_classification, model_directory):
    import catboost  # noqa: F401
    import fastai.tabular.all  # noqa: F401
    import lightgbm  # noqa: F401
    import xgboost  # noqa: F401
    from autogluon.tabular import TabularPredictor

    def fit_model(X, y):
        problem_type = "regression"
        if is_classification:
            problem_type = "binary" if y.nunique() == 2 else "multiclass"
        predictor = TabularPredictor(
            label=y.name,
            problem_type=problem_type,
            eval_metric="log_loss" if is_classification else "rmse",
            path=model_directory,
            verbosity=0,
        )
        predictor.fit(X.assign(**{y.name: y}), num_cpus=1)
        print("Models:", ", ".join(predictor.model_names()))
        if is_classification:
            return lambda new: predictor.predict_proba(new)[np.unique(y)]
        return predictor.predict

    return fit_model


def load_catboost(is_classification, model_directory):
    from catboost import CatBoostClassifier, CatBoostRegressor

    def convert_columns(X):
        dates = {name: X[name].astype("int64") for name in X.select_dtypes("datetime")}
        categories = {
            name: X[name].astype(object).fillna("").astype(str)
            for name in X.select_dtypes(exclude=["number", "datetime"])
        }
        return X.assign(**dates, **categories), list(categories)

    def fit_model(X, y):
        X, categorical_columns = convert_columns(X)
        model_class = CatBoostClassifier if is_classification else CatBoostRegressor
        model = model_class(verbose=0, thread_count=1, train_dir=model_directory)
        model.fit(X, y, cat_features=categorical_columns)
        predict = model.predict_proba if is_classification else model.predict
        return lambda new: predict(convert_columns(new)[0])

    return fit_model


def load_skrub(is_classification, model_directory):
    from skrub import tabular_pipeline

    def fit_model(X, y):
        model = tabular_pipeline("classifier" if is_classification else "regressor").fit(X, y)
        return model.predict_proba if is_classification else model.predict

    return fit_model


PEERS = {"autogluon": load_autogluon, "catboost": load_catboost, "skrub": load_skrub}


def main() -> None:
    peer, split_directory = sys.argv[1], Path(sys.argv[2])
    table = json.loads((split_directory / "table.json").read_text())
    X = pd.read_parquet(split_directory / "train.parquet")
    X_test = pd.read_parquet(split_directory / "test.parquet")
    y = X.pop(table["target"])
    y_test = X_test.pop(table["target"])
    with tempfile.TemporaryDirectory() as model_directory:
        fit_model = PEERS[peer](table["is_classification"], model_directory)
        start_seconds = get_cpu_seconds()
        predict = fit_model(X, y)
        cpu_seconds = get_cpu_seconds() - start_seconds
        predictions = np.asarray(predict(X_test), dtype=float)
    if table["is_classification"]:
        error = log_loss(y_test, predictions, labels=np.unique(y))
    else:
        error = root_mean_squared_error(y_test, predictions)
    result = {"error": float(error), "cpu_seconds": cpu_seconds}
    (split_directory / f"{peer}.json").write_text(json.dumps(result))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
