"""This package runs the relay as a user's service, under systemd or under macOS's launchd."""
