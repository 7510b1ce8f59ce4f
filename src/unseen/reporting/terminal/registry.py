"""Terminal rendering of the test evaluation history."""

from rich.console import RenderableType

from unseen.reporting.descriptions import describe_test_evaluation
from unseen.reporting.terminal.text import build_labeled_grid, escape_text
from unseen.storage.registry.entries import TableEntry


def build_registry_screen(entries: list[TableEntry]) -> RenderableType:
    """Return the screen of `looks`: each registered table, with its test evaluations."""
    if not entries:
        return escape_text("The test evaluation history is empty: no table is registered.")
    lines = []
    for entry in entries:
        lines.append((entry["id"], _describe_table(entry)))
        for evaluation in entry["looks"]:
            lines.append((f"  {evaluation['id']}", describe_test_evaluation(evaluation)))
    return build_labeled_grid(lines)


def _describe_table(entry: TableEntry) -> str:
    if entry["met"] is None:
        return "A table whose test split was made elsewhere."
    text = (
        f'"{entry["name"]}", registered on {entry["met"]}: {entry["rows"]:,} rows, '
        f"{entry['sealed']:,} held out."
    )
    if entry["reseals"]:
        text += f" New test splits: {entry['reseals']}."
    return f"{text} Test evaluations: {len(entry['looks'])}."
