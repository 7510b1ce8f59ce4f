"""The notes that explain how the registry has affected a split."""

import numpy as np
import polars as pl

from unseen._typing import BoolArray, IntArray
from unseen.data.splitting.incremental_split import DEVELOPMENT, TEST, UNUSED, SplitHistory
from unseen.messages import Message, join_messages
from unseen.results import HoldoutHistory
from unseen.storage.registry.row_history import (
    ROW_EVER_IN_DEVELOPMENT,
    ROW_EVER_IN_TEST,
    ROW_UNVERIFIED,
    RowHistory,
)


def describe_reused_split(
    previous: SplitHistory, subsets: IntArray, new_subsets: IntArray, time_column: pl.Series | None
) -> Message:
    """Explain why `subsets` differs from `new_subsets`, the split of an unregistered table."""
    test_count = int(np.sum(subsets == TEST))
    if not test_count:
        return Message("holdout-too-few-unused-rows", used_count=int(previous.selection_mask.sum()))
    is_released = previous.test_mask & (subsets == DEVELOPMENT)
    if time_column is not None and is_released.any():
        released_times = time_column.filter(is_released)
        return Message(
            "holdout-period-moved",
            column=time_column.name,
            released_count=len(released_times),
            start=_format_time(released_times.min()),
            end=_format_time(released_times.max()),
        )
    added_count = int(np.sum((subsets == TEST) & ~previous.test_mask))
    new_split_count = int(np.sum(new_subsets == TEST))
    return Message(
        "holdout-reused",
        kept_count=test_count - added_count,
        added_count=added_count,
        new_split_count=new_split_count if abs(test_count - new_split_count) > 1 else None,
        excluded_count=int(np.sum(previous.selection_mask & (subsets == UNUSED))),
    )


def describe_withheld_rows(withheld_mask: BoolArray) -> Message | None:
    """Report the previous test rows that are unused because other test rows were given."""
    row_count = int(withheld_mask.sum())
    return Message("holdout-rows-withheld", row_count=row_count) if row_count else None


def summarize_history(history: RowHistory, flags: IntArray, subsets: IntArray) -> HoldoutHistory:
    """Return the history that every later output on this table repeats."""
    was_in_development = (flags & ROW_EVER_IN_DEVELOPMENT) > 0
    was_in_test = (flags & ROW_EVER_IN_TEST) > 0
    used_count = int(np.sum((subsets == TEST) & was_in_development))
    released_count = int(np.sum((subsets == DEVELOPMENT) & was_in_test))
    notes: list[str] = []
    if unverified_count := int(np.count_nonzero(flags & ROW_UNVERIFIED)):
        notes.append(Message("history-rows-unverified", row_count=unverified_count))
    if history.resplit_count:
        notes.append(Message("history-resplit", count=history.resplit_count))
    if history.forced_resplit_count:
        notes.append(Message("history-resplit-forced", count=history.forced_resplit_count))
    if used_count:
        notes.append(Message("history-test-rows-used", row_count=used_count))
    if released_count:
        notes.append(Message("history-test-rows-released", row_count=released_count))
    return HoldoutHistory(
        reseals=history.resplit_count,
        released=released_count,
        chosen_before=used_count,
        notes=notes,
    )


def append_history_notes(reason: str, history: HoldoutHistory, evaluation_count: int) -> str:
    """Append the notes of `history` to `reason`.

    The count of test evaluations is included, but never their results.
    """
    messages = [reason, *history["notes"]]
    if evaluation_count:
        messages.append(Message("history-evaluation-count", count=evaluation_count))
    return join_messages(messages)


def _format_time(value: object) -> str:
    return str(value).removesuffix(" 00:00:00")
