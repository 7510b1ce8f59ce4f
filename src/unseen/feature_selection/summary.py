"""The path of a feature search, and how often the folds agree with it."""

from collections import Counter

from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.feature_selection.nested import FeatureSearchResult, get_feature_count
from unseen.results import FeatureStep


def summarize_feature_path(
    search_result: FeatureSearchResult,
    model: CandidateResult,
    baseline: CandidateResult,
    selected_size: int,
    scorer: OutOfFoldScorer,
) -> list[FeatureStep]:
    """Return each step of the search with its out-of-fold score.

    A step has the score of `model`'s family and hyperparameters at its subset size. Where those
    were not evaluated, it has the best score of that size. Size 0 has the score of `baseline`.
    """
    scores = {0: _compute_validation_score(baseline, scorer)}
    eligible = [result for _, result in search_result.results if result.is_eligible]
    model_configuration = _get_configuration(model)
    for size in set(map(get_feature_count, eligible)):
        same_size = [result for result in eligible if get_feature_count(result) == size]
        same_configuration = [
            result for result in same_size if _get_configuration(result) == model_configuration
        ]
        best = min(same_configuration or same_size, key=_compute_total_loss)
        scores[size] = _compute_validation_score(best, scorer)
    path = search_result.path
    return [
        FeatureStep(
            action="add" if step.feature in step.subset else "remove",
            column=scorer.dataset.feature_names[step.feature],
            size=len(step.subset),
            validation=scores.get(len(step.subset)),
            chosen=step is path.best_steps.get(selected_size),
        )
        for step in path.steps
    ]


def compute_feature_frequencies(
    search_result: FeatureSearchResult, selected_size: int, feature_names: list[str]
) -> dict[str, float]:
    """Return the fraction of folds that select each feature at `selected_size`, highest first.

    It covers the features that some fold selects, and those on the path.
    """
    counts = Counter(dict.fromkeys((step.feature for step in search_result.path.steps), 0))
    for subsets in search_result.fold_subsets:
        counts.update(subsets.get(selected_size, ()))
    fold_count = len(search_result.fold_subsets)
    return {feature_names[feature]: count / fold_count for feature, count in counts.most_common()}


def _get_configuration(result: CandidateResult) -> tuple[str, dict[str, object]]:
    """Return the family and the hyperparameters, except the subset size."""
    return result.candidate.family, {**result.candidate.params, "features": None}


def _compute_total_loss(result: CandidateResult) -> float:
    """Return the summed loss under the result's best decision rule."""
    return float(result.loss_sums.sum(axis=1).min())


def _compute_validation_score(result: CandidateResult, scorer: OutOfFoldScorer) -> float:
    mean_loss = scorer.collect_block_losses([result]).means.min()
    return float(scorer.metric.convert_to_score(mean_loss))
