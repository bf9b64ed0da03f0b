"""Keeps an agent's process alive while the relay restarts. docs/architecture.md describes how."""
