"""Log in, bundle out."""
