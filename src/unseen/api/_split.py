"""`unseen.split`: training, validation and test subsets for models that are fitted elsewhere."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from unseen._typing import IntArray
from unseen.api._arguments import ColumnNames, ColumnOrValues, collect_options, copy_as_json
from unseen.data import ReadOptions, take_rows
from unseen.results import Task
from unseen.workflow.backends.base import TableSplit
from unseen.workflow.backends.dispatch import split_table
from unseen.workflow.config import SelectionConfig
from unseen.workflow.split_export import resolve_split_fractions

_SUBSET_NAMES = ("train", "validation", "test")


class Parts:
    """The result of `split`. Each subset is a table of the type that was given."""

    def __init__(self, data: Any, read_options: ReadOptions, table_split: TableSplit):
        self._data = data
        self._read_options = read_options
        self._table_split = table_split

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={len(indices)}" for name, indices in self.positions.items())
        return f"Parts({sizes})"

    def to_dict(self) -> dict[str, Any]:
        """Return the row counts, the type of split, the findings and the notes."""
        return copy_as_json(self._table_split.summary)

    @property
    def positions(self) -> dict[str, IntArray]:
        """The row indices of each non-empty subset in the input."""
        return self._table_split.positions

    @cached_property
    def train(self) -> Any:
        """The training rows."""
        return self._take_subset("train")

    @cached_property
    def validation(self) -> Any:
        """The validation rows."""
        return self._take_subset("validation")

    @cached_property
    def test(self) -> Any:
        """The test rows."""
        return self._take_subset("test")

    def write(self, folder: str | os.PathLike[str]) -> dict[str, Path]:
        """Write each subset of a file in the file's own format, with its values unchanged.

        Parameters
        ----------
        folder : path
            The output directory.

        Returns
        -------
        dict
            The path of each subset's file.
        """
        return self._table_split.write(Path(folder))

    def _take_subset(self, name: str) -> Any:
        row_indices = self.positions.get(name, np.zeros(0, dtype=np.intp))
        return take_rows(self._data, row_indices, self._read_options)


def split(
    data: Any,
    target: ColumnOrValues = None,
    *,
    train: float | None = None,
    validation: float | None = None,
    test: float | None = None,
    group: ColumnOrValues = None,
    time: ColumnOrValues = None,
    gap: float = 0,
    id: ColumnOrValues = None,
    drop: ColumnNames = (),
    keep: ColumnNames = (),
    split: Literal["auto", "random"] = "auto",
    task: Task | None = None,
    jobs: int | None = None,
    seed: int = 0,
    encoding: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    na: str | Sequence[str] | None = None,
) -> Parts:
    """Split a table, respecting the duplicates, groups and time order that it has.

    Parameters
    ----------
    data : path, table or array-like
    target : str or array-like, optional
        The column by which to stratify.
    train, validation, test : float, optional
        Fractions of the rows: 0.6, 0.2 and 0.2 by default, or 0.7 and 0.3 with `validation=0`.
    group, time, gap, id, drop, keep, split, task, jobs, seed : optional
        As in `select`.
    encoding, decimal, date_format, header_row, sheet, na : optional
        How to read a file, as in `select`.

    Returns
    -------
    Parts
    """
    options = collect_options(_split_function, locals())
    fractions = resolve_split_fractions({name: options.pop(name, None) for name in _SUBSET_NAMES})
    config = SelectionConfig.from_keywords(target=target, **options)
    return Parts(data, config.read_options, split_table(data, config, fractions))


# Inside `split`, that name is its parameter.
_split_function = split
