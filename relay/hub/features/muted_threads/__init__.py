"""Lets people talk in an agent's thread without prompting it."""
