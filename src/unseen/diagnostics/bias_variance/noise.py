"""The irreducible error, which can be estimated from an oracle or from replicated inputs."""

from typing import NamedTuple

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting.ordering import compute_dense_ranks, sort_rows
from unseen.diagnostics.bias_variance.context import DiagnosisContext

# The values of a decomposition's "noise_from" key. They are stored in records.
_SOURCE_ORACLE = "the known truth"
_SOURCE_REPLICATES = "rows with the same inputs"

_MIN_REPLICATED_FRACTION = 0.8
_MIN_REPLICATES = 20
_MAX_SCREENED_ROWS = 50_000


class NoiseEstimate(NamedTuple):
    value: float
    source: str


def estimate_noise(context: DiagnosisContext) -> NoiseEstimate | None:
    """Return the noise variance, or None if it cannot be separated from the squared bias."""
    if context.oracle_predictions is None:
        return _estimate_noise_from_replicates(context)
    row_indices = context.validated_rows
    squared_errors = context.compute_squared_distance(
        context.oracle_predictions[row_indices], context.encode_targets(row_indices)
    )
    noise = context.dataset.get_target_values(row_indices).average(squared_errors)
    return NoiseEstimate(float(noise), _SOURCE_ORACLE)


def _estimate_noise_from_replicates(context: DiagnosisContext) -> NoiseEstimate | None:
    """Use half the mean squared difference between the targets of rows with equal features."""
    X = context.dataset.X
    if not X.size or _is_mostly_distinct(X[:_MAX_SCREENED_ROWS, 0]):
        return None
    row_indices = context.validated_rows
    order, is_new_input = sort_rows(X[row_indices, column] for column in range(X.shape[1]))
    input_codes = np.empty(len(row_indices), dtype=np.intp)
    input_codes[order] = np.cumsum(is_new_input) - 1
    # Duplicates and rows of one group are not independent, so their pairs are subtracted.
    unit_codes = context.constraints.unit_codes[row_indices]
    input_and_unit_codes = compute_dense_ranks(input_codes * (unit_codes.max() + 1) + unit_codes)
    if input_and_unit_codes.max() - input_codes.max() < _MIN_REPLICATES:
        return None
    targets = context.encode_targets(row_indices)
    targets = targets - targets.mean(axis=0)
    all_sums, all_counts = _sum_pairwise_distances(context, targets, input_codes)
    unit_sums, unit_counts = _sum_pairwise_distances(context, targets, input_and_unit_codes)
    distance_sums = all_sums - unit_sums
    pair_counts = all_counts - unit_counts
    is_replicated = pair_counts > 0
    if is_replicated.mean() < _MIN_REPLICATED_FRACTION:
        return None
    row_noise = distance_sums[is_replicated] / pair_counts[is_replicated] / 2
    noise = context.dataset.get_target_values(row_indices[is_replicated]).average(row_noise)
    return NoiseEstimate(max(float(noise), 0), _SOURCE_REPLICATES)


def _is_mostly_distinct(values: FloatArray) -> bool:
    return len(np.unique(values)) > 0.9 * len(values)


def _sum_pairwise_distances(
    context: DiagnosisContext, targets: FloatArray, codes: IntArray
) -> tuple[FloatArray, IntArray]:
    """Return each row's total squared distance to the rows with its code, and their count: O(n)."""
    counts = np.bincount(codes)
    sums = np.zeros((len(counts), *targets.shape[1:]))
    np.add.at(sums, codes, targets)
    means = (sums.T / counts).T
    distances_to_mean = context.compute_squared_distance(targets, means[codes])
    scatter = np.bincount(codes, distances_to_mean)
    return counts[codes] * distances_to_mean + scatter[codes], counts[codes]
