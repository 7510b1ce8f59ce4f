"""Input loading: column roles, the target and the row structure."""
