"""What the keeper learns from the events of calls, and the decks that it deals from that."""
