"""Getting variables to one session's commands and MCP servers, in a process that serves all sessions."""

from collections.abc import Mapping, Sequence

from runtimes.codex.server import AppServer
from runtimes.records import Json


def entry(command: Sequence[str], variables: Sequence[str]) -> Json:
    return {"command": command[0], "args": list(command[1:]), "env_vars": list(variables)}


async def passing_on(server: AppServer, environment: Mapping[str, str]) -> Json:
    """As overrides of the config. An MCP server gets only those that its entry asks for."""
    overrides = {f"shell_environment_policy.set.{name}": value for name, value in environment.items()}
    for known_as, table in ((await server.call("config/read"))["config"].get("mcp_servers") or {}).items():
        asked_for = [name for name in environment if name in (table.get("env_vars") or ())]
        overrides |= {f"mcp_servers.{known_as}.env.{name}": environment[name] for name in asked_for}
    return overrides
