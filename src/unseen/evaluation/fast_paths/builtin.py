"""This package's neighbours, forests and boosting: one fit predicts at every parameter value."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from unseen.estimators import (
    BoostedClassifier,
    BoostedRegressor,
    ForestClassifier,
    ForestRegressor,
    NeighboursClassifier,
    NeighboursRegressor,
)
from unseen.evaluation.fast_paths.base import (
    FastPath,
    FoldData,
    PredictFunction,
    Responses,
    build_responses,
)


def _make_fast_path(name: str, parameter: str) -> FastPath:
    def fit(estimators: Sequence[Any], fold: FoldData) -> PredictFunction:
        values = [getattr(estimator, parameter) for estimator in estimators]
        model = fold.fit_estimator(estimators[int(np.argmax(values))])
        classes = getattr(model, "classes_", None)

        def predict(X: Any, methods: Collection[str]) -> list[Responses]:
            return [build_responses(means, classes) for means in model.predict_path(X, values)]

        return predict

    return FastPath(name, (parameter,), fit)


_NEIGHBORS_PATH = _make_fast_path("one neighbour query", "k")
_FOREST_PATH = _make_fast_path("one forest, stopped at each depth", "min_split")
_BOOSTING_PATH = _make_fast_path("boosting stages", "rounds")

FAST_PATHS: dict[type, FastPath] = {
    NeighboursClassifier: _NEIGHBORS_PATH,
    NeighboursRegressor: _NEIGHBORS_PATH,
    ForestClassifier: _FOREST_PATH,
    ForestRegressor: _FOREST_PATH,
    BoostedClassifier: _BOOSTING_PATH,
    BoostedRegressor: _BOOSTING_PATH,
}
