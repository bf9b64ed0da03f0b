"""`relay init`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output, prompts
from relay.cli.app import ConfigOption, app, describe_person, load, open_store
from relay.cli.commands.attach import attach
from relay.cli.commands.service import install_for
from relay.common.text import duration, excerpt
from relay.errors import RelayError, UsageError

if TYPE_CHECKING:
    from relay.bridge.sessions.discovery import Listing
    from relay.installation.installation import Installation

_MOST_LISTED = 10


@app.command()
def init(
    platform: Annotated[str | None, typer.Option(help="slack, discord, or room for the browser alone.")] = None,
    admin: Annotated[str | None, typer.Option(help="Your id there.  [default: learned from a code]")] = None,
    channel: Annotated[str | None, typer.Option(help="Where the agent answers, such as '#dev'.")] = None,
    session: Annotated[str | None, typer.Option(help="The session's id, or none to attach nothing.")] = None,
    service: Annotated[bool | None, typer.Option(help="Whether to install the systemd service.")] = None,
    config: ConfigOption = None,
) -> None:
    """Set the relay up, step by step. It can be run again. Tokens are asked for, or taken from the environment."""
    import asyncio

    from relay.bridge.sessions.discovery import list_sessions
    from relay.cli.commands import init_chat
    from relay.config import addresses
    from relay.config.edit import add_admin_and_default

    installation, platforms = load(may_be_missing=True), list(addresses.notations())
    if platform and (platform := platform.strip().lower()) not in platforms:
        raise UsageError(f"There is no platform named '{platform}'. Choose from: {', '.join(platforms)}.")
    runtimes, was_on = installation.runtimes(), installation.services_on
    listing = asyncio.run(list_sessions(runtimes))
    listing.check_any_was_asked(runtimes)
    output.say(f"Agents found: {', '.join(name for name in runtimes if name not in listing.missing | listing.broken)}.")
    for problem in listing.broken.values():
        output.say(problem)
    ordered = sorted(platforms, key=lambda name: (name not in was_on, name != "slack"))
    platform = platform or prompts.choose("Where will you chat?", {name: name for name in ordered}, "--platform")
    owner = admin and addresses.parse_person(admin, platform)
    if platform in addresses.platform_adapters():
        installation = init_chat.with_tokens(installation, platform)
        admins = installation.config.settings.admins
        owner = owner or next((each for each in admins if addresses.platform_of(each) == platform), None)
        if not owner and platform in was_on and installation.state.ring():
            raise RelayError("The running relay would take the code for a message. Stop it, or give --admin.")
        owner = owner or init_chat.learn_admin(installation, platform)
        add_admin_and_default(installation.config.path, owner, None)
        output.say(f"The admin is {describe_person(installation, owner)}.")
    if (session or "").strip().lower() != "none":
        _attach(installation, listing, platform, owner, channel, session)
    if prompts.confirm("\nRun the relay as a service?", "--service or --no-service") if service is None else service:
        install_for(load(may_be_missing=True))
    else:
        output.say(
            "Start the relay again, or run `relay service install`."
            if installation.state.ring()
            else "Start the relay with `relay serve`."
        )


def _attach(
    installation: "Installation",
    listing: "Listing",
    platform: str,
    owner: str | None,
    channel: str | None,
    session: str | None,
) -> None:
    import asyncio

    from relay.cli.commands import init_chat
    from relay.config.edit import add_admin_and_default
    from relay.hub.bindings import bindings
    from relay.installation import channel_lookup

    if not (session or listing.sessions):
        output.say("There is no session yet. Give your agent a prompt, and run `relay init` again.")
        return
    channel = channel or (init_chat.choose_channel(installation, platform, owner) if owner else "room:main")
    written = channel if ":" in channel else f"{platform}:{channel}"
    found = asyncio.run(channel_lookup.find(installation, written)).channel
    with open_store(installation) as store:
        present = store.run_now(bindings.attached_in, found.id)
    if present:
        output.say(f"{present[0].name} is attached to {found.name or found.id} already, and stays.")
        return
    choices = {
        f"{each.runtime} in {output.short_path(each.directory)}, {duration(time.time() - each.updated_at)} ago: "
        f"{excerpt(each.first_prompt, 40)} ({each.id[-6:]})": each.id
        for each in listing.sessions[:_MOST_LISTED]
    }
    if session := session or prompts.choose("Which session?", choices | {"none for now": ""}, "--session"):
        attach(found.id, owner=owner, session=session)
        add_admin_and_default(installation.config.path, None, found.id)
