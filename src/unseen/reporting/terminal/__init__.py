"""Renders result records for a terminal."""
