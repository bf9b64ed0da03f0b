"""`relay plugin` manages the plugins that let chat share an agent's open terminal."""

import sys
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, JsonOption, app, load
from relay.common.redact import redact
from relay.errors import RelayError

if TYPE_CHECKING:
    from relay.config.state_folder import StateFolder
    from relay.installation.installation import Installation
    from runtimes.base import Runtime

plugin = typer.Typer(no_args_is_help=True, help="Let chat share your agents' open terminals.")
app.add_typer(plugin, name="plugin")
RuntimeArgument = Annotated[
    str | None, typer.Argument(help="The agent, such as claude.  [default: all on this machine]")
]
Change = Callable[[str, "Runtime", "StateFolder"], Awaitable[str]]


@plugin.command()
def install(runtime: RuntimeArgument = None, config: ConfigOption = None) -> None:
    """Install the plugins, or bring them up to date. Codex needs none."""
    from relay.installation import plugins

    installation = load()
    if not apply_to_each(plugins.install, installation, _chosen(installation, runtime)):
        raise typer.Exit(1)


@plugin.command()
def uninstall(runtime: RuntimeArgument = None, config: ConfigOption = None) -> None:
    """Remove the plugins."""
    from relay.installation import plugins

    installation = load()
    if not apply_to_each(plugins.uninstall, installation, _chosen(installation, runtime)):
        raise typer.Exit(1)


@plugin.command()
def status(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Show, for each agent on this machine, whether chat can share its terminals."""
    import asyncio

    from relay.installation import plugins

    installation = load()
    reports = asyncio.run(plugins.check_all(installation.runtimes(), installation.state))
    if as_json:
        output.show_json(reports)
        return
    output.show_table(
        ["RUNTIME", "PLUGIN", "DETAIL"],
        [[each.runtime, each.state.replace("_", " "), each.detail] for each in reports],
        "No agent is installed on this machine. `relay doctor` says how to install one.",
    )


def _chosen(installation: "Installation", written: str | None) -> "Mapping[str, Runtime]":
    """Return the runtime that was named, or else each installed agent whose terminals can be shared."""
    from relay.bridge.sessions.discovery import missing_runtimes
    from runtimes.base import HasPlugin, SeesTerminals

    if written is not None:
        name = written.strip()
        name = name if name in installation.config.runtimes else name.lower()
        return {name: installation.runtime(name)}
    runtimes = installation.runtimes()
    missing = missing_runtimes(runtimes)
    sharing = {name: each for name, each in runtimes.items() if isinstance(each, HasPlugin | SeesTerminals)}
    if installed := {name: each for name, each in sharing.items() if name not in missing}:
        return installed
    raise RelayError(f"None of these agents was found: {', '.join(sharing)}. Install one, or put it on your PATH.")


def apply_to_each(change: Change, installation: "Installation", runtimes: "Mapping[str, Runtime]") -> bool:
    """Make the change for each runtime, even if one fails, and print the results. Return whether all succeeded."""
    import asyncio

    from runtimes.base import AgentLost, Blocked

    async def apply(name: str, runtime: "Runtime") -> str:
        try:
            return await change(name, runtime, installation.state)
        finally:
            await runtime.close()

    has_failed = False
    for name, runtime in runtimes.items():
        try:
            output.say(f"{name}: {asyncio.run(apply(name, runtime))}")
        except (RelayError, Blocked, AgentLost, OSError) as error:
            print(output.harmless(redact(f"relay: {name}: {error}")), file=sys.stderr)
            has_failed = True
    return not has_failed
