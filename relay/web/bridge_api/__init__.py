"""These modules serve the routes that bridges on other machines call."""
