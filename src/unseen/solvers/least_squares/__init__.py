"""Least-squares and ridge solvers on sufficient statistics."""
