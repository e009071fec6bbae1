"""Benchmarks, and the workloads and load tools that they share."""
