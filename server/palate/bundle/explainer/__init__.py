"""The explainer in service, and the inputs that it shares with training."""
