"""The report's leaderboard: table rows with their intervals on a shared axis."""

from dataclasses import dataclass

from unseen.evaluation.metrics import METRICS
from unseen.messages.rendering import format_number
from unseen.reporting.html.panels import (
    Z_SCORE_95,
    IntervalPosition,
    compute_score_range,
    locate_interval,
)
from unseen.results import (
    LeaderboardEntry,
    StudyRecord,
    get_entry_rank,
    get_entry_score,
    is_selected_entry,
)
from unseen.search.families import get_family_tags

_MIN_TOP_ROWS = 6
_MAX_TOP_ROWS = 12
_MAX_EXPANDED_ROWS = 400


@dataclass(frozen=True)
class LeaderboardRow:
    """One candidate. `score` and `position` are None if it has no validation score."""

    entry: LeaderboardEntry
    score: float | None
    is_selected: bool
    position: IntervalPosition | None


@dataclass(frozen=True)
class LeaderboardView:
    """The leaderboard tables, best candidate first."""

    axis_labels: list[str]
    has_pruned_entries: bool
    top_rows: list[LeaderboardRow]
    expanded_rows: list[LeaderboardRow]
    """The collapsed table. It is empty if `top_rows` holds every candidate."""


def build_leaderboard_view(record: StudyRecord) -> LeaderboardView:
    """Return the content of the leaderboard section."""
    higher_is_better = METRICS[record["metric"]].higher_is_better
    ranked_entries = sorted(
        record["leaderboard"], key=lambda entry: get_entry_rank(entry, higher_is_better)
    )
    top_entries = _select_top_entries(record, ranked_entries)
    is_truncated = len(top_entries) < len(ranked_entries)
    expanded_entries = ranked_entries[:_MAX_EXPANDED_ROWS] if is_truncated else []
    axis_range = _compute_axis_range(record, top_entries)
    return LeaderboardView(
        axis_labels=[format_number(float(f"{limit:.3g}")) for limit in axis_range],
        has_pruned_entries=any("partial_validation" in entry for entry in ranked_entries),
        top_rows=[_build_row(record, entry, axis_range) for entry in top_entries],
        expanded_rows=[_build_row(record, entry, axis_range) for entry in expanded_entries],
    )


def _select_top_entries(
    record: StudyRecord, ranked_entries: list[LeaderboardEntry]
) -> list[LeaderboardEntry]:
    """Return the selected model and each family's best, padded with the next best entries."""
    if len(ranked_entries) <= _MAX_TOP_ROWS:
        return ranked_entries
    best_rank_by_family: dict[str, int] = {}
    selected_ranks = []
    for rank, entry in enumerate(ranked_entries):
        best_rank_by_family.setdefault(entry["family"], rank)
        if is_selected_entry(entry, record):
            selected_ranks.append(rank)
    required_ranks = list(dict.fromkeys([*selected_ranks[:1], *best_rank_by_family.values()]))
    required_ranks = required_ranks[:_MAX_TOP_ROWS]
    padded_ranks = list(dict.fromkeys([*required_ranks, *range(_MIN_TOP_ROWS)]))
    row_count = max(len(required_ranks), _MIN_TOP_ROWS)
    return [ranked_entries[rank] for rank in sorted(padded_ranks[:row_count])]


def _compute_axis_range(record: StudyRecord, entries: list[LeaderboardEntry]) -> list[float]:
    scores: list[float] = []
    for entry in entries:
        # A much worse baseline would compress the other intervals.
        if not get_family_tags(entry["family"]).is_baseline or entry["tied"]:
            scores += _compute_interval(entry) or []
    low, high = compute_score_range(record, scores, required_score=record["chosen"]["validation"])
    if METRICS[record["metric"]].higher_is_better:
        return [low, min(high, 1)]
    return [max(low, 0), high]


def _build_row(
    record: StudyRecord, entry: LeaderboardEntry, axis_range: list[float]
) -> LeaderboardRow:
    interval = _compute_interval(entry)
    return LeaderboardRow(
        entry=entry,
        score=get_entry_score(entry),
        is_selected=is_selected_entry(entry, record),
        position=None if interval is None else locate_interval(*interval, axis_range),
    )


def _compute_interval(entry: LeaderboardEntry) -> tuple[float, float, float] | None:
    """Return the score and the limits of its 95% interval."""
    score = get_entry_score(entry)
    if score is None:
        return None
    half_width = Z_SCORE_95 * (entry["se"] or 0)
    return score, score - half_width, score + half_width
