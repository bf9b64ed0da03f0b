"""Running one assignment, from opening its session to reporting its outcome."""
