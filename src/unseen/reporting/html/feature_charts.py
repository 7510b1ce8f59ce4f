"""The charts of the feature search path and of permutation importance."""

from typing import Any

import numpy as np

from unseen.charts import MUTED_COLOR, TEXT_COLOR, VALIDATION_COLOR, chart_text
from unseen.diagnostics.explanations.importance import PermutationImportances
from unseen.messages.formatting import METRIC_DISPLAY_NAMES
from unseen.reporting.html.labels import truncate_label, truncate_labels
from unseen.reporting.html.panels import (
    Z_SCORE_95,
    Panel,
    compute_score_range,
    make_axis,
    make_highlight_trace,
    make_line_trace,
)
from unseen.results import FeatureStep, StudyRecord

_MAX_BARS = 15
_MAX_DISPLAYED_STEPS = 24
_STEPS_FROM_SELECTION = 6
_MAX_TOOLTIP_LENGTH = 80


def build_feature_path_panel(record: StudyRecord) -> Panel | None:
    """Return the validation score after each step of the feature search, if one ran."""
    path = record["feature_path"]
    if not path:
        return None
    selected_index = next((index for index, step in enumerate(path) if step["chosen"]), None)
    stop = min((selected_index or 0) + _STEPS_FROM_SELECTION, len(path))
    start = max(0, stop - _MAX_DISPLAYED_STEPS)
    steps = path[start : start + _MAX_DISPLAYED_STEPS]
    scores = [step["validation"] for step in steps]

    traces = [
        make_line_trace(
            "validation",
            scores,
            range(len(steps)),
            VALIDATION_COLOR,
            hovertemplate="%{x:.4~g} with %{customdata} columns<extra></extra>",
            customdata=[step["size"] for step in steps],
        )
    ]
    caption = (
        "Each step adds or removes a column, shown with the fraction of folds that selected it."
    )
    if selected_index is None:
        caption += " No step is clearly better than the baseline."
    else:
        selected_score = path[selected_index]["validation"]
        traces.append(make_highlight_trace(selected_score, selected_index - start))
        caption += " The circle marks the selected subset."
    if len(steps) < len(path):
        caption += f" Steps {start + 1} to {start + len(steps)} of {len(path)}."

    frequencies = record.get("feature_frequency", {})
    metric_name = METRIC_DISPLAY_NAMES[record["metric"]]
    score_range = compute_score_range(record, scores, required_score=record["chosen"]["validation"])
    layout = {
        "xaxis": make_axis(f"validation {metric_name}", range=score_range, showgrid=True),
        "yaxis": _make_category_axis(_format_step_labels(steps, frequencies)),
    }
    return Panel(
        id="feature-path",
        title="Feature search",
        caption=caption,
        figure={"data": traces, "layout": layout},
        height=80 + 24 * len(steps),
    )


def build_importance_panel(
    record: StudyRecord, importances: PermutationImportances
) -> Panel | None:
    """Return the bar chart of the most important columns, or None if the model uses none."""
    top_importances = importances.columns[:_MAX_BARS]
    if not top_importances:
        return None
    columns = [importance.column for importance in top_importances]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [importance.score_degradation for importance in top_importances],
        "y": list(range(len(columns))),
        "width": 0.62,
        "marker": {"color": VALIDATION_COLOR},
        "error_x": {
            "array": [Z_SCORE_95 * importance.standard_error for importance in top_importances],
            "color": TEXT_COLOR,
            "thickness": 1.2,
            "width": 0,
        },
        "customdata": [chart_text(truncate_label(name, _MAX_TOOLTIP_LENGTH)) for name in columns],
        "hovertemplate": "%{customdata}: %{x:.3~g}<extra></extra>",
    }
    x_title = f"{METRIC_DISPLAY_NAMES[record['metric']]} worse by"
    layout = {
        "xaxis": make_axis(x_title, showgrid=True, zeroline=True, zerolinecolor=MUTED_COLOR),
        "yaxis": _make_category_axis([f"{label} " for label in truncate_labels(columns)]),
    }
    return Panel(
        id="importance",
        title="Permutation importance",
        caption=_describe_importances(record, importances),
        figure={"data": [bars], "layout": layout},
        height=70 + 28 * len(columns),
    )


def build_effect_panels(record: StudyRecord, importances: PermutationImportances) -> list[Panel]:
    """Return the partial dependence chart of each column that has an effect curve."""
    output = f"P({record['positive']})" if record["classes"] else record["target"]
    output_axis = make_axis(truncate_label(output), showgrid=True)
    panels = []
    for index, effect in enumerate(importances.effects):
        if effect.kind == "category":
            trace = make_line_trace(
                "prediction",
                effect.predictions,
                range(len(effect.values)),
                VALIDATION_COLOR,
                mode="markers",
                hovertemplate="prediction %{x:.4~g}<extra></extra>",
            )
            labels = [f"{label} " for label in truncate_labels(effect.values)]
            layout = {"xaxis": output_axis, "yaxis": _make_category_axis(labels)}
        else:
            x = effect.values
            if effect.kind == "date":
                x = (
                    (np.datetime64("1970-01-01") + np.round(x).astype("timedelta64[D]"))
                    .astype(str)
                    .tolist()
                )
            trace = make_line_trace("prediction", x, effect.predictions, VALIDATION_COLOR)
            layout = {"xaxis": make_axis(effect.column), "yaxis": output_axis}
        panels.append(
            Panel(
                id=f"effect-{index}",
                title=truncate_label(effect.column, _MAX_TOOLTIP_LENGTH),
                caption="The mean prediction at each value.",
                figure={"data": [trace], "layout": layout},
                height=240,
            )
        )
    return panels


def _describe_importances(record: StudyRecord, importances: PermutationImportances) -> str:
    caption = (
        f"Each column was permuted in turn on {importances.row_count:,} validation rows. Lines are "
        "95% intervals. Correlated columns mask each other, and importance does not imply "
        "causation."
    )
    if record["split"]["time"]:
        caption += (
            " Rows are permuted within a period, so a slowly changing column has low importance."
        )
    if len(importances.columns) > _MAX_BARS:
        caption += f" These are the top {_MAX_BARS} of {len(importances.columns)}."
    if importances.skipped_column_count:
        caption += (
            f" The {importances.skipped_column_count:,} columns least correlated with the "
            "predictions were skipped."
        )
    return caption


def _format_step_labels(steps: list[FeatureStep], frequencies: dict[str, float]) -> list[str]:
    names = truncate_labels(step["column"] for step in steps)
    labels = []
    for step, name in zip(steps, names, strict=True):
        sign = "+" if step["action"] == "add" else "−"
        labels.append(f"{sign} {name}  {frequencies.get(step['column'], 0):.0%}")
    return labels


def _make_category_axis(labels: list[str]) -> dict[str, Any]:
    """Return a y axis with `labels` at coordinates 0, 1, ... from the top down."""
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": [chart_text(label) for label in labels],
        "range": [len(labels) - 0.5, -0.5],
        "showgrid": False,
    }
