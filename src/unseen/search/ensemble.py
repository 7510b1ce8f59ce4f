"""The average of dissimilar, statistically tied models, as an additional candidate.

Which of them validates best is mostly noise, and their errors partly cancel. The ensemble's
out-of-fold predictions are the mean of its members', so it needs no fit.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
from sklearn.pipeline import Pipeline

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.estimators import BlendClassifier, BlendRegressor
from unseen.evaluation.block_losses import BlockLosses
from unseen.evaluation.candidate import Candidate, OutOfFoldPredictions
from unseen.evaluation.scoring import CandidateResult, OutOfFoldScorer
from unseen.search.families import ENSEMBLE_FAMILY_NAME, FAMILIES
from unseen.search.selection_rule import MarginSelector, Selection, SelectionRule

ENSEMBLE_ROUTE = "average of its members"
_MAX_MEMBERS = 3

type MemberIndices = tuple[int, ...]


@dataclass(frozen=True)
class EnsemblePool:
    """The candidates from which an ensemble takes its members.

    Attributes
    ----------
    results : list of CandidateResult
        Candidates that were evaluated on every fold.
    groups : list of ndarray
        Indices into `results` for each ensemble group that may contribute a member.
    scorer : OutOfFoldScorer
    """

    results: list[CandidateResult]
    groups: list[IntArray]
    scorer: OutOfFoldScorer

    def select_members(self, mean_losses: FloatArray) -> MemberIndices:
        """Return the best candidate of each of the best groups, in ascending index order."""
        group_bests = [int(group[mean_losses[group].argmin()]) for group in self.groups]
        group_bests.sort(key=lambda index: mean_losses[index])
        return tuple(sorted(group_bests[:_MAX_MEMBERS]))

    def compute_ensemble_losses(self, member_indices: MemberIndices) -> BlockLosses:
        """Return the losses of the members' average, shape (n_decisions, n_blocks)."""
        return self.scorer.compute_block_losses([self._average_predictions(member_indices)])[0]

    def build_ensemble_result(self) -> CandidateResult:
        """Select the members on all blocks, and score their average."""
        losses = self.scorer.collect_block_losses(self.results).select_best_decisions()
        member_indices = self.select_members(losses.means)
        members = [self.results[index] for index in member_indices]
        training_rows = reduce(np.intersect1d, (member.training_rows for member in members))
        training_predictions = [
            member.training_predictions[np.searchsorted(member.training_rows, training_rows)]
            for member in members
        ]
        predictions = OutOfFoldPredictions(
            validation=self._average_predictions(member_indices)[None],
            training=np.mean(training_predictions, axis=0)[None],
            training_rows=training_rows,
            routes=[ENSEMBLE_ROUTE],
        )
        candidate = self._build_candidate([member.candidate for member in members])
        return self.scorer.score_candidates([candidate], predictions)[0]

    def _build_candidate(self, members: list[Candidate]) -> Candidate:
        is_regression = self.scorer.dataset.classes is None
        estimator_class = BlendRegressor if is_regression else BlendClassifier
        family_counts = Counter(member.family for member in members)
        labels = [
            f"{count} × {family}" if count > 1 else family
            for family, count in family_counts.items()
        ]
        dataset = self.scorer.dataset
        has_raw_input = any(member.has_raw_input for member in members)
        pipelines = []
        for member in members:
            needs_encoding = has_raw_input and not member.has_raw_input
            encoding_steps = [("columns", dataset.columns)] if needs_encoding else []
            pipelines.append(Pipeline([*encoding_steps, *member.steps]))
        return Candidate(
            family=ENSEMBLE_FAMILY_NAME,
            params={"of": " + ".join(labels)},
            steps=[("model", estimator_class(pipelines))],
            columns=dataset.raw_columns if has_raw_input else None,
            members=tuple(members),
        )

    def _average_predictions(self, member_indices: MemberIndices) -> FloatArray:
        return np.mean([self.results[index].predictions for index in member_indices], axis=0)


def build_ensemble_pool(
    results: list[CandidateResult], scorer: OutOfFoldScorer, rule: SelectionRule
) -> EnsemblePool | None:
    """Return the pool, or None if fewer than two groups tie or if the baseline ties.

    A group is in the pool if any of its candidates is tied with the best. It may then contribute
    any of its candidates. Only built-in families can be averaged.
    """
    candidates = [result.candidate for result in results]
    built_in_indices = np.flatnonzero([candidate.family in FAMILIES for candidate in candidates])
    if not built_in_indices.size:
        return None
    losses = scorer.collect_block_losses(results).select_best_decisions()
    tied_indices = built_in_indices[rule.find_tied_candidates(losses[built_in_indices])]
    if any(FAMILIES[candidates[index].family].tags.is_baseline for index in tied_indices):
        return None
    group_keys = [
        family.get_ensemble_group(candidate) if (family := FAMILIES.get(candidate.family)) else None
        for candidate in candidates
    ]
    tied_keys = dict.fromkeys(group_keys[index] for index in tied_indices)
    if len(tied_keys) < 2:
        return None
    groups: list[IntArray] = [
        np.flatnonzero([key == tied_key for key in group_keys]) for tied_key in tied_keys
    ]
    return EnsemblePool(results, groups, scorer)


@dataclass(frozen=True)
class EnsembleSelector:
    """Selects among single models and an ensemble whose members each resample selects anew.

    Attributes
    ----------
    base_selector : MarginSelector
        Its candidates are those of `pool`, followed by the ensemble.
    pool : EnsemblePool
    """

    base_selector: MarginSelector
    pool: EnsemblePool

    @property
    def block_losses(self) -> BlockLosses:
        return self.base_selector.block_losses

    @property
    def interval_inflation(self) -> float:
        # Higher than a single model's: pruning and the pool's groups were decided on all blocks.
        return 2.2

    def merge_blocks(self, max_blocks: int) -> Self:
        return replace(self, base_selector=self.base_selector.merge_blocks(max_blocks))

    def select_model(self) -> Selection:
        return self.base_selector.select_model()

    def select_on_resamples(self, block_masks: BoolArray) -> FloatArray:
        losses = self.block_losses
        mean_losses = losses.compute_subset_means(block_masks)
        ensemble_sums = self._compute_ensemble_sums(mean_losses[:, :-1].min(axis=2))
        subset_weights = losses.normalize_masks(block_masks)
        mean_losses[:, -1] = np.einsum("rb,rdb->rd", subset_weights, ensemble_sums)

        candidate_indices, decision_indices = self.base_selector.select_from_means(mean_losses)
        loss_sums = losses.sums[candidate_indices, decision_indices]
        is_ensemble = candidate_indices == len(self.pool.results)
        loss_sums[is_ensemble] = ensemble_sums[is_ensemble, decision_indices[is_ensemble]]
        return loss_sums

    def _compute_ensemble_sums(self, member_means: FloatArray) -> FloatArray:
        """Map (n_resamples, n_members) mean losses to (n_resamples, n_decisions, n_blocks) sums."""
        selections = [self.pool.select_members(means) for means in member_means]
        block_count = self.block_losses.block_count
        sums_by_selection = {
            members: self.pool.compute_ensemble_losses(members).merge_blocks(block_count).sums
            for members in set(selections)
        }
        return np.array([sums_by_selection[members] for members in selections])
