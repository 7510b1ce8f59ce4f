"""The feature search of `select`: which families take part, and their results by subset size."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from unseen.data.column_names import match_column_name, sanitize_text
from unseen.data.splitting import Folds, SplitConstraints, make_folds
from unseen.data.splitting.defaults import SMALL_TABLE_ROWS
from unseen.evaluation.executor import limit_threads
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.exceptions import InputError
from unseen.feature_selection.nested import (
    FeatureSearchResult,
    NestedFeatureSearch,
    get_feature_count,
)
from unseen.feature_selection.proxy_models import build_proxy_models
from unseen.feature_selection.stepwise import SearchDirection, StepwiseSearch
from unseen.feature_selection.subset_candidates import restrict_to_subset
from unseen.feature_selection.summary import compute_feature_frequencies, summarize_feature_path
from unseen.messages import Message
from unseen.results import FeatureStep
from unseen.search import SearchResult
from unseen.search.families import BASELINE_FAMILY, FAMILIES, ModelFamily, SearchContext
from unseen.search.family_resolution import sort_by_complexity
from unseen.search.scheduling.batch_evaluator import ExecutionContext
from unseen.search.validation import ValidationResult, summarize_warnings, validate_families
from unseen.workflow.config import SelectionConfig

_MAX_BACKWARD_TERMS = 500
_SMALL_TABLE_FOLD_COUNT = 5
# For a Gram matrix of fewer multiplications, waking more threads costs more than it saves.
_MIN_MULTIPLICATIONS_FOR_THREADS = 1e8


@dataclass
class SubsetValidationResult(ValidationResult):
    """A `ValidationResult` whose candidates came from the given searches."""

    searches: list[FeatureSearchResult] = field(default_factory=list)


class FeatureSearchSummary(NamedTuple):
    """What a record stores about a feature search."""

    path: list[FeatureStep]
    frequencies: dict[str, float]


@dataclass(frozen=True)
class FeatureSearch:
    """A planned feature search."""

    stepwise: StepwiseSearch
    context: SearchContext
    families: list[ModelFamily]
    skipped_families: dict[str, str]

    def add_families(self, families: list[ModelFamily]) -> FeatureSearch:
        """Return this search with `families` taking part as well."""
        names = {family.name for family in families}
        skipped = {name: text for name, text in self.skipped_families.items() if name not in names}
        combined = list(dict.fromkeys([*self.families, *families]))
        return FeatureSearch(self.stepwise, self.context, combined, skipped)

    def validate_subsets(
        self,
        constraints: SplitConstraints,
        folds: Folds,
        scorer: OutOfFoldScorer,
        execution: ExecutionContext,
    ) -> SubsetValidationResult:
        """Search within each fold, and validate the candidates of every subset size."""
        # The progress of the baseline is not that of the search.
        silent_execution = replace(execution, progress=lambda stage, fraction: None)
        baseline = validate_families([], self.context, folds, scorer, silent_execution).baseline
        with warnings.catch_warnings(record=True, action="always") as caught_warnings:
            searches, notes = self._run_searches(constraints, folds, scorer, execution)
        return self.collect_results(searches, baseline, notes + summarize_warnings(caught_warnings))

    def collect_results(
        self, searches: list[FeatureSearchResult], baseline: CandidateResult, notes: list[str]
    ) -> SubsetValidationResult:
        """Sort the results of `searches` by feature count, then by complexity.

        The baseline competes as the empty subset, unless some features are forced.
        """
        empty_context = restrict_to_subset(self.context, ())
        (empty_candidate,) = BASELINE_FAMILY.generate_candidates(empty_context)
        empty_candidate = replace(empty_candidate, columns=empty_context.dataset.columns)
        baseline = replace(baseline, candidate=empty_candidate)
        family_results = [
            (family, result)
            for search in searches
            for family, result in search.results
            if search.proxy_model.covers_candidate(result.candidate)
            and get_feature_count(result) <= self.stepwise.max_features
        ]
        results = sorted(sort_results_by_complexity(family_results), key=get_feature_count)
        if results and not any(result.is_eligible for result in results):
            # Without the baseline the selection fails, and reports why these candidates did.
            return SubsetValidationResult(results, baseline, searches=searches)
        if not (self.stepwise.forced_features and results):
            results.insert(0, baseline)
        return SubsetValidationResult(results, baseline, self.skipped_families, notes, searches)

    def _run_searches(
        self,
        constraints: SplitConstraints,
        folds: Folds,
        scorer: OutOfFoldScorer,
        execution: ExecutionContext,
    ) -> tuple[list[FeatureSearchResult], list[str]]:
        """Run one nested search for each proxy model, and return the results and notes."""
        context, budget = self.context, execution.budget
        proxy_models = build_proxy_models(self.families, context)
        multiplication_count = len(context.dataset) * context.count_terms(1) ** 2
        use_threads = multiplication_count > _MIN_MULTIPLICATIONS_FOR_THREADS

        def report_progress(index: int, fraction: float) -> None:
            execution.progress(proxy_models[index].name, (index + fraction) / len(proxy_models))

        searches: list[FeatureSearchResult] = []
        notes: list[str] = []
        for index, proxy_model in enumerate(proxy_models):
            if searches and budget.get_remaining_seconds() < 0:
                notes.append(Message("feature-search-skipped-by-budget", model=proxy_model.name))
                continue
            executor = replace(execution.executor, on_progress=partial(report_progress, index))
            nested = NestedFeatureSearch(proxy_model, context, constraints, folds, scorer, executor)
            with limit_threads(executor.worker_count if use_threads else 1):
                searches.append(nested.run_search(self.stepwise, budget.get_remaining_seconds))
            if nested.was_truncated:
                notes.append(Message("feature-search-truncated-by-budget", model=proxy_model.name))
        return searches, notes


def plan_feature_search(
    config: SelectionConfig, context: SearchContext, requested_families: list[ModelFamily]
) -> FeatureSearch | None:
    """Return the search that `config` requests, or None if all features are used."""
    if config.features == "all":
        return None
    stepwise = _build_stepwise_search(config.features, config, context)
    if requested_families:
        return FeatureSearch(stepwise, context, requested_families, {})
    families = []
    skipped_families: dict[str, str] = {}
    for family in FAMILIES.values():
        if context.dataset.task not in family.tags.tasks:
            continue
        if family.tags.shares_feature_search:
            families.append(family)
        elif not family.tags.is_baseline:
            skipped_families[family.name] = Message("family-skipped-in-feature-search")
    return FeatureSearch(stepwise, context, families, skipped_families)


def limit_small_table_folds(
    folds: Folds, constraints: SplitConstraints, config: SelectionConfig
) -> Folds:
    """Return fewer folds than the default for a feature search on a small table.

    Training sets that share 90% of a few rows also share their spurious correlations.
    """
    is_small = constraints.row_count < SMALL_TABLE_ROWS
    is_default_kfold = config.cv == "auto" and folds.scheme == "kfold"
    if not (is_small and is_default_kfold) or folds.folds_per_repeat <= _SMALL_TABLE_FOLD_COUNT:
        return folds
    return make_folds(
        constraints,
        _SMALL_TABLE_FOLD_COUNT,
        repeats=folds.repeat_count,
        seed=config.seed,
        rationale=Message("folds-for-small-feature-search", row_count=constraints.row_count),
    )


def sort_results_by_complexity(
    family_results: list[tuple[ModelFamily, CandidateResult]],
) -> list[CandidateResult]:
    """Return the results from the simplest candidate to the most flexible."""
    pairs = sort_by_complexity(family_results, lambda pair: (pair[0], pair[1].candidate))
    return [result for _, result in pairs]


def summarize_feature_search(
    result: SearchResult, feature_names: list[str]
) -> FeatureSearchSummary | None:
    """Summarize the search of the selected candidate, or of the best one if it has no features.

    Return None if there was no feature search, or if it has no eligible candidate.
    """
    validation = result.validation
    if not isinstance(validation, SubsetValidationResult):
        return None
    eligible = [
        (search, candidate_result)
        for search in validation.searches
        for _, candidate_result in search.results
        if candidate_result.is_eligible
    ]
    if not eligible:
        return None

    def get_priority(pair: tuple[FeatureSearchResult, CandidateResult]) -> tuple[bool, float]:
        return pair[1] is not result.selected, float(pair[1].loss_sums.sum(axis=1).min())

    search, candidate_result = min(eligible, key=get_priority)
    feature_count = get_feature_count(result.selected)
    return FeatureSearchSummary(
        path=summarize_feature_path(
            search, candidate_result, validation.baseline, feature_count, result.scorer
        ),
        frequencies=compute_feature_frequencies(search, feature_count, feature_names),
    )


def _build_stepwise_search(
    direction: SearchDirection, config: SelectionConfig, context: SearchContext
) -> StepwiseSearch:
    feature_names = context.dataset.feature_names
    feature_count = len(feature_names)
    forced_features = _find_forced_features(config.force, feature_names)
    max_features = min(config.max_features or feature_count, feature_count)
    if len(forced_features) > max_features:
        raise InputError(
            "forced-features-exceed-limit", forced_count=len(forced_features), limit=max_features
        )
    if direction == "backward":
        term_count = int(context.count_terms(1)) - 1
        row_count = len(context.dataset)
        if term_count >= row_count or term_count > _MAX_BACKWARD_TERMS:
            raise InputError(
                "backward-search-too-wide",
                feature_count=feature_count,
                term_count=term_count,
                row_count=row_count,
                limit=_MAX_BACKWARD_TERMS,
            )
    return StepwiseSearch(direction, feature_count, forced_features, max_features)


def _find_forced_features(names: Sequence[str | int], feature_names: list[str]) -> tuple[int, ...]:
    """Return the sorted indices of the features that `names` refer to."""
    indices = set()
    for name in map(str, names):
        feature_name = match_column_name(name, feature_names)
        if feature_name is None:
            raise InputError(
                "forced-feature-unknown",
                column=sanitize_text(name),
                features=list(map(sanitize_text, feature_names)),
            )
        indices.add(feature_names.index(feature_name))
    return tuple(sorted(indices))
