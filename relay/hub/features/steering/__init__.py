"""Adding to a turn while it runs."""
