"""Pass variables to one session's commands and MCP servers, in a process that serves all sessions."""

from collections.abc import Mapping, Sequence

from runtimes.codex.server import AppServer
from runtimes.records import Json


def entry(command: Sequence[str], variables: Sequence[str]) -> Json:
    """Return an MCP server's table for Codex's config."""
    return {"command": command[0], "args": list(command[1:]), "env_vars": list(variables)}


async def overrides_for(server: AppServer, environment: Mapping[str, str]) -> Json:
    """Return the variables as config overrides. An MCP server gets only those that its entry asks for."""
    overrides = {f"shell_environment_policy.set.{name}": value for name, value in environment.items()}
    mcp_servers = (await server.read_config()).mcp_servers or {}
    for server_name, mcp_server in mcp_servers.items():
        for name, value in environment.items():
            if name in (mcp_server.env_vars or ()):
                overrides[f"mcp_servers.{server_name}.env.{name}"] = value
    return overrides
