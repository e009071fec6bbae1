"""InsightService, which the console reads."""
