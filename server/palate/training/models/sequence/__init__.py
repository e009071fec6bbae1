"""The user model: a transformer over events and searches."""
