"""Boosting and forests: each smaller ensemble is a prefix of the largest."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import config_context, ensemble
from sklearn.base import clone, is_classifier
from sklearn.utils import check_array

from unseen.evaluation.fast_paths.base import (
    FastPath,
    FoldData,
    PredictFunction,
    Responses,
    build_responses,
    is_positive_integer,
    make_choice_check,
)

_LIGHTGBM_BOOSTING_ALIASES = ("boosting_type", "boosting", "boost")
_LIGHTGBM_ROUND_COUNT_ALIASES = (
    "num_iterations",
    "num_iteration",
    "n_iter",
    "num_tree",
    "num_trees",
    "max_iter",
    "num_round",
    "num_rounds",
    "nrounds",
    "num_boost_round",
)


def _fit_largest(estimators: Sequence[Any], fold: FoldData) -> tuple[Any, list[int]]:
    """Return the largest ensemble, fitted, and the size of each."""
    sizes = [getattr(each, "n_estimators", None) or each.max_iter for each in estimators]
    return fold.fit_estimator(estimators[int(np.argmax(sizes))]), sizes


def _select_stages(stages: Iterable[np.ndarray], sizes: list[int]) -> list[np.ndarray]:
    """Return the stage of each size. After early stopping, the last stage serves larger sizes."""
    stages_by_size = {}
    for size, stage in enumerate(stages, 1):
        if size in sizes:
            stages_by_size[size] = stage.copy()
    return [stages_by_size.get(size, stage) for size in sizes]


def _fit_lightgbm_stages(estimators: Sequence[Any], fold: FoldData) -> PredictFunction:
    model, sizes = _fit_largest(estimators, fold)
    # A round that finds no split adds no tree, and LightGBM does not record which rounds did so.
    has_every_round = model.booster_.current_iteration() == max(sizes)

    def predict_stage(X: Any, methods: Collection[str], size: int) -> Responses | None:
        if not has_every_round and size != max(sizes):
            return None
        return {method: getattr(model, method)(X, num_iteration=size) for method in methods}

    return lambda X, methods: [predict_stage(X, methods, size) for size in sizes]


def _fit_boosting_stages(estimators: Sequence[Any], fold: FoldData) -> PredictFunction:
    model, sizes = _fit_largest(estimators, fold)

    def predict(X: Any, methods: Collection[str]) -> list[Responses]:
        all_responses: list[Responses] = [{} for _ in sizes]
        for method in methods:
            stages = _select_stages(getattr(model, f"staged_{method}")(X), sizes)
            for responses, stage in zip(all_responses, stages, strict=True):
                responses[method] = stage[:, 0] if stage.shape[1:] == (1,) else stage
        return all_responses

    return predict


def _can_grow_trees_directly(forest: Any, X: Any) -> bool:
    return (
        not (forest.bootstrap or forest.verbose or getattr(forest, "class_weight", None))
        and forest.n_jobs in (None, 1)
        and isinstance(forest.random_state, int)
        and type(X) is np.ndarray
        and X.dtype.kind == "f"
        and np.isfinite(X.sum())
    )


def _grow_trees_directly(forest: Any, fold: FoldData) -> tuple[Any, list[Any]]:
    """Return a fitted one-tree `forest`, and all its trees grown without the per-tree set-up.

    On a few hundred rows, that set-up is two thirds of the time.
    """
    one_tree_forest = fold.fit_estimator(clone(forest).set_params(n_estimators=1))
    seeds = np.random.RandomState(forest.random_state).randint(2**31 - 1, size=forest.n_estimators)
    X = fold.X.astype(np.float32)
    if is_classifier(forest):
        y = np.unique(fold.y, return_inverse=True)[1]
    else:
        y = fold.y.astype(np.float64)
    tree_estimator = copy(one_tree_forest.estimators_[0])
    tree_estimator.random_state = np.random.RandomState()
    trees = []
    with config_context(skip_parameter_validation=True, assume_finite=True):
        for seed in seeds:
            tree_estimator.random_state.seed(seed)
            trees.append(tree_estimator.fit(X, y, fold.sample_weight, check_input=False).tree_)
    return one_tree_forest, trees


def _fit_forest_prefixes(estimators: Sequence[Any], fold: FoldData) -> PredictFunction:
    sizes = [estimator.n_estimators for estimator in estimators]
    largest = estimators[int(np.argmax(sizes))]
    if _can_grow_trees_directly(largest, fold.X):
        forest, trees = _grow_trees_directly(largest, fold)
    else:
        forest = fold.fit_estimator(largest)
        trees = [tree.tree_ for tree in forest.estimators_]

    def iter_running_means(X: Any) -> Iterator[np.ndarray]:
        total = 0
        for tree_count, tree in enumerate(trees, 1):
            total += tree.value[tree.apply(X), 0]
            yield np.divide(total, tree_count)

    def predict(X: Any, methods: Collection[str]) -> list[Responses]:
        X = check_array(X, dtype=np.float32, accept_sparse="csr", ensure_all_finite="allow-nan")
        forest.estimators_[0].apply(X)  # Validates X for all trees.
        classes = getattr(forest, "classes_", None)
        stages = _select_stages(iter_running_means(X), sizes)
        return [build_responses(means, classes) for means in stages]

    return predict


_BOOSTING_PATH = FastPath(
    name="boosting stages",
    path_parameters=("n_estimators",),
    fit=_fit_boosting_stages,
    parameter_checks={"n_estimators": is_positive_integer},
)
_HISTOGRAM_BOOSTING_PATH = FastPath(
    name="boosting stages",
    path_parameters=("max_iter",),
    fit=_fit_boosting_stages,
    parameter_checks={"max_iter": is_positive_integer},
)
_LIGHTGBM_PATH = FastPath(
    name="boosting stages",
    path_parameters=("n_estimators",),
    fit=_fit_lightgbm_stages,
    parameter_checks={
        "n_estimators": is_positive_integer,
        # Other boosting types rescale their earlier trees.
        **dict.fromkeys(_LIGHTGBM_BOOSTING_ALIASES, make_choice_check("gbdt", "goss")),
        # These override `n_estimators`.
        **dict.fromkeys(_LIGHTGBM_ROUND_COUNT_ALIASES, make_choice_check(None)),
    },
)
_FOREST_PATH = FastPath(
    name="first trees of one forest",
    path_parameters=("n_estimators",),
    fit=_fit_forest_prefixes,
    parameter_checks={
        "n_estimators": is_positive_integer,
        # The forest encodes categorical columns before its trees see them; this path does not.
        "categorical_features": make_choice_check(None),
    },
)

FAST_PATHS: dict[type, FastPath] = {
    LGBMClassifier: _LIGHTGBM_PATH,
    LGBMRegressor: _LIGHTGBM_PATH,
    ensemble.AdaBoostClassifier: _BOOSTING_PATH,
    ensemble.GradientBoostingClassifier: _BOOSTING_PATH,
    ensemble.GradientBoostingRegressor: _BOOSTING_PATH,
    ensemble.HistGradientBoostingClassifier: _HISTOGRAM_BOOSTING_PATH,
    ensemble.HistGradientBoostingRegressor: _HISTOGRAM_BOOSTING_PATH,
    ensemble.ExtraTreesClassifier: _FOREST_PATH,
    ensemble.ExtraTreesRegressor: _FOREST_PATH,
    ensemble.RandomForestClassifier: _FOREST_PATH,
    ensemble.RandomForestRegressor: _FOREST_PATH,
}
