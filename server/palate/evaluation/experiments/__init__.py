"""A/B tests: their lifecycle, and reports that may be read at any time."""
