"""Paired differences between users' estimators and the selected model."""

from collections.abc import Collection

from unseen.evaluation.paired_difference import compute_paired_difference
from unseen.results import ModelComparison
from unseen.search.model_search import SearchResult


def compare_with_selected(
    result: SearchResult, names: Collection[str], in_time: bool
) -> list[ModelComparison]:
    """Compare the best candidate of each family in `names` with the selected model.

    If the selected model is among them, the best of the other families is compared as well.
    A family with no validated candidate is omitted. `in_time` says whether blocks are periods.
    """
    scorer = result.scorer
    eligible = [other for other in result.leaderboard.results if other.is_eligible]
    families = [other.candidate.family for other in eligible]
    if len(set(families)) < 2:
        return []
    losses = scorer.collect_block_losses(eligible).select_best_decisions()
    best_indices: dict[str, int] = {}
    for index in losses.means.argsort(kind="stable").tolist():
        best_indices.setdefault(families[index], index)
    compared_names = [name for name in names if name in best_indices]
    selected_name = result.selected.candidate.family
    if selected_name in names:
        compared_names += [name for name in best_indices if name not in names][:1]
    reference = result.leaderboard.selected_losses
    comparisons = []
    for name in compared_names:
        compared = reference if name == selected_name else losses[best_indices[name]]
        difference, low, high = compute_paired_difference(
            scorer.metric, compared, reference, in_time=in_time
        )
        comparisons.append(ModelComparison(name=name, difference=difference, low=low, high=high))
    return comparisons
