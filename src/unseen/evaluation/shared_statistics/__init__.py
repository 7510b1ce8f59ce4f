"""Cross-validation of scikit-learn linear pipelines from shared statistics."""
