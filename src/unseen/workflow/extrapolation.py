"""New rows outside the training range: how to find them, and how to clip them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from unseen._typing import IntArray
from unseen.data.categories import match_categories
from unseen.data.column_names import sanitize_texts
from unseen.evaluation.candidate import Candidate
from unseen.evaluation.dataset import Dataset
from unseen.messages import Message
from unseen.search.families import get_extrapolation_degree
from unseen.workflow.state import StudyState

_MAX_LISTED_COLUMNS = 5
_EXACT_FIT_LOSS_RATIO = 1e12


@dataclass(frozen=True)
class OutOfRangeRows:
    """The new rows that lie outside the range of the training rows.

    Attributes
    ----------
    rows : ndarray of int
        Their indices among the new rows.
    columns : dict
        For each affected column, the number of such rows, in descending order.
    first_rows : dict
        For each of those columns, the index of the first such row.
    is_clipped : bool
        Whether the model clips values far outside the range.
    incomplete_row_count : int
        The number of rows that lack every feature, or one that no training row lacked.
    incomplete_columns : tuple of str
        The columns of those missing values.
    """

    rows: IntArray
    columns: dict[str, int]
    first_rows: dict[str, int] = field(default_factory=dict)
    is_clipped: bool = False
    incomplete_row_count: int = 0
    incomplete_columns: tuple[str, ...] = ()

    def concatenate(self, other: OutOfRangeRows, offset: int) -> OutOfRangeRows:
        """Combine with the result for a later batch, which starts at row `offset`."""
        counts = Counter(self.columns) + Counter(other.columns)
        other_first_rows = {name: row + offset for name, row in other.first_rows.items()}
        return OutOfRangeRows(
            rows=np.append(self.rows, other.rows + offset),
            columns=dict(counts.most_common()),
            first_rows=other_first_rows | self.first_rows,
            is_clipped=other.is_clipped,
            incomplete_row_count=self.incomplete_row_count + other.incomplete_row_count,
            incomplete_columns=tuple(
                dict.fromkeys(self.incomplete_columns + other.incomplete_columns)
            ),
        )

    def __str__(self) -> str:
        messages = [self._describe_rows()] if len(self.rows) else []
        if self.incomplete_row_count:
            columns = sanitize_texts(self.incomplete_columns)
            messages.append(
                Message("rows-incomplete", row_count=self.incomplete_row_count, columns=columns)
            )
        return " ".join(messages or [Message("no-rows-out-of-range")])

    def _describe_rows(self) -> Message:
        locations = [
            Message(
                "out-of-range-location",
                column=name,
                row_number=self.first_rows[name] + 1,
                other_count=row_count - 1,
            )
            for name, row_count in list(self.columns.items())[:_MAX_LISTED_COLUMNS]
        ]
        return Message(
            "rows-out-of-range",
            row_count=len(self.rows),
            locations=locations,
            is_truncated=len(self.columns) > _MAX_LISTED_COLUMNS,
            is_clipped=self.is_clipped,
        )


def find_out_of_range_rows(state: StudyState, frame: pl.DataFrame) -> OutOfRangeRows:
    """Find the numbers and dates outside the training range, and the unseen categories."""
    columns, table = state.unfitted_pipeline[0], state.table
    row_counts: Counter[str] = Counter()
    first_rows = {}
    row_mask = np.zeros(frame.height, dtype=bool)
    feature_names = state.record["chosen"]["features"]
    blank_row_mask = np.ones(frame.height, dtype=bool)
    for name in feature_names:
        blank_row_mask &= frame[name].is_null().to_numpy()
    incomplete_mask = np.zeros(frame.height, dtype=bool)
    incomplete_columns = []
    for name in feature_names:
        training_values = table.get_training_values(name)
        values = frame[name]
        # A streamed study does not record which columns had missing values.
        was_complete = state.stream is None and not training_values.has_nulls()
        missing_mask = values.is_null().to_numpy() if was_complete else blank_row_mask
        if missing_mask.any():
            incomplete_mask |= missing_mask
            incomplete_columns.append(name)
        if columns.kinds[name] == "category":
            categories = training_values.cast(pl.String).drop_nulls().unique().to_list()
            is_outside = ~match_categories(values.cast(pl.String), categories).is_in(categories)
        else:
            is_outside = _find_values_outside(values, training_values, name == state.roles.time)
        if row_count := int(is_outside.sum()):
            row_counts[name] = row_count
            first_rows[name] = int(is_outside.arg_true()[0])
            row_mask |= is_outside.fill_null(False).to_numpy()
    return OutOfRangeRows(
        rows=np.flatnonzero(row_mask),
        columns=dict(row_counts.most_common()),
        first_rows=first_rows,
        is_clipped=bool(columns.limits),
        incomplete_row_count=int(incomplete_mask.sum()),
        incomplete_columns=tuple(incomplete_columns),
    )


def _find_values_outside(values: pl.Series, training_values: pl.Series, is_time: bool) -> pl.Series:
    """Forward validation covers later times, so they may exceed the range by its own length."""
    minimum: Any = training_values.min()
    maximum: Any = training_values.max()
    if minimum is None:
        return values.is_not_null()
    is_above = values - maximum > maximum - minimum if is_time else values > maximum
    return (values < minimum) | is_above


def compute_extrapolation_limits(
    candidate: Candidate,
    dataset: Dataset,
    *,
    feature_names: list[str],
    baseline_loss_ratio: float,
    is_temporal: bool,
) -> dict[str, list[float]] | None:
    """Return the bounds to clip new values to, so that one outlier cannot ruin a polynomial.

    The bounds contain the range of `dataset`, so no validated prediction changes. The error of a
    polynomial grows as the distance to the power of its degree, so a closer fit gets wider bounds.

    Parameters
    ----------
    candidate : Candidate
    dataset : Dataset
        The development rows.
    feature_names : list of str
        The features that `candidate` uses.
    baseline_loss_ratio : float
        The baseline's loss divided by that of `candidate`.
    is_temporal : bool
        Whether validation went forward in time.

    Returns
    -------
    dict or None
        The lower and upper bound of each numeric feature. None for a model that does not
        extrapolate, for an exact fit, and for a plain linear model, whose formula must hold.
    """
    degree = get_extrapolation_degree(candidate)
    is_plain_linear = degree == 1 and "degree" in candidate.params
    if not degree or is_plain_linear or not baseline_loss_ratio < _EXACT_FIT_LOSS_RATIO:
        return None
    relative_margin = (max(baseline_loss_ratio, 1) ** (0.5 / degree) - 1) / 4
    if is_temporal:  # Every new row lies beyond the training range of the time column.
        relative_margin += 1
    statistics = dataset.column_statistics
    margins = relative_margin * (statistics.maximum - statistics.minimum)
    bounds = np.column_stack([statistics.minimum - margins, statistics.maximum + margins]).tolist()
    numeric_names = [name for name, dtype in dataset.schema.items() if dtype != "category"]
    used_names = set(feature_names)
    return {
        name: bounds[index]
        for index, name in enumerate(numeric_names)
        if statistics.has_interior_value[index] and name in used_names
    }
