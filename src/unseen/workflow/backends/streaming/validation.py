"""Validates the linear families on all rows of a large table, and the others on its sample."""

from copy import copy
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.evaluation.candidate import Candidate, OutOfFoldPredictions, subsample_training_rows
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.evaluation.streaming.fitting import (
    LinearModelSpec,
    StreamedFits,
    StreamingFitter,
    predict_from_basis,
)
from unseen.evaluation.streaming.losses import ADDITIVE_METRICS, StreamedLosses
from unseen.evaluation.streaming.passes import PassExecutor
from unseen.evaluation.streaming.scan import TrainingScan
from unseen.feature_selection.nested import FeatureSearchResult
from unseen.feature_selection.proxy_models import LinearProxyModel, build_proxy_models
from unseen.feature_selection.stepwise import StepwiseSearch
from unseen.feature_selection.subset_candidates import restrict_to_subset
from unseen.messages import Message
from unseen.search.families import BASELINE_FAMILY, ModelFamily, SearchContext
from unseen.search.scheduling.batch_evaluator import ExecutionContext
from unseen.search.validation import ValidationResult, validate_families
from unseen.workflow.backends.streaming.subset_scorer import build_streamed_scorer
from unseen.workflow.feature_search import FeatureSearch, sort_results_by_complexity
from unseen.workflow.search_setup import SearchSetup

_MAX_LOGISTIC_COEFFICIENTS = 400
_MAX_QUADRATIC_SEARCH_TERMS = 150
_MAX_SCORED_TRAINING_ROWS = 50_000
_BYTES_PER_FLOAT = 8
# Limits on the Gram matrices of one partition. Within the first, each cell has its own matrix,
# which saves the scoring pass.
_MAX_CELL_GRAM_BYTES = 16e6
_MAX_GRAM_BYTES = 200e6


@dataclass(frozen=True, kw_only=True)
class StreamedResult(CandidateResult):
    """The result of a candidate that trained on all rows."""

    sample_result: CandidateResult
    """The same fits, scored on the sample only."""
    coefficients: FloatArray
    """Of the fit on all development rows."""


def get_sample_result(result: CandidateResult) -> CandidateResult:
    """Return `result` with its losses on the sample."""
    if isinstance(result, StreamedResult):
        return replace(result.sample_result, candidate=result.candidate)
    return result


class _StreamedCandidate(NamedTuple):
    family: ModelFamily
    candidate: Candidate
    subsets: tuple[tuple[int, ...], ...] | None = None
    """The features of each fold's fit, then of the fit on all rows. None means all features."""


class StreamingValidator:
    """Divides the families between the stream and the sample, and validates them.

    The constructor makes the pass that computes the sufficient statistics.

    Attributes
    ----------
    passes : PassExecutor
    scan : TrainingScan
    sample_scorer : OutOfFoldScorer
    fitter : StreamingFitter
    reweighted_context : SearchContext
        The sample, with weights that sum to those of the table. Penalties scale with the total
        weight, so this gives the grids of the whole table.
    streamed_families : list of str
        The families that train on all rows. Complete after `validate_candidates`.
    sampled_families : list of str
        The families that train on the sample.
    scores_all_rows : bool
        Whether the losses cover all validation rows, rather than those of the sample.
    """

    def __init__(
        self,
        passes: PassExecutor,
        scan: TrainingScan,
        sample_cells: IntArray,
        setup: SearchSetup,
        sample_scorer: OutOfFoldScorer,
        execution: ExecutionContext,
    ):
        self.passes = passes
        self.scan = scan
        self.sample_scorer = sample_scorer
        self._setup = setup
        self._execution = execution
        if setup.feature_search:
            degree, max_bytes = self._plan_feature_search(setup.feature_search)
        else:
            degree, max_bytes = self._plan_families(setup.families)
        self.streamed_families: list[str] = []
        self.sampled_families = [family.name for family in self._sampled]
        self.scores_all_rows = not self._sampled and setup.context.metric.name in ADDITIVE_METRICS

        dataset = setup.context.dataset
        sample_rows = scan.encode_rows(dataset.frame, np.arange(len(dataset)))
        self.fitter = StreamingFitter(passes, scan, sample_rows, sample_cells, degree, max_bytes)
        table_weight = self.fitter.statistics.cell_statistics.target_sums[0].sum()
        self.reweighted_context = _scale_weights(setup.context, table_weight)

    def validate_candidates(self) -> tuple[ValidationResult, OutOfFoldScorer]:
        """Return the results, and the scorer whose blocks they use."""
        setup = self._setup
        if setup.feature_search is None:
            return self._validate_families()
        if not self._sampled:
            return self._validate_subsets(setup.feature_search)
        validation = setup.feature_search.validate_subsets(
            setup.development_constraints, setup.folds, self.sample_scorer, self._execution
        )
        return validation, self.sample_scorer

    def _plan_families(self, families: list[ModelFamily]) -> tuple[int, float]:
        """Divide `families`, and return the degree and the byte limit of the statistics."""
        degrees = {
            family: self._get_streamable_degree(family)
            for family in families
            if not family.tags.is_baseline
        }
        self._streamed = [family for family, degree in degrees.items() if degree is not None]
        self._sampled = [family for family, degree in degrees.items() if degree is None]
        return max((degree or 0 for degree in degrees.values()), default=0), _MAX_CELL_GRAM_BYTES

    def _plan_feature_search(self, feature_search: FeatureSearch) -> tuple[int, float]:
        """Like `_plan_families`. A feature search is streamed either entirely or not at all."""
        context, families = self._setup.context, feature_search.families
        max_degree = max(self._choose_search_degrees())
        cell_count = len(self.scan.fold_rule.validation_folds)
        gram_bytes = _BYTES_PER_FLOAT * cell_count * (context.count_terms(max_degree) + 1) ** 2
        can_stream = (
            context.dataset.task == "regression"
            and all(self._get_streamable_degree(family) is not None for family in families)
            and gram_bytes <= _MAX_GRAM_BYTES
        )
        self._streamed, self._sampled = (families, []) if can_stream else ([], families)
        return (max_degree, np.inf) if can_stream else (0, 0)

    def _choose_search_degrees(self) -> list[int]:
        context = self._setup.context
        if context.degrees:
            return list(context.degrees)
        return [1, 2] if context.count_terms(2) <= _MAX_QUADRATIC_SEARCH_TERMS else [1]

    def _get_streamable_degree(self, family: ModelFamily) -> int | None:
        """Return the highest degree of `family`, or None if it must train on the sample."""
        if not family.tags.streams:
            return None
        context = self._setup.context
        candidates = family.generate_candidates(context)
        degree = max(candidate.params.get("degree", 0) for candidate in candidates)
        term_count = context.count_terms(degree)
        coefficient_count = term_count * context.dataset.output_count
        if self.scan.classes and coefficient_count > _MAX_LOGISTIC_COEFFICIENTS:
            return None
        segment_count = self.scan.fold_rule.cell_segments.max() + 1
        gram_bytes = _BYTES_PER_FLOAT * term_count**2 * segment_count
        return degree if gram_bytes < _MAX_GRAM_BYTES else None

    def _validate_families(self) -> tuple[ValidationResult, OutOfFoldScorer]:
        setup, scorer = self._setup, self.sample_scorer
        # The baseline comes first. It is streamed unless every other family is sampled.
        family_results: list[tuple[ModelFamily, CandidateResult]] = []
        if self._streamed or not self._sampled:
            candidates = [
                _StreamedCandidate(family, candidate)
                for family in [BASELINE_FAMILY, *self._streamed]
                for candidate in family.generate_candidates(self.reweighted_context)
            ]
            family_results, scorer = self._evaluate_streamed(candidates)
        skipped: dict[str, str] = {}
        notes = list(self.fitter.notes)
        if self._sampled:
            sampled = validate_families(
                self._sampled, setup.context, setup.folds, self.sample_scorer, self._execution
            )
            families_by_name = {family.name: family for family in self._sampled}
            family_results = family_results or [(BASELINE_FAMILY, sampled.baseline)]
            family_results += [
                (families_by_name[result.candidate.family], result) for result in sampled.results
            ]
            skipped = sampled.skipped
            notes += sampled.notes
        _, baseline = family_results[0]
        results = sort_results_by_complexity(
            [(family, result) for family, result in family_results if family in setup.families]
        )
        return ValidationResult(results, baseline, skipped, notes), scorer

    def _validate_subsets(
        self, feature_search: FeatureSearch
    ) -> tuple[ValidationResult, OutOfFoldScorer]:
        """Search on the Gram matrices, then fit and score all subsets together."""
        degrees = self._choose_search_degrees()
        context = replace(self.reweighted_context, degrees=degrees)
        (baseline_candidate,) = BASELINE_FAMILY.generate_candidates(context)
        candidates = [_StreamedCandidate(BASELINE_FAMILY, baseline_candidate)]
        pending_searches = []
        for proxy_model in build_proxy_models(feature_search.families, context):
            assert isinstance(proxy_model, LinearProxyModel)
            search = self._find_paths(feature_search.stepwise, proxy_model)
            start = len(candidates)
            candidates += _generate_subset_candidates(search, context)
            pending_searches.append((search, slice(start, len(candidates))))

        family_results, scorer = self._evaluate_streamed(candidates)
        searches = [
            replace(search, results=family_results[span]) for search, span in pending_searches
        ]
        notes: list[str] = []
        if not self._setup.context.degrees and degrees == [1]:
            notes.append(Message("stream-feature-search-linear-only"))
        _, baseline = family_results[0]
        return feature_search.collect_results(searches, baseline, notes), scorer

    def _find_paths(
        self, stepwise: StepwiseSearch, proxy_model: LinearProxyModel
    ) -> FeatureSearchResult:
        """Run `stepwise` on all development rows, then on the training rows of each fold."""
        penalty = proxy_model.relative_penalty
        *fold_scorers, scorer = (
            build_streamed_scorer(self.fitter, cell_mask, proxy_model.degree, penalty)
            for cell_mask in self.scan.fold_rule.fit_masks
        )
        path = stepwise.find_path(
            scorer, should_stop=lambda current: current.has_stalled(scorer.baseline_loss)
        )
        fold_stepwise = replace(stepwise, max_features=max(path.subsets))
        fold_subsets = [
            fold_stepwise.find_path(fold_scorer).subsets for fold_scorer in fold_scorers
        ]
        return FeatureSearchResult(proxy_model, path, fold_subsets, [])

    def _evaluate_streamed(
        self, candidates: list[_StreamedCandidate]
    ) -> tuple[list[tuple[ModelFamily, CandidateResult]], OutOfFoldScorer]:
        """Fit and score `candidates`, of which the first is the baseline."""
        budget = self._execution.budget
        models = [_build_model_spec(candidate) for candidate in candidates]
        fits = self.fitter.fit(models, lambda: budget.get_remaining_seconds() > 0)
        self.streamed_families = list(dict.fromkeys(item.family.name for item in candidates[1:]))

        scorer = self.sample_scorer
        sample_results = scorer.score_candidates(
            [item.candidate for item in candidates], self._predict_sample(fits)
        )
        results = sample_results
        if self.scores_all_rows:
            losses = StreamedLosses.from_coefficients(
                self.fitter.statistics, scorer.metric, fits.coefficients
            )
            results = [losses.rescore_result(index, result) for index, result in enumerate(results)]
            scorer = copy(scorer)
            scorer.block_weights = losses.block_weights

        family_results: list[tuple[ModelFamily, CandidateResult]] = []
        for index, result in enumerate(results):
            streamed_result = StreamedResult(
                **{field.name: getattr(result, field.name) for field in fields(result)},
                sample_result=sample_results[index],
                coefficients=fits.coefficients[-1, index],
            )
            family_results.append((candidates[index].family, streamed_result))
        return family_results, scorer

    def _predict_sample(self, fits: StreamedFits) -> OutOfFoldPredictions:
        fitter = self.fitter

        def predict_rows(fit_index: int, row_indices: IntArray) -> FloatArray:
            basis_values = fitter.basis.evaluate_rows(fitter.sample.X[row_indices])
            is_classification = bool(self.scan.classes)
            return predict_from_basis(fits.coefficients[fit_index], basis_values, is_classification)

        all_indices = np.arange(len(self._setup.context.dataset))
        train_indices = subsample_training_rows(all_indices, max_rows=_MAX_SCORED_TRAINING_ROWS)
        fold_predictions = [
            predict_rows(fold_index, fold.validation_indices)
            for fold_index, fold in enumerate(self._setup.folds)
        ]
        routes = ["streamed"] * fits.coefficients.shape[1]
        return OutOfFoldPredictions(
            np.hstack(fold_predictions),
            predict_rows(-1, train_indices),
            train_indices,
            routes,
            fits.failures,
        )


def _scale_weights(context: SearchContext, total_weight: float) -> SearchContext:
    dataset = context.dataset
    weights = np.ones(len(dataset)) if dataset.sample_weight is None else dataset.sample_weight
    scaled_weights = weights * (total_weight / weights.sum())
    return replace(context, dataset=replace(dataset, sample_weight=scaled_weights))


def _generate_subset_candidates(
    search: FeatureSearchResult, context: SearchContext
) -> list[_StreamedCandidate]:
    """Return the candidates of each subset size. Each fold uses its own subset of that size."""
    candidates = []
    for size, subset in search.path.subsets.items():
        subsets = (*(fold_subsets[size] for fold_subsets in search.fold_subsets), subset)
        family_candidates = search.proxy_model.generate_candidates(
            restrict_to_subset(context, subset), context.dataset.feature_names
        )
        candidates += [
            _StreamedCandidate(family, candidate, subsets)
            for family, candidate in family_candidates
        ]
    return candidates


def _build_model_spec(streamed_candidate: _StreamedCandidate) -> LinearModelSpec:
    model = LinearModelSpec.from_steps(streamed_candidate.candidate.steps)
    assert model
    return replace(model, subsets=streamed_candidate.subsets)
