"""This package runs the relay as a systemd user service."""
