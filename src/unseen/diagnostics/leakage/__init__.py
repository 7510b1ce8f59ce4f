"""Detection of leakage, which makes validation scores optimistically biased."""
