"""Labels and sentences that the terminal screens and the HTML report share."""

from collections.abc import Mapping
from typing import Any

from unseen.messages import join_messages
from unseen.messages.formatting import (
    METRIC_DISPLAY_NAMES,
    compute_margin,
    format_interval,
    format_model_name,
    format_rounded,
    format_score_interval,
)
from unseen.messages.rendering import format_names, format_option
from unseen.results import StudyRecord
lazy from unseen.evaluation.metrics import METRICS

NO_BETTER_THAN_BASELINE = "The selected model is not measurably better than the baseline."

_MAX_LISTED_CLASSES = 4
_MAX_OTHER_SCORES = 3
_HEADLINE_METRICS = ("r2", "mae", "rmse", "auc", "average_precision", "accuracy")
_THRESHOLD_RULE_DESCRIPTIONS = {
    "f1": "chosen to maximize F1",
    "metric": "tuned for the metric",
    "costs": "from the costs",
    "given": "as given",
}


def get_estimate_label(metric: str) -> str:
    """Return the label of the generalization estimate, which is an error only for a loss."""
    return "Estimated score" if METRICS[metric].higher_is_better else "Estimated error"


def describe_test_evaluation(evaluation: Mapping[str, Any]) -> str:
    """Return the score, model and time of one entry in the test evaluation history."""
    score = format_score_interval(evaluation["metric"], evaluation)
    return f"{score} for {evaluation['model']}, {evaluation['time']}"


def describe_test_result(test: Mapping[str, Any]) -> str:
    """Return the test score, followed by its evaluation history and its notes."""
    sentences = [f"{format_score_interval(test['metric'], test)} on {test['rows']:,} test rows."]
    if test["first"]:
        sentences.append(
            f"They have been evaluated {test['looks']} times; "
            f"the first evaluation gave {describe_test_evaluation(test['first'])}."
        )
    return join_messages([*sentences, *test["notes"]])


def compare_test_to_estimate(record: StudyRecord) -> str:
    """Return whether the test score agrees with the estimate, and which one to report."""
    test = record["test"]
    estimate = record["estimate"]
    if test["low"] <= estimate["high"] and estimate["low"] <= test["high"]:
        return "The two intervals overlap. Report the test score."
    is_higher = test["value"] > estimate["value"]
    direction = "better" if is_higher == METRICS[record["metric"]].higher_is_better else "worse"
    test_rows = "Later rows" if record["split"]["time"] else "The test rows"
    return (
        f"The test score is {direction} by more than sampling error usually explains. "
        f"{test_rows} may differ from the development rows. Report both."
    )


def format_percentage(fraction: float) -> str:
    """Return `fraction` as a percentage that is 0% or 100% only if it is exactly that."""
    if 0 < fraction < 0.001:
        return "<0.1%"
    if 0.999 < fraction < 1:
        return ">99.9%"
    return f"{fraction:.0%}" if fraction in {0, 1} or 0.1 <= fraction <= 0.9 else f"{fraction:.1%}"


def describe_other_scores(result: Mapping[str, Any]) -> str:
    """Return the most familiar "scores" of a study record or a test result, except its metric."""
    scores = result.get("scores") or {}
    intervals = result.get("score_intervals") or {}
    names = [name for name in _HEADLINE_METRICS if name in scores and name != result["metric"]]
    descriptions = []
    for name in names[:_MAX_OTHER_SCORES]:
        low, high = intervals.get(name, (None, None))
        # One digit fewer than the main score, because the interval is not displayed.
        margin = 10 * compute_margin({"low": low, "high": high})
        descriptions.append(f"{METRIC_DISPLAY_NAMES[name]} {format_rounded(scores[name], margin)}")
    return ", ".join(descriptions)


def describe_class_frequencies(result: Mapping[str, Any]) -> str:
    """Return the "class_frequencies" of a study record or a test result, or "" without them."""
    frequencies = result.get("class_frequencies") or {}
    if len(frequencies) > _MAX_LISTED_CLASSES:
        smallest = format_percentage(min(frequencies.values()))
        largest = format_percentage(max(frequencies.values()))
        return f"{len(frequencies):,} classes, each with {smallest} to {largest} of the rows"
    return ", ".join(
        f'"{label}" {format_percentage(value)}' for label, value in frequencies.items()
    )


def describe_threshold(record: Mapping[str, Any]) -> str:
    """Return the decision threshold with its validation precision and recall, or "" without one."""
    threshold = record.get("threshold")
    if not threshold:
        return ""
    text = f"{threshold['value']:.3g}"
    if rule := _THRESHOLD_RULE_DESCRIPTIONS.get(threshold.get("rule")):
        text += f" ({rule})"
    if threshold["precision"] is None:
        return f'{text} flags no row as "{record["positive"]}"; see {format_option("threshold")}'
    flagged, precision, recall = (
        format_percentage(threshold[key]) for key in ("flagged_fraction", "precision", "recall")
    )
    return (
        f'{text} flags {flagged} of rows as "{record["positive"]}": '
        f"precision {precision}, recall {recall}"
    )


def describe_comparisons(record: Mapping[str, Any]) -> list[str]:
    """Return one sentence for each user's model, with its paired difference from the selected."""
    sentences = []
    for comparison in record.get("comparisons") or []:
        if comparison["low"] is not None and comparison["low"] > 0:
            conclusion = "is worse than"
        elif comparison["high"] is not None and comparison["high"] < 0:
            conclusion = "is better than"
        else:
            conclusion = "is tied with"
        difference = format_rounded(comparison["difference"], compute_margin(comparison))
        sentences.append(
            f'"{comparison["name"]}" {conclusion} the selected: '
            f"loss difference {difference} ({format_interval(comparison)})"
        )
    return sentences


def describe_group_estimates(record: Mapping[str, Any]) -> list[str]:
    """Return the estimates for known and for new groups, if the record has both."""
    estimates = record["estimate"].get("by_group")
    if not estimates:
        return []
    return [
        f"{format_score_interval(record['metric'], estimates[kind])} "
        f'for {kind} values of "{estimates["column"]}"'
        for kind in ("known", "new")
    ]


def describe_suspect_columns(record: StudyRecord) -> str:
    """Return a warning about the model's features with a "strong-predictor" finding, or ""."""
    columns = [
        column
        for finding in record["findings"]
        if finding["code"] == "strong-predictor"
        for column in finding["columns"]
        if column in record["chosen"]["features"]
    ]
    if not columns:
        return ""
    return f"The score holds only if {format_names(columns)} will be known at prediction time."


def describe_row_counts(record: StudyRecord) -> str:
    """Return the number of rows that were read, and the size of each subset."""
    row_counts = record["rows"]
    test_rows = f"{row_counts['test']:,}" if row_counts["test"] else "no"
    text = (
        f"{row_counts['read']:,} read: {row_counts['development']:,} development rows, "
        f"{test_rows} test rows"
    )
    return f"{text}, {row_counts['unused']:,} not used" if row_counts["unused"] else text


def describe_fitted_model(record: StudyRecord) -> str:
    """Return the selected model's name, and the rows that it was fitted on."""
    selected = record["chosen"]
    name = format_model_name(selected["family"], selected["params"])
    is_finalized = record["fit"] == "all"
    streaming = record.get("streaming")
    if streaming and selected["family"] in streaming["sampled"]:
        subset = "all" if is_finalized else "the development rows"
        return f"{name}, fitted on {subset} of a sample of {streaming['sample_rows']:,} rows"
    if is_finalized:
        return f"{name}, in its final fit on all rows"
    return f"{name}, fitted on the {record['rows']['development']:,} development rows"
