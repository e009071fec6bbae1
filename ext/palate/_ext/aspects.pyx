"""Picks the features that an explanation names."""
