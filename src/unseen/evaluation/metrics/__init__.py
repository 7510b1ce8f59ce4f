"""Metrics, each expressed as a loss for every row.

The weighted mean of a metric's row losses is its value, and their spread gives its standard
error. Metrics that are not plain means (R², F1, AUC) get that form from a first-order expansion.
"""

from unseen.evaluation.metrics.catalog import METRICS, Metric
from unseen.evaluation.metrics.losses import TargetValues

__all__ = ["METRICS", "Metric", "TargetValues"]
