"""Load and run what training made."""
