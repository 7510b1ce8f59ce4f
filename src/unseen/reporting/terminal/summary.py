"""The short form of the screen of `select`: decisions to check first, then the result."""

import re

from rich.table import Table

from unseen.evaluation.metrics import METRICS
from unseen.messages import join_messages
from unseen.messages.formatting import (
    METRIC_DISPLAY_NAMES,
    capitalize_first,
    compute_margin,
    format_model_name,
    format_rounded,
)
from unseen.messages.rendering import format_count, format_names, format_option
from unseen.reporting.descriptions import describe_class_frequencies
from unseen.reporting.terminal.text import LABEL_WIDTH, LabeledLine, escape_text
from unseen.results import Finding, LeaderboardEntry, StudyRecord, is_selected_entry
lazy from unseen.search.families import FAMILIES, get_family_tags

# Stored notes are plain text without their codes. Only text that is known to be routine is
# hidden, so a note that no pattern matches is always displayed.
_ROUTINE_NOTE_PATTERN = re.compile(
    r"Read as (Parquet|\S+ text(, with [a-z ]+ between fields)?)\."
    r'|Read sheet "[^"]*"\.'
    r'|(Numbers|Categories|Dates|Text): ".*'
    r'|Task: \w+, because (".*" (is categorical|is numeric|has two values)|the metric is .*)\.'
    r"|Metric: [^,]+, the default for \w+\."
    r"|The time budget allowed \d+ of the \d+ candidates of .*",
    re.DOTALL,
)
_ROUTINE_HOLDOUT_PATTERN = re.compile(
    r"^(Held out (the latest )?[\d.]+% of the rows for testing, "
    r"(the default at this size|enough to estimate the error within [\d.]+%)"
    r"|The size of the test set was given)\. ?"
)
_REFERENCE_SCORE_PATTERN = re.compile(
    r" A reference model scores [^\"]*?[a-z]\.( So the score of that model was not inflated\.)?"
)
_UNRESOLVED_ACTIONS = frozenset({"went on", "reported it"})
_TRUNCATION_NOTE_PREFIX = "The time budget allowed"
_VERDICT_DESCRIPTIONS = {
    "balanced": "Neither overfit nor underfit.",
    "underfit": "Underfit: the model misses a pattern in the data.",
    "overfit": "Overfit: the model fits noise in its training rows.",
    "no-signal": "No signal: no model beats the baseline.",
}


def build_decision_lines(record: StudyRecord) -> list[LabeledLine]:
    """Return the data, the split, and each finding and note that affects trust in the score."""
    findings = [finding for finding in record["findings"] if not is_dropped_identifier(finding)]
    findings.sort(key=lambda finding: finding["code"] != "strong-predictor")
    notes = [note for note in record["notes"] if not _ROUTINE_NOTE_PATTERN.fullmatch(note)]
    if any(note.startswith(_TRUNCATION_NOTE_PREFIX) for note in record["notes"]):
        notes.append(f"The time budget ended the search early; see {format_option('budget')}.")
    return [
        ("Data", _describe_data(record)),
        ("Split", _describe_subsets(record)),
        ("", _describe_split_assumption(record)),
        ("Test set", _ROUTINE_HOLDOUT_PATTERN.sub("", record["split"]["reason"])),
        *(("Check", _describe_finding_briefly(finding)) for finding in findings),
        ("Notes", join_messages(notes)),
    ]


def build_model_table(record: StudyRecord) -> Table:
    """Return the validation scores of the selected model, one alternative and the baseline."""
    metric_title = capitalize_first(METRIC_DISPLAY_NAMES[record["metric"]])
    direction = "higher" if METRICS[record["metric"]].higher_is_better else "lower"
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("", style="bold", no_wrap=True, min_width=LABEL_WIDTH)
    table.add_column(f"Model ({len(record['leaderboard']):,} tried)", overflow="fold")
    table.add_column(f"{metric_title} ± SE ({direction} is better)", overflow="fold")
    for label, entry in _select_compared_entries(record):
        standard_error = entry["se"] or 0.0
        margin = max(compute_margin(record["estimate"]), standard_error)
        score = format_rounded(entry["validation"], margin)
        if standard_error:
            score += f" ± {format_rounded(standard_error, margin)}"
        cells = [label, format_model_name(entry["family"], entry["params"]), score]
        table.add_row(*map(escape_text, cells))
    return table


def describe_diagnosis_briefly(record: StudyRecord) -> str:
    """Return the verdict and the advice, without the evidence."""
    diagnosis = record["diagnosis"]
    advice, separator, _ = diagnosis["next_step"]["message"].partition(" Twice ")
    forecast = diagnosis.get("twice_the_rows")
    if separator and forecast:
        gain = "under 1%" if forecast["gain"] < 0.01 else f"about {forecast['gain']:.0%}"
        advice += f" Twice the rows would reduce the loss by {gain}."
    return f"{_VERDICT_DESCRIPTIONS[diagnosis['verdict']]} {advice}"


def describe_feature_selection(record: StudyRecord) -> str:
    """Return the columns that a feature search selected, or "" if no search ran."""
    if "feature_frequency" not in record:
        return ""
    return format_names(record["chosen"]["features"]) or "None is clearly better than the baseline."


def is_dropped_identifier(finding: Finding) -> bool:
    """Return whether the "Not used" line covers `finding`."""
    return finding["code"] == "identifier" and finding["action"] == "left it out"


def _describe_finding_briefly(finding: Finding) -> str:
    """Omit the reference model's scores if the run already removed the leak that they measure."""
    if finding["action"] in _UNRESOLVED_ACTIONS:
        return finding["message"]
    return _REFERENCE_SCORE_PATTERN.sub("", finding["message"])


def _describe_data(record: StudyRecord) -> str:
    rows = format_count(record["rows"]["read"], "row")
    features = format_count(len(record["chosen"]["features"]), "feature")
    if "feature_frequency" in record:
        features += " selected"
    classes = record["classes"]
    target_type = f"{len(classes):,} classes" if classes else "numeric"
    distribution = describe_class_frequencies(record) or target_type
    return f'{rows}, {features}. Target "{record["target"]}": {distribution}'


def _describe_subsets(record: StudyRecord) -> str:
    split = record["split"]
    folds = record["cv"]
    row_counts = record["rows"]
    split_name = {
        "group": f'By group "{split["group"]}"',
        "time": f'By time "{split["time"]}"',
        "group-time": f'By group "{split["group"]}" and time "{split["time"]}"',
    }.get(split["kind"], "Stratified random" if "stratified" in folds["reason"] else "Random")
    validation = {"loo": "with leave-one-out", "holdout": "with one validation set"}.get(
        folds["scheme"], f"in {format_count(folds['folds'], 'fold')}"
    )
    if folds["repeats"] > 1:
        validation += f" ({folds['repeats']} repeats)"
    subsets = [
        f"{format_count(row_counts['development'], 'development row')} {validation}",
        format_count(row_counts["test"], "test row") if row_counts["test"] else "no test rows",
    ]
    if row_counts["unused"]:
        subsets.append(f"{format_count(row_counts['unused'], 'row')} not used")
    return f"{split_name}; {', '.join(subsets)}"


def _describe_split_assumption(record: StudyRecord) -> str:
    """Return what the split assumes about new rows, unless a finding already states it."""
    if any(finding["code"] in {"hidden-group", "time-order"} for finding in record["findings"]):
        return ""
    match record["split"]["kind"]:
        case "group":
            return "Assumes that new rows come from new groups."
        case "time":
            return "Assumes that new rows come later in time."
        case "group-time":
            return "Assumes that new rows come from new groups, later in time."
        case _:
            options = f"{format_option('group', 'COLUMN')} or {format_option('time', 'COLUMN')}"
            return f"Assumes independent rows. If they are not, use {options}"


def _select_compared_entries(record: StudyRecord) -> list[tuple[str, LeaderboardEntry]]:
    sign = -1 if METRICS[record["metric"]].higher_is_better else 1
    entries = [entry for entry in record["leaderboard"] if entry["validation"] is not None]
    entries.sort(key=lambda entry: sign * (entry["validation"] or 0.0))
    selected = [entry for entry in entries if is_selected_entry(entry, record)]
    selected_family = record["chosen"]["family"]
    others = [entry for entry in entries if entry["family"] != selected_family]
    baselines = [entry for entry in others if get_family_tags(entry["family"]).is_baseline]
    alternatives = [entry for entry in others if entry not in baselines]

    compared = [("Selected", entry) for entry in selected[:1]]
    simpler_ties = [
        entry
        for entry in alternatives
        if entry["tied"]
        and _get_complexity_tier(entry["family"]) < _get_complexity_tier(selected_family)
    ]
    if simpler_ties:
        simplest = min(simpler_ties, key=lambda entry: _get_complexity_tier(entry["family"]))
        compared.append(("Simplest", simplest))
    elif alternatives:
        compared.append(("Best other", alternatives[0]))
    return compared + [("Baseline", entry) for entry in baselines[:1]]


def _get_complexity_tier(family_name: str) -> float:
    """Return the tier of a built-in family, or infinity for an ensemble or a user's estimator."""
    family = FAMILIES.get(family_name)
    return float("inf") if family is None else family.complexity_tier
