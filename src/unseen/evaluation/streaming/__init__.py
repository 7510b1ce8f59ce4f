"""Passes over a table that is not held in memory. Each maps over partitions and merges results."""
