"""Training, validation and test subsets for use outside this library."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from unseen._typing import IntArray
from unseen.data import ReadOptions, write_split_files
from unseen.data.splitting import SplitConstraints, partition_rows
from unseen.data.splitting.incremental_split import DEVELOPMENT, TEST, UNUSED, extend_previous_split
from unseen.exceptions import InputError
from unseen.messages import Message
from unseen.results import Task
from unseen.workflow.config import SelectionConfig
from unseen.workflow.holdout import find_previous_split
from unseen.workflow.inputs.loading import LoadedTable, load_input
from unseen.workflow.inputs.row_structure import resolve_constraints
from unseen.workflow.inputs.target import infer_task

_DEFAULT_FRACTIONS = {"train": 0.6, "validation": 0.2, "test": 0.2}
_DEFAULT_FRACTIONS_WITHOUT_VALIDATION = {"train": 0.7, "validation": 0.0, "test": 0.3}
_SUM_TOLERANCE = 1e-6


@dataclass(frozen=True)
class InMemorySplit:
    """The `TableSplit` of a table that fits in memory."""

    data: Any
    read_options: ReadOptions
    positions: dict[str, IntArray]
    summary: dict[str, Any]

    def write(self, output_directory: Path) -> dict[str, Path]:
        return write_split_files(self.data, self.positions, output_directory, self.read_options)


def split_in_memory(
    data: Any, config: SelectionConfig, fractions: dict[str, float], notes: list[str]
) -> InMemorySplit:
    """Load `data`, and split it by `fractions`. `notes` are added to the summary."""
    table = load_input(data, config)
    task = prepare_stratification(table, config)
    constraints = resolve_constraints(table, task, config)
    names = [name for name, fraction in fractions.items() if fraction > 0]
    subsets = partition_rows(constraints, [fractions[name] for name in names], config.seed)
    if "test" in names:
        subsets = _follow_registered_split(table, constraints, subsets, fractions, config.seed)
    positions = {
        name: np.sort(table.input_indices[subsets == index]) for index, name in enumerate(names)
    }
    row_counts = {name: len(positions.get(name, ())) for name in fractions}
    table.notes += notes
    summary = summarize_split(table, constraints.split_type, row_counts)
    return InMemorySplit(data, config.read_options, positions, summary)


def _follow_registered_split(
    table: LoadedTable,
    constraints: SplitConstraints,
    subsets: IntArray,
    fractions: dict[str, float],
    seed: int,
) -> IntArray:
    """Return `subsets`, changed so that the last subset has the test rows of earlier selections."""
    previous, is_verified = find_previous_split(table)
    if not previous.test_mask.any():
        return subsets
    *development_fractions, _ = (fraction for fraction in fractions.values() if fraction > 0)
    test_index = len(development_fractions)
    new_holdout = np.select([subsets == test_index, subsets == UNUSED], [TEST, UNUSED], DEVELOPMENT)
    holdout = extend_previous_split(constraints, previous, new_holdout, seed)
    if holdout is None or not (holdout == DEVELOPMENT).any():
        table.notes.append(Message("split-ignores-registry"))
        return subsets
    is_complete = is_verified and (holdout[previous.test_mask] == TEST).all()
    table.notes.append(
        Message("split-follows-registry" if is_complete else "holdout-partly-reused")
    )
    development_indices = np.flatnonzero(holdout == DEVELOPMENT)
    development_constraints = constraints.take_rows(development_indices)
    subsets = np.where(holdout == TEST, test_index, UNUSED)
    subsets[development_indices] = partition_rows(
        development_constraints, development_fractions, seed
    )
    return subsets


def prepare_stratification(table: LoadedTable, config: SelectionConfig) -> Task | None:
    """Return the task to stratify for. Missing class labels become a class of their own."""
    if not table.roles.target:
        return config.task
    target = table.target_column
    task = config.task or infer_task(target)[0]
    if task == "classification":
        # Every row is written, so rows with no label need a stratum too.
        table.frame = table.frame.with_columns(target.cast(pl.String).fill_null(""))
    return task


def summarize_split(
    table: LoadedTable, split_type: str, row_counts: dict[str, int]
) -> dict[str, Any]:
    """Return the record of a split whose subsets have `row_counts`."""
    unused_count = table.input_row_count - sum(row_counts.values())
    return {
        "rows": {"read": table.input_row_count, **row_counts, "unused": unused_count},
        "split": {"kind": split_type, "group": table.roles.group, "time": table.roles.time},
        "findings": [finding for finding in table.findings if finding["code"] != "identifier"],
        "notes": table.notes,
    }


def resolve_split_fractions(requested: dict[str, float | None]) -> dict[str, float]:
    """Complete the fractions of "train", "validation" and "test". None means the default."""
    given = {name: fraction for name, fraction in requested.items() if fraction is not None}
    if given.keys() == {"train", "test"} and np.isclose(sum(given.values()), 1):
        given["validation"] = 0
    has_validation = given.get("validation") != 0
    defaults = _DEFAULT_FRACTIONS if has_validation else _DEFAULT_FRACTIONS_WITHOUT_VALIDATION
    fractions = defaults | given
    if "train" not in given:
        fractions["train"] = 1 - fractions["validation"] - fractions["test"]
    elif missing_names := [name for name in defaults if name not in given]:
        remainder = 1 - sum(given.values())
        fractions |= dict.fromkeys(missing_names, remainder / len(missing_names))
    if (
        min(fractions.values()) < 0
        or not 0 < fractions["train"] < 1
        or abs(sum(fractions.values()) - 1) > _SUM_TOLERANCE
    ):
        raise InputError("split-fractions-invalid", fractions=given)
    return fractions
