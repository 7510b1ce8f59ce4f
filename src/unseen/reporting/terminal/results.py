"""The screens of `test`, `finalize` and `split`."""

from typing import Any

from unseen.messages.formatting import (
    capitalize_first,
    describe_split,
    format_model_name,
    format_score_interval,
)
from unseen.reporting.descriptions import (
    compare_test_to_estimate,
    describe_class_frequencies,
    describe_fitted_model,
    describe_other_scores,
    describe_test_result,
    describe_threshold,
)
from unseen.reporting.terminal.findings import build_finding_lines
from unseen.reporting.terminal.selection import format_next_command
from unseen.reporting.terminal.text import LabeledGrid, build_labeled_grid
from unseen.results import StudyRecord


def build_test_screen(record: StudyRecord) -> LabeledGrid:
    """Return the screen of `test`."""
    selected = record["chosen"]
    estimate = format_score_interval(record["metric"], record["estimate"])
    threshold = describe_threshold(record)
    lines = [
        ("Model", format_model_name(selected["family"], selected["params"])),
        ("Test", capitalize_first(describe_test_result(record["test"]))),
        ("", capitalize_first(describe_other_scores(record["test"]))),
        ("Classes", describe_class_frequencies(record["test"])),
        ("Expected", f"{capitalize_first(estimate)}. {compare_test_to_estimate(record)}"),
        ("Threshold", threshold and f"{threshold} (on validation rows)"),
        ("Next", format_next_command(record)),
    ]
    return build_labeled_grid(lines)


def build_finalize_screen(record: StudyRecord) -> LabeledGrid:
    """Return the screen of `finalize`."""
    lines = [("Model", describe_fitted_model(record)), ("", record["chosen"].get("formula", ""))]
    if "test" in record:
        lines.append(("Test", describe_test_result(record["test"])))
    lines.append(("Next", format_next_command(record)))
    return build_labeled_grid(lines)


def build_split_screen(summary: dict[str, Any]) -> LabeledGrid:
    """Return the screen of `split`."""
    row_counts = summary["rows"]
    lines = [
        ("Table", " ".join(summary["notes"])),
        ("Split", f"{row_counts['read']:,} rows, {describe_split(summary['split'])}."),
        *build_finding_lines(summary["findings"]),
    ]
    for subset, path in summary["files"].items():
        lines.append((subset.capitalize(), f"{row_counts[subset]:,} rows in {path}"))
    if row_counts["unused"]:
        reason = "they cross a group boundary, fall in a time gap, or are synthetic"
        lines.append(("Unused", f"{row_counts['unused']:,} rows are in no file: {reason}."))
    return build_labeled_grid(lines)
