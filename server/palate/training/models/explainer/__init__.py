"""The agents that pick the sentences and attributes that explain a score."""
