"""Rows as points in Euclidean space, and the nearest neighbors of a few probe rows."""

from collections.abc import Sequence

import numpy as np

from unseen._typing import FloatArray, IntArray
from unseen.diagnostics.leakage.dataset import AuditDataset, standardize_columns

MAX_DIMENSIONS = 16
_MAX_BLOCK_CELLS = 4_000_000
_INVERSE_GOLDEN_RATIO = 0.6180339887


def embed_rows(dataset: AuditDataset, columns: Sequence[str]) -> FloatArray:
    """Return standardized points of shape (n_rows, len(columns)).

    Category codes are hashed, so that adjacent codes are no closer than any others.
    """
    points = dataset.get_matrix(columns)
    for index, name in enumerate(columns):
        if dataset.schema[name] == "category":
            points[:, index] = points[:, index] * _INVERSE_GOLDEN_RATIO % 1
    return standardize_columns(points)


def estimate_rounding_distance(dataset: AuditDataset, columns: Sequence[str]) -> float:
    """Return the standardized distance between two rows that rounding of `columns` can hide."""
    resolutions = []
    for name in columns:
        value_counts = dataset.subsample.count_values(name)
        resolutions.append(np.quantile(np.diff(value_counts.values), 0.1) / value_counts.std)
    return float(np.linalg.norm(resolutions) / 8**0.5)


def find_nearest_neighbors(
    points: FloatArray, probe_indices: IntArray, neighbor_count: int
) -> tuple[FloatArray, IntArray]:
    """Find the nearest other points of each probe, in one pass: O(n_probes * n_points * n_dims).

    Returns
    -------
    distances, indices : ndarray of shape (n_probes, neighbor_count)
        Sorted by increasing distance.
    """
    block_size = max(_MAX_BLOCK_CELLS // len(probe_indices), neighbor_count + 1)
    block_neighbors = []
    for start in range(0, len(points), block_size):
        block = points[start : start + block_size]
        # Half the squared distance, less a term that is constant for each probe.
        sort_keys = np.einsum("ij,ij->i", block, block) / 2 - points[probe_indices] @ block.T
        partition = np.argpartition(sort_keys, min(neighbor_count, len(block) - 1), axis=1)
        block_neighbors.append(start + partition[:, : neighbor_count + 1])
    indices = np.hstack(block_neighbors)
    distances = np.linalg.norm(points[indices] - points[probe_indices, None], axis=2)
    distances[indices == probe_indices[:, None]] = np.inf
    order = np.argsort(distances, axis=1, kind="stable")[:, :neighbor_count]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)
