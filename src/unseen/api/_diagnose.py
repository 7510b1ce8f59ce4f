"""`unseen.diagnose`: the bias-variance diagnosis of a user's estimator."""

from collections.abc import Sequence
from typing import Any, Literal

from unseen.api._arguments import (
    ColumnNames,
    ColumnOrValues,
    collect_options,
    copy_as_json,
    resolve_target,
)
from unseen.reporting.terminal.diagnosis import build_diagnosis_screen
from unseen.reporting.terminal.progress import show_progress_bar
from unseen.reporting.terminal.text import render_to_string
from unseen.results import DiagnosedModel, Task
from unseen.workflow.config import SelectionConfig
from unseen.workflow.diagnosis import diagnose_estimator
from unseen.workflow.inputs.loading import load_input


class Diagnosis:
    """The result of `diagnose`."""

    def __init__(self, record: DiagnosedModel):
        self._record = record

    def __repr__(self) -> str:
        return render_to_string(build_diagnosis_screen(self._record))

    @property
    def verdict(self) -> str:
        """One of "underfit", "overfit", "balanced" and "no-signal"."""
        return self._record["verdict"]

    def to_dict(self) -> DiagnosedModel:
        """Return a copy of the diagnosis record."""
        return copy_as_json(self._record)


def diagnose(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    target: ColumnOrValues = None,
    truth: Any = None,
    group: ColumnOrValues = None,
    time: ColumnOrValues = None,
    gap: float = 0,
    id: ColumnOrValues = None,
    weight: ColumnOrValues = None,
    drop: ColumnNames = (),
    split: Literal["auto", "random"] = "auto",
    task: Task | None = None,
    metric: str | None = None,
    positive: Any = None,
    cv: Literal["auto", "holdout", "loo"] | int = "auto",
    repeats: int | None = None,
    jobs: int | None = None,
    seed: int = 0,
    encoding: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    na: str | Sequence[str] | None = None,
) -> Diagnosis:
    """Diagnose whether a scikit-learn estimator underfits or overfits, and what to do next.

    Parameters
    ----------
    estimator : estimator
        Clones of it are fitted; it is not modified.
    X : path, table or array-like
    y : array-like, optional
        The target values, if they are not a column of `X`.
    target : str or int, optional
        The name or position of the column to predict. Give either `y` or `target`.
    truth : array-like, optional
        The noise-free target, or each class's true probability, where a simulation knows it.
    group, time, gap, id, weight, drop, split, task, metric, positive : optional
        As in `select`.
    cv, repeats, jobs, seed : optional
        As in `select`.
    encoding, decimal, date_format, header_row, sheet, na : optional
        How to read a file, as in `select`.

    Returns
    -------
    Diagnosis
    """
    options = collect_options(diagnose, locals())
    options.pop("truth", None)
    options["target"] = resolve_target(y, target)
    config = SelectionConfig.from_keywords(**options)
    with show_progress_bar() as progress:
        table = load_input(X, config)
        return Diagnosis(diagnose_estimator(estimator, table, config, truth, progress))
