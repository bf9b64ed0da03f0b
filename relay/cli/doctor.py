"""`relay doctor`."""

from typing import TYPE_CHECKING, Any

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, JsonOption, app, load, open_store
from relay.errors import RelayError

if TYPE_CHECKING:
    from relay.doctor.check import Check
    from relay.installation import Installation

_SERVICE_SECONDS = 180


@app.command()
def doctor(as_json: JsonOption = False, config: ConfigOption = None) -> None:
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
    from relay.hub import status
    from relay.store.migrate import check_integrity

    try:
        installation = load()
    except RelayError as error:
        return [check("config", error)]
    path = installation.config.path
    found = [check("config", "", str(path) if path.exists() else "the defaults"), *machine.of_files(installation)]
    try:
        check_integrity(installation.state.database)
        with open_store(installation) as store:
            attached = store.run_now(status.of_attached)
        found.append(check("database", "", str(installation.state.database)))
    except RelayError as error:
        found, attached = [*found, check("database", error)], []
    if not installation.state.ring():
        found += asyncio.run(chat.of_stopped(installation, attached))
        found += asyncio.run(agents.checks(installation.runtimes(), attached))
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


async def _ask_the_service(installation: "Installation") -> Any:
    import aiohttp

    entrance, timeout = installation.entrance, aiohttp.ClientTimeout(total=_SERVICE_SECONDS)
    headers = {"Authorization": f"Bearer {entrance.token()}"}
    try:
        url = f"{entrance.address()}/api/doctor"
        async with aiohttp.request("GET", url, headers=headers, timeout=timeout, raise_for_status=True) as response:
            return await response.json()
    except (aiohttp.ClientError, TimeoutError) as error:
        raise RelayError(f"It runs, but does not answer ({type(error).__name__}). Start it again.") from None
