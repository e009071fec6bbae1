"""Closed loops between generated users and the real pipeline."""
