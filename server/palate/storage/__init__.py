"""The log and the profile store."""
