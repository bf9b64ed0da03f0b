"""Running as a systemd user service."""
