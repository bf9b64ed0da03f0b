"""Adapters for the agent programs that a bridge can drive. `base` is the contract, and `testing` checks it."""
