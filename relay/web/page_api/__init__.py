"""The private routes that the page calls."""
