"""OpenCode's extensions to ACP, and the plugin that shares its terminal.

In the relay's own process, turns go over ACP, and what ACP leaves out comes from the same process's HTTP port.
"""
