"""Checks from sizes alone, before any allocation, whether each family can be evaluated."""

from functools import cache

import numpy as np

from unseen.data.memory import describe_memory_shortfall
from unseen.data.splitting import Folds
from unseen.evaluation.candidate import Candidate
from unseen.exceptions import InputError
from unseen.messages import Message
from unseen.search.families import BASELINE_FAMILY, ModelFamily, SearchContext
from unseen.search.families.memory import BYTES_PER_VALUE, ProblemSize, is_kernel_machine

MAX_KERNEL_ROWS = 50_000
_MAX_GRAM_MATRICES = 10


def apply_resource_limits(
    candidates: dict[ModelFamily, list[Candidate]],
    context: SearchContext,
    folds: Folds,
    worker_count: int,
    allow_skipping: bool,
) -> tuple[dict[ModelFamily, list[Candidate]], dict[str, str]]:
    """Return the families within the limits, and by name why each other one is skipped.

    Raises
    ------
    InputError
        If a family exceeds a limit and `allow_skipping` is false, if the baseline exceeds one,
        or if only the baseline remains.
    """
    dataset = context.dataset
    size = ProblemSize(
        train_row_count=len(folds[-1].train_indices),
        feature_count=len(dataset.feature_names),
        output_count=1 if dataset.classes is None else len(dataset.classes),
        gram_matrix_count=min(folds.folds_per_repeat, _MAX_GRAM_MATRICES),
        concurrent_fit_count=min(worker_count, len(folds)),
        count_terms=cache(context.count_terms),
    )
    validation_row_count = int(np.count_nonzero(folds.labels >= 0))
    skip_reasons = {
        family.name: reason
        for family, grid in candidates.items()
        if (reason := _get_exceeded_limit(family, grid, size, validation_row_count))
    }
    feasible = {
        family: grid for family, grid in candidates.items() if family.name not in skip_reasons
    }
    can_continue = allow_skipping and BASELINE_FAMILY in feasible and len(feasible) > 1
    if skip_reasons and not can_continue:
        name, reason = next(iter(skip_reasons.items()))
        raise InputError("model-too-large", model=name, reason=reason)
    return feasible, skip_reasons


def _get_exceeded_limit(
    family: ModelFamily, candidates: list[Candidate], size: ProblemSize, validation_row_count: int
) -> str | None:
    if size.train_row_count > MAX_KERNEL_ROWS and any(map(is_kernel_machine, candidates)):
        return Message(
            "family-skipped-kernel-rows", max_rows=MAX_KERNEL_ROWS, row_count=size.train_row_count
        )
    prediction_count = 2 * len(candidates) * validation_row_count * size.output_count
    fit_bytes = max(
        (family.estimate_memory_bytes(candidate, size) for candidate in candidates), default=0
    )
    shortfall = describe_memory_shortfall(BYTES_PER_VALUE * prediction_count + fit_bytes)
    return Message("family-skipped-memory", shortfall=shortfall) if shortfall else None
