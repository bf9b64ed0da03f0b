"""Choosing an agent's model and effort from chat, and running its skills."""
