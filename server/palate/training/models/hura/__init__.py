"""Infers users' traits from their queries."""
