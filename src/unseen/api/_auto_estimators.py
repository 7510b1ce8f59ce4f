"""The model search as scikit-learn estimators. They access neither the disk nor the registry."""

from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from unseen._typing import FloatArray
from unseen.data import Table, read_table
from unseen.data.splitting import (
    SplitConstraints,
    assign_independent_blocks,
    find_duplicate_rows,
    make_folds,
)
from unseen.estimators import Columns
from unseen.estimators.base import validate_sample_weight, validate_target
from unseen.estimators.fitting import fit_pipeline
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.executor import Executor, limit_threads
from unseen.exceptions import InputError
from unseen.results import Task
from unseen.search import SearchConfig, SearchResult, run_search
from unseen.search.families import SearchContext
from unseen.search.family_resolution import (
    get_requested_families,
    includes_default_models,
    resolve_families,
)
from unseen.search.scheduling.batch_evaluator import ExecutionContext
from unseen.search.scheduling.budget import GRACE_PERIOD_SECONDS, TimeBudget
from unseen.workflow.config import SelectionConfig
from unseen.workflow.extrapolation import compute_extrapolation_limits
from unseen.workflow.inputs.target import resolve_task_spec

_PARAMETERS_DOC = """

`fit` runs the search of `unseen.select` on all the rows that it receives. It holds out no test
rows and checks for no leakage. A data frame may have text, dates and missing values; an array must
be numeric.

Parameters
----------
models, metric, cv, rule, budget : optional
    As in `unseen.select`.
n_jobs : int, optional
    The number of threads. None or -1 uses every core.
random_state : int, RandomState or None, default=0
    The seed of the folds and of randomized models.

Attributes
----------
best_estimator_ : Pipeline
    The selected model, fitted on all rows.
best_family_ : str
best_params_ : dict
leaderboard_ : list of dict
    The scores of every candidate.
estimate_ : dict
    The score on new rows, corrected for the selection: "value", "low" and "high".
"""


class _BaseAutoEstimator(BaseEstimator):
    _task: ClassVar[Task]

    def __init__(
        self,
        *,
        models: Any = None,
        metric: str | None = None,
        cv: Literal["auto", "holdout", "loo"] | int = "auto",
        rule: Literal["simplest", "lowest"] = "simplest",
        budget: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ):
        self.models = models
        self.metric = metric
        self.cv = cv
        self.rule = rule
        self.budget = budget
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Select a model by cross-validation, and fit it on all rows.

        Parameters
        ----------
        X : data frame or array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            Rows with a weight of 0 are dropped.
        groups : array-like of shape (n_samples,), optional
            Rows with the same value stay in one fold.

        Returns
        -------
        self
        """
        config = self._build_config()
        budget = TimeBudget(config.budget)
        dataset = self._build_dataset(X, y, sample_weight, groups)
        executor = Executor(config.jobs)
        execution = ExecutionContext(
            executor,
            budget,
            lambda stage, fraction: None,
            allow_pruning=includes_default_models(self.models),
        )
        result = _search_models(dataset, config, execution)
        pipeline = result.unfitted_pipeline
        if execution.allow_pruning:
            pipeline[0].limits = compute_extrapolation_limits(
                result.selected.candidate,
                dataset,
                feature_names=list(pipeline[0].kinds),
                baseline_loss_ratio=result.baseline_loss_ratio,
                is_temporal=False,
            )
        with limit_threads(executor.worker_count):
            fit_pipeline(pipeline, dataset.frame, dataset.labels, dataset.context)
        selected_entry = result.leaderboard.entries[result.leaderboard.selected_index]
        self.best_estimator_ = pipeline
        self.best_family_ = selected_entry["family"]
        self.best_params_ = selected_entry["params"]
        self.leaderboard_ = result.leaderboard.entries
        self.estimate_ = result.estimate
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the selected model's prediction for each row."""
        features = self._validate_new_rows(X)
        return self.best_estimator_.predict(features)

    def _build_config(self) -> SelectionConfig:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(np.iinfo(np.int32).max)
        return SelectionConfig.from_keywords(
            target="y",
            models=self.models,
            metric=self.metric,
            cv=self.cv,
            rule=self.rule,
            budget=self.budget,
            jobs=None if self.n_jobs == -1 else self.n_jobs,
            seed=int(seed),
        )

    def _build_dataset(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Dataset:
        self._is_fitted_on_frame = hasattr(X, "columns")
        if self._is_fitted_on_frame:
            table = read_table(validate_data(self, X, skip_check_array=True))
        else:
            table = Table(self._convert_array(X, reset=True, ensure_min_samples=2))
        y = validate_target(self, y)
        check_consistent_length(table.frame, y, groups)
        weights = validate_sample_weight(sample_weight, len(y))
        row_indices = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        classes, y = None, y[row_indices]
        if self._task == "classification":
            classes, y = np.unique(y, return_inverse=True)
            if len(classes) == 1:
                raise InputError("auto-single-class", label=str(classes[0]))
        dataset = Dataset(
            frame=table.frame[row_indices],
            columns=Columns(table.schema, habits=table.parsing_metadata or None),
            y=y,
            sample_weight=None if weights is None else weights[row_indices],
            classes=classes,
        )
        if groups is not None:
            groups = np.unique(column_or_1d(groups)[row_indices], return_inverse=True)[1]
        constraints = SplitConstraints(
            row_count=len(y),
            target=y,
            classes=None if classes is None else tuple(map(str, classes)),
            groups=groups,
            duplicate_codes=find_duplicate_rows([*dataset.X.T, y.astype(float)]).codes,
            column_names={"target": "y", "group": "groups"},
        )
        return replace(dataset, constraints=constraints)

    def _validate_new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        if self._is_fitted_on_frame:
            return validate_data(self, X, reset=False, skip_check_array=True)
        return self._convert_array(X, reset=False)

    def _convert_array(self, X: Any, **options: Any) -> pl.DataFrame:
        array = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", **options)
        columns = {f"x{index}": values for index, values in enumerate(array.T)}
        return pl.DataFrame(columns, nan_to_null=True)


class AutoRegressor(RegressorMixin, _BaseAutoEstimator):
    __doc__ = "A regressor that selects its own model." + _PARAMETERS_DOC

    _task = "regression"


class AutoClassifier(ClassifierMixin, _BaseAutoEstimator):
    __doc__ = "A classifier that selects its own model." + _PARAMETERS_DOC

    _task = "classification"

    @property
    def classes_(self) -> np.ndarray:
        """The class labels, in the order of the columns of `predict_proba`."""
        return self.best_estimator_.classes_

    def _has_probabilities(self) -> bool:
        is_fitted = self.__sklearn_is_fitted__()
        return not is_fitted or hasattr(self.best_estimator_, "predict_proba")

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> FloatArray:
        """Return class probabilities, of shape (n_samples, n_classes)."""
        features = self._validate_new_rows(X)
        return self.best_estimator_.predict_proba(features)


def _search_models(
    dataset: Dataset, config: SelectionConfig, execution: ExecutionContext
) -> SearchResult:
    requested_families = get_requested_families(config.models)
    # The target holds class indices, so the positive label is an index too.
    task_spec = resolve_task_spec(
        dataset.task, pl.Series("y", dataset.y), config, requested_families, notes=[]
    )
    dataset = replace(dataset, positive_class=task_spec.positive_label)
    seconds = execution.budget.get_remaining_seconds(minimum=GRACE_PERIOD_SECONDS)
    context = SearchContext(dataset, task_spec.metric, seed=config.seed, seconds=seconds)
    families, _ = resolve_families(requested_families, context, execution.allow_pruning)
    constraints = dataset.constraints
    assert constraints is not None
    folds = make_folds(
        constraints,
        config.cv,
        seed=config.seed,
        max_folds=execution.budget.get_max_fold_count(context),
        allow_singleton_classes=True,
    )
    search_config = SearchConfig(
        task_spec.metric, families, seed=config.seed, rule=config.rule, available_seconds=seconds
    )
    block_ids = assign_independent_blocks(constraints)
    return run_search(dataset, folds, search_config, block_ids=block_ids, execution=execution)
