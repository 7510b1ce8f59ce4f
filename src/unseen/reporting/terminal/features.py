"""Terminal rendering of a feature search."""

from rich.console import RenderableType
from rich.table import Table

from unseen.messages.rendering import format_number
from unseen.reporting.terminal.text import build_labeled_grid, create_ranking_table, escape_text
from unseen.results import StudyRecord

_MAX_DISPLAYED_STEPS = 14
_STEPS_AFTER_SELECTION = 3


def build_feature_section(record: StudyRecord) -> list[RenderableType]:
    """Return the search path and the selected columns, or nothing if no search ran."""
    if "feature_frequency" not in record:
        return []
    section: list[RenderableType] = []
    if record["feature_path"]:
        section += [_build_path_table(record), ""]
    section += [build_labeled_grid([("Columns", _describe_selected_columns(record))]), ""]
    return section


def _build_path_table(record: StudyRecord) -> Table:
    steps = record["feature_path"]
    frequencies = record["feature_frequency"]
    selected_index = next((index for index, step in enumerate(steps) if step["chosen"]), 0)
    stop = min(selected_index + _STEPS_AFTER_SELECTION + 1, len(steps))
    start = max(0, stop - _MAX_DISPLAYED_STEPS)
    displayed_steps = steps[start : start + _MAX_DISPLAYED_STEPS]

    table = create_ranking_table("Feature search", ["columns", "validation", "selected in folds"])
    for step in displayed_steps:
        cells = [
            ">" if step["chosen"] else "",
            f"{step['action']} {step['column']}",
            step["size"],
            format_number(step["validation"]),
            f"{frequencies[step['column']]:.0%}",
        ]
        table.add_row(*map(escape_text, cells), style="bold" if step["chosen"] else None)
    if len(displayed_steps) < len(steps):
        table.caption = f"steps {start + 1} to {start + len(displayed_steps)} of {len(steps)}"
    return table


def _describe_selected_columns(record: StudyRecord) -> str:
    frequencies = record["feature_frequency"]
    columns = sorted(record["chosen"]["features"], key=lambda name: -frequencies.get(name, 0))
    if not columns:
        return "None: no column is clearly better than the baseline."
    listing = ", ".join(f"{name} ({frequencies.get(name, 0):.0%})" for name in columns)
    return f"{listing}, each with the fraction of folds that selected it."
