"""Building blocks of the report's charts: panels, axes, traces and score ranges."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from unseen.charts import TEXT_COLOR, Figure, chart_text
from unseen.evaluation.metrics import METRICS
from unseen.reporting.html.labels import truncate_label
from unseen.results import StudyRecord

type Trace = dict[str, Any]

Z_SCORE_95 = 1.96
"""The half-width of a 95% normal interval, in standard errors."""

_MAX_AXIS_TITLE_LENGTH = 44


@dataclass(frozen=True)
class Panel:
    """A card with a chart. `id` is the chart's element ID, and `height` is in pixels."""

    id: str
    title: str
    caption: str
    figure: Figure
    height: int = 300
    warning: str = ""


class IntervalPosition(NamedTuple):
    """A score and its interval as percentages of an axis. They can be outside 0 to 100."""

    center: float
    low: float
    high: float


def make_axis(title: str, **properties: Any) -> dict[str, Any]:
    """Return a Plotly axis with `title` escaped and truncated."""
    text = chart_text(truncate_label(title, _MAX_AXIS_TITLE_LENGTH))
    return {"title": {"text": text}, **properties}


def make_line_trace(
    name: str, x: Iterable[Any], y: Iterable[Any], color: str, **overrides: Any
) -> Trace:
    """Return a Plotly line with markers. `overrides` replace its top-level properties."""
    return {
        "name": name,
        "x": list(x),
        "y": list(y),
        "mode": "lines+markers",
        "line": {"color": color, "width": 2},
        "marker": {"color": color, "size": 6},
        "hovertemplate": f"{name} %{{y:.4~g}}<extra></extra>",
        **overrides,
    }


def make_highlight_trace(x: Any, y: float | None) -> Trace:
    """Return an open circle around the point (x, y)."""
    marker = {"symbol": "circle-open", "size": 15, "color": TEXT_COLOR, "line": {"width": 2}}
    return {"x": [x], "y": [y], "mode": "markers", "marker": marker, "hoverinfo": "skip"}


def compute_score_range(
    record: StudyRecord, scores: Iterable[float | None], required_score: float
) -> list[float]:
    """Return ascending axis limits that contain `required_score` and `scores`.

    Outliers that are far worse than both the baseline and `required_score` are excluded.
    """
    higher_is_better = METRICS[record["metric"]].higher_is_better

    def convert_to_loss(score: float) -> float:
        return 1 - score if higher_is_better else score

    max_loss = max(1.3 * convert_to_loss(record["baseline"]), 1.5 * convert_to_loss(required_score))
    losses = [convert_to_loss(score) for score in (*scores, required_score) if score is not None]
    clipped_losses = [min(max(loss, 0), max_loss) for loss in losses]
    low = min(clipped_losses)
    high = max(clipped_losses)
    margin = max(0.1 * (high - low), 0.02 * abs(high)) or 1
    loss_limits = [max(low - margin, -margin / 3), high + margin]
    # The conversion is its own inverse.
    return sorted(map(convert_to_loss, loss_limits))


def has_score_out_of_range(scores: Iterable[float | None], axis_range: list[float]) -> bool:
    """Return whether any of `scores` is outside `axis_range`."""
    low, high = axis_range
    return any(score is not None and not low <= score <= high for score in scores)


def locate_interval(
    score: float, low: float, high: float, axis_range: list[float]
) -> IntervalPosition:
    """Return the position of `score` and its interval as percentages of `axis_range`."""
    start, end = axis_range
    percentages = [round(100 * (value - start) / (end - start), 2) for value in (score, low, high)]
    return IntervalPosition(*percentages)
