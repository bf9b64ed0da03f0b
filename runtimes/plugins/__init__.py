"""Share an agent's open terminal with chat, through a plugin that runs in the terminal's process.

docs/reference/plugins.md describes the protocol, and what a runtime supplies to use this package.
"""
