"""Detection of rows synthesized to enlarge a class, by duplication or by SMOTE interpolation."""

from collections.abc import Sequence

import numpy as np
from sklearn.neighbors import NearestNeighbors

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.diagnostics.leakage.dataset import AuditDataset
from unseen.diagnostics.leakage.neighbors import (
    embed_rows,
    estimate_rounding_distance,
    find_nearest_neighbors,
)
from unseen.solvers.blocks import split_into_chunks

_MAX_DIMENSIONS = 30
_MAX_CLASSES = 200
_TOTAL_PROBE_COUNT = 96
_MIN_PROBES_PER_CLASS = 12
_NEIGHBOR_COUNT = 24
_MIN_INTERPOLATED_PROBES = 4
_MIN_DISTANCE_IN_ROUNDING_UNITS = 30


def find_oversampled_duplicates(dataset: AuditDataset, original_mask: BoolArray) -> BoolArray:
    """Return a mask of the duplicates that make up much of a minority class.

    `original_mask` marks the first row of each duplicate set. The result is all False unless the
    majority class has almost no duplicates.
    """
    class_sizes = np.bincount(dataset.y)
    original_counts = np.bincount(dataset.y, original_mask)
    majority = original_counts.argmax()
    is_majority_original = original_counts[majority] >= 0.98 * class_sizes[majority]
    matches_majority_size = np.abs(class_sizes / class_sizes[majority] - 1) <= 0.02
    was_balanced = matches_majority_size & (original_counts <= 0.8 * class_sizes)
    was_doubled = (
        (original_counts <= class_sizes / 2)
        & (original_counts <= original_counts[majority] / 2)
        & (class_sizes - original_counts >= 20)
    )
    is_oversampled_class = was_balanced | was_doubled
    return ~original_mask & is_oversampled_class[dataset.y] & is_majority_original


def find_interpolated_rows(dataset: AuditDataset, features: Sequence[str]) -> BoolArray:
    """Return a mask of the rows on a segment between two other rows of their class.

    Some class must have almost no such rows, because a grid or collinear columns would put rows
    on segments in every class.
    """
    columns = dataset.find_continuous_columns(features)[:_MAX_DIMENSIONS]
    points = embed_rows(dataset, columns)
    min_distance = _MIN_DISTANCE_IN_ROUNDING_UNITS * estimate_rounding_distance(dataset, columns)
    classes = np.flatnonzero(np.bincount(dataset.y) > _NEIGHBOR_COUNT)[:_MAX_CLASSES]
    rows_by_class = [np.flatnonzero(dataset.y == code) for code in classes]
    interpolated_fractions = np.zeros(len(classes))
    for index, row_indices in enumerate(rows_by_class):
        class_points = points[row_indices]
        probe_count = max(_TOTAL_PROBE_COUNT // len(classes), _MIN_PROBES_PER_CLASS)
        probes = np.arange(min(probe_count, len(row_indices)))
        _, neighbors = find_nearest_neighbors(class_points, probes, _NEIGHBOR_COUNT)
        is_interpolated = _is_between_neighbors(class_points, probes, neighbors, min_distance)
        if is_interpolated.sum() >= _MIN_INTERPOLATED_PROBES:
            interpolated_fractions[index] = is_interpolated.mean()

    column_stds = np.array([dataset.subsample.count_values(name).std for name in columns])
    interpolated_mask = np.zeros(len(dataset), dtype=bool)
    for row_indices, fraction in zip(rows_by_class, interpolated_fractions, strict=True):
        if fraction > 10 * interpolated_fractions.min():
            original_indices = _find_original_rows(points[row_indices], column_stds)
            interpolated_mask[np.delete(row_indices, original_indices)] = True
    return interpolated_mask


def _find_original_rows(points: FloatArray, column_stds: FloatArray) -> IntArray:
    """Return the indices of the `points` that were not interpolated.

    Synthetic rows displace a row's distant parent from its neighbors, so each pass searches only
    the remaining rows. The parents may have been neighbors in raw or in standardized units.
    """
    remaining = np.arange(len(points))
    for scale in (1, column_stds, 1):
        remaining_points = points[remaining]
        neighbor_count = min(2 * _NEIGHBOR_COUNT, len(remaining) - 1)
        search = NearestNeighbors(n_neighbors=neighbor_count).fit(remaining_points * scale)
        _, neighbors = search.kneighbors()
        chunks = split_into_chunks(np.arange(len(remaining)), neighbor_count * neighbor_count)
        is_interpolated = np.concatenate(
            [_is_between_neighbors(remaining_points, rows, neighbors[rows], 0) for rows in chunks]
        )
        if is_interpolated.sum() < len(remaining) - 2:
            remaining = remaining[~is_interpolated]
    return remaining


def _is_between_neighbors(
    points: FloatArray, row_indices: IntArray, neighbors: IntArray, min_distance: float
) -> BoolArray:
    """Return, per row, whether two neighbors lie in opposite directions, beyond chance.

    `neighbors` has shape (len(row_indices), k). The cost is O(k^2 * n_dims) per row.
    """
    dimension_count = points.shape[1]
    directions = points[neighbors] - points[row_indices, None]
    distances = np.linalg.norm(directions, axis=2)
    # With rounded values, short offsets and offsets in one or two columns align by chance.
    is_oblique = np.count_nonzero(directions, axis=2) >= min(dimension_count, 3)
    is_usable = is_oblique & (distances > min_distance)
    directions *= (is_usable / (distances + 1e-300))[:, :, None]
    max_angle = min((1e-3 / neighbors.shape[1] ** 2) ** (1 / (dimension_count - 1)), 0.01)
    cosines = directions @ directions.transpose(0, 2, 1)
    return cosines.min(axis=(1, 2)) < max_angle**2 / 2 - 1
