"""Everything that is decided before a candidate is fitted: split, metric, families and folds."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from unseen._typing import IntArray
from unseen.data.splitting import Folds, SplitConstraints
from unseen.data.splitting.incremental_split import DEVELOPMENT
from unseen.exceptions import InputError
from unseen.results import LeakageChecks
from unseen.search.families import ModelFamily, SearchContext, UserEstimatorFamily
from unseen.search.family_resolution import (
    get_requested_families,
    includes_default_models,
    resolve_families,
)
from unseen.search.scheduling.budget import GRACE_PERIOD_SECONDS, TimeBudget
from unseen.workflow.audit import raise_on_target_leaks, run_leakage_checks
from unseen.workflow.config import SelectionConfig
from unseen.workflow.feature_search import FeatureSearch, plan_feature_search
from unseen.workflow.holdout import HoldoutSplit
from unseen.workflow.inputs.development_data import (
    build_development_dataset,
    drop_free_text_features,
)
from unseen.workflow.inputs.loading import take_frame_rows
from unseen.workflow.inputs.target import TaskSpec, resolve_task_spec
lazy from unseen.workflow.backends.base import DataBackend


@dataclass(frozen=True)
class FoldRequest:
    """What the choice of folds can depend on."""

    constraints: SplitConstraints
    """Of the development rows."""
    development_fraction: float
    context: SearchContext
    families: list[ModelFamily]
    budget: TimeBudget


@dataclass(frozen=True)
class SearchSetup:
    """The result of `prepare_search`. Row indices refer to the backend's loaded table."""

    constraints: SplitConstraints
    holdout: HoldoutSplit
    development_indices: IntArray
    development_constraints: SplitConstraints
    task_spec: TaskSpec
    checks: LeakageChecks
    context: SearchContext
    families: list[ModelFamily]
    skipped_families: dict[str, str]
    """The reason for each family that is not tried."""
    feature_search: FeatureSearch | None
    folds: Folds


def prepare_search(backend: DataBackend, budget: TimeBudget) -> SearchSetup:
    """Hold out the test rows, check for leakage, and choose the metric, families and folds.

    The split is registered only if all of these steps succeed.
    """
    table, config = backend.table, backend.config
    requested_families = get_requested_families(config.models)
    task, structure = backend.prepare_table(requested_families)
    with backend.split_holdout(structure.constraints) as holdout:
        # From here on, only the development rows are read.
        development_indices = np.flatnonzero(holdout.subsets == DEVELOPMENT)
        frame = take_frame_rows(table.frame, development_indices)
        constraints = structure.constraints.take_rows(development_indices)
        target = frame[str(table.roles.target)]
        task_spec = resolve_task_spec(task, target, config, requested_families, table.notes)
        _validate_threshold_options(config, task_spec, target, requested_families)
        if not _searches_text_model(requested_families, config):
            drop_free_text_features(table, frame)
        dataset = build_development_dataset(frame, constraints, table, task_spec)

        checks = run_leakage_checks(table, structure, development_indices, task_spec, config)
        raise_on_target_leaks(table.findings)

        seconds = budget.get_remaining_seconds(minimum=GRACE_PERIOD_SECONDS)
        context = SearchContext(dataset, task_spec.metric, config.degrees, config.seed, seconds)
        has_defaults = includes_default_models(config.models)
        families, skipped_families = resolve_families(requested_families, context, has_defaults)
        feature_search = plan_feature_search(config, context, [] if has_defaults else families)
        if feature_search and has_defaults:
            feature_search = feature_search.add_families(requested_families)
        development_fraction = len(development_indices) / structure.constraints.row_count
        folds = backend.make_folds(
            FoldRequest(constraints, development_fraction, context, families, budget)
        )
    return SearchSetup(
        constraints=structure.constraints,
        holdout=holdout,
        development_indices=development_indices,
        development_constraints=constraints,
        task_spec=task_spec,
        checks=checks,
        context=context,
        families=families,
        skipped_families={} if feature_search else skipped_families,
        feature_search=feature_search,
        folds=folds,
    )


def _searches_text_model(requested_families: list[ModelFamily], config: SelectionConfig) -> bool:
    if config.features == "all" and includes_default_models(config.models):
        return True
    return any(family.can_read_text() for family in requested_families)


def _validate_threshold_options(
    config: SelectionConfig, task_spec: TaskSpec, target: pl.Series, families: list[ModelFamily]
) -> None:
    """Raise if `threshold` or `costs` is given for a search that cannot apply it."""
    if config.threshold is None and config.costs is None:
        return
    metric = task_spec.metric
    if metric.task == "regression" or target.n_unique() != 2:
        raise InputError(
            "threshold-needs-two-classes",
            column=target.name,
            value_count=target.n_unique(),
            task=metric.task,
        )
    for family in families:
        if isinstance(family, UserEstimatorFamily) and not family.has_predict_proba:
            raise InputError("threshold-needs-probabilities", model=family.name)
    if metric.prediction_type == "labels":
        raise InputError("threshold-with-label-metric", metric=metric.name)
