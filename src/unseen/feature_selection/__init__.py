"""A faster `SequentialFeatureSelector`, with scikit-learn's interface and its results."""

from unseen.feature_selection._sequential import SequentialFeatureSelector

__all__ = ["SequentialFeatureSelector"]
