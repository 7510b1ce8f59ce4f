"""Policies that decide which candidates are evaluated on which folds."""
