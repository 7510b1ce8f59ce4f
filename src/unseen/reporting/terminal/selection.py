"""The screen of `select`."""

import shlex
from collections.abc import Mapping
from typing import Any

from rich.console import Group
from rich.table import Table

from unseen.evaluation.metrics import METRICS
from unseen.messages.formatting import (
    METRIC_DISPLAY_NAMES,
    capitalize_first,
    describe_split,
    format_model_name,
    format_score_interval,
)
from unseen.messages.rendering import (
    format_command,
    format_names,
    format_number,
    format_option,
    get_interface,
)
from unseen.reporting.descriptions import (
    NO_BETTER_THAN_BASELINE,
    describe_class_frequencies,
    describe_comparisons,
    describe_group_estimates,
    describe_other_scores,
    describe_row_counts,
    describe_suspect_columns,
    describe_test_result,
    describe_threshold,
)
from unseen.reporting.terminal.diagnosis import build_diagnosis_lines
from unseen.reporting.terminal.features import build_feature_section
from unseen.reporting.terminal.findings import build_checks_line, build_finding_lines
from unseen.reporting.terminal.summary import (
    build_decision_lines,
    build_model_table,
    describe_diagnosis_briefly,
    describe_feature_selection,
    is_dropped_identifier,
)
from unseen.reporting.terminal.text import (
    CommandText,
    LabeledLine,
    build_labeled_grid,
    create_ranking_table,
    escape_text,
    format_names_by_reason,
)
from unseen.results import (
    LeaderboardEntry,
    StudyRecord,
    get_entry_rank,
    get_entry_score,
    is_selected_entry,
)
lazy from unseen.search.families import get_family_tags

_MAX_DISPLAYED_ENTRIES = 12
_MAX_DRIVERS = 4
_MAX_UNUSED_COLUMNS = 4
_DIRECTION_ARROWS = {"increasing": " ↑", "decreasing": " ↓"}


def build_selection_screen(record: StudyRecord, *, verbose: bool = False) -> Group:
    """Return the screen of `select`. `verbose` adds every note, the top candidates and evidence."""
    if not verbose:
        return Group(
            build_labeled_grid(build_decision_lines(record)),
            "",
            build_model_table(record),
            "",
            build_labeled_grid(_build_brief_outcome_lines(record)),
        )
    return Group(
        build_labeled_grid(_build_setup_lines(record)),
        "",
        _build_leaderboard_table(record),
        "",
        *build_feature_section(record),
        build_labeled_grid(_build_outcome_lines(record)),
    )


def format_next_command(record: StudyRecord) -> str:
    """Return the study's next step, as a shell command or a Python call."""
    if not record["rows"]["test"] or record["fit"] == "all":
        step = "predict"
    else:
        step = "finalize" if "test" in record else "test"
    if get_interface() == "python" or record["study"] is None:
        return "study.predict(new)" if step == "predict" else format_command(step)
    command = f"unseen {step} {shlex.quote(record['study'])}"
    return CommandText(f"{command} NEW.csv" if step == "predict" else command)


def _build_setup_lines(record: StudyRecord) -> list[LabeledLine]:
    lines = [
        ("Table", " ".join(record["notes"])),
        ("Rows", f"{describe_row_counts(record)}."),
        ("Classes", describe_class_frequencies(record)),
        ("Split", f"Rows are split {describe_split(record['split'])}."),
        ("Test set", record["split"]["reason"]),
        ("Folds", record["cv"]["reason"]),
        *build_finding_lines(record["findings"]),
        build_checks_line(record["checks"]),
        ("Skipped", format_names_by_reason(record["skipped"])),
    ]
    if record["reused"]:
        lines.append(("Resumed", f"{record['reused']:,} fits were reused from the checkpoint."))
    return lines


def _build_leaderboard_table(record: StudyRecord) -> Table:
    table = create_ranking_table(
        f"Top candidates (of {len(record['leaderboard'])})",
        [f"training {METRIC_DISPLAY_NAMES[record['metric']]}", "validation", "±"],
    )
    for entry in _select_displayed_entries(record):
        is_selected = is_selected_entry(entry, record)
        tie_marker = "=" if entry["tied"] else ""
        pruning_marker = "~" if "partial_validation" in entry else ""
        cells = [
            ">" if is_selected else tie_marker,
            format_model_name(entry["family"], entry["params"]),
            format_number(entry["train"]),
            pruning_marker + format_number(get_entry_score(entry)),
            format_number(entry["se"]),
        ]
        table.add_row(*map(escape_text, cells), style="bold" if is_selected else None)
    table.caption = "> selected   = within two standard errors of the best"
    if any("partial_validation" in entry for entry in record["leaderboard"]):
        table.caption += "   ~ pruned"
    return table


def _select_displayed_entries(record: StudyRecord) -> list[LeaderboardEntry]:
    """Return the entries to display, in leaderboard order.

    A long leaderboard is reduced to the selected model and the best of each family. With few
    families, the remaining lines show the unpenalized polynomials and then the next best entries.
    """
    entries = record["leaderboard"]
    if len(entries) <= _MAX_DISPLAYED_ENTRIES:
        return entries
    higher_is_better = METRICS[record["metric"]].higher_is_better
    ranked_indices = sorted(
        (index for index, entry in enumerate(entries) if get_entry_score(entry) is not None),
        key=lambda index: get_entry_rank(entries[index], higher_is_better),
    )
    best_index_by_family = {entries[index]["family"]: index for index in reversed(ranked_indices)}

    indices = [index for index in ranked_indices if is_selected_entry(entries[index], record)]
    indices += best_index_by_family.values()
    if record["feature_path"]:
        indices += ranked_indices[:3]
    elif len(best_index_by_family) <= 3:
        indices += [
            index
            for index, entry in enumerate(entries)
            if not get_family_tags(entry["family"]).is_penalized
        ]
        indices += ranked_indices
    unique_indices = list(dict.fromkeys(indices))
    return [entries[index] for index in sorted(unique_indices[:_MAX_DISPLAYED_ENTRIES])]


def _build_outcome_lines(record: StudyRecord) -> list[LabeledLine]:
    selected = record["chosen"]
    model_name = format_model_name(selected["family"], selected["params"])
    return [
        ("Selected", f"{model_name}: {selected['reason']}."),
        ("", selected.get("formula", "")),
        *(("", f"- {format_model_name(**member)}") for member in selected.get("members", [])),
        *_build_result_lines(record),
        *build_diagnosis_lines(record["diagnosis"]),
        ("Not used", _describe_unused_columns(record)),
        ("Check", "" if "test" in record else describe_suspect_columns(record)),
        ("Next", format_next_command(record)),
    ]


def _build_brief_outcome_lines(record: StudyRecord) -> list[LabeledLine]:
    if get_interface() == "cli":
        details = f"Add {format_option('verbose')}, or run {format_command('report')}"
    else:
        details = f"print(study.summary(verbose=True)), or {format_command('report')}"
    return [
        *_build_result_lines(record),
        ("Features", describe_feature_selection(record)),
        ("Diagnosis", describe_diagnosis_briefly(record)),
        ("Not used", _describe_unused_columns(record, _MAX_UNUSED_COLUMNS)),
        ("Details", details),
        ("Next", format_next_command(record)),
    ]


def _build_result_lines(record: StudyRecord) -> list[LabeledLine]:
    estimate = capitalize_first(format_score_interval(record["metric"], record["estimate"]))
    lines = [
        ("Expected", f"{estimate} on new rows"),
        ("", capitalize_first(describe_other_scores(record))),
        *(("", capitalize_first(text)) for text in describe_group_estimates(record)),
        ("", "" if record["beats_baseline"] else NO_BETTER_THAN_BASELINE),
    ]
    if "test" in record:
        lines.append(("Test", capitalize_first(describe_test_result(record["test"]))))
        lines.append(("", capitalize_first(describe_other_scores(record["test"]))))
    lines += [("Compared", sentence) for sentence in describe_comparisons(record)]
    lines.append(("Threshold", describe_threshold(record)))
    lines.append(("Drivers", _describe_drivers(record)))
    return lines


def _describe_drivers(record: Mapping[str, Any]) -> str:
    """Return the most important columns, each with the direction of its effect if it has one."""
    importances = [item for item in record.get("importance") or [] if item["value"] > 0]
    importances.sort(key=lambda item: -item["value"])
    return ", ".join(
        item["column"] + _DIRECTION_ARROWS.get(item.get("direction"), "")
        for item in importances[:_MAX_DRIVERS]
    )


def _describe_unused_columns(record: Mapping[str, Any], limit: int | None = None) -> str:
    """Return the columns that are not features, by reason, with at most `limit` names for each."""
    reason_by_column = {
        column: "identifier"
        for finding in record["findings"]
        if is_dropped_identifier(finding)
        for column in finding["columns"]
    }
    has_identifiers = bool(reason_by_column)
    for unused in record.get("unused_columns") or []:
        reason_by_column[unused["column"]] = unused["reason"]
    columns_by_reason: dict[str, list[str]] = {}
    for column, reason in reason_by_column.items():
        columns_by_reason.setdefault(reason, []).append(column)
    text = "; ".join(
        f"{format_names(columns, limit or len(columns))} ({reason})"
        for reason, columns in columns_by_reason.items()
    )
    if has_identifiers:
        text += f". To use an identifier: {format_option('keep', 'COLUMN')}"
    return text
