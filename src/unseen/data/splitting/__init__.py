"""Splits, folds and subsets that respect strata, groups, duplicate rows and time order.

Inputs and outputs are arrays. A *unit* is a set of rows that no split may separate.
"""

from unseen.data.splitting.blocks import assign_independent_blocks
from unseen.data.splitting.constraints import SplitConstraints
from unseen.data.splitting.defaults import choose_test_fraction
from unseen.data.splitting.duplicates import DuplicateRows, find_duplicate_rows
from unseen.data.splitting.folds import Fold, Folds
from unseen.data.splitting.ordering import compute_canonical_order
from unseen.data.splitting.partition import partition_rows
from unseen.data.splitting.schemes import describe_folds, make_folds
from unseen.data.splitting.subsets import draw_nested_subsets

__all__ = [
    "DuplicateRows",
    "Fold",
    "Folds",
    "SplitConstraints",
    "assign_independent_blocks",
    "choose_test_fraction",
    "compute_canonical_order",
    "describe_folds",
    "draw_nested_subsets",
    "find_duplicate_rows",
    "make_folds",
    "partition_rows",
]
