"""Batched solvers for stepwise feature selection."""

type Subset = tuple[int, ...]
"""Feature indices in ascending order."""
