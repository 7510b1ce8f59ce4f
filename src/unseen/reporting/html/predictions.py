"""Charts and the confusion matrix of the out-of-fold predictions."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from unseen._typing import FloatArray, IntArray
from unseen.charts import MUTED_COLOR, TEXT_COLOR, VALIDATION_COLOR, Figure
from unseen.diagnostics.report_data import ReportData
from unseen.estimators.postprocessing import apply_thresholds
from unseen.messages.rendering import format_number
from unseen.reporting.html.labels import truncate_label, truncate_labels
from unseen.reporting.html.panels import Z_SCORE_95, Panel, Trace, make_axis, make_line_trace
from unseen.reporting.html.split import format_timestamps
from unseen.results import StudyRecord

_MAX_POINTS = 1_500
_MAX_PERIODS = 120
_MAX_CLASSES = 10
_MAX_CURVE_POINTS = 300
_REGRESSION_PANEL_HEIGHT = 340
_RATE_AXIS = {"range": [-0.04, 1.04], "tickformat": ".0%", "showgrid": True}


@dataclass(frozen=True)
class ConfusionMatrix:
    """Row counts, indexed by true class and then by predicted class."""

    labels: list[str]
    counts: list[list[int]]
    accuracy: float


def build_prediction_panels(record: StudyRecord, report_data: ReportData) -> list[Panel]:
    """Return a classifier's calibration and ranking curves, or a regressor's residual charts."""
    row_indices = _find_validated_rows(report_data)
    y_true = report_data.y_true[row_indices]
    predictions = report_data.oof_predictions[row_indices]
    if record["classes"]:
        if not report_data.has_probabilities:
            return []
        calibration_panel = _build_calibration_panel(record, y_true, predictions)
        return [calibration_panel, *_build_ranking_panels(record, y_true, predictions)]
    y_pred = predictions[:, 0]
    scatter_panel = _build_scatter_panel(record, y_true, y_pred)
    if report_data.timestamps is None:
        return [scatter_panel, _build_residual_panel(y_pred - y_true)]
    timestamps = report_data.timestamps[row_indices]
    time_series_panel = _build_time_series_panel(
        record, timestamps, y_true, y_pred, is_date=report_data.time_is_date
    )
    return [scatter_panel, time_series_panel]


def build_confusion_matrix(record: StudyRecord, report_data: ReportData) -> ConfusionMatrix | None:
    """Return None for regression. With many classes, the rarest are merged into one."""
    classes = record["classes"]
    if not classes:
        return None
    row_indices = _find_validated_rows(report_data)
    thresholds = np.ones(len(classes)) if report_data.thresholds is None else report_data.thresholds
    y_true = report_data.y_true[row_indices]
    y_pred = apply_thresholds(report_data.oof_predictions[row_indices], thresholds)

    displayed_codes = np.arange(len(classes))
    if len(classes) > _MAX_CLASSES:
        class_counts = np.bincount(y_true, minlength=len(classes))
        codes_by_frequency = np.argsort(-class_counts, kind="stable")
        displayed_codes = np.sort(codes_by_frequency[: _MAX_CLASSES - 1])
    labels = truncate_labels(classes[code] for code in displayed_codes)
    if len(displayed_codes) < len(classes):
        labels.append("(others)")
    label_index_by_code = np.full(len(classes), len(displayed_codes))
    label_index_by_code[displayed_codes] = np.arange(len(displayed_codes))
    cell_indices = label_index_by_code[y_true] * len(labels) + label_index_by_code[y_pred]
    counts = np.bincount(cell_indices, minlength=len(labels) ** 2)
    return ConfusionMatrix(
        labels=labels,
        counts=counts.reshape(len(labels), -1).tolist(),
        accuracy=float(np.mean(y_true == y_pred)),
    )


def _find_validated_rows(report_data: ReportData) -> IntArray:
    return np.flatnonzero(report_data.folds.labels[0] >= 0)


def _build_scatter_panel(record: StudyRecord, y_true: FloatArray, y_pred: FloatArray) -> Panel:
    row_count = len(y_true)
    sample_indices = np.random.default_rng(0).permutation(row_count)[:_MAX_POINTS]
    point_count = len(sample_indices)
    y_true = y_true[sample_indices]
    y_pred = y_pred[sample_indices]

    # Outlying predictions extend the axes by at most half of the target's range.
    low = y_true.min()
    high = y_true.max()
    span = (high - low) or 1
    clipped_pred = y_pred.clip(low - span / 2, high + span / 2)
    margin = span / 25
    axis_range = [
        float(min(low, clipped_pred.min()) - margin),
        float(max(high, clipped_pred.max()) + margin),
    ]

    points = {
        "name": "rows",
        "x": y_true,
        "y": y_pred,
        "mode": "markers",
        "marker": {
            "color": VALIDATION_COLOR,
            "size": 8 if point_count < 100 else 5,
            "opacity": float(np.clip(12 / point_count**0.5, 0.35, 0.9)),
        },
        "hovertemplate": "actual %{x:.4~g}<br>predicted %{y:.4~g}<extra></extra>",
    }
    layout = {
        "xaxis": make_axis(f"actual {record['target']}", range=axis_range, showgrid=True),
        "yaxis": make_axis("predicted", range=axis_range),
    }
    caption = "A perfect model would put every row on the line."
    if point_count < row_count:
        caption += f" A random sample of {point_count:,} of the {row_count:,} rows is drawn."
    if outlier_count := int(np.sum(clipped_pred != y_pred)):
        caption += f" Outside the axis range: {outlier_count:,}."
    return Panel(
        id="predicted",
        title="Predicted against actual",
        caption=caption,
        figure={"data": [points, _make_diagonal_trace(axis_range)], "layout": layout},
        height=_REGRESSION_PANEL_HEIGHT,
    )


def _build_residual_panel(residuals: FloatArray) -> Panel:
    absolute_errors = np.abs(residuals)
    median, percentile_90 = np.quantile(absolute_errors, [0.5, 0.9]).tolist()
    axis_limit = min(float(absolute_errors.max()), 3 * percentile_90) or 1
    # An odd count centers one bin on zero.
    bin_count = 2 * int(np.clip(len(residuals) ** 0.5 / 2.2, 3, 20)) + 1
    counts, bin_edges = np.histogram(residuals, bin_count, (-axis_limit, axis_limit))
    bars = {
        "type": "bar",
        "x": (bin_edges[:-1] + bin_edges[1:]) / 2,
        "y": counts,
        "marker": {"color": VALIDATION_COLOR},
        "hovertemplate": "%{y:,} rows near %{x:.3~g}<extra></extra>",
    }
    layout = {
        "xaxis": make_axis("predicted minus actual"),
        "yaxis": make_axis("rows"),
        "bargap": 0.08,
    }
    caption = (
        f"Half of the absolute errors are below {format_number(median)}, "
        f"and 90% are below {format_number(percentile_90)}."
    )
    if outlier_count := len(residuals) - int(counts.sum()):
        caption += f" Outside the axis range: {outlier_count:,}."
    return Panel(
        id="residuals",
        title="Residuals",
        caption=caption,
        figure={"data": [bars], "layout": layout},
        height=_REGRESSION_PANEL_HEIGHT,
    )


def _build_time_series_panel(
    record: StudyRecord,
    timestamps: FloatArray,
    y_true: FloatArray,
    y_pred: FloatArray,
    *,
    is_date: bool,
) -> Panel:
    unique_times, time_codes = np.unique(timestamps, return_inverse=True)
    period_count = min(len(unique_times), _MAX_PERIODS)
    period_by_time_code = np.arange(len(unique_times)) * period_count // len(unique_times)
    period_starts = unique_times[np.diff(period_by_time_code, prepend=-1) > 0]
    periods = period_by_time_code[time_codes]
    period_sizes = np.bincount(periods)
    mean_true = np.bincount(periods, y_true) / period_sizes
    mean_pred = np.bincount(periods, y_pred) / period_sizes

    x = format_timestamps(period_starts, is_date=True) if is_date else period_starts.tolist()
    actual_style = {"color": MUTED_COLOR, "width": 1.5}
    traces = [
        make_line_trace("actual", x, mean_true, TEXT_COLOR, mode="lines", line=actual_style),
        make_line_trace("predicted", x, mean_pred, VALIDATION_COLOR, mode="lines"),
    ]
    layout = {
        "xaxis": make_axis(str(record["split"]["time"])),
        "yaxis": make_axis(record["target"]),
        "showlegend": True,
        "hovermode": "x",
    }
    caption = "Each period is predicted by a model that was trained only on earlier periods."
    if period_count < len(timestamps):
        caption += f" Values are means over {period_count} time intervals."
    return Panel(
        id="time-series",
        title="Predictions over time",
        caption=caption,
        figure={"data": traces, "layout": layout},
        height=_REGRESSION_PANEL_HEIGHT,
    )


def _build_calibration_panel(
    record: StudyRecord, y_true: IntArray, probabilities: FloatArray
) -> Panel:
    if record["positive"] is None:
        confidences = probabilities.max(axis=1)
        outcomes = probabilities.argmax(axis=1) == y_true
        class_label = "the predicted class"
    else:
        positive_code = (record["classes"] or []).index(record["positive"])
        confidences = probabilities[:, positive_code]
        outcomes = y_true == positive_code
        class_label = f"“{truncate_label(record['positive'])}”"

    bin_count = int(np.clip(len(y_true) // 30, 3, 10))
    bin_indices = np.minimum(confidences * bin_count, bin_count - 1).astype(int)
    all_bin_sizes = np.bincount(bin_indices)
    is_displayed = all_bin_sizes > 0
    bin_sizes = all_bin_sizes[is_displayed]
    mean_confidences = np.bincount(bin_indices, confidences)[is_displayed] / bin_sizes
    frequencies = np.bincount(bin_indices, outcomes)[is_displayed] / bin_sizes
    low, high = _compute_wilson_interval(frequencies, bin_sizes)

    curve = make_line_trace(
        "calibration",
        mean_confidences,
        frequencies,
        VALIDATION_COLOR,
        marker={
            "color": VALIDATION_COLOR,
            "size": 6 + 14 * np.sqrt(bin_sizes / bin_sizes.max()),
            "opacity": 1,
            "line": {"width": 0},
        },
        error_y={
            "array": high - frequencies,
            "arrayminus": frequencies - low,
            "color": MUTED_COLOR,
            "thickness": 1,
            "width": 0,
        },
        customdata=bin_sizes,
        hovertemplate=(
            "predicted %{x:.0%}, observed in %{y:.0%} of %{customdata:,} rows<extra></extra>"
        ),
    )
    layout = {
        "xaxis": make_axis(f"probability of {class_label}", **_RATE_AXIS),
        "yaxis": make_axis("observed frequency", **_RATE_AXIS),
    }
    return Panel(
        id="calibration",
        title="Calibration",
        caption=(
            "On the line, a predicted probability of 70% is correct for 70% of rows. "
            "Larger dots represent more rows, and vertical lines are 95% intervals."
        ),
        figure={"data": [curve, _make_diagonal_trace([0, 1])], "layout": layout},
        height=320,
    )


def _compute_wilson_interval(
    frequencies: FloatArray, row_counts: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return the limits of the 95% Wilson score interval of each frequency."""
    shrinkage = Z_SCORE_95**2 / row_counts
    center = (frequencies + shrinkage / 2) / (1 + shrinkage)
    margin = np.sqrt(shrinkage * frequencies * (1 - frequencies) + shrinkage**2 / 4) / (
        1 + shrinkage
    )
    return center - margin, center + margin


def _build_ranking_panels(
    record: StudyRecord, y_true: IntArray, probabilities: FloatArray
) -> list[Panel]:
    """Return the ROC and precision-recall curves of a binary classifier."""
    classes = record["classes"] or []
    if len(classes) != 2 or record["positive"] is None or len(np.unique(y_true)) < 2:
        return []
    positive_code = classes.index(record["positive"])
    is_positive = y_true == positive_code
    scores = probabilities[:, positive_code]
    false_positive_rates, true_positive_rates, _ = roc_curve(is_positive, scores)
    precisions, recalls, _ = precision_recall_curve(is_positive, scores)
    prevalence = float(is_positive.mean())
    class_label = f"“{truncate_label(record['positive'])}”"
    roc_figure = _build_rate_figure(
        ("false positive rate", false_positive_rates), ("recall", true_positive_rates), [0, 1]
    )
    # The last point of scikit-learn's curve corresponds to no threshold.
    precision_figure = _build_rate_figure(
        ("recall", recalls[:-1]), ("precision", precisions[:-1]), [prevalence, prevalence]
    )
    caption = f"Each point is a threshold for {class_label}. The dashed line is a random ranking."
    return [
        Panel(id="roc", title="ROC curve", caption=caption, figure=roc_figure),
        Panel(
            id="precision-recall",
            title="Precision-recall curve",
            caption=caption,
            figure=precision_figure,
        ),
    ]


def _build_rate_figure(
    x_series: tuple[str, FloatArray], y_series: tuple[str, FloatArray], reference_y: list[float]
) -> Figure:
    """Return a curve of two (title, rates) series, and a reference line from x = 0 to x = 1."""
    x_title, x = x_series
    y_title, y = y_series
    indices = np.unique(np.linspace(0, len(x) - 1, _MAX_CURVE_POINTS).round().astype(int))
    curve = make_line_trace(
        y_title,
        x[indices],
        y[indices],
        VALIDATION_COLOR,
        mode="lines",
        hovertemplate=f"{y_title} %{{y:.0%}} at {x_title} %{{x:.0%}}<extra></extra>",
    )
    reference = _make_diagonal_trace([0, 1]) | {"y": reference_y}
    layout = {"xaxis": make_axis(x_title, **_RATE_AXIS), "yaxis": make_axis(y_title, **_RATE_AXIS)}
    return {"data": [curve, reference], "layout": layout}


def _make_diagonal_trace(axis_range: list[float]) -> Trace:
    style = {"color": MUTED_COLOR, "width": 1, "dash": "dash"}
    return {"x": axis_range, "y": axis_range, "mode": "lines", "line": style, "hoverinfo": "skip"}
