"""Transformers from raw columns to model input."""
