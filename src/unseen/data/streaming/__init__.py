"""Partitioned access to tables that exceed memory, and their split rules."""
