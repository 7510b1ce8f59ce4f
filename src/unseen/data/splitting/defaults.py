"""The default test fraction and cross-validation scheme, each with its reason."""

from typing import NamedTuple, Protocol

import numpy as np

from unseen._typing import IntArray
from unseen.data.splitting.constraints import SplitConstraints
from unseen.data.splitting.temporal.timeline import Timeline
from unseen.messages import Message

DEFAULT_TEST_FRACTION = 0.2
MIN_ROWS_FOR_TEST_SET = 200
MIN_UNITS_FOR_TEST_SET = 30
# The RMSE of n normal errors has a relative standard error of 1 / sqrt(2n), so this many
# independent rows give it within 0.5% at 95% confidence.
SUFFICIENT_TEST_UNITS = 77_000

DEFAULT_FOLD_COUNT = 10
FORWARD_FOLD_COUNT = 5
SMALL_TABLE_ROWS = 100
SMALL_TABLE_REPEAT_COUNT = 3
LARGE_TABLE_ROWS = 50_000
LARGE_TABLE_FOLD_COUNT = 5
HUGE_TABLE_ROWS = 200_000
HUGE_TABLE_FOLD_COUNT = 3
MIN_ROWS_FOR_HOLDOUT = 500_000
MIN_UNITS_FOR_HOLDOUT = 10_000
MIN_UNITS_TO_REDUCE_FOLDS = 1_000


class FoldPlan(NamedTuple):
    """A cross-validation scheme, before rows are assigned to its folds."""

    scheme: str
    """One of "holdout", "kfold", "loo" and "forward"."""
    fold_count: int
    repeat_count: int
    rationale: str
    """A `Message` with the clause that ends `Folds.reason`."""


class TableSize(Protocol):
    """What the default scheme depends on: `SplitConstraints`, or a summary of a streamed table."""

    @property
    def row_count(self) -> int: ...
    @property
    def unit_count(self) -> int: ...
    @property
    def timestamps(self) -> object:
        """Anything but None if the rows have a time order."""

    @property
    def classes(self) -> tuple[str, ...] | None: ...
    @property
    def class_codes(self) -> IntArray | None: ...
    def describe_units(self) -> str: ...


def choose_test_fraction(constraints: SplitConstraints) -> tuple[float, Message]:
    """Choose the default fraction of rows to hold out for testing.

    Returns
    -------
    fraction : float
        0 if the table is too small for a test set.
    reason : Message
    """
    if constraints.row_count < MIN_ROWS_FOR_TEST_SET:
        return 0.0, Message("no-test-set-few-rows", min_rows=MIN_ROWS_FOR_TEST_SET)
    if constraints.unit_count < MIN_UNITS_FOR_TEST_SET:
        return 0.0, Message("no-test-set-few-units", units=constraints.describe_units())
    is_temporal = constraints.timestamps is not None
    if is_temporal:
        timeline = Timeline(constraints)
        # The folds need two periods before the test period.
        second_period_start = timeline.find_cut_after_gap(0)
        if timeline.find_cut_after_gap(second_period_start) >= timeline.time_count:
            return 0.0, Message("no-test-set-few-units", units=timeline.describe_times())
    fraction = SUFFICIENT_TEST_UNITS / constraints.unit_count
    if fraction < DEFAULT_TEST_FRACTION:
        reason = Message("test-fraction-sufficient", fraction=fraction, is_temporal=is_temporal)
        return fraction, reason
    fraction = DEFAULT_TEST_FRACTION
    return fraction, Message("test-fraction-default", fraction=fraction, is_temporal=is_temporal)


def choose_fold_plan(
    constraints: TableSize,
    repeats: int | None,
    loo_is_cheap: bool,
    max_folds: int | None = None,
) -> FoldPlan:
    """Choose the default cross-validation scheme for a table.

    Parameters
    ----------
    constraints : TableSize
    repeats : int or None
        The requested number of repeats, if any.
    loo_is_cheap : bool
        Whether every candidate has a fast path for leave-one-out.
    max_folds : int, optional
        The number of folds that the time budget allows. Ignored with few rows or groups.

    Returns
    -------
    FoldPlan
        `make_folds` may still have to reduce the number of forward folds.
    """
    plan = _choose_plan_by_size(constraints, repeats, loo_is_cheap)
    if max_folds is None or max_folds >= plan.fold_count:
        return plan
    if constraints.unit_count < MIN_UNITS_TO_REDUCE_FOLDS:
        return plan
    rationale = Message("folds-limited-by-budget")
    if max_folds < 2 and constraints.unit_count >= MIN_UNITS_FOR_HOLDOUT and plan.fold_count > 1:
        return FoldPlan("holdout", 1, plan.repeat_count, rationale)
    fold_count = max(max_folds, HUGE_TABLE_FOLD_COUNT)
    if fold_count < plan.fold_count:
        return plan._replace(fold_count=fold_count, rationale=rationale)
    return plan


def _choose_plan_by_size(
    constraints: TableSize, repeats: int | None, loo_is_cheap: bool
) -> FoldPlan:
    row_count = constraints.row_count
    unit_count = constraints.unit_count
    repeat_count = repeats or 1
    if constraints.timestamps is not None:
        fold_count = FORWARD_FOLD_COUNT if row_count < HUGE_TABLE_ROWS else HUGE_TABLE_FOLD_COUNT
        return FoldPlan("forward", fold_count, repeat_count, Message("folds-for-time-order"))
    if row_count >= MIN_ROWS_FOR_HOLDOUT and unit_count >= MIN_UNITS_FOR_HOLDOUT:
        rationale = Message("folds-for-large-table", row_count=row_count)
        return FoldPlan("holdout", 1, repeat_count, rationale)

    if row_count < SMALL_TABLE_ROWS:
        rationale = Message("folds-for-small-table", row_count=row_count)
        if loo_is_cheap and constraints.classes is None and repeat_count == 1:
            return FoldPlan("loo", unit_count, 1, rationale)
        fold_count = _choose_small_table_fold_count(constraints)
        plan = FoldPlan("kfold", fold_count, repeats or SMALL_TABLE_REPEAT_COUNT, rationale)
    elif row_count < LARGE_TABLE_ROWS:
        plan = FoldPlan("kfold", DEFAULT_FOLD_COUNT, repeat_count, Message("folds-default-count"))
    else:
        is_huge = row_count >= HUGE_TABLE_ROWS and unit_count >= MIN_UNITS_FOR_HOLDOUT
        fold_count = HUGE_TABLE_FOLD_COUNT if is_huge else LARGE_TABLE_FOLD_COUNT
        rationale = Message("folds-for-large-table", row_count=row_count)
        plan = FoldPlan("kfold", fold_count, repeat_count, rationale)

    if unit_count <= plan.fold_count:
        # With one unit in each fold, a repeat would give the same folds again.
        rationale = Message("folds-limited-by-units", units=constraints.describe_units())
        return FoldPlan("kfold", max(unit_count, 2), repeat_count, rationale)
    return plan


def _choose_small_table_fold_count(constraints: TableSize) -> int:
    """Return no more folds than can each contain two classes, since AUC is scored within folds."""
    if constraints.class_codes is None:
        return DEFAULT_FOLD_COUNT
    class_sizes = np.sort(np.bincount(constraints.class_codes, minlength=2))
    return int(np.clip(class_sizes[-2], 2, DEFAULT_FOLD_COUNT))
