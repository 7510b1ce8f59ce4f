"""Training and validation scores along each hyperparameter, read from the leaderboard."""

from collections import defaultdict
from functools import partial
from statistics import fmean
from typing import Any, Literal

from unseen.evaluation.metrics import Metric
from unseen.results import FlexibilityCurve, LeaderboardEntry, get_entry_rank, get_entry_score
from unseen.search.families import get_hyperparameter_spec

# If the last step improves the score by less than this fraction, the curve has flattened.
_MIN_IMPROVEMENT = 0.01
# One of only two values is always at the edge, so more improvement is required.
_MIN_IMPROVEMENT_OF_TWO_VALUES = 0.05


def build_flexibility_curves(
    entries: list[LeaderboardEntry], metric: Metric
) -> list[FlexibilityCurve]:
    """Return one curve per family and hyperparameter, through the family's best candidate."""
    entries_by_family = defaultdict(list)
    for entry in entries:
        entries_by_family[entry["family"]].append(entry)
    curves = []
    for family, family_entries in entries_by_family.items():
        scored_entries = [entry for entry in family_entries if get_entry_score(entry) is not None]
        if not scored_entries:
            continue
        best_entry = min(scored_entries, key=partial(_get_sort_key, metric))
        parameters = [
            name
            for name in best_entry["params"]
            if not get_hyperparameter_spec(family, name).is_postprocessing
        ]
        for parameter in parameters:
            fixed_params = {
                name: best_entry["params"][name] for name in parameters if name != parameter
            }
            if curve := _build_curve(family_entries, best_entry, parameter, fixed_params, metric):
                curves.append(curve)
    return curves


def _get_sort_key(metric: Metric, entry: LeaderboardEntry) -> tuple[float, float]:
    return get_entry_rank(entry, metric.higher_is_better)


def _is_better_by_fraction(
    best: LeaderboardEntry, other: LeaderboardEntry, fraction: float, metric: Metric
) -> bool:
    """Return whether the loss of `best` is lower by `fraction`, on the folds that `other` ran."""
    best_score, other_score = get_entry_score(best), get_entry_score(other)
    fold_count = other.get("partial_folds")
    if fold_count != best.get("partial_folds"):
        shared = [score for score in best.get("fold_scores", [])[:fold_count] if score is not None]
        if not shared:  # All that is known is that `other` was pruned earlier.
            return True
        best_score = fmean(shared)
    if best_score is None or other_score is None:
        return False
    if metric.higher_is_better:
        best_score, other_score = 1 - best_score, 1 - other_score
    return best_score < (1 - fraction) * other_score


def _build_curve(
    entries: list[LeaderboardEntry],
    best_entry: LeaderboardEntry,
    parameter: str,
    fixed_params: dict[str, Any],
    metric: Metric,
) -> FlexibilityCurve | None:
    entries_by_value: dict[Any, list[LeaderboardEntry]] = defaultdict(list)
    for entry in entries:
        if parameter in entry["params"] and fixed_params.items() <= entry["params"].items():
            entries_by_value[entry["params"][parameter]].append(entry)
    values = list(entries_by_value)
    if len(values) < 2 or any(isinstance(value, str | bool) for value in values):
        return None
    get_sort_key = partial(_get_sort_key, metric)
    points = [min(value_entries, key=get_sort_key) for value_entries in entries_by_value.values()]
    best_index = values.index(best_entry["params"][parameter])
    lower_bound = get_hyperparameter_spec(best_entry["family"], parameter).lower_bound
    edge = _find_grid_edge(values, values[best_index], lower_bound)
    scored_points = [point for point in points if get_entry_score(point) is not None]
    best_point, *other_points = sorted(scored_points, key=get_sort_key)
    min_improvement = _MIN_IMPROVEMENT if len(values) > 2 else _MIN_IMPROVEMENT_OF_TWO_VALUES
    is_improving = bool(other_points) and all(
        _is_better_by_fraction(best_point, point, min_improvement, metric) for point in other_points
    )
    return FlexibilityCurve(
        family=best_entry["family"],
        parameter=parameter,
        held=fixed_params,
        values=values,
        train=[point["train"] for point in points],
        validation=[get_entry_score(point) for point in points],
        partial=["partial_validation" in point for point in points],
        best=best_index,
        edge=edge,
        still_improving=edge is not None and is_improving,
    )


def _find_grid_edge(
    values: list[Any], best_value: Any, lower_bound: float
) -> Literal["smallest", "largest"] | None:
    """Return the end of the grid that `best_value` is at, if the grid could extend beyond it.

    A value of None means "unlimited", so no value is larger.
    """
    if best_value is None:
        return None
    numbers = [value for value in values if value is not None]
    if best_value == min(numbers) and best_value > lower_bound:
        return "smallest"
    return "largest" if best_value == max(numbers) and None not in values else None
