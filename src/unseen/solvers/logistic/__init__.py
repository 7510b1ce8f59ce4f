"""Logistic regression along a regularization path."""
