"""The model card of an exported model, in Markdown."""

import re
from collections.abc import Collection, Mapping

import polars as pl
from sklearn.pipeline import Pipeline

from unseen.estimators import Thresholded
from unseen.estimators.preprocessing.text import is_free_text
from unseen.messages import Message
from unseen.messages.formatting import describe_split, format_score_interval
from unseen.messages.rendering import format_number
from unseen.reporting.descriptions import (
    NO_BETTER_THAN_BASELINE,
    describe_fitted_model,
    describe_row_counts,
    describe_test_result,
    get_estimate_label,
)
from unseen.results import StudyRecord

_USAGE = "    pip install -r requirements.txt\n    python predict.py NEW.csv > predictions.csv"
_MARKUP_PATTERN = re.compile(r"[\\`*\[\]<>|&~]|(?<!\w)_|_(?!\w)")


def render_model_card(
    record: StudyRecord,
    pipeline: Pipeline,
    training_data_kinds: Collection[str],
    versions: Mapping[str, str],
) -> str:
    """Return the card of `pipeline`, which stores the training data in `training_data_kinds`."""
    split = record["split"]
    sections = {
        "Model": _describe_model(record, pipeline),
        "Columns": [f"{name}: {kind}" for name, kind in pipeline[0].kinds.items()],
        "Scores": _describe_scores(record),
        "Split": [
            Message("card-split", split=describe_split(split), rows=describe_row_counts(record)),
            *split["history"]["notes"],
        ],
        "Findings": [finding["message"] for finding in record["findings"]],
        "Training data in this directory": _describe_training_data(pipeline, training_data_kinds),
        "Versions": [f"{name} {version}" for name, version in versions.items()],
    }
    blocks = [f"# Model card: {_escape_markdown(record['target'])}", _USAGE]
    for title, items in sections.items():
        if items:
            blocks += [f"## {title}", "\n".join(f"- {_escape_markdown(item)}" for item in items)]
    return "\n\n".join(blocks) + "\n"


def _describe_model(record: StudyRecord, pipeline: Pipeline) -> list[str]:
    items: list[str] = [
        Message("card-model", task=record["task"], model=describe_fitted_model(record))
    ]
    if record["classes"]:
        items.append(Message("card-classes", classes=record["classes"]))
    if isinstance(final_step := pipeline[-1], Thresholded):
        pairs = zip(final_step.classes, final_step.thresholds, strict=True)
        thresholds = [f'"{label}" {format_number(threshold)}' for label, threshold in pairs]
        items.append(Message("card-thresholds", thresholds=thresholds))
    return items


def _describe_scores(record: StudyRecord) -> list[str]:
    metric = record["metric"]
    estimate = format_score_interval(metric, record["estimate"])
    items = [
        f"{get_estimate_label(metric)}: {estimate}",
        f"Baseline: {format_number(record['baseline'])}",
        f"Test: {describe_test_result(record['test'])}"
        if "test" in record
        else Message("card-not-tested"),
    ]
    return items if record["beats_baseline"] else [*items, NO_BETTER_THAN_BASELINE]


def _describe_training_data(pipeline: Pipeline, kinds: Collection[str]) -> list[str]:
    items: list[str] = [
        Message("card-stores-rows") if "rows" in kinds else Message("card-stores-no-rows")
    ]
    if "vocabulary" in kinds:
        items.append(Message("card-stores-vocabulary"))
    levels = pipeline[0].levels_
    categorical_columns = [name for name in levels if not is_free_text(pl.Series(levels[name]))]
    if categorical_columns:
        items.append(Message("card-stores-categories", columns=categorical_columns))
    return items


def _escape_markdown(text: str) -> str:
    return _MARKUP_PATTERN.sub(r"\\\g<0>", " ".join(text.split()))
