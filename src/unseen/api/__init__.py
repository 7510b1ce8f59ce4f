"""The public functions and result classes, which `unseen` re-exports."""
