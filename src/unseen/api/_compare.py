"""`compare`: paired differences between the selected models of several studies."""

import os
from collections.abc import Collection
from typing import Any

from unseen.api._arguments import copy_as_json
from unseen.api._study import Study, load
from unseen.exceptions import InputError
from unseen.reporting.terminal.comparison import build_comparison_screen
from unseen.reporting.terminal.text import render_to_string
from unseen.workflow.analysis.comparison import compare_states


class Comparison:
    """The result of `compare`. `print(comparison)` shows the summary."""

    def __init__(self, record: dict[str, Any]):
        self._record = record

    def __repr__(self) -> str:
        return render_to_string(build_comparison_screen(self._record))

    def to_dict(self) -> dict[str, Any]:
        """Return a copy of the record, as the command prints it in JSON."""
        return copy_as_json(self._record)


def compare(
    *studies: Study | str | os.PathLike[str],
    metric: str | None = None,
    trusted: Collection[str] = (),
) -> Comparison:
    """Compare studies of the same rows by their out-of-fold losses. No test row is used.

    Parameters
    ----------
    *studies : Study or path
        At least two. The first is the reference.
    metric : str, optional
        By default the metric of the first study.
    trusted : collection of str, optional
        As in `load`, for the studies that are given as paths.

    Returns
    -------
    Comparison
        Each other study's loss minus that of the reference, with a 95% confidence interval.
    """
    if len(studies) < 2:
        raise InputError("compare-too-few-studies", study_count=len(studies))
    states = {}
    for number, study in enumerate(studies, start=1):
        if not isinstance(study, Study | str | os.PathLike):
            raise InputError("compare-not-a-study", number=number, type_name=type(study).__name__)
        state = (study if isinstance(study, Study) else load(study, trusted=trusted))._state
        name = state.record["study"] or f"study {number}"
        states[f"{name} ({number})" if name in states else name] = state
    return Comparison(compare_states(states, metric))
