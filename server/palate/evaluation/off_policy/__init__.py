"""What another feed or bundle would have earned, estimated from the served log."""
