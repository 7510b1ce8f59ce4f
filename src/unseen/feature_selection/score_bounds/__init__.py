"""Score bounds that let `SequentialFeatureSelector` skip refits."""
