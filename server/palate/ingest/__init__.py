"""Validate files and calls into records."""
