"""What `palate export` writes."""
