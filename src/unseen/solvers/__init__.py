"""Numerical routines on NumPy and SciPy arrays, independent of files, tables and estimators.

Costs are given for n rows and p columns.
"""
