"""Making an image from chat."""
