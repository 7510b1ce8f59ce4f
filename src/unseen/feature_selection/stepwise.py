"""Forward, backward and floating search with any subset scorer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

import numpy as np

from unseen._typing import FloatArray
from unseen.solvers.stepwise import Subset

type SearchDirection = Literal["forward", "backward", "floating"]

MAX_STEPS_WITHOUT_IMPROVEMENT = 3
_MIN_RELATIVE_IMPROVEMENT = 1e-4
# Losses that differ by less than this fraction of the baseline loss are tied.
_TIE_TOLERANCE = 1e-9


class SubsetScorer(Protocol):
    """Computes the inner validation loss of feature subsets."""

    baseline_loss: float
    """The loss without any feature, which sets the scale of rounding error."""

    def score_moves(self, selected: Subset, features: list[int]) -> FloatArray:
        """Return the loss after adding, or removing, each of `features` alone.

        Either all of `features` are in `selected`, or none is.
        """


class SelectionStep(NamedTuple):
    """The addition or removal of `feature`, with the resulting subset and its loss."""

    feature: int
    subset: Subset
    loss: float


@dataclass
class SelectionPath:
    """The steps of one search.

    Attributes
    ----------
    initial_subset : Subset
    steps : list of SelectionStep
    best_steps : dict
        By subset size, the step that reached the lowest loss.
    """

    initial_subset: Subset
    steps: list[SelectionStep] = field(default_factory=list)
    best_steps: dict[int, SelectionStep] = field(default_factory=dict)

    @property
    def selected_features(self) -> Subset:
        """The subset after the last step."""
        return self.steps[-1].subset if self.steps else self.initial_subset

    @property
    def subsets(self) -> dict[int, Subset]:
        """The best subset of each size except 0, by ascending size."""
        subsets = {size: step.subset for size, step in self.best_steps.items()}
        subsets[len(self.initial_subset)] = self.initial_subset
        return {size: subsets[size] for size in sorted(subsets) if size}

    def append_step(self, step: SelectionStep) -> None:
        """Record `step`, and update the best step of its size."""
        self.steps.append(step)
        best_step = self.best_steps.get(len(step.subset))
        if best_step is None or step.loss < best_step.loss:
            self.best_steps[len(step.subset)] = step

    def has_stalled(self, baseline_loss: float) -> bool:
        """Return whether the largest few sizes fail to improve on the smaller ones."""
        losses = [self.best_steps[size].loss for size in sorted(self.best_steps)]
        earlier_loss = min(losses[:-MAX_STEPS_WITHOUT_IMPROVEMENT], default=np.inf)
        recent_loss = min(losses[-MAX_STEPS_WITHOUT_IMPROVEMENT:], default=0)
        threshold = earlier_loss * (1 - _MIN_RELATIVE_IMPROVEMENT) - _TIE_TOLERANCE * baseline_loss
        return recent_loss > threshold


@dataclass(frozen=True)
class StepwiseSearch:
    """The configuration of a search.

    Attributes
    ----------
    direction : {"forward", "backward", "floating"}
    feature_count : int
    forced_features : Subset
        Part of every subset.
    max_features : int
        The size at which a forward or floating search stops.
    """

    direction: SearchDirection
    feature_count: int
    forced_features: Subset
    max_features: int

    def find_path(
        self,
        scorer: SubsetScorer,
        on_progress: Callable[[float], None] = lambda fraction: None,
        should_stop: Callable[[SelectionPath], bool] = lambda path: False,
    ) -> SelectionPath:
        """Run the search.

        Parameters
        ----------
        scorer : SubsetScorer
        on_progress : callable, optional
            Receives the completed fraction after each step.
        should_stop : callable, optional
            Receives the path before each step except the first. A backward search ignores it.
        """
        if self.direction == "backward":
            path = SelectionPath(tuple(range(self.feature_count)))
            while removable := self._get_removable_features(path):
                path.append_step(_find_best_step(scorer, path.selected_features, removable))
                on_progress(1 - len(path.selected_features) / self.feature_count)
            return path
        path = SelectionPath(self.forced_features)
        while len(path.selected_features) < self.max_features:
            if path.steps and should_stop(path):
                break
            unselected = sorted(set(range(self.feature_count)).difference(path.selected_features))
            path.append_step(_find_best_step(scorer, path.selected_features, unselected))
            if self.direction == "floating":
                self._remove_redundant_features(scorer, path)
            on_progress(max(path.best_steps) / self.max_features)
        return path

    def _get_removable_features(self, path: SelectionPath) -> list[int]:
        selected = path.selected_features
        return [feature for feature in selected if feature not in self.forced_features]

    def _remove_redundant_features(self, scorer: SubsetScorer, path: SelectionPath) -> None:
        """Remove features for as long as that improves on the best subset of the smaller size."""
        added_feature = path.steps[-1].feature
        while len(removable := self._get_removable_features(path)) > 2:
            candidates = [feature for feature in removable if feature != added_feature]
            step = _find_best_step(scorer, path.selected_features, candidates)
            best_step = path.best_steps[len(step.subset)]
            threshold = best_step.loss - _TIE_TOLERANCE * scorer.baseline_loss
            if step.subset == best_step.subset or step.loss >= threshold:
                return
            path.append_step(step)


def toggle_feature(selected: Subset, feature: int) -> Subset:
    """Return `selected` with `feature` removed if it is present, and otherwise added."""
    return tuple(sorted(set(selected) ^ {feature}))


def _find_best_step(scorer: SubsetScorer, selected: Subset, features: list[int]) -> SelectionStep:
    """Among tied features, such as duplicates, the first is added first and removed last."""
    losses = np.nan_to_num(scorer.score_moves(selected, features), nan=np.inf, posinf=np.inf)
    tied = np.flatnonzero(losses <= losses.min() + _TIE_TOLERANCE * scorer.baseline_loss)
    index = int(tied[-1] if features[0] in selected else tied[0])
    feature = features[index]
    return SelectionStep(feature, toggle_feature(selected, feature), float(losses[index]))
