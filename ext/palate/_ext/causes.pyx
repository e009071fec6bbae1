"""Finds what raised each item of a page."""
