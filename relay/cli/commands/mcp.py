"""`relay mcp` serves the API as MCP tools, and `relay mcp install` adds that server to an agent's settings."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, HubOption, TokenFileOption, app, config_path, hub_options, load
from relay.errors import UsageError

mcp_app = typer.Typer(rich_markup_mode=None)
app.add_typer(mcp_app, name="mcp")
_NAME = "agent-relay"
_VARIABLES = ("RELAY_TOKEN", "RELAY_HUB", "RELAY_CA_FILE")


@mcp_app.callback(invoke_without_command=True)
def serve(
    context: typer.Context, token_file: TokenFileOption = None, hub: HubOption = None, config: ConfigOption = None
) -> None:
    """Serve the API's operations as MCP tools, over stdio. The token goes in RELAY_TOKEN."""
    if context.invoked_subcommand:
        return
    import anyio
    from mcp.server.stdio import stdio_server

    from relay.api import CheckHealth, tools
    from relay.cli.clients import agent_api

    async def call(operation: Any, key: str) -> Any:
        """Call the hub. It is looked for each time, so that a hub that starts later is found."""

        def call_blocking() -> Any:
            # `health` does not wait for a hub, so that it can say at once why there is none.
            client = agent_api.client(token_file, patient=not isinstance(operation, CheckHealth))
            return client(operation, key or None)

        return await anyio.to_thread.run_sync(call_blocking, abandon_on_cancel=True)

    async def run() -> None:
        async with stdio_server() as (reading, writing):
            server = tools.server(call)
            await server.run(reading, writing, server.create_initialization_options())

    anyio.run(run)


@mcp_app.command()
def install(
    runtime: Annotated[
        str | None, typer.Argument(help="The agent, such as claude.  [default: all that use MCP]")
    ] = None,
    write: Annotated[bool, typer.Option("--write", help="Add it to the agent's settings for all projects.")] = False,
    token_file: TokenFileOption = None,
    hub: HubOption = None,
    config: ConfigOption = None,
) -> None:
    """Print or write the settings entry that gives an agent these tools. The entry holds no token."""
    import asyncio

    from relay.bridge.sessions.discovery import missing_runtimes
    from runtimes.base import TakesMcp

    runtimes = load().runtimes(runtime)
    missing = missing_runtimes(runtimes) if write and not runtime else {}
    supported = {name: each for name, each in runtimes.items() if isinstance(each, TakesMcp) and name not in missing}
    command = _server_command(token_file)
    if not supported:
        raise UsageError(f"The relay cannot set that agent up. Give it this MCP server yourself: {' '.join(command)}")

    async def add_entry(name: str) -> None:
        try:
            await supported[name].add_mcp_entry(_NAME, command, _VARIABLES)
        finally:
            await runtimes[name].close()

    for name, each in supported.items():
        if write:
            asyncio.run(add_entry(name))
            output.say(f"{name} has the MCP server {_NAME}, from its next start.")
            continue
        if len(supported) > 1:
            output.say(f"# For {name}:")
        output.say(each.mcp_entry(_NAME, command, _VARIABLES))


def _server_command(token_file: Path | None) -> list[str]:
    """Return the command that starts `relay mcp` with the options that this command was given."""
    command = [sys.executable, "-P", "-m", "relay", "mcp"]
    if hubs := hub_options():
        command.append(f"--hub={hubs[0]}")
    for option, path in (("--token-file", token_file), ("--config", config_path())):
        if path:
            command.append(f"{option}={Path(path).expanduser().absolute()}")
    return command
