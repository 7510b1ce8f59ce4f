"""Out-of-fold predictions and losses of many candidates, with their common work done once."""
