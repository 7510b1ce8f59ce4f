"""Detection of rows that duplicate another row except for small noise, or except for one cell."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.data.splitting.connected_components import find_connected_components
from unseen.data.splitting.deterministic_random import draw_uniform
from unseen.data.splitting.duplicates import MAX_TYPICAL_DUPLICATES
from unseen.diagnostics.leakage.anova import compute_joint_codes
from unseen.diagnostics.leakage.dataset import AuditDataset
from unseen.diagnostics.leakage.neighbors import (
    MAX_DIMENSIONS,
    embed_rows,
    estimate_rounding_distance,
    find_nearest_neighbors,
)

MIN_CONTINUOUS_COLUMNS = 2
_FALSE_DISCOVERY_RATE = 0.003
_INITIAL_GRID_COUNT = 3
_TOTAL_GRID_COUNT = 12
_MAX_GRID_DIMENSIONS = 10
_MAX_NOISE = 0.15  # In standard deviations of a column.
_PROBE_COUNT = 32
_NEIGHBOR_COUNT = 28
_MAX_SET_SIZE = 12


def find_near_duplicates(dataset: AuditDataset, columns: Sequence[str]) -> IntArray | None:
    """Return a code per row that is equal for near-duplicates, or None if there are none.

    `dataset` must have no exact duplicates in `columns`.
    """
    continuous_columns = dataset.find_continuous_columns(columns)[:MAX_DIMENSIONS]
    other_columns = [
        name for name in dataset.find_varying_columns(columns) if name not in continuous_columns
    ]
    columns = [*continuous_columns, *other_columns][:MAX_DIMENSIONS]
    points = embed_rows(dataset, columns)
    rounding_distance = estimate_rounding_distance(dataset, continuous_columns)
    jittered_pairs = _find_jittered_pairs(points, len(continuous_columns), rounding_distance)
    pairs = np.hstack([jittered_pairs, _find_edited_pairs(dataset, columns, points)])
    codes = find_connected_components(len(dataset), *pairs)
    # A very large component is a dense region, in which new rows will also fall.
    is_dense_region = np.bincount(codes)[codes] > max(3 * _MAX_SET_SIZE, len(dataset) // 100)
    pairs = np.compress(~is_dense_region.take(pairs[0]), pairs, axis=1)
    return find_connected_components(len(dataset), *pairs) if pairs.size else None


def are_duplicates_coincidental(dataset: AuditDataset, columns: Sequence[str]) -> bool:
    """Return whether rows one step apart in the finest column are as frequent as equal rows.

    Unlike a count of possible combinations, this test is valid for dependent columns.
    """
    numeric_columns = [
        name for name in dataset.find_varying_columns(columns) if dataset.schema[name] == "number"
    ]
    if not numeric_columns or len(columns) < 2:
        return False
    finest_column = min(
        numeric_columns, key=lambda name: dataset.subsample.count_values(name).tie_probability
    )
    distinct_values = dataset.count_values(finest_column).values
    if len(distinct_values) > len(dataset) / 2:
        return False
    other_columns = [name for name in columns if name != finest_column]
    other_codes = compute_joint_codes(dataset.get_matrix(other_columns))
    finest_codes = np.searchsorted(distinct_values, dataset[finest_column])
    keys, counts = np.unique(other_codes * 2 * len(dataset) + finest_codes, return_counts=True)
    counts = np.minimum(counts, MAX_TYPICAL_DUPLICATES)
    equal_pair_count = counts @ (counts - 1) / 2
    adjacent_pair_count = (counts[:-1] * counts[1:])[np.diff(keys) == 1].sum()
    expected_count = adjacent_pair_count * 0.6
    return bool(equal_pair_count <= expected_count + 4 * expected_count**0.5)


def _find_jittered_pairs(
    points: FloatArray, continuous_count: int, rounding_distance: float
) -> IntArray:
    """Return the pairs of rows that differ only by small noise, with shape (2, n_pairs)."""
    pairs, distances = _find_close_pairs(points, continuous_count, range(_INITIAL_GRID_COUNT))
    if not len(distances):
        return pairs
    radius = _estimate_noise_radius(points, continuous_count, rounding_distance, pairs, distances)
    if radius is None:
        return pairs[:, :0]
    extra_seeds = range(_INITIAL_GRID_COUNT, _TOTAL_GRID_COUNT)
    extra_pairs, extra_distances = _find_close_pairs(points, continuous_count, extra_seeds)
    return np.hstack([pairs[:, distances <= radius], extra_pairs[:, extra_distances <= radius]])


def _find_close_pairs(
    points: FloatArray, continuous_count: int, seeds: range
) -> tuple[IntArray, FloatArray]:
    """Return pairs that share a cell of a randomly shifted grid, and their sorted distances.

    The cell width leaves most cells with one row. Each seed costs one sort of the rows.
    """
    row_count, column_count = points.shape
    grid_dimensions = min(column_count, _MAX_GRID_DIMENSIONS)
    cell_width = min(3.5 * (0.2 / row_count) ** (1 / min(continuous_count, grid_dimensions)), 1.5)
    pair_keys = []
    for seed in seeds:
        shifts, weights = draw_uniform(2 * grid_dimensions, seed).reshape(2, grid_dimensions)
        cell_hashes = np.zeros(row_count)
        for column, shift, weight in zip(points.T[:grid_dimensions], shifts, weights, strict=True):
            cell_hashes += np.floor(column / cell_width + shift) * weight
        order = np.argsort(cell_hashes + 1e-9 * points[:, seed % continuous_count])
        first, second = _pair_equal_keys(cell_hashes, order)
        pair_keys.append(np.minimum(first, second) * row_count + np.maximum(first, second))
    pairs = np.array(np.divmod(np.unique(np.concatenate(pair_keys)), row_count))
    distances: Any = np.sqrt(sum((column[pairs[0]] - column[pairs[1]]) ** 2 for column in points.T))
    close_indices = np.flatnonzero(distances <= _MAX_NOISE * column_count**0.5)
    close_indices = close_indices[np.argsort(distances[close_indices], kind="stable")]
    return pairs[:, close_indices], distances[close_indices]


def _pair_equal_keys(keys: FloatArray, order: IntArray) -> IntArray:
    """Return the rows that are consecutive in `order` and have equal keys: shape (2, n_pairs)."""
    offsets = np.flatnonzero(np.diff(keys[order]) == 0)
    return np.array([order[offsets], order[offsets + 1]])


def _estimate_noise_radius(
    points: FloatArray,
    continuous_count: int,
    rounding_distance: float,
    pairs: IntArray,
    distances: FloatArray,
) -> float | None:
    """Return the distance up to which `pairs` are far closer than by chance, or None.

    For rows spread over m dimensions, a neighbor is t times closer than the next one with
    probability t**-m. The ratio t is measured at probe pairs of increasing distance, and m is
    estimated from the more distant neighbors.
    """
    probe_ranks = np.unique(np.geomspace(1, len(distances), _PROBE_COUNT).round().astype(int))
    pair_distances = distances[probe_ranks - 1]
    neighbor_count = min(_NEIGHBOR_COUNT, len(points) - 1)
    neighbor_distances, _ = find_nearest_neighbors(
        points, pairs[0, probe_ranks - 1], neighbor_count
    )
    neighbor_distances += 1e-300

    # The boundary of a duplicate set is the largest jump in distance at or beyond the pair.
    smoothed = np.hypot(neighbor_distances, rounding_distance)
    ratios = smoothed[:, :_MAX_SET_SIZE] / smoothed[:, 1 : _MAX_SET_SIZE + 1]
    ratios[neighbor_distances[:, :_MAX_SET_SIZE] < pair_distances[:, None] * (1 - 1e-9)] = 1
    boundary_ratios = ratios.min(axis=1)
    boundary_indices = ratios.argmin(axis=1)

    is_outside = np.arange(neighbor_distances.shape[1] - 1) > boundary_indices[:, None]
    log_ratios = np.log(neighbor_distances[:, -1:] / neighbor_distances[:, :-1])
    inverse_dimensions = (log_ratios * is_outside).sum(axis=1) / is_outside.sum(axis=1)
    intrinsic_dimension = min(0.8 / max(np.median(inverse_dimensions), 1e-9), continuous_count)

    expected_false_pairs = len(points) * boundary_ratios**intrinsic_dimension
    is_significant = expected_false_pairs < _FALSE_DISCOVERY_RATE * probe_ranks
    is_duplicate = (boundary_ratios < 1 / 3) & is_significant
    # A probe is accepted only if most of the closer probes are duplicates too.
    is_supported = np.cumsum(is_duplicate) >= 0.7 * np.arange(1, len(probe_ranks) + 1)
    is_accepted = is_duplicate & is_supported
    if not is_accepted.any():
        return None
    min_radius = pair_distances[is_accepted].max()
    outside_distances = neighbor_distances[np.arange(len(probe_ranks)), boundary_indices + 1]
    radius = np.median(outside_distances[is_duplicate]) / 2.5
    return float(np.clip(radius, min_radius, 3 * min_radius))


def _find_edited_pairs(
    dataset: AuditDataset, columns: Sequence[str], points: FloatArray
) -> IntArray:
    """Return the pairs that differ in one feature and agree in the rest far beyond chance."""
    edited_pairs = np.zeros((2, 0), dtype=np.intp)
    surprisals = _compute_tie_surprisals(dataset, columns)
    min_surprisal = np.log(len(dataset) ** 2 / 2 / _FALSE_DISCOVERY_RATE)
    if surprisals.sum() < min_surprisal:
        return edited_pairs
    weights = draw_uniform(len(columns), seed=0)
    for parity in (0, 1):  # The edited cell is in one half of the columns; the other is equal.
        row_hashes = np.zeros(len(dataset))
        for index in range(parity, len(columns), 2):
            row_hashes += points[:, index] * weights[index]
        pairs = _pair_equal_keys(row_hashes, np.argsort(row_hashes))
        is_different = points[pairs[0]] != points[pairs[1]]
        difference_counts = is_different.sum(axis=1)
        is_edit = (difference_counts == 1) & (~is_different @ surprisals >= min_surprisal)
        if dataset.target in columns:
            is_edit &= ~is_different[:, columns.index(dataset.target)]
        # If chance caused this much agreement, more pairs would differ in two or three cells.
        if is_edit.sum() > np.isin(difference_counts, (2, 3)).sum():
            edited_pairs = np.hstack([edited_pairs, pairs[:, is_edit]])
    return edited_pairs


def _compute_tie_surprisals(dataset: AuditDataset, columns: Sequence[str]) -> FloatArray:
    """Return -log(tie probability) per column, or 0 for a redundant or non-continuous one.

    The continuous columns must come first in `columns`.
    """
    value_counts = [dataset.subsample.count_values(name) for name in columns]
    surprisals = -np.log([counts.tie_probability for counts in value_counts])
    # Coarse columns with the same value counts most likely encode the same variable.
    is_same = np.isclose(surprisals[:, None], surprisals, rtol=1e-12)
    matches_earlier_column = np.triu(is_same, 1).any(axis=0)
    is_coarse = np.array([len(counts) for counts in value_counts]) < len(dataset.subsample) / 4
    surprisals[matches_earlier_column & is_coarse] = 0
    surprisals[len(dataset.find_continuous_columns(columns)) :] = 0
    return surprisals
