"""`relay doctor` runs the checks that fit this machine, and prints their results."""

import contextlib
from typing import TYPE_CHECKING, Any

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, HubOption, JsonOption, app, load, open_store
from relay.errors import RelayError

if TYPE_CHECKING:
    from relay.doctor.check import Check
    from relay.hub.bindings.status import BindingStatus
    from relay.installation.installation import Installation

_SERVICE_SECONDS = 180


@app.command()
def doctor(as_json: JsonOption = False, hub: HubOption = None, config: ConfigOption = None) -> None:
    """Check the set-up, and say how to fix what is wrong."""
    checks = _run_checks()
    if as_json:
        output.show_json(checks)
    else:
        for each in checks:
            verdict = "TODO" if each.is_to_do else "ok  " if each.ok else "FAIL"
            line = f"{verdict}  {each.name}"
            output.say(f"{line}: {each.detail}" if each.detail else line)
    raise typer.Exit(0 if all(each.ok for each in checks) else 1)


def _run_checks() -> "list[Check]":
    from relay.doctor import machine
    from relay.doctor.check import failed, passed

    try:
        installation = load()
    except RelayError as error:
        return [failed("config", error)]
    path = installation.config.path
    checks = [passed("config", str(path) if path.exists() else "the defaults"), *machine.check_files(installation)]
    checks += _check_bridge(installation) if installation.hub_addresses else _check_hub(installation)
    checks += _check_terminals(installation)
    return sorted(checks, key=lambda each: each.is_to_do)


def _check_terminals(installation: "Installation") -> "list[Check]":
    """Check the plugins and [notify] from this shell, since terminals have its environment and not the service's."""
    import asyncio

    from relay.doctor import notify, terminals
    from relay.installation import plugins

    reports = asyncio.run(plugins.check_all(installation.runtimes(), installation.state))
    return [
        *terminals.check_plugins(reports, installation.state.terminals),
        *notify.check_this_machine(installation, reports),
    ]


def _check_hub(installation: "Installation") -> "list[Check]":
    import asyncio

    from relay.doctor import agents, chat, first_steps, machine, notify, voice
    from relay.doctor.check import failed, passed
    from relay.hub.bindings import status
    from relay.hub.queue import presence
    from relay.store.migrate import check_integrity

    on_postgres = bool(installation.config.settings.database_url)
    attached: list[BindingStatus] = []
    has_bridges = has_active_hub = False
    try:
        if not on_postgres:
            check_integrity(installation.state.database)
        with open_store(installation) as store:
            attached = store.run_now(status.of_attached)
            has_bridges = store.run_now(presence.has_bridges)
            has_active_hub = installation.wake_hub(store)
        checks = [passed("database", "PostgreSQL" if on_postgres else str(installation.state.database))]
        checks += first_steps.check(installation, has_agents=bool(attached), has_active_hub=has_active_hub)
    except RelayError as error:
        checks = [failed("database", error)]
    checks.append(voice.check(installation.config.settings.voice))
    if installation.state.is_served():
        is_standby = on_postgres and asyncio.run(_is_standing_by(installation))
        if not is_standby:
            return checks + _check_running_hub(installation, attached)
        checks.append(passed("service", "standing by"))
    checks += asyncio.run(chat.check_without_service(installation, attached, may_connect=not has_active_hub))
    checks += asyncio.run(notify.check_recipient(installation))
    checks += asyncio.run(agents.check_for_hub(installation.runtimes(), attached, has_bridges))
    return [*checks, *machine.check_service(installation, None)]


def _check_running_hub(installation: "Installation", attached: "list[BindingStatus]") -> "list[Check]":
    """Have the running service make the checks, since its environment and its connections are what count."""
    import asyncio

    from relay.doctor import machine, notify
    from relay.doctor.check import Check, failed, passed

    try:
        report = asyncio.run(_ask_the_service(installation))
    except RelayError as error:
        return [failed("service", error)]
    needed = installation.platforms_for(each.channel for each in attached)
    if missing := [name for name in needed if name not in report["platforms"]]:
        service = failed("service", f"It has no tokens for {', '.join(missing)}. Run `relay init`, and start it again.")
    elif report.get("notify") != notify.summary_of(installation.config.settings):
        service = failed("service", "[notify] or `allowed_roots` has changed since it started. Start it again.")
    else:
        service = passed("service", "running, and asked for the rest")
    reported = [Check(**each) for each in report["checks"]]
    return [service, *reported, *machine.check_service(installation, report["places"])]


def _check_bridge(installation: "Installation") -> "list[Check]":
    import asyncio

    from relay.cli.clients import remote_hub
    from relay.doctor import agents, bridge, machine, notify
    from relay.doctor.check import failed, failed_if
    from relay.protocol.http import Recipient

    checks = list(bridge.check_set_up(installation))
    welcome = None
    try:
        welcome = remote_hub.hello(installation)
        checks += bridge.check_welcome(installation, welcome)
        if to := installation.config.settings.notify.to:
            problem = remote_hub.call(installation, "recipient", Recipient(to), str)
            checks.append(failed_if(notify.RECIPIENT, problem, to))
    except RelayError as error:
        checks.append(failed("hub", error))
    checks += asyncio.run(agents.check_agents(installation.runtimes(), welcome.bindings if welcome else ()))
    return [*checks, *machine.check_service(installation, None)]


async def _is_standing_by(installation: "Installation") -> bool:
    """Return whether the hub on this machine is a standby, which answers 503 where the active hub serves the page."""
    import asyncio

    import aiohttp

    with contextlib.suppress(aiohttp.ClientError, TimeoutError):
        async with asyncio.timeout(5), aiohttp.request("GET", installation.page_access.address()) as response:
            return response.status == 503
    return False


async def _ask_the_service(installation: "Installation") -> Any:
    import aiohttp

    timeout = aiohttp.ClientTimeout(total=_SERVICE_SECONDS)
    headers = {"Authorization": f"Bearer {installation.page_access.token()}"}
    try:
        url = f"{installation.page_access.address()}/api/doctor"
        async with aiohttp.request("GET", url, headers=headers, timeout=timeout, raise_for_status=True) as response:
            return await response.json()
    except (aiohttp.ClientError, TimeoutError) as error:
        raise RelayError(f"It runs, but does not answer ({type(error).__name__}). Start it again.") from None
