"""The diagnosis charts: validation curves and the learning curve."""

from typing import Any

import numpy as np

from unseen.charts import (
    BACKGROUND_COLOR,
    TRAIN_COLOR,
    VALIDATION_COLOR,
    chart_text,
    make_translucent,
)
from unseen.messages.formatting import METRIC_DISPLAY_NAMES, format_score_interval
from unseen.messages.rendering import format_number
from unseen.reporting.html.panels import (
    Panel,
    Trace,
    compute_score_range,
    has_score_out_of_range,
    make_axis,
    make_highlight_trace,
    make_line_trace,
)
from unseen.results import FlexibilityCurve, StudyRecord
from unseen.search.families import get_hyperparameter_spec

_MAX_PANELS = 15
_AXIS_WIDTH_IN_CHARACTERS = 21
_OUT_OF_RANGE_NOTE = "Extreme scores are outside the axis range."


def build_validation_curve_panels(record: StudyRecord) -> list[Panel]:
    """Return one panel per hyperparameter, starting with those of the selected family."""
    selected_family = record["chosen"]["family"]
    curves = sorted(
        record["diagnosis"]["flexibility"], key=lambda curve: curve["family"] != selected_family
    )
    height = 190 if len(curves) > 2 else 280
    return [
        _build_validation_curve_panel(record, curve, f"validation-curve-{index}", height)
        for index, curve in enumerate(curves[:_MAX_PANELS])
    ]


def build_learning_curve_panel(record: StudyRecord) -> Panel | None:
    """Return the learning curve and its forecast, or None if there is neither."""
    curve = record["diagnosis"]["learning_curve"]
    forecast = record["diagnosis"]["twice_the_rows"]
    estimate = record["estimate"]
    if len(curve["rows"]) < 2 and not forecast:
        return None
    traces = [
        make_line_trace("training", curve["rows"], curve["train"], TRAIN_COLOR),
        make_line_trace("validation", curve["rows"], curve["validation"], VALIDATION_COLOR),
    ]
    scores = [*curve["train"], *curve["validation"]]
    ticks = list(curve["rows"])
    caption = "The selected model, refitted on fewer rows."
    if forecast:
        row_count = record["rows"]["development"]
        row_counts = [row_count, forecast["rows"]]
        band_scores = [estimate["low"], forecast["low"], forecast["high"], estimate["high"]]
        forecast_scores = [estimate["value"], forecast["value"]]
        traces += _make_forecast_traces(row_counts, forecast_scores, band_scores)
        scores += band_scores
        # On the logarithmic axis, a tick closer to `row_count` would overlap its label.
        ticks = [tick for tick in ticks if tick < row_count / 1.4] + row_counts
        caption += (
            f" The band starts from the estimate. The forecast for {forecast['rows']:,} rows is "
            f"{format_score_interval(record['metric'], forecast)}."
        )
    score_range = compute_score_range(record, scores, required_score=estimate["value"])
    if has_score_out_of_range(scores, score_range):
        caption += f" {_OUT_OF_RANGE_NOTE}"
    tick_labels = [f"{tick:,}" for tick in ticks]
    layout = {
        "xaxis": make_axis("training rows", type="log", tickvals=ticks, ticktext=tick_labels),
        "yaxis": make_axis(METRIC_DISPLAY_NAMES[record["metric"]], range=score_range),
    }
    return Panel(
        id="learning-curve",
        title="Learning curve",
        caption=caption,
        figure={"data": traces, "layout": layout},
    )


def _make_forecast_traces(
    row_counts: list[int], scores: list[float], band_scores: list[float]
) -> list[Trace]:
    """Return the interval band and the dotted line. `band_scores` are the band's four corners."""
    band = {
        "name": "band",
        "x": row_counts + row_counts[::-1],
        "y": band_scores,
        "hoverinfo": "skip",
        "fill": "toself",
        "fillcolor": make_translucent(VALIDATION_COLOR),
        "mode": "none",
    }
    line = make_line_trace(
        "forecast",
        row_counts,
        scores,
        VALIDATION_COLOR,
        line={"color": VALIDATION_COLOR, "width": 2, "dash": "dot"},
        marker=_make_validation_marker(is_hollow=[True, True]),
    )
    return [band, line]


def _build_validation_curve_panel(
    record: StudyRecord, curve: FlexibilityCurve, panel_id: str, height: int
) -> Panel:
    values = curve["values"]
    labels = ["no limit" if value is None else _format_short_number(value) for value in values]
    x, axis_properties = _choose_axis_scale(values)
    tick_indices = _select_tick_indices(labels)
    scores = [*curve["train"], *curve["validation"]]
    best_score = curve["validation"][curve["best"]]
    score_range = compute_score_range(record, scores, required_score=best_score or 0)

    hover = {"customdata": labels, "hovertemplate": "%{y:.4~g} at %{customdata}<extra></extra>"}
    marker = _make_validation_marker(is_hollow=curve["partial"])
    traces = [
        make_line_trace("training", x, curve["train"], TRAIN_COLOR, **hover),
        make_line_trace(
            "validation", x, curve["validation"], VALIDATION_COLOR, marker=marker, **hover
        ),
        make_highlight_trace(x[curve["best"]], best_score),
    ]
    layout = {
        "xaxis": make_axis(
            _get_axis_title(curve),
            tickvals=[x[index] for index in tick_indices],
            ticktext=[chart_text(labels[index]) for index in tick_indices],
            **axis_properties,
        ),
        "yaxis": {"range": score_range, "nticks": 5},
    }
    caption = _describe_best_value(curve, labels[curve["best"]])
    if has_score_out_of_range(scores, score_range):
        caption += f" {_OUT_OF_RANGE_NOTE}"
    return Panel(
        id=panel_id,
        title=curve["family"],
        caption=caption,
        figure={"data": traces, "layout": layout},
        height=height,
        warning="best at the grid boundary" if curve["still_improving"] else "",
    )


def _get_axis_title(curve: FlexibilityCurve) -> str:
    parameter = curve["parameter"]
    if parameter == "features":
        return "number of columns"
    return get_hyperparameter_spec(curve["family"], parameter).display_name or parameter


def _describe_best_value(curve: FlexibilityCurve, best_label: str) -> str:
    fixed_params = ", ".join(
        f"{name} {_format_short_number(value) if isinstance(value, float) else value}"
        for name, value in curve["held"].items()
    )
    text = (
        f"Best at {best_label}, with {fixed_params}." if fixed_params else f"Best at {best_label}."
    )
    if curve["edge"]:
        trend = "and still improving" if curve["still_improving"] else "but the gain is small"
        text += f" That is the {curve['edge']} value tried, {trend}."
    return text


def _choose_axis_scale(values: list[Any]) -> tuple[list[float], dict[str, Any]]:
    """Return coordinates for `values` and axis properties that put the first value leftmost."""
    if None in values or values not in (sorted(values), sorted(values, reverse=True)):
        return list(range(len(values))), {}
    spans_a_decade = min(values) > 0 and max(values) / min(values) >= 10
    is_logarithmic = spans_a_decade and np.ptp(np.diff(values)) > 0
    autorange = "reversed" if values[0] > values[-1] else True
    return values, {"type": "log" if is_logarithmic else "linear", "autorange": autorange}


def _select_tick_indices(labels: list[str]) -> list[int]:
    """Return as many evenly spaced indices as there is width for their `labels`."""
    label_width = max(map(len, labels)) + 1
    tick_count = max(_AXIS_WIDTH_IN_CHARACTERS // label_width, 3)
    indices = np.linspace(0, len(labels) - 1, tick_count).round().astype(int)
    return np.unique(indices).tolist()


def _make_validation_marker(is_hollow: list[bool]) -> dict[str, Any]:
    fill_colors = [BACKGROUND_COLOR if hollow else VALIDATION_COLOR for hollow in is_hollow]
    return {"size": 6, "color": fill_colors, "line": {"color": VALIDATION_COLOR, "width": 1.5}}


def _format_short_number(value: float) -> str:
    return format_number(value) if abs(value) >= 1_000 else f"{value:.3g}"
