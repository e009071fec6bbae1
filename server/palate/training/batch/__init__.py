"""Training's batch work, in this process or on Ray."""
