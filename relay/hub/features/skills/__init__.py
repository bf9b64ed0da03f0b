"""Listing and running an agent's skills from chat."""
