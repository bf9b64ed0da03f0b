"""Choosing an agent's model and effort from chat."""
