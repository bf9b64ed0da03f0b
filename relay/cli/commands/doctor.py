"""`relay doctor`."""

import contextlib
from typing import TYPE_CHECKING, Any

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, HubOption, JsonOption, app, load, open_store
from relay.errors import RelayError

if TYPE_CHECKING:
    from relay.doctor.check import Check
    from relay.installation.installation import Installation

_SERVICE_SECONDS = 180


@app.command()
def doctor(as_json: JsonOption = False, hub: HubOption = None, config: ConfigOption = None) -> None:
    """Check the set-up, and say how to mend what is wrong."""
    found = _checks()
    if as_json:
        output.show_json(found)
    for each in () if as_json else found:
        output.say(f"{'ok  ' if each.ok else 'FAIL'}  {each.name}{each.detail and f': {each.detail}'}")
    raise typer.Exit(0 if all(each.ok for each in found) else 1)


def _checks() -> "list[Check]":
    import asyncio

    from relay.doctor import agents, chat, machine
    from relay.doctor.check import Check, check
    from relay.hub.bindings import status
    from relay.hub.queue import presence
    from relay.store.migrate import check_integrity

    try:
        installation = load()
    except RelayError as error:
        return [check("config", error)]
    path = installation.config.path
    found = [check("config", "", str(path) if path.exists() else "the defaults"), *machine.of_files(installation)]
    if installation.hub_addresses:
        return found + _of_bridge(installation)
    url, is_standby = installation.config.settings.database_url, False
    try:
        if not url:
            check_integrity(installation.state.database)
        with open_store(installation) as store:
            attached, has_bridges = store.run_now(status.of_attached), store.run_now(presence.has_bridges)
            is_served = installation.ring(store)
        found.append(check("database", "", "PostgreSQL" if url else str(installation.state.database)))
    except RelayError as error:
        found, attached, has_bridges, is_served = [*found, check("database", error)], [], False, False
    if installation.state.ring() and url and (is_standby := asyncio.run(_stands_by(installation))):
        found.append(check("service", "", "standing by"))
    if is_standby or not installation.state.ring():
        found += asyncio.run(chat.of_stopped(installation, attached, may_connect=not is_served))
        found += asyncio.run(agents.of_hub(installation.runtimes(), attached, has_bridges))
        return [*found, *machine.of_service(installation, None)]
    try:
        told = asyncio.run(_ask_the_service(installation))
    except RelayError as error:
        return [*found, check("service", error)]
    unknown = sorted(set(installation.platforms_for(each.channel for each in attached)) - set(told["platforms"]))
    off = f"It has no tokens for {', '.join(unknown)}. Run `relay init`, and start it again."
    found += [
        check("service", off * bool(unknown), "running, and asked for the rest"),
        *(Check(**each) for each in told["checks"]),
    ]
    return [*found, *machine.of_service(installation, told["places"])]


def _of_bridge(installation: "Installation") -> "list[Check]":
    import asyncio

    from relay.cli.clients import remote_hub
    from relay.doctor import agents, bridge, machine
    from relay.doctor.check import check

    found, welcome = list(bridge.of_set_up(installation)), None
    try:
        found += bridge.of_welcome(installation, welcome := remote_hub.hello(installation))
    except RelayError as error:
        found.append(check("hub", error))
    found += asyncio.run(agents.checks(installation.runtimes(), welcome.bindings if welcome else ()))
    return [*found, *machine.of_service(installation, None)]


async def _stands_by(installation: "Installation") -> bool:
    """A standby answers 503 to everything, where the active hub would ask for a token."""
    import asyncio

    import aiohttp

    with contextlib.suppress(aiohttp.ClientError, TimeoutError):
        async with asyncio.timeout(5), aiohttp.request("GET", installation.page_access.address()) as response:
            return response.status == 503
    return False


async def _ask_the_service(installation: "Installation") -> Any:
    import aiohttp

    page_access, timeout = installation.page_access, aiohttp.ClientTimeout(total=_SERVICE_SECONDS)
    headers = {"Authorization": f"Bearer {page_access.token()}"}
    try:
        url = f"{page_access.address()}/api/doctor"
        async with aiohttp.request("GET", url, headers=headers, timeout=timeout, raise_for_status=True) as response:
            return await response.json()
    except (aiohttp.ClientError, TimeoutError) as error:
        raise RelayError(f"It runs, but does not answer ({type(error).__name__}). Start it again.") from None
