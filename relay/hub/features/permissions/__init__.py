"""Permissions from chat: what is allowed for a session, the owner's choice of mode, and read-only messages."""
