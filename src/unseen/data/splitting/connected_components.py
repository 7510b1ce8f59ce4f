"""Connected components of an undirected graph."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from unseen._typing import IntArray


def find_connected_components(
    node_count: int, sources: IntArray, destinations: IntArray
) -> IntArray:
    """Return the dense component code of each node, given the two endpoints of each edge."""
    edges = np.ones(len(sources), dtype=bool)
    graph = coo_array((edges, (sources, destinations)), shape=(node_count, node_count))
    _, component_codes = connected_components(graph, directed=False)
    return component_codes.astype(np.intp)
