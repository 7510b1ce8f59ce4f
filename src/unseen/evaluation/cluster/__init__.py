"""Execution on a Dask cluster. Dask is imported only when a scheduler is given."""

from unseen.evaluation.cluster.connection import Cluster, connect_cluster

__all__ = ["Cluster", "connect_cluster"]
