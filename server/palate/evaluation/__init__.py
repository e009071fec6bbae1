"""Offline metrics and generated data."""
