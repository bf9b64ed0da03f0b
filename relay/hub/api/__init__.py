"""Carries out the API's operations in the hub. Importing the modules here registers their handlers."""

from relay.hub.api import external, jobs, messages, notes, participants, streams, sync

__all__ = ["external", "jobs", "messages", "notes", "participants", "streams", "sync"]
