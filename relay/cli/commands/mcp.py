"""`relay mcp`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, HubOption, TokenFileOption, app, config_path, hub_options, load
from relay.errors import UsageError

mcp_app = typer.Typer(rich_markup_mode=None)
app.add_typer(mcp_app, name="mcp")
_NAME, _VARIABLES = "agent-relay", ("RELAY_TOKEN", "RELAY_HUB", "RELAY_CA_FILE")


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
        """The hub is looked for each time, so that one which starts later is found, and `health` can say why not."""

        def make() -> Any:
            return agent_api.client(token_file, patient=not isinstance(operation, CheckHealth))(operation, key or None)

        return await anyio.to_thread.run_sync(make, abandon_on_cancel=True)

    async def run() -> None:
        async with stdio_server() as (reading, writing):
            await (server := tools.server(call)).run(reading, writing, server.create_initialization_options())

    anyio.run(run)


@mcp_app.command()
def install(
    runtime: Annotated[str | None, typer.Argument(help="Such as claude or codex.  [default: each that can]")] = None,
    write: Annotated[bool, typer.Option("--write", help="Put it in the agent's settings, for all projects.")] = False,
    token_file: TokenFileOption = None,
    hub: HubOption = None,
    config: ConfigOption = None,
) -> None:
    """Print the entry that gives an agent these tools, or write it. It holds no token."""
    import asyncio

    from relay.bridge.sessions.discovery import missing_runtimes
    from runtimes.base import Runtime, TakesMcp

    runtimes = load().runtimes(runtime)
    missing = missing_runtimes(runtimes) if write and not runtime else {}
    able = {name: each for name, each in runtimes.items() if isinstance(each, TakesMcp) and name not in missing}
    command = [sys.executable, "-P", "-m", "relay", "mcp", *(f"--hub={each}" for each in hub_options()[:1])]
    for option, path in (("--token-file", token_file), ("--config", config_path())):
        command += [f"{option}={Path(path).expanduser().absolute()}"] if path else []
    if not able:
        raise UsageError(f"The relay cannot set that agent up. Give it this MCP server yourself: {' '.join(command)}")

    async def add(each: TakesMcp, same: Runtime) -> None:
        try:
            await each.add_mcp_entry(_NAME, command, _VARIABLES)
        finally:
            await same.close()

    for name, each in able.items():
        if write:
            asyncio.run(add(each, runtimes[name]))
            output.say(f"{name} has the MCP server {_NAME}, from its next start.")
        else:
            output.say(f"# For {name}:\n" * (len(able) > 1) + each.mcp_entry(_NAME, command, _VARIABLES))
