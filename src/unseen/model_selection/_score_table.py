"""The scores of every candidate on every split, as they are filled in."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LinearRegression

from unseen._typing import FloatArray
from unseen.evaluation.fold_evaluator import Subset
from unseen.evaluation.metrics.sklearn_scorers import ResponseScorer
from unseen.messages import Message


class RankCutWarning(UserWarning):
    """`LinearRegression` discarded directions that the data determine."""


class RankTruncation(NamedTuple):
    rank: int
    """The rank of the data, where only columns that repeat others are discounted."""
    truncated_rank: int


@dataclass(frozen=True)
class ScoringConfig:
    """How the fits are scored. `sample_weight` is for the scorers, over all rows."""

    scorers: dict[str, ResponseScorer]
    error_score: Any
    return_train_score: bool = False
    sample_weight: FloatArray | None = None

    @property
    def subsets(self) -> tuple[Subset, ...]:
        """The subsets of a split, in the order in which they are scored."""
        return ("test", "train") if self.return_train_score else ("test",)

    def get_weights(self, row_indices: Any) -> FloatArray | None:
        return None if self.sample_weight is None else self.sample_weight[row_indices]


@dataclass
class SplitScores:
    """The scores of some candidates on one split. The times are totals over those candidates."""

    candidate_indices: Sequence[int]
    scores: FloatArray
    """Shape (n_subsets, n_scorers, n_candidates)."""
    fit_time: float
    score_time: float
    route_name: str | None = None
    fit_traceback: str | None = None
    rank_truncation: RankTruncation | None = None
    fallback_reasons: list[str] = field(default_factory=list)


class ScoreTable:
    """Scores and times by candidate and split.

    Attributes
    ----------
    scores : ndarray of shape (n_subsets, n_scorers, n_candidates, n_splits)
    fit_time, score_time : ndarray of shape (n_candidates, n_splits)
    is_pending : ndarray of bool, of shape (n_candidates, n_splits)
        The entries that have yet to be computed.
    route_names, reasons : list of str
        The content of the call's `Route`.
    """

    def __init__(self, scoring: ScoringConfig, candidate_count: int, split_count: int):
        shape = (candidate_count, split_count)
        self.scoring = scoring
        self.scores = np.full((len(scoring.subsets), len(scoring.scorers), *shape), np.nan)
        self.fit_time = np.zeros(shape)
        self.score_time = np.zeros(shape)
        self.is_pending = np.ones(shape, dtype=bool)
        self.route_names: list[str] = []
        self.reasons: list[str] = []
        self._fit_tracebacks: Counter[str] = Counter()
        self._rank_truncations: list[RankTruncation] = []

    def add_scores(self, split_index: int, result: SplitScores) -> None:
        indices = list(result.candidate_indices)
        self.scores[..., split_index][..., indices] = result.scores
        self.fit_time[indices, split_index] = result.fit_time / len(indices)
        self.score_time[indices, split_index] = result.score_time / len(indices)
        self.is_pending[indices, split_index] = False
        self.reasons += result.fallback_reasons
        if result.route_name:
            self.route_names.append(result.route_name)
        if result.fit_traceback:
            self._fit_tracebacks[result.fit_traceback] += len(indices)
        if result.rank_truncation:
            self._rank_truncations.append(result.rank_truncation)

    def get_scores(self, subset: Subset, scorer_name: str = "score") -> FloatArray:
        """Return shape (n_candidates, n_splits)."""
        scorer_index = list(self.scoring.scorers).index(scorer_name)
        return self.scores[self.scoring.subsets.index(subset), scorer_index]

    def collapse_candidates(self, candidate_by_split: Sequence[int]) -> None:
        """Reduce the table to one row, which takes each split from the given candidate."""
        entries = np.array([candidate_by_split]), np.arange(len(candidate_by_split))
        self.scores = self.scores[:, :, *entries]
        self.is_pending = self.is_pending[entries]
        self.fit_time = self.fit_time[entries]
        self.score_time = self.score_time[entries]

    def report_failures(self) -> None:
        """Warn of failed fits, or raise if all failed. Callers match scikit-learn's exact text."""
        failure_count = self._fit_tracebacks.total()
        if not failure_count:
            return
        fit_count = self.is_pending.size
        details = "Below are more details about the failures:\n" + "\n".join(
            f"{'-' * 80}\n{count} fits failed with the following error:\n{traceback}"
            for traceback, count in self._fit_tracebacks.items()
        )
        if failure_count == fit_count:
            raise ValueError(
                f"\nAll the {fit_count} fits failed.\n"
                "It is very likely that your model is misconfigured.\n"
                f"You can try to debug the error by setting error_score='raise'.\n\n{details}"
            )
        warnings.warn(
            f"\n{failure_count} fits failed out of a total of {fit_count}.\n"
            "The score on these train-test partitions for these parameters will be set to "
            f"{self.scoring.error_score}.\nIf these failures are not expected, you can try to "
            f"debug them by setting error_score='raise'.\n\n{details}",
            FitFailedWarning,
            stacklevel=3,
        )

    def report_rank_truncations(self) -> None:
        self.reasons += warn_of_rank_truncations(self._rank_truncations)


def warn_of_rank_truncations(truncations: Sequence[RankTruncation]) -> list[str]:
    """Emit one `RankCutWarning` for all `truncations`, and return the reasons for the route."""
    if not truncations:
        return []
    fact = Message("rank-truncated", fit_count=len(truncations), **truncations[-1]._asdict())
    warnings.warn(Message("rank-truncated-warning", fact=fact), RankCutWarning, stacklevel=4)
    return [fact]


def find_rank_truncation(model: Any) -> RankTruncation | None:
    """Return the ranks if a fitted `LinearRegression` discarded more than repeated columns."""
    if not isinstance(model, LinearRegression) or not hasattr(model, "rank_"):
        return None
    tolerance = 1e-6 if model.singular_.dtype == np.float32 else 1e-12
    rank = int(np.count_nonzero(model.singular_ > tolerance * model.singular_[0]))
    return RankTruncation(rank, int(model.rank_)) if model.rank_ < rank else None
