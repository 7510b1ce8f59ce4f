"""Data backends: in memory and streaming. `base` defines their interface."""
