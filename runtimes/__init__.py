"""Runtimes: the agent programs that a bridge can drive. `base` is the contract."""
