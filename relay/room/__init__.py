"""Rooms are the relay's own chat platform. People use them from the browser page or the CLI."""
