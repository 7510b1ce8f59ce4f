"""The interface of a scheduling policy."""

from dataclasses import dataclass, field
from typing import Protocol

from unseen.evaluation.candidate import Candidate
from unseen.evaluation.scoring import CandidateResult
from unseen.search.families import ModelFamily

type CandidatesByFamily = dict[ModelFamily, list[Candidate]]
type ResultsByFamily = dict[ModelFamily, list[CandidateResult]]


@dataclass(frozen=True)
class ScheduleResult:
    """What a scheduler evaluated.

    Attributes
    ----------
    results : dict of ModelFamily to list of CandidateResult
        In grid order. Candidates and families that were never evaluated are absent.
    unit_seconds : float
        `BatchResult.unit_seconds` of the last batch, or 0 if there was none.
    notes : list of str
    """

    results: ResultsByFamily
    unit_seconds: float = 0.0
    notes: list[str] = field(default_factory=list)


class Scheduler(Protocol):
    """Decides which candidates are evaluated on which folds, and in which order."""

    def evaluate_candidates(
        self,
        pending: CandidatesByFamily,
        completed: ResultsByFamily,
        *,
        is_interruptible: bool = False,
    ) -> ScheduleResult:
        """Evaluate some or all of `pending`.

        Parameters
        ----------
        pending : dict of ModelFamily to list of Candidate
            The candidates to schedule.
        completed : dict of ModelFamily to list of CandidateResult
            Earlier results, with which a policy may compare the pending candidates.
        is_interruptible : bool, default=False
            Whether `BudgetExceededError` may be raised instead of exceeding the time budget.
        """
