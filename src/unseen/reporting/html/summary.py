"""The summary cards at the top of the report."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from unseen.evaluation.metrics import METRICS
from unseen.messages.formatting import (
    METRIC_DISPLAY_NAMES,
    capitalize_first,
    compute_margin,
    format_model_name,
    format_rounded,
)
from unseen.reporting.descriptions import (
    NO_BETTER_THAN_BASELINE,
    describe_group_estimates,
    describe_other_scores,
    describe_suspect_columns,
    describe_test_evaluation,
    describe_threshold,
    get_estimate_label,
)
from unseen.reporting.html.panels import IntervalPosition, compute_score_range, locate_interval
from unseen.results import StudyRecord
from unseen.search.families import get_display_name

_METRIC_EXPLANATIONS = {
    "rmse": "RMSE is the root mean squared error, in the target's units.",
    "mse": "MSE is the mean squared error.",
    "mae": "MAE is the mean absolute error, in the target's units.",
    "r2": "R² is the fraction of the target's variance that the model explains.",
    "log_loss": "Log loss is the mean negative log probability given to the true class.",
    "accuracy": "Accuracy is the fraction of rows that are classified correctly.",
    "balanced_accuracy": "Balanced accuracy is the mean recall over the classes.",
    "auc": "AUC is the probability that a positive row is ranked above a negative one.",
    "f1": "F1 is the harmonic mean of precision and recall.",
    "average_precision": "Average precision is the mean precision over all levels of recall.",
    "brier": "The Brier score is the mean squared error of the probabilities.",
    "rmsle": "RMSLE is the root mean squared error of log(1 + target).",
    "poisson_deviance": "Poisson deviance is the mean error of counts, relative to their size.",
}


@dataclass(frozen=True)
class ScoreMarker:
    """A score and its interval on the summary's shared axis. `series` is a CSS class."""

    label: str
    series: str
    formatted_value: str
    position: IntervalPosition


@dataclass(frozen=True)
class ReportSummary:
    """The text and markers of the cards for the selected model and the estimate."""

    family_title: str
    model_name: str
    ranking: str
    """The predicate of a sentence whose subject is `model_name`."""
    estimate_label: str
    metric_title: str
    metric_explanation: str
    score_markers: list[ScoreMarker]
    headline_score: Mapping[str, Any]
    """The test score once there is one, and the estimate until then."""
    details: list[str]
    cautions: list[str]


def build_report_summary(record: StudyRecord) -> ReportSummary:
    """Return the content of the summary cards."""
    selected = record["chosen"]
    return ReportSummary(
        family_title=get_display_name(selected["family"]) or selected["family"],
        model_name=format_model_name(selected["family"], selected["params"]),
        ranking=_describe_ranking(record),
        estimate_label=get_estimate_label(record["metric"]),
        metric_title=capitalize_first(METRIC_DISPLAY_NAMES[record["metric"]]),
        metric_explanation=_explain_metric(record),
        score_markers=_build_score_markers(record),
        headline_score=record["test"] if "test" in record else record["estimate"],
        details=_collect_details(record),
        cautions=_collect_cautions(record),
    )


def build_threshold_rows(record: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return the table of decision thresholds, including the one in use, in ascending order."""
    threshold = record.get("threshold")
    if not threshold:
        return []
    row_by_value = {row["value"]: row for row in [*threshold.get("table", []), threshold]}
    return [row_by_value[value] for value in sorted(row_by_value)]


def _collect_details(record: StudyRecord) -> list[str]:
    """Return the scores that accompany the headline score."""
    details = [describe_other_scores(record["test"] if "test" in record else record)]
    details += [f"Estimated {text}" for text in describe_group_estimates(record)]
    if threshold := describe_threshold(record):
        details.append(f"In validation, threshold {threshold}")
    return [capitalize_first(detail) for detail in details if detail]


def _collect_cautions(record: StudyRecord) -> list[str]:
    """Return the reasons to distrust the headline score."""
    cautions = [describe_suspect_columns(record), *record["split"]["history"]["notes"]]
    if not record["beats_baseline"]:
        cautions.append(NO_BETTER_THAN_BASELINE)
    if test := record.get("test"):
        cautions += test["notes"]
        if test["first"]:
            cautions.append(f"The first evaluation gave {describe_test_evaluation(test['first'])}.")
    return [caution for caution in dict.fromkeys(cautions) if caution]


def _explain_metric(record: StudyRecord) -> str:
    direction = "Higher" if METRICS[record["metric"]].higher_is_better else "Lower"
    return f"{_METRIC_EXPLANATIONS[record['metric']]} {direction} is better."


def _describe_ranking(record: StudyRecord) -> str:
    entries = record["leaderboard"]
    if len(entries) == 1:
        return "was the only candidate"
    scores = [entry["validation"] for entry in entries if entry["validation"] is not None]
    best_score = max(scores) if METRICS[record["metric"]].higher_is_better else min(scores)
    if record["chosen"]["validation"] == best_score:
        return f"scored best of {len(entries):,} candidates"
    return f"scores about as well as the best of {len(entries):,} candidates, and is simpler"


def _build_score_markers(record: StudyRecord) -> list[ScoreMarker]:
    interval_keys = ("value", "low", "high")
    intervals: list[tuple[str, str, Mapping[str, Any]]] = [
        ("Estimate", "validation", record["estimate"])
    ]
    if "test" in record:
        intervals.insert(0, ("Test", "test", record["test"]))
    intervals.append(("Baseline", "", dict.fromkeys(interval_keys, record["baseline"])))

    perfect_score = 1.0 if METRICS[record["metric"]].higher_is_better else 0.0
    scores = [interval[key] for _, _, interval in intervals for key in interval_keys]
    axis_range = compute_score_range(
        record, [perfect_score, *scores], required_score=record["estimate"]["value"]
    )
    markers = []
    for label, series, interval in intervals:
        position = locate_interval(interval["value"], interval["low"], interval["high"], axis_range)
        margin = compute_margin(interval) or compute_margin(record["estimate"])
        formatted_value = format_rounded(interval["value"], margin)
        markers.append(ScoreMarker(label, series, formatted_value, position))
    return markers
