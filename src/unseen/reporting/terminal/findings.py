"""Terminal rendering of leakage findings and of the checks that ran."""

from unseen.messages.formatting import describe_split
from unseen.messages.rendering import format_command
from unseen.reporting.terminal.text import (
    LabeledGrid,
    LabeledLine,
    build_labeled_grid,
    format_names_by_reason,
)
from unseen.results import AuditRecord, Finding, LeakageChecks

_MAX_DISPLAYED_ROWS = 6


def build_audit_screen(record: AuditRecord) -> LabeledGrid:
    """Return the screen of `audit`."""
    row_counts = record["rows"]
    checks = record["checks"]
    finding_lines = [
        (finding["code"], _describe_finding(finding)) for finding in record["findings"]
    ]
    if not finding_lines:
        finding_lines = [("Findings", "None. The checks inspect the table, not how it was made.")]
    split = describe_split(record["split"])
    lines = [
        ("Table", " ".join(record["notes"])),
        (
            "Rows",
            f"{row_counts['read']:,} read. Scores use {row_counts['scored']:,}, and no test row.",
        ),
        *finding_lines,
        ("Split", f"{format_command('select')} would split the rows {split}."),
        ("Checked", ", ".join(checks["ran"])),
        ("Not checked", format_names_by_reason(checks["not_run"])),
    ]
    return build_labeled_grid(lines)


def build_finding_lines(findings: list[Finding]) -> list[LabeledLine]:
    """Return one line per finding."""
    return [("Finding", _describe_finding(finding)) for finding in findings]


def build_checks_line(checks: LeakageChecks) -> LabeledLine:
    """Return a one-line summary of `checks`, without the reasons for skipping any."""
    text = f"Ran {len(checks['ran'])} leakage checks."
    if checks["not_run"]:
        text += f" Not run: {', '.join(checks['not_run'])}."
    return "Audit", text


def _describe_finding(finding: Finding) -> str:
    row_indices = finding.get("rows", [])
    if not row_indices:
        return finding["message"]
    row_numbers = ", ".join(str(index + 1) for index in row_indices[:_MAX_DISPLAYED_ROWS])
    suffix = ", …" if len(row_indices) > _MAX_DISPLAYED_ROWS else "."
    return f"{finding['message']} See data rows {row_numbers}{suffix}"
