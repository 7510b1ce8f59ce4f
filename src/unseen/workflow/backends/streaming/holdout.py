"""The test set and the folds of a large table, as rules.

The registry stores the holdout rule, and tracks test evaluations by the rows of the sample.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from unseen._typing import BoolArray
from unseen.data.splitting import Folds, SplitConstraints, choose_test_fraction, describe_folds
from unseen.data.splitting.defaults import (
    DEFAULT_TEST_FRACTION,
    SUFFICIENT_TEST_UNITS,
    choose_fold_plan,
)
from unseen.data.splitting.incremental_split import DEVELOPMENT, TEST
from unseen.data.splitting.schemes import parse_fold_plan
from unseen.data.streaming.split_rules import FoldRule, GroupingRule, SplitRule
from unseen.data.streaming.table import RowBatch
from unseen.exceptions import DecisionNeeded
from unseen.messages import Message
from unseen.workflow.backends.streaming.loading import AnalyzedSample, StreamSource
from unseen.workflow.backends.streaming.stored_rules import RegisteredSplit, find_registered_split
from unseen.workflow.config import SelectionConfig
from unseen.workflow.holdout import (
    HoldoutSplit,
    compute_validation_fraction,
    get_requested_test_fraction,
    split_holdout,
)
from unseen.workflow.inputs.loading import LoadedTable


@dataclass(frozen=True)
class _EstimatedSize:
    """The `TableSize` of the development rows, estimated from the sample."""

    row_count: int
    unit_count: int
    timestamps: str | None
    """The name of the time column."""
    classes: None = None
    class_codes: None = None

    def describe_units(self) -> str:
        return Message("units-groups", count=self.unit_count, column=None, is_merged=False)


def find_previous_split(source: StreamSource, config: SelectionConfig) -> RegisteredSplit | None:
    """Return the registered split of this table, after checking that its columns still exist."""
    registered = find_registered_split(source.passes, source.schema, str(source.roles.target))
    if registered is None:
        return None
    rule_columns = [*registered.holdout_rule.grouping.columns, *registered.content_key.columns]
    missing_columns = [name for name in rule_columns if name not in source.schema.column_types]
    if not missing_columns:
        return registered
    if not config.reseal:
        raise DecisionNeeded("stream-split-column-missing", column=missing_columns[0])
    return replace(registered, content_key=source.content_key)


def choose_holdout_rule(
    sample: AnalyzedSample,
    grouping: GroupingRule,
    registered: RegisteredSplit | None,
    config: SelectionConfig,
) -> tuple[SplitRule, str]:
    """Return the rule that assigns the test rows, and the reason for it."""
    if registered and not config.reseal:
        return _reuse_rule(registered.holdout_rule, grouping), Message("stream-holdout-reused")
    # A registered rule shares no objects with `grouping`. The checkpoint key is a pickle hash,
    # which sees shared objects, so a new rule must not share any either.
    grouping = deepcopy(grouping)
    salt = registered.holdout_rule.salt + 1 if registered else 0
    test_fraction, reason = _choose_test_fraction(sample, config)
    if not test_fraction:
        return SplitRule(grouping, salt, [], []), reason
    fractions = np.array([1 - test_fraction, test_fraction])
    rule = SplitRule.from_fractions(
        fractions, grouping, salt, sample.get_batch(), sample.profile.has_every_unit
    )
    return rule, reason


def has_test_rows(rule: SplitRule) -> bool:
    """Return whether `rule` holds out any rows."""
    return bool(rule.hash_edges or rule.time_edges)


@contextmanager
def register_sample_split(
    table: LoadedTable, constraints: SplitConstraints, config: SelectionConfig, test_mask: BoolArray
) -> Iterator[HoldoutSplit]:
    """Like `split_holdout`, for a sample whose test rows a rule has already assigned."""
    sample = replace(table, given_test_mask=test_mask if test_mask.any() else None)
    with ExitStack() as stack:
        try:
            holdout = stack.enter_context(
                split_holdout(sample, constraints, replace(config, test_size=0), is_sample=True)
            )
        except DecisionNeeded:
            holdout = None
        expected_subsets = np.where(test_mask, TEST, DEVELOPMENT)
        if holdout is None or not np.array_equal(holdout.subsets, expected_subsets):
            raise DecisionNeeded("stream-split-conflict")
        yield holdout


def choose_fold_rule(
    sample: AnalyzedSample,
    grouping: GroupingRule,
    development_batch: RowBatch,
    development_fraction: float,
    config: SelectionConfig,
) -> tuple[FoldRule, Folds]:
    """Return the rule that assigns the folds, and the folds of the sampled development rows."""
    if config.cv == "auto":
        size = _estimate_development_size(sample, grouping, development_batch, development_fraction)
        plan = choose_fold_plan(size, 1, loo_is_cheap=False)
    else:
        plan = parse_fold_plan(config.cv, 1, is_temporal=grouping.time_column is not None)
    validation_fraction = compute_validation_fraction(development_fraction)
    rule = FoldRule.from_plan(plan, validation_fraction, grouping, config.seed, development_batch)
    reason = describe_folds(plan, is_grouped=grouping.is_grouped)
    return rule, rule.make_folds(rule.assign_cells(development_batch), plan.scheme, reason)


def _reuse_rule(rule: SplitRule, grouping: GroupingRule) -> SplitRule:
    """Return the registered `rule` with a gap that satisfies `grouping`, or raise if it cannot."""
    previous = rule.grouping
    has_other_group = grouping.is_grouped and grouping.key.columns != previous.key.columns
    has_other_time = grouping.time_column not in (None, previous.time_column)
    if has_test_rows(rule) and (has_other_group or has_other_time):
        raise DecisionNeeded("stream-split-violates-structure")
    return replace(rule, grouping=replace(previous, gap=max(previous.gap, grouping.gap)))


def _estimate_development_size(
    sample: AnalyzedSample, grouping: GroupingRule, batch: RowBatch, development_fraction: float
) -> _EstimatedSize:
    profile = sample.profile
    row_count = round(profile.row_count * development_fraction)
    if profile.has_every_unit:
        unit_count = len(np.unique(grouping.key.compute_hashes(batch)))
    else:
        unit_count = round(profile.unit_count * development_fraction)
    # Two significant digits, because only a pass could count the rows exactly.
    return _EstimatedSize(int(float(f"{row_count:.2g}")), unit_count, grouping.time_column)


def _choose_test_fraction(sample: AnalyzedSample, config: SelectionConfig) -> tuple[float, str]:
    if requested := get_requested_test_fraction(config, sample.profile.row_count):
        fraction, reason = requested
        return fraction, Message("stream-test-size-given") if config.test_size else reason
    fraction, reason = choose_test_fraction(sample.structure.constraints)
    sufficient_fraction = SUFFICIENT_TEST_UNITS / sample.profile.unit_count
    if not fraction or sufficient_fraction >= DEFAULT_TEST_FRACTION:
        return fraction, reason
    is_temporal = sample.table.roles.time is not None
    return sufficient_fraction, Message(
        "stream-test-fraction-sufficient", fraction=sufficient_fraction, is_temporal=is_temporal
    )
