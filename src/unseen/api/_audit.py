"""`unseen.audit`: the leakage checks, without model selection."""

from collections.abc import Sequence
from typing import Any, Literal

from unseen.api._arguments import (
    ColumnNames,
    ColumnOrValues,
    collect_options,
    copy_as_json,
    resolve_target,
)
from unseen.reporting.terminal.findings import build_audit_screen
from unseen.reporting.terminal.text import render_to_string
from unseen.results import AuditRecord, Finding, Task
from unseen.workflow.audit import run_audit
from unseen.workflow.config import SelectionConfig

_BLOCKING_CODES = ("target-leak", "train-test-overlap")


class Audit:
    """The result of `audit`."""

    def __init__(self, record: AuditRecord):
        self._record = record

    def __repr__(self) -> str:
        return render_to_string(build_audit_screen(self._record))

    def to_dict(self) -> AuditRecord:
        """Return a copy of the audit record, as `--json` prints it."""
        return copy_as_json(self._record)

    @property
    def findings(self) -> list[Finding]:
        """Each finding's `code`, `columns`, `action` and `message`."""
        return self.to_dict()["findings"]

    def blocking(self, strict: bool = False) -> list[Finding]:
        """Return the target leaks and train-test overlaps or, if `strict`, all findings."""
        return [
            finding for finding in self.findings if strict or finding["code"] in _BLOCKING_CODES
        ]


def audit(
    data: Any,
    y: Any = None,
    *,
    target: ColumnOrValues = None,
    test: Any = None,
    test_where: str | None = None,
    group: ColumnOrValues = None,
    time: ColumnOrValues = None,
    gap: float = 0,
    id: ColumnOrValues = None,
    weight: ColumnOrValues = None,
    drop: ColumnNames = (),
    keep: ColumnNames = (),
    split: Literal["auto", "random"] = "auto",
    task: Task | None = None,
    metric: str | None = None,
    positive: Any = None,
    seed: int = 0,
    encoding: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    na: str | Sequence[str] | None = None,
) -> Audit:
    """Find leakage as `select` does, and measure how much each leak inflates the score.

    It selects no model and registers no split.

    Parameters
    ----------
    data : path, table or array-like
    y : array-like, optional
        The target values, if they are not a column of `data`.
    target : str or int, optional
        The name or position of the column to predict. Give either `y` or `target`.
    test : path or table, optional
        A test set that was made elsewhere.
    test_where : str, optional
        "COLUMN=VALUE": the matching rows are the test set.
    group, time, gap, id, weight, drop, keep, split, task, metric, positive, seed : optional
        As in `select`.
    encoding, decimal, date_format, header_row, sheet, na : optional
        How to read a file, as in `select`.

    Returns
    -------
    Audit
    """
    options = collect_options(audit, locals())
    options["target"] = resolve_target(y, target)
    return Audit(run_audit(data, SelectionConfig.from_keywords(**options)))
