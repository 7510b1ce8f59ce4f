"""Selectors, which choose among candidates ordered from the simplest to the most flexible."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.evaluation.block_losses import BlockLosses, find_best_decisions
from unseen.search.families import ENSEMBLE_FAMILY_NAME, get_family_tags

type RuleName = Literal["simplest", "lowest"]


class Selection(NamedTuple):
    """A selected candidate, and its losses at its best decision rule, of shape (n_blocks,)."""

    candidate_index: int
    losses: BlockLosses


class Selector(Protocol):
    """A selection procedure that can be repeated on subsets of the blocks.

    The generalization estimate uses only this interface, so it corrects the selection bias of
    any implementation.
    """

    @property
    def block_losses(self) -> BlockLosses:
        """Out-of-fold losses, shape (n_candidates, n_decisions, n_blocks)."""

    @property
    def interval_inflation(self) -> float:
        """The constant `c` in the factor `1 + c / n_blocks ** (1 / 3)` on the standard error.

        It is calibrated by benchmarks/estimate_coverage.py.
        """

    def merge_blocks(self, max_blocks: int) -> Selector:
        """Return the same selector on `block_losses.merge_blocks(max_blocks)`."""

    def select_model(self) -> Selection:
        """Select on all blocks."""

    def select_on_resamples(self, block_masks: BoolArray) -> FloatArray:
        """Select once on each row of `block_masks`, of shape (n_resamples, n_blocks).

        Returns the loss sums of each selected model on every block, in the same shape.
        """


@dataclass(frozen=True)
class MarginSelector(ABC):
    """Selects the simplest candidate whose loss is within a margin of the lowest.

    Attributes
    ----------
    block_losses : BlockLosses
        Shape (n_candidates, n_decisions, n_blocks).
    tolerance : float
        Losses that differ by less are equal, so that all exact fits tie.
    """

    block_losses: BlockLosses
    tolerance: float = 0.0

    @property
    def interval_inflation(self) -> float:
        return 1.5

    @abstractmethod
    def compute_margins(self, losses: BlockLosses, best_index: int) -> FloatArray:
        """Return how far each candidate's mean loss may exceed that of `best_index`."""

    def merge_blocks(self, max_blocks: int) -> Self:
        return replace(self, block_losses=self.block_losses.merge_blocks(max_blocks))

    def select_model(self) -> Selection:
        losses = self.block_losses.select_best_decisions()
        margins = self.compute_margins(losses, int(losses.means.argmin()))
        candidate_index = int(self._find_first_within_margin(losses.means, margins))
        return Selection(candidate_index, losses[candidate_index])

    def select_on_resamples(self, block_masks: BoolArray) -> FloatArray:
        mean_losses = self.block_losses.compute_subset_means(block_masks)
        candidate_indices, decision_indices = self.select_from_means(mean_losses)
        return self.block_losses.sums[candidate_indices, decision_indices]

    def select_from_means(self, mean_losses: FloatArray) -> tuple[IntArray, IntArray]:
        """Return the selected candidate and decision rule of each resample.

        `mean_losses` has shape (n_resamples, n_candidates, n_decisions). The margins come from
        all blocks, so they are computed once for each distinct best candidate.
        """
        candidate_means = mean_losses.min(axis=2)
        best_indices, inverse = np.unique(candidate_means.argmin(axis=1), return_inverse=True)
        losses = self.block_losses.select_best_decisions()
        margins = np.array([self.compute_margins(losses, index) for index in best_indices])
        candidate_indices = self._find_first_within_margin(candidate_means, margins[inverse])
        selected_means = mean_losses[np.arange(len(mean_losses)), candidate_indices]
        return candidate_indices, find_best_decisions(selected_means)

    def _find_first_within_margin(self, means: FloatArray, margins: FloatArray) -> IntArray:
        lowest_mean = means.min(axis=-1, keepdims=True)
        allowed_excess = margins + self.tolerance + 1e-12 * np.abs(lowest_mean)
        return np.argmax(means <= lowest_mean + allowed_excess, axis=-1)


class LowestLossSelector(MarginSelector):
    """Selects the candidate with the lowest validation loss."""

    def compute_margins(self, losses: BlockLosses, best_index: int) -> FloatArray:
        return np.zeros(len(losses.sums))


@dataclass(frozen=True)
class OneStandardErrorSelector(MarginSelector):
    """Selects the simplest candidate within one paired standard error of the best.

    Attributes
    ----------
    family_names : sequence of str
        Each candidate's family. If given, some margins are halved according to the family tags.
    """

    family_names: Sequence[str] = ()

    def compute_margins(self, losses: BlockLosses, best_index: int) -> FloatArray:
        standard_errors = _compute_paired_standard_errors(losses, best_index)
        if not self.family_names:
            return standard_errors
        tags = {name: get_family_tags(name) for name in set(self.family_names)}
        best_family = self.family_names[best_index]
        if best_family == ENSEMBLE_FAMILY_NAME:
            # An ensemble must be a full standard error better to replace a parametric model.
            is_halved = [tags[name].is_nonparametric for name in self.family_names]
        elif tags[best_family].is_nonparametric:
            # Nonparametric models do not oscillate as high degrees do, so there is less to guard
            # against, and a full standard error would give up real accuracy.
            is_halved = [not tags[name].is_baseline for name in self.family_names]
        else:
            return standard_errors
        return standard_errors * np.where(is_halved, 0.5, 1)


@dataclass(frozen=True)
class SelectionRule:
    """The configuration from which a selector is built.

    Attributes
    ----------
    name : {"simplest", "lowest"}
        The one-standard-error rule, or the lowest validation loss.
    tolerance : float
        Losses that differ by less are equal.
    """

    name: RuleName = "simplest"
    tolerance: float = 0.0

    def build_selector(
        self, block_losses: BlockLosses, family_names: Sequence[str] = ()
    ) -> MarginSelector:
        """Return a selector for `block_losses`, of shape (n_candidates, n_decisions, n_blocks)."""
        if self.name == "lowest":
            return LowestLossSelector(block_losses, self.tolerance)
        return OneStandardErrorSelector(block_losses, self.tolerance, family_names)

    def find_tied_candidates(self, losses: BlockLosses) -> BoolArray:
        """Return a mask of the candidates within two paired standard errors of the best."""
        best_index = int(losses.means.argmin())
        standard_errors = _compute_paired_standard_errors(losses, best_index)
        return losses.means <= losses.means[best_index] + 2 * standard_errors + self.tolerance


def _compute_paired_standard_errors(losses: BlockLosses, best_index: int) -> FloatArray:
    """Cap them at the best's own standard error, so that high variance cannot produce a tie."""
    paired_errors = losses.subtract_candidate(best_index).standard_errors
    return np.minimum(paired_errors, losses[best_index].standard_errors)
