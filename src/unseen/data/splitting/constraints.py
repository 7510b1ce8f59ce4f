"""The dependencies between rows, which every split must respect."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.data.splitting.connected_components import find_connected_components
from unseen.data.splitting.ordering import compute_dense_ranks, renumber_by_appearance
from unseen.exceptions import InputError
from unseen.messages import Message

# Each field with one value per row, and its role as messages name it.
_ROW_FIELD_ROLES = {
    "target": "target",
    "groups": "group",
    "duplicate_codes": "duplicate",
    "timestamps": "time",
}


@dataclass(frozen=True, eq=False)
class SplitConstraints:
    """Strata, groups, duplicate rows and time order.

    Parameters
    ----------
    row_count : int
    target : ndarray of shape (row_count,), optional
        The numbers, or the indices into `classes`, to stratify by.
    classes : tuple of str, optional
        The class names, for classification.
    groups : ndarray of shape (row_count,), optional
        Group codes.
    duplicate_codes : ndarray of shape (row_count,), optional
        Codes that are equal for duplicates of one row.
    timestamps : ndarray of shape (row_count,), optional
    gap : float, default=0
        The time to leave unused between consecutive subsets, in the units of `timestamps`.
    column_names : mapping, optional
        The column of each of the roles "target", "group" and "time", for messages.
    """

    row_count: int
    target: FloatArray | None = None
    classes: tuple[str, ...] | None = None
    groups: IntArray | None = None
    duplicate_codes: IntArray | None = None
    timestamps: FloatArray | None = None
    gap: float = 0
    column_names: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, values in self._get_row_arrays().items():
            if len(values) != self.row_count:
                raise InputError(
                    "split-length-mismatch",
                    role=_ROW_FIELD_ROLES[name],
                    value_count=len(values),
                    row_count=self.row_count,
                )
        if self.timestamps is not None and not np.isfinite(self.timestamps).all():
            raise InputError("split-timestamps-missing", column=self.column_names.get("time"))
        if not self.gap >= 0:
            raise InputError("split-gap-negative", gap=self.gap)
        if self.gap and self.timestamps is None:
            raise InputError("split-gap-without-time", gap=self.gap)

    @property
    def split_type(self) -> str:
        """One of "random", "group", "time" and "group-time"."""
        if self.timestamps is None:
            return "random" if self.groups is None else "group"
        return "time" if self.groups is None else "group-time"

    @cached_property
    def unit_codes(self) -> IntArray:
        """The dense unit code of each row. Groups that share a duplicate row form one unit."""
        code_arrays = [codes for codes in (self.groups, self.duplicate_codes) if codes is not None]
        if not code_arrays or not self.row_count:
            return np.arange(self.row_count)
        if len(code_arrays) == 1:
            return renumber_by_appearance(code_arrays[0])
        return renumber_by_appearance(_merge_groups_by_duplicates(*code_arrays))

    @cached_property
    def unit_sizes(self) -> IntArray:
        """The row count of each unit."""
        return np.bincount(self.unit_codes)

    @property
    def unit_count(self) -> int:
        return len(self.unit_sizes)

    @cached_property
    def class_codes(self) -> IntArray | None:
        """The target as indices into `classes`, or None without classes."""
        if self.target is None or self.classes is None:
            return None
        return self.target.astype(np.intp)

    def take_rows(self, rows: IntArray | BoolArray) -> Self:
        """Return the constraints among `rows`, which are indices or a mask."""
        row_indices = np.arange(self.row_count)[rows]
        arrays = {name: values[row_indices] for name, values in self._get_row_arrays().items()}
        return replace(self, row_count=len(row_indices), **arrays)

    def describe_units(self) -> Message:
        """Return the unit count as a phrase, such as ``4 groups in column "ward"``."""
        if self.groups is None:
            if self.unit_count == self.row_count:
                return Message("units-rows", count=self.unit_count)
            return Message("units-distinct-rows", count=self.unit_count)
        return Message(
            "units-groups",
            count=self.unit_count,
            column=self.column_names.get("group"),
            is_merged=self.unit_count < len(np.unique(self.groups)),
        )

    def _get_row_arrays(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in _ROW_FIELD_ROLES}
        return {name: values for name, values in arrays.items() if values is not None}


def _merge_groups_by_duplicates(groups: IntArray, duplicate_codes: IntArray) -> IntArray:
    """Return each row's component in the graph where a row links its group to its duplicates."""
    group_nodes = compute_dense_ranks(groups)
    duplicate_nodes = compute_dense_ranks(duplicate_codes) + group_nodes.max() + 1
    node_count = int(duplicate_nodes.max()) + 1
    return find_connected_components(node_count, group_nodes, duplicate_nodes)[group_nodes]
