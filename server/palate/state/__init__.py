"""Fold records into the catalogue, counters and profiles."""
