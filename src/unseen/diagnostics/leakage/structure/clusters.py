"""Detection of groups that share no ID or exact value, and appear only as tight clusters."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from unseen._typing import FloatArray
from unseen.data.splitting.connected_components import find_connected_components
from unseen.diagnostics.leakage.anova import RepeatedLevels
from unseen.diagnostics.leakage.dataset import AuditDataset, standardize_and_clip
from unseen.diagnostics.leakage.neighbors import (
    MAX_DIMENSIONS,
    embed_rows,
    estimate_rounding_distance,
    find_nearest_neighbors,
)
from unseen.diagnostics.leakage.structure.groups import (
    HIGH_CARDINALITY,
    MAX_LEVEL_FRACTION,
    SIGNIFICANCE_LEVEL,
    DetectedGroup,
    could_be_classes,
    get_significant_correlation,
)

_PROBE_COUNT = 16
_MIN_CLUSTERED_PROBE_FRACTION = 0.6
_LINKED_NEIGHBORS = 8
# A cluster ends where the ratio of consecutive neighbor distances is large, or is moderate and
# has a large negative log-probability under uniformly distributed rows.
_LARGE_DISTANCE_RATIO = 1.7
_MODERATE_DISTANCE_RATIO = 1.2
_MIN_SURPRISAL = 9


def find_clusters(
    dataset: AuditDataset, features: Sequence[str], table_row_count: int
) -> DetectedGroup | None:
    """Find well-separated clusters in the continuous `features` that affect the target."""
    columns = dataset.find_continuous_columns(features)[:MAX_DIMENSIONS]
    neighbor_count = min(len(dataset) // 12, 300)
    if len(columns) < 3 or neighbor_count < 4 or dataset.target is None:
        return None
    points = embed_rows(dataset, columns)
    rounding_distance = estimate_rounding_distance(dataset, columns)
    radius = _estimate_cluster_radius(points, neighbor_count, rounding_distance)
    if radius is None:
        return None
    _, neighbors = KDTree(points).query(points, k=_LINKED_NEIGHBORS, distance_upper_bound=radius)
    rows, neighbor_ranks = np.nonzero(neighbors < len(points))
    codes = find_connected_components(len(points), rows, neighbors[rows, neighbor_ranks])
    levels = RepeatedLevels(codes)
    if (
        len(levels) < HIGH_CARDINALITY * 0.75
        or levels.sizes.max() > MAX_LEVEL_FRACTION * len(dataset)
        or could_be_classes(dataset, len(levels))
    ):
        return None
    anova = levels.compute_anova(standardize_and_clip(dataset.target_matrix))
    if not get_significant_correlation(anova, SIGNIFICANCE_LEVEL):
        return None
    cluster_codes = len(points) + np.arange(table_row_count)  # Other rows are singletons.
    cluster_codes[dataset.row_indices] = codes
    used_features = [name for name in features if name in columns]
    return DetectedGroup(used_features, is_id=False, cluster_codes=cluster_codes)


def _estimate_cluster_radius(
    points: FloatArray, neighbor_count: int, rounding_distance: float
) -> float | None:
    """Return the distance at which most probes' clusters end, or None if they have none."""
    probes = np.arange(_PROBE_COUNT)
    distances, _ = find_nearest_neighbors(points, probes, neighbor_count)
    # Rounding alone leaves empty space around every row.
    smoothed_distances = np.hypot(distances, 3 * rounding_distance)
    ratios = smoothed_distances[:, 1:] / smoothed_distances[:, :-1]
    # For rows uniform in m dimensions, k * m * log(ratio after neighbor k) has mean 1.
    scaled_log_ratios = np.log(ratios) * np.arange(1, neighbor_count)
    outer_mean = scaled_log_ratios[:, neighbor_count // 2 :].mean()
    intrinsic_dimension = min(1 / (outer_mean + 1e-9), points.shape[1])
    is_improbable = scaled_log_ratios * intrinsic_dimension >= _MIN_SURPRISAL
    is_boundary = (ratios >= _LARGE_DISTANCE_RATIO) | (
        (ratios >= _MODERATE_DISTANCE_RATIO) & is_improbable
    )
    boundary_ranks = (ratios * is_boundary)[:, 1:].argmax(axis=1) + 1
    is_clustered = is_boundary[probes, boundary_ranks]
    if is_clustered.mean() < _MIN_CLUSTERED_PROBE_FRACTION:
        return None
    inner_distances = distances[probes, boundary_ranks]
    outer_distances = distances[probes, boundary_ranks + 1]
    return float(np.median((inner_distances + outer_distances)[is_clustered]) / 2)
