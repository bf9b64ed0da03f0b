"""These modules serve the private routes that the page calls."""
