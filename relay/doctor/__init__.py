"""`relay doctor`'s checks. None starts a turn, or shows a secret."""
