"""Construction and validation of cross-validation folds."""

from numbers import Integral

import numpy as np

from unseen._typing import BoolArray, IntArray
from unseen.data.splitting.assignment.class_coverage import ensure_classes_in_training_folds
from unseen.data.splitting.assignment.units import assign_units
from unseen.data.splitting.constraints import SplitConstraints
from unseen.data.splitting.defaults import FoldPlan, choose_fold_plan
from unseen.data.splitting.deterministic_random import REPEAT_STREAM_TEMPLATE, derive_seed
from unseen.data.splitting.folds import Folds
from unseen.data.splitting.partition import partition_rows
from unseen.data.splitting.temporal.forward_folds import assign_forward_folds
from unseen.data.splitting.temporal.timeline import Timeline
from unseen.exceptions import InputError
from unseen.messages import Message


def make_folds(
    constraints: SplitConstraints,
    cv: str | int = "auto",
    *,
    repeats: int | None = None,
    seed: int = 0,
    loo_is_cheap: bool = False,
    max_folds: int | None = None,
    holdout_fraction: float = 0.25,
    allow_singleton_classes: bool = False,
    rationale: str | None = None,
) -> Folds:
    """Make cross-validation folds that respect `constraints`.

    Parameters
    ----------
    constraints : SplitConstraints
    cv : {"auto", "holdout", "loo"} or int, default="auto"
        The scheme, or the number of folds.
    repeats : int, optional
        The number of repeats. The default is 1, or more for a small table with ``cv="auto"``.
    seed : int, default=0
    loo_is_cheap : bool, default=False
        Whether ``cv="auto"`` may choose leave-one-out.
    max_folds : int, optional
        The number of folds that the time budget allows, for ``cv="auto"``.
    holdout_fraction : float, default=0.25
        The fraction of rows that the "holdout" scheme validates.
    allow_singleton_classes : bool, default=False
        Whether a class may have one row. Inner folds need this, because the outer fold may have
        taken the class's other row.
    rationale : Message, optional
        The clause that ends `Folds.reason`, for a caller that chose `cv` itself.

    Returns
    -------
    Folds

    Raises
    ------
    InputError
        If an option is invalid, or the table cannot provide the requested folds.
    """
    if repeats is not None and not (_is_integer(repeats) and repeats >= 1):
        raise InputError("fold-repeats-invalid", repeats=repeats)
    if cv == "auto":
        plan = choose_fold_plan(constraints, repeats, loo_is_cheap, max_folds)
    else:
        plan = parse_fold_plan(cv, repeats, is_temporal=constraints.timestamps is not None)
    if rationale is not None:
        plan = plan._replace(rationale=rationale)
    _check_fold_plan(constraints, plan)
    if not allow_singleton_classes:
        _check_no_singleton_classes(constraints)

    if plan.scheme == "forward":
        return _make_forward_folds(constraints, plan, seed, allow_fewer=cv == "auto")
    if plan.scheme == "loo":
        return _build_folds(constraints, plan, [constraints.unit_codes])
    streams = [REPEAT_STREAM_TEMPLATE.format(index=index) for index in range(plan.repeat_count)]
    repeat_seeds = [derive_seed(seed, stream) for stream in streams]
    if plan.scheme == "holdout":
        return _make_holdout_folds(constraints, plan, repeat_seeds, holdout_fraction)
    weights = np.ones(plan.fold_count)
    labels = [
        assign_units(constraints, weights, repeat_seed, ensure_classes_in_training_folds)
        for repeat_seed in repeat_seeds
    ]
    return _build_folds(constraints, plan, labels)


def parse_fold_plan(cv: str | int, repeats: int | None, *, is_temporal: bool) -> FoldPlan:
    """Return the plan for an explicit `cv`: "holdout", "loo" or a number of folds."""
    rationale = Message("folds-as-requested")
    if cv in ("holdout", "loo"):
        return FoldPlan(str(cv), 1, repeats or 1, rationale)
    if not _is_integer(cv) or int(cv) < 2:
        raise InputError("fold-scheme-invalid", cv=cv)
    scheme = "forward" if is_temporal else "kfold"
    return FoldPlan(scheme, int(cv), repeats or 1, rationale)


def describe_folds(
    plan: FoldPlan,
    *,
    is_stratified: bool = False,
    is_temporal: bool = False,
    is_grouped: bool = False,
    has_duplicates: bool = False,
) -> Message:
    """Return the `Folds.reason` for `plan`. Its value "design" omits the rationale."""
    design = Message(
        "fold-design",
        scheme=plan.scheme,
        fold_count=plan.fold_count,
        repeat_count=plan.repeat_count,
        is_stratified=is_stratified,
        is_temporal=is_temporal,
        is_grouped=is_grouped,
        has_duplicates=has_duplicates,
    )
    return Message("fold-reason", design=design, rationale=plan.rationale)


def _is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _check_fold_plan(constraints: SplitConstraints, plan: FoldPlan) -> None:
    if constraints.timestamps is not None:
        column = constraints.column_names.get("time")
        if plan.scheme == "loo":
            raise InputError("loo-with-time-order", column=column)
        if plan.repeat_count > 1:
            raise InputError("repeats-with-time-order", repeats=plan.repeat_count, column=column)
    if plan.scheme == "loo" and plan.repeat_count > 1:
        raise InputError("repeats-with-loo", repeats=plan.repeat_count)
    if constraints.unit_count < 2:
        raise InputError(
            "validation-too-few-units",
            units=constraints.describe_units(),
            is_grouped=constraints.groups is not None,
        )
    if plan.scheme == "kfold" and constraints.unit_count < plan.fold_count:
        raise InputError(
            "folds-exceed-units",
            fold_count=plan.fold_count,
            units=constraints.describe_units(),
            max_folds=constraints.unit_count,
        )


def _check_no_singleton_classes(constraints: SplitConstraints) -> None:
    if constraints.class_codes is None or constraints.classes is None:
        return
    singleton_codes = np.flatnonzero(np.bincount(constraints.class_codes) == 1)
    if len(singleton_codes):
        raise InputError(
            "folds-singleton-class",
            class_name=constraints.classes[singleton_codes[0]],
            column=constraints.column_names.get("target"),
            other_count=len(singleton_codes) - 1,
        )


def _make_holdout_folds(
    constraints: SplitConstraints, plan: FoldPlan, repeat_seeds: list[int], fraction: float
) -> Folds:
    if not 0 < fraction < 1:
        raise InputError("holdout-fraction-invalid", fraction=fraction)
    fractions = [1 - fraction, fraction]
    subsets = np.array([partition_rows(constraints, fractions, seed) for seed in repeat_seeds])
    labels = np.where(subsets == 1, 0, -1)
    train_masks = None if constraints.timestamps is None else subsets == 0
    return _build_folds(constraints, plan, labels, train_masks)


def _make_forward_folds(
    constraints: SplitConstraints, plan: FoldPlan, seed: int, *, allow_fewer: bool
) -> Folds:
    timeline = Timeline(constraints)
    fold_count = min(plan.fold_count, timeline.time_count)
    assignment = None
    while fold_count and (assignment := assign_forward_folds(timeline, fold_count, seed)) is None:
        fold_count -= 1
    if assignment is None or (fold_count < plan.fold_count and not allow_fewer):
        raise InputError(
            "forward-folds-too-few-times",
            fold_count=None if allow_fewer else plan.fold_count,
            times=timeline.describe_times(),
            max_folds=fold_count,
            gap=constraints.gap,
        )
    if fold_count < plan.fold_count:
        rationale = Message("folds-limited-by-units", units=timeline.describe_times())
        plan = plan._replace(fold_count=fold_count, rationale=rationale)
    labels, train_masks = assignment
    return _build_folds(constraints, plan, [labels], train_masks)


def _build_folds(
    constraints: SplitConstraints,
    plan: FoldPlan,
    labels: list[IntArray] | IntArray,
    train_masks: BoolArray | None = None,
) -> Folds:
    is_grouped = constraints.groups is not None
    reason = describe_folds(
        plan,
        is_stratified=constraints.target is not None,
        is_temporal=constraints.timestamps is not None,
        is_grouped=is_grouped,
        has_duplicates=not is_grouped and constraints.unit_count < constraints.row_count,
    )
    return Folds(plan.scheme, reason, np.array(labels, dtype=np.int32), train_masks)
