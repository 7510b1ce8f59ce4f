"""Holds out the test rows, and keeps the same rows held out whenever the table is used again."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from unseen._typing import BoolArray, IntArray
from unseen.data.splitting import SplitConstraints, choose_test_fraction, partition_rows
from unseen.data.splitting.incremental_split import (
    DEVELOPMENT,
    TEST,
    UNUSED,
    SplitHistory,
    extend_previous_split,
)
from unseen.exceptions import DecisionNeeded, InputError
from unseen.messages import Message, join_messages
from unseen.results import HoldoutHistory
from unseen.storage.registry.database import open_transaction
from unseen.storage.registry.evaluations import find_evaluations
from unseen.storage.registry.fingerprints import (
    Fingerprint,
    IndexTokens,
    compute_fingerprint,
    select_fingerprint_columns,
)
from unseen.storage.registry.lookup import TableLookup
from unseen.storage.registry.row_history import (
    ROW_EVER_IN_DEVELOPMENT,
    ROW_IN_TEST,
    ROW_UNVERIFIED,
    update_flags,
)
from unseen.workflow.config import SelectionConfig
from unseen.workflow.holdout_notes import (
    append_history_notes,
    describe_reused_split,
    describe_withheld_rows,
    summarize_history,
)
from unseen.workflow.inputs.loading import LoadedTable

HOLDOUT_FRACTION = 0.2
"""With ``cv="holdout"``, the fraction of all rows for validation, and again for the test."""

_MAX_VALIDATION_FRACTION = 0.5
_MIN_NEW_TEST_ROWS = 20


@dataclass(frozen=True)
class HoldoutSplit:
    """The assignment of a table's rows to the development and test sets.

    Attributes
    ----------
    subsets : ndarray of shape (n_rows,)
        DEVELOPMENT, TEST or UNUSED.
    reason : str
    history : HoldoutHistory
    table_id : str
    row_ids : ndarray of shape (n_rows,)
        With `table_id`, the identity of each row in the registry.
    released_count : int
        The number of previous test rows that are now development rows.
    """

    subsets: IntArray
    reason: str
    history: HoldoutHistory
    table_id: str
    row_ids: IntArray
    released_count: int


@contextmanager
def split_holdout(
    table: LoadedTable,
    constraints: SplitConstraints,
    config: SelectionConfig,
    is_sample: bool = False,
) -> Iterator[HoldoutSplit]:
    """Assign the test rows, consistently with the earlier splits in the registry.

    The split is registered only if the ``with`` block succeeds. Other runs wait until it ends.
    `is_sample` means that `table` is the sample of a streamed table.
    """
    new_subsets, reason = _make_new_split(table, constraints, config)
    input_order = np.argsort(table.input_indices)
    inverse_order = np.empty_like(input_order)
    inverse_order[input_order] = np.arange(len(input_order))
    fingerprint, tokens = _compute_table_fingerprint(table, input_order)
    with open_transaction() as registry:
        lookup = TableLookup(registry, fingerprint, tokens)
        flags = lookup.flags[inverse_order]
        row_ids = lookup.row_ids[inverse_order]
        previous = _decode_flags(flags)
        flags[lookup.find_unverified_rows(is_sample)[inverse_order]] |= ROW_UNVERIFIED
        is_verified = not (flags & ROW_UNVERIFIED).any()
        subsets = new_subsets
        if not previous.seen_mask.any():
            related = _decode_flags(lookup.related_flags[inverse_order])
            if table.given_test_mask is None and not config.reseal:
                subsets = _follow_related_split(constraints, related, new_subsets, config.seed)
            if not np.array_equal(subsets, new_subsets):
                reason = Message("holdout-follows-related-table")
        elif config.reseal:
            lookup.history.resplit_count += 1
            flags &= ~np.uint8(ROW_IN_TEST)
        elif table.given_test_mask is not None:
            subsets = _combine_given_and_previous(table.given_test_mask, previous)
            reason = join_messages([reason, describe_withheld_rows(subsets == UNUSED)])
        elif reused := _reuse_previous_split(table, constraints, config, previous, new_subsets):
            subsets, reuse_reason = reused
            if reuse_reason and not is_verified and reuse_reason.code == "holdout-reused":
                reuse_reason = Message("holdout-partly-reused")
            reason = reuse_reason or reason
        else:
            lookup.history.forced_resplit_count += 1
            flags &= ~np.uint8(ROW_IN_TEST)
            reason = join_messages([Message("holdout-resplit-forced"), reason])
        if not (subsets == DEVELOPMENT).any():
            raise DecisionNeeded("no-development-rows")

        evaluations = find_evaluations(registry, lookup.table_id, row_ids[subsets == TEST])
        history = summarize_history(lookup.history, flags, subsets)
        yield HoldoutSplit(
            subsets=subsets,
            reason=append_history_notes(reason, history, len(evaluations)),
            history=history,
            table_id=lookup.table_id,
            row_ids=row_ids,
            released_count=int(np.sum(previous.test_mask & (subsets == DEVELOPMENT))),
        )
        lookup.save_flags(table.name, update_flags(flags, subsets)[input_order])


def find_registered_test_rows(table: LoadedTable) -> BoolArray:
    """Return the mask of the rows that an earlier run has held out. Nothing is registered."""
    input_order = np.argsort(table.input_indices)
    fingerprint, tokens = _compute_table_fingerprint(table, input_order)
    test_mask = np.empty(len(input_order), dtype=bool)
    with open_transaction() as registry:
        lookup = TableLookup(registry, fingerprint, tokens)
        test_mask[input_order] = _decode_flags(lookup.flags).test_mask
    return test_mask


def find_previous_split(table: LoadedTable) -> tuple[SplitHistory, bool]:
    """Return the rows' earlier subsets, for any target, and whether all of them are verified."""
    input_order = np.argsort(table.input_indices)
    fingerprint, tokens = _compute_table_fingerprint(table, input_order)
    flags = np.empty(len(input_order), dtype=np.uint8)
    with open_transaction() as registry:
        lookup = TableLookup(registry, fingerprint, tokens)
        flags[input_order] = lookup.flags if lookup.flags.any() else lookup.related_flags
        is_verified = not (lookup.find_unverified_rows().any() or (flags & ROW_UNVERIFIED).any())
    return _decode_flags(flags), is_verified


def get_requested_test_fraction(
    config: SelectionConfig, row_count: int
) -> tuple[float, str] | None:
    """Return the test fraction that `config` implies and the reason, or None for the default."""
    size = config.test_size
    if size is None:
        if config.cv == "holdout":
            return HOLDOUT_FRACTION, Message("test-size-from-holdout-cv")
        return None
    if size >= row_count:
        raise InputError("test-size-covers-all-rows", value=size, row_count=row_count)
    fraction = size / row_count if size >= 1 else size
    return fraction, Message("test-size-given")


def compute_validation_fraction(development_fraction: float) -> float:
    """Return the fraction of the development rows that a single hold-out fold validates on."""
    return min(HOLDOUT_FRACTION / development_fraction, _MAX_VALIDATION_FRACTION)


def _compute_table_fingerprint(
    table: LoadedTable, input_order: IntArray
) -> tuple[Fingerprint, IndexTokens]:
    """Dropped columns are included, because the next run may drop different ones."""
    roles, frame, dropped = table.roles, table.frame, table.dropped_columns
    role_columns = [name for name in (roles.target, roles.group, roles.time, roles.id) if name]
    names = select_fingerprint_columns([*frame.columns, *dropped], role_columns, frame.height)
    input_indices = table.input_indices[input_order]
    columns = [
        dropped[name].gather(input_indices) if name in dropped else frame[name].gather(input_order)
        for name in names
    ]
    return compute_fingerprint(columns)


def _decode_flags(flags: IntArray) -> SplitHistory:
    is_test = (flags & ROW_IN_TEST) > 0
    was_in_development = (flags & ROW_EVER_IN_DEVELOPMENT) > 0
    return SplitHistory(
        seen_mask=flags > 0, test_mask=is_test, selection_mask=was_in_development & ~is_test
    )


def _reuse_previous_split(
    table: LoadedTable,
    constraints: SplitConstraints,
    config: SelectionConfig,
    previous: SplitHistory,
    new_subsets: IntArray,
) -> tuple[IntArray, Message | None] | None:
    """Return the subsets, and the reason if it differs from that of a new split.

    Return None if the previous split violates `constraints`.
    """
    subsets = extend_previous_split(constraints, previous, new_subsets, config.seed)
    if subsets is None:
        return None
    is_too_small = np.sum(subsets == TEST) < min(
        _MIN_NEW_TEST_ROWS, int(np.sum(new_subsets == TEST))
    )
    if is_too_small and config.test_size is None and not previous.test_mask.any():
        subsets = np.full(constraints.row_count, DEVELOPMENT)
    releases_rows = (previous.test_mask & (subsets == DEVELOPMENT)).any()
    if np.array_equal(subsets, new_subsets) and not releases_rows:
        return subsets, None
    time_column = table.frame[table.roles.time] if table.roles.time else None
    return subsets, describe_reused_split(previous, subsets, new_subsets, time_column)


def _follow_related_split(
    constraints: SplitConstraints, related: SplitHistory, new_subsets: IntArray, seed: int
) -> IntArray:
    """Follow the split of the same rows with another target, if it costs nothing.

    No run has seen this target, so the other split is not binding.
    """
    if constraints.timestamps is not None or not related.test_mask.any():
        return new_subsets
    subsets = extend_previous_split(constraints, related, new_subsets, seed)
    if subsets is None or (subsets == UNUSED).any():
        return new_subsets
    expected_count = np.sum(new_subsets == TEST)
    if abs(np.sum(subsets == TEST) - expected_count) > expected_count / 10:
        return new_subsets
    return subsets


def _combine_given_and_previous(given_test_mask: BoolArray, previous: SplitHistory) -> IntArray:
    """Use the given test rows, and leave the other previous test rows unused."""
    if used_count := int(np.sum(given_test_mask & previous.selection_mask)):
        raise DecisionNeeded(
            "given-test-rows-used-in-selection",
            used_count=used_count,
            test_count=int(given_test_mask.sum()),
        )
    return np.select([given_test_mask, previous.test_mask], [TEST, UNUSED], DEVELOPMENT)


def _make_new_split(
    table: LoadedTable, constraints: SplitConstraints, config: SelectionConfig
) -> tuple[IntArray, str]:
    """Return the subsets that an unregistered table would get, and the reason."""
    given_test_mask = table.given_test_mask
    if given_test_mask is not None:
        if not given_test_mask.any():
            raise InputError("given-test-rows-lack-target")
        if given_test_mask.all():
            raise InputError("training-rows-lack-target")
        return np.where(given_test_mask, TEST, DEVELOPMENT), Message("test-rows-given")
    requested = get_requested_test_fraction(config, constraints.row_count)
    fraction, reason = requested or choose_test_fraction(constraints)
    if fraction == 0:
        return np.full(constraints.row_count, DEVELOPMENT), reason
    return partition_rows(constraints, [1 - fraction, fraction], config.seed), reason
