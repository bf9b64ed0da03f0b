"""Install, remove and check the plugins that let chat share this machine's open terminals.

The CLI, `relay init`, `relay doctor` and the browser page all use these functions.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from relay.bridge.sessions.discovery import missing_runtimes
from relay.config.state_folder import StateFolder
from relay.errors import RelayError, SetUpError
from runtimes.base import AgentLost, Blocked, HasPlugin, Runtime, SeesTerminals


@dataclass(frozen=True, slots=True)
class PluginReport:
    """Whether chat can share one runtime's open terminals."""

    runtime: str
    state: Literal["installed", "not_installed", "broken", "not_needed", "unavailable", "no_agent"]
    detail: str  # This says what the state means, and what to do about it.

    @property
    def can_be_installed(self) -> bool:
        return self.state in ("not_installed", "broken")

    @property
    def shares_terminals(self) -> bool:
        return self.state in ("installed", "not_needed")


async def check(name: str, runtime: Runtime, state: StateFolder) -> PluginReport:
    """Check one runtime's plugin, without changing anything."""
    if not isinstance(runtime, HasPlugin | SeesTerminals):
        return PluginReport(name, "unavailable", "The relay has no plugin for it, and cannot share its terminals.")
    if missing := missing_runtimes({name: runtime}):
        return PluginReport(name, "no_agent", missing[name])
    if not isinstance(runtime, HasPlugin):
        return PluginReport(name, "not_needed", "Nothing is needed. Chat can share its terminals without a plugin.")
    try:
        status = await runtime.plugin_status(state.terminals)
    except (Blocked, AgentLost) as error:
        return PluginReport(name, "broken", str(error))
    if not status.is_installed:
        advice = f"`relay plugin install {name}` lets chat share its open terminals."
        return PluginReport(name, "not_installed", f"The plugin is not installed. {advice}")
    if status.problem:
        return PluginReport(name, "broken", status.problem)
    return PluginReport(name, "installed", "The plugin is installed.")


async def check_all(runtimes: Mapping[str, Runtime], state: StateFolder) -> list[PluginReport]:
    """Check the plugin of each agent that is installed on this machine."""
    missing = missing_runtimes(runtimes)
    return await asyncio.gather(*(check(name, each, state) for name, each in runtimes.items() if name not in missing))


async def install(name: str, runtime: Runtime, state: StateFolder) -> str:
    """Install a runtime's plugin, or bring it up to date, and return what to tell the person.

    Raise if the plugin cannot be installed, or will not work.
    """
    if not isinstance(runtime, HasPlugin):
        report = await check(name, runtime, state)
        if not report.shares_terminals:
            raise RelayError(report.detail)
        return report.detail
    runtime.check_installed()
    _create_socket_folder(state)
    remark = await runtime.install_plugin(state.terminals)
    if problem := (await runtime.plugin_status(state.terminals)).problem:
        raise RelayError(f"The plugin is installed, but will not work yet. {problem}")
    return f"The plugin is installed. {remark}".strip()


async def uninstall(name: str, runtime: Runtime, state: StateFolder) -> str:
    """Remove a runtime's plugin, and return what to tell the person."""
    if not isinstance(runtime, HasPlugin):
        return "It has no plugin, so there is nothing to remove."
    was_installed = (await check(name, runtime, state)).state != "not_installed"
    remark = await runtime.uninstall_plugin(state.terminals)  # This also clears up after an install that failed.
    return f"The plugin is removed. {remark}".strip() if was_installed else "The plugin is not installed."


def _create_socket_folder(state: StateFolder) -> None:
    state.create()
    try:
        state.terminals.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise SetUpError(f"Cannot create {state.terminals}: {error.strerror}. Remove what is in its way.") from None
