"""Several agents in one channel: hand-offs, decisions, and the brakes that keep them from looping."""
