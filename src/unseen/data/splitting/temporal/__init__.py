"""Splits and folds for rows with a time order."""
