"""The screen of `compare`."""

from typing import Any

from unseen.evaluation.metrics import METRICS
from unseen.messages.formatting import describe_split, format_score_interval
from unseen.messages.rendering import format_number
from unseen.reporting.terminal.text import LabeledGrid, build_labeled_grid


def build_comparison_screen(record: dict[str, Any]) -> LabeledGrid:
    """Return each study's score, and its difference from the reference."""
    metric_title = METRICS[record["metric"]].display_name
    split = describe_split(record["split"])
    lines = [("Rows", f"{record['rows']:,} out-of-fold rows, split {split}. No test row is used.")]
    for index, study in enumerate(record["studies"]):
        score = f"{metric_title} {format_number(study['validation'])}"
        label = "Compared" if index else "Reference"
        lines.append((label, f"{study['name']}: {score}, {study['model']}"))
        if index:
            lines.append(
                ("", _describe_difference(record["metric"], record["comparisons"][index - 1]))
            )
    lines += [("Note", note) for note in record["notes"]]
    return build_labeled_grid(lines)


def _describe_difference(metric: str, comparison: dict[str, Any]) -> str:
    difference, low, high = comparison["difference"], comparison["low"], comparison["high"]
    if low <= 0 <= high:
        verdict = "No significant difference from the reference"
    else:
        verdict = "Worse than the reference" if low > 0 else "Better than the reference"
    if difference < 0:
        difference, low, high = -difference, -high, -low
    interval = format_score_interval(metric, {"value": difference, "low": low, "high": high})
    return f"{verdict}; they differ by {interval}."
