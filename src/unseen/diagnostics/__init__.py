"""Analyses of data and models: leakage, bias and variance, explanations."""
