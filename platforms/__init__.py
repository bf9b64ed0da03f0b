"""Platforms: the chat services that a hub can listen to. `base` is the contract."""
