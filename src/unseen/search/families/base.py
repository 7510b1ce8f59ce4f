"""The interface of a model family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from unseen.data.splitting import Folds
from unseen.evaluation.candidate import Candidate, OutOfFoldPredictions, Steps
from unseen.evaluation.cross_validation import cross_validate_pipelines
from unseen.evaluation.dataset import Dataset
from unseen.evaluation.executor import Executor
from unseen.evaluation.metrics import Metric
from unseen.exceptions import InputError
from unseen.messages import Message
from unseen.results import Params
from unseen.search.families.memory import ProblemSize, estimate_pipeline_memory_bytes
from unseen.search.families.metadata import FamilyTags, HyperparameterSpec
from unseen.solvers.least_squares.monomials import count_monomials

type CrossValidationFunction = Callable[
    [Sequence[Candidate], Dataset, Folds, Executor], OutOfFoldPredictions
]

MAX_TERMS = 5_000
# Gram matrix multiplications that degrees above 1 may use for each second of the time budget.
_MULTIPLICATIONS_PER_SECOND = 1e9
# With fewer rows per degree, a polynomial that validates well by chance can oscillate strongly.
_MIN_ROWS_PER_DEGREE = 4
# All parametric models make similar errors, so an ensemble takes at most one of them.
_PARAMETRIC_ENSEMBLE_GROUP = "parametric"


@dataclass(frozen=True)
class SearchContext:
    """The inputs from which a family sizes its grid.

    Attributes
    ----------
    dataset : Dataset
        The development rows.
    metric : Metric
        The metric that ranks the candidates.
    degrees : sequence of int or None
        The polynomial degrees that the user requested.
    seed : int
        The seed of randomized estimators.
    seconds : float
        The remaining time budget.
    """

    dataset: Dataset
    metric: Metric
    degrees: Sequence[int] | None = None
    seed: int = 0
    seconds: float = np.inf

    def count_terms(self, degree: int) -> float:
        """Return the number of encoded columns at `degree`, including the intercept."""
        statistics = self.dataset.column_statistics
        indicator_count = sum(int(mask.sum()) for mask in statistics.category_masks)
        monomial_count = count_monomials(statistics.max_powers, statistics.has_missing, degree)
        return monomial_count + indicator_count

    def select_degrees(self, max_degree: int, max_terms: float) -> list[int]:
        """Return the requested degrees, or else those from 1 that are within both limits."""
        if self.degrees is None:
            return self._select_default_degrees(max_degree, max_terms)
        highest_degree = max(self.degrees)
        if highest_degree > 1 and (term_count := self.count_terms(highest_degree)) > MAX_TERMS:
            raise InputError(
                "degree-too-many-terms",
                degree=highest_degree,
                column_count=len(self.dataset.feature_names),
                term_count=term_count,
                max_terms=MAX_TERMS,
            )
        return sorted(set(self.degrees))

    def _select_default_degrees(self, max_degree: int, max_terms: float) -> list[int]:
        row_count = len(self.dataset)
        max_degree = min(max_degree, max(3, row_count // _MIN_ROWS_PER_DEGREE))
        affordable_terms = np.sqrt(self.seconds * _MULTIPLICATIONS_PER_SECOND / row_count)
        max_terms = min(max_terms, affordable_terms)
        degrees = [1]
        for degree in range(2, max_degree + 1):
            if not self.count_terms(degree - 1) < self.count_terms(degree) <= max_terms:
                break
            degrees.append(degree)
        return degrees


class ModelFamily(ABC):
    """A type of model, with its default grid and its metadata.

    A subclass sets `name`, `display_name` and `complexity_tier`, and implements
    `generate_candidates`. Everything else has a default.

    Attributes
    ----------
    name : str
        The value that selects the family in `models`.
    display_name : str
        Its title in reports.
    complexity_tier : int
        Lower tiers are simpler. Within a tier, candidates are ordered by degree first.
    tags : FamilyTags
        Its capabilities.
    hyperparameters : mapping of str to HyperparameterSpec
        The keys of its candidates' `params`.
    subset_scoring_params : mapping of str to int
        Estimator parameters that make a fit cheaper while a feature search scores subsets.
    path_parameter : str or None
        The hyperparameter along which candidates can share a fit.
    min_rows, max_rows : float
        The range of row counts for which it runs by default.
    """

    name: str
    display_name: str
    complexity_tier: int
    tags = FamilyTags()
    hyperparameters: Mapping[str, HyperparameterSpec] = frozendict()
    subset_scoring_params: Mapping[str, int] = frozendict()
    path_parameter: str | None = None
    min_rows: int = 0
    max_rows: float = np.inf

    @abstractmethod
    def generate_candidates(self, context: SearchContext) -> list[Candidate]:
        """Return the default grid, from the simplest candidate to the most flexible."""

    def build_candidate(
        self, params: Params, steps: Steps, *, degree: int = 0, relative_cost: float = 1.0
    ) -> Candidate:
        """Return a candidate of this family.

        Parameters
        ----------
        params : dict
            The hyperparameters that the leaderboard shows.
        steps : list of (str, estimator)
            The unfitted pipeline steps.
        degree : int, default=0
            The polynomial degree, which orders candidates within a complexity tier.
        relative_cost : float, default=1.0
            The fit time relative to the family's initial candidates. Racing evaluates a
            candidate with a cost above 1 only if the loss on its path is still decreasing.
        """
        return Candidate(
            family=self.name,
            params=params,
            steps=steps,
            path_parameter=self.path_parameter,
            complexity=(self.complexity_tier, degree),
            relative_cost=relative_cost,
        )

    def can_read_text(self) -> bool:
        """Return whether its candidates use free text, rather than treat it as categories."""
        return False

    def get_skip_reason(self, context: SearchContext) -> str | None:
        """Return why the family does not run on this dataset by default, or None if it does."""
        row_count = len(context.dataset)
        if row_count > self.max_rows:
            return Message("family-skipped-too-many-rows", max_rows=self.max_rows)
        if row_count < self.min_rows:
            return Message("family-skipped-too-few-rows", min_rows=self.min_rows)
        return None

    def get_cross_validator(self, context: SearchContext) -> CrossValidationFunction:
        """Return the function that computes its candidates' out-of-fold predictions."""
        return cross_validate_pipelines

    def estimate_memory_bytes(self, candidate: Candidate, size: ProblemSize) -> float:
        """Return a lower bound on the peak memory of cross-validating `candidate`."""
        return estimate_pipeline_memory_bytes(candidate, size)

    def get_priority(self, context: SearchContext) -> float:
        """Return its position in the queue under a time budget. Lower values run first."""
        return self.complexity_tier

    def group_into_batches(self, candidates: list[Candidate]) -> list[list[Candidate]]:
        """Return the batches that run in sequence under a time budget, most promising first."""
        return [candidates]

    def get_ensemble_group(self, candidate: Candidate) -> Hashable:
        """Return a key shared by candidates with similar errors. An ensemble takes one per key."""
        return self.name if self.tags.is_nonparametric else _PARAMETRIC_ENSEMBLE_GROUP

    def get_extrapolation_degree(self, candidate: Candidate) -> int:
        """Return the degree at which predictions grow outside the training range; 0 if bounded."""
        return candidate.params["degree"] if self.tags.is_linear else 0

    def generate_reference_candidates(self, context: SearchContext) -> list[Candidate]:
        """Return a few cheap candidates with which a diagnosis compares another model."""
        is_applicable = (
            context.dataset.task in self.tags.tasks
            and self.is_useful_reference(context)
            and not self.get_skip_reason(context)
        )
        if not is_applicable:
            return []
        return self.thin_reference_grid(self.generate_candidates(context), context)

    def is_useful_reference(self, context: SearchContext) -> bool:
        """Return whether a diagnosis should fit this family as a reference model."""
        return False

    def thin_reference_grid(
        self, candidates: list[Candidate], context: SearchContext
    ) -> list[Candidate]:
        """Return the part of the default grid that a diagnosis fits."""
        return candidates


def make_geometric_grid(start: float, stop: float, count: int) -> list[float]:
    """Return `count` log-spaced values, rounded so that the printed value is the fitted one."""
    return [float(f"{value:.3g}") for value in np.geomspace(start, stop, count)]


def split_into_paths(candidates: list[Candidate]) -> list[list[Candidate]]:
    """Return the runs of consecutive candidates that differ only in their path parameter."""
    return [list(path) for _, path in groupby(candidates, lambda candidate: candidate.path_key)]


def thin_penalty_paths(candidates: list[Candidate], stop: int | None = None) -> list[Candidate]:
    """Return every third candidate of each regularization path, from index 1 up to `stop`."""
    return [candidate for path in split_into_paths(candidates) for candidate in path[1:stop:3]]
