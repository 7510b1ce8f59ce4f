"""The split diagram: one stacked bar per fold, with its training, validation and unused rows."""

from dataclasses import dataclass

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting import Folds
from unseen.diagnostics.report_data import ReportData
from unseen.messages.rendering import format_number

_SUBSETS = ("train", "validation", "unused")
_MAX_DISPLAYED_FOLDS = 10
_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class FoldBar:
    """The stacked bar of one fold."""

    label: str
    segments: list[tuple[str, int]]
    """The subset name and the row count of each segment, from left to right."""
    train_row_count: int
    validation_row_count: int


@dataclass(frozen=True)
class SplitDiagram:
    """The bars of evenly spaced folds of the first repeat."""

    bars: list[FoldBar]
    group_count: int | None
    time_range: list[str] | None
    """The first and the last timestamp, for a split by time."""


def build_split_diagram(report_data: ReportData) -> SplitDiagram:
    """Return the content of the split section."""
    folds = report_data.folds
    timestamps = report_data.timestamps
    groups = report_data.groups
    block_indices = _assign_display_blocks(folds, timestamps)
    positions = np.linspace(0, folds.folds_per_repeat - 1, _MAX_DISPLAYED_FOLDS)
    fold_indices = np.unique(positions.round().astype(int)).tolist()
    time_range = None
    if timestamps is not None:
        limits = np.array([timestamps.min(), timestamps.max()])
        time_range = format_timestamps(limits, is_date=report_data.time_is_date)
    return SplitDiagram(
        bars=[_build_fold_bar(folds, fold_index, block_indices) for fold_index in fold_indices],
        group_count=None if groups is None else len(np.unique(groups)),
        time_range=time_range,
    )


def format_timestamps(timestamps: FloatArray, *, is_date: bool) -> list[str]:
    """Format `timestamps`, which are days since the epoch if `is_date`, and numbers otherwise."""
    if not is_date:
        return [
            f"{value:.0f}" if value % 1 == 0 else format_number(value)
            for value in timestamps.tolist()
        ]
    datetimes = (timestamps * _SECONDS_PER_DAY).round().astype("datetime64[s]")
    return [str(value).removesuffix("T00:00:00").replace("T", " ") for value in datetimes]


def _assign_display_blocks(folds: Folds, timestamps: FloatArray | None) -> IntArray:
    """Return each row's left-to-right block: its period or, without `timestamps`, its fold."""
    fold_labels = folds.labels[0]
    if timestamps is None:
        return fold_labels + 1
    is_validated = fold_labels >= 0
    period_starts = np.full(folds.folds_per_repeat, np.inf)
    np.minimum.at(period_starts, fold_labels[is_validated], timestamps[is_validated])
    return np.searchsorted(period_starts, timestamps, side="right")


def _build_fold_bar(folds: Folds, fold_index: int, block_indices: IntArray) -> FoldBar:
    train_indices, validation_indices = folds[fold_index]
    subset_codes = np.full(len(block_indices), _SUBSETS.index("unused"))
    subset_codes[train_indices] = _SUBSETS.index("train")
    subset_codes[validation_indices] = _SUBSETS.index("validation")
    # One bin per (block, subset) pair, ordered by block.
    row_counts = np.bincount(block_indices * len(_SUBSETS) + subset_codes)
    segments: list[tuple[str, int]] = []
    for bin_index in np.flatnonzero(row_counts).tolist():
        subset = _SUBSETS[bin_index % len(_SUBSETS)]
        row_count = int(row_counts[bin_index])
        if segments and segments[-1][0] == subset:
            row_count += segments.pop()[1]
        segments.append((subset, row_count))
    return FoldBar(
        label="Hold-out" if folds.scheme == "holdout" else f"Fold {fold_index + 1:,}",
        segments=segments,
        train_row_count=len(train_indices),
        validation_row_count=len(validation_indices),
    )
