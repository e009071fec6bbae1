"""DEAML in service, and the reading of reviews that it shares with training."""
