"""The routes that bridges on other machines call."""
