"""`relay init` walks through the first set-up: the chat service, a session, open terminals and the service."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output, prompts
from relay.cli.app import ConfigOption, app, describe_person, load, open_store
from relay.cli.commands.service import install_for
from relay.common.text import duration, excerpt
from relay.errors import RelayError, UsageError

if TYPE_CHECKING:
    from relay.bridge.sessions.discovery import Listing
    from relay.installation.installation import Installation

_MAX_SESSIONS = 10


@app.command()
def init(
    platform: Annotated[
        str | None,
        typer.Option(help="Where you chat: slack, discord, matrix, telegram, tintwire, or room for the browser."),
    ] = None,
    admin: Annotated[str | None, typer.Option(help="Your id on that platform.  [default: send the bot a code]")] = None,
    channel: Annotated[str | None, typer.Option(help="The channel where the agent answers, such as '#dev'.")] = None,
    session: Annotated[str | None, typer.Option(help="The session's id, or none to attach nothing.")] = None,
    plugins: Annotated[bool | None, typer.Option(help="Whether to install the plugins that share terminals.")] = None,
    notify: Annotated[bool | None, typer.Option(help="Whether to tell you when a terminal needs you.")] = None,
    root: Annotated[
        list[str] | None, typer.Option(metavar="FOLDER", help="Report the terminals in this folder. Repeat for more.")
    ] = None,
    service: Annotated[bool | None, typer.Option(help="Whether to install the service.")] = None,
    config: ConfigOption = None,
) -> None:
    """Set the relay up, step by step. It is safe to run again. It asks for tokens that are not in the environment."""
    from relay.cli.commands import init_terminals
    from relay.config import addresses

    installation = load(may_be_missing=True)
    platforms = list(addresses.notations())
    platform = (platform or "").strip().lower()
    if platform and platform not in platforms:
        raise UsageError(f"There is no platform named '{platform}'. Choose from: {', '.join(platforms)}.")
    roots = init_terminals.parse_roots(root or ())
    if roots and notify is False:
        raise UsageError("--root names the folders that --notify reports on. Leave out --root or --no-notify.")
    if notify and not (roots or installation.config.settings.allowed_roots or prompts.can_ask()):
        raise UsageError("--notify needs the folders that hold your projects. Give --root FOLDER.")
    listing = _find_agents(installation)
    owner = None
    if installation.hub_addresses and not (platform or admin or channel or session):
        output.say("This is a bridge's machine, so its hub has the chat service. `relay attach` attaches a session.")
    else:
        if not platform:
            platforms.sort(key=lambda name: (name not in installation.services_on, name != "slack"))
            platform = prompts.choose("Where will you chat?", {name: name for name in platforms}, "--platform")
        owner = addresses.parse_person(admin, platform) if admin else None
        if platform in addresses.platform_adapters():
            installation, owner = _connect_chat(installation, platform, owner)
        _attach(installation, listing, platform, owner=owner, channel=channel, session=(session or "").strip())
    has_plugins = init_terminals.offer_plugins(installation, plugins)
    person = owner if platform in addresses.platform_adapters() else None
    init_terminals.offer_notify(installation, listing, person=person, wanted=notify, roots=roots)
    _offer_service(installation, service)
    if not has_plugins:
        raise RelayError("The rest is set up, but a plugin is not. Fix its problem, and run `relay plugin install`.")


def _offer_service(installation: "Installation", service: bool | None) -> None:
    if service is None:
        service = prompts.confirm("\nRun the relay as a service?", "--service or --no-service")
    if service:
        install_for(load(may_be_missing=True))
    elif installation.state.is_served() or installation.bridge_state.is_served():
        output.say("Start the relay again, or run `relay service install`.")
    else:
        output.say(f"Start the relay with `relay {'bridge' if installation.hub_addresses else 'serve'}`.")


def _find_agents(installation: "Installation") -> "Listing":
    """Say which agents are installed, and return their sessions."""
    import asyncio

    from relay.bridge.sessions.discovery import list_sessions

    runtimes = installation.runtimes()
    listing = asyncio.run(list_sessions(runtimes))
    listing.check_any_was_asked(runtimes)
    output.say(f"Agents found: {', '.join(name for name in runtimes if name not in listing.missing | listing.broken)}.")
    for problem in listing.broken.values():
        output.say(problem)
    return listing


def _connect_chat(installation: "Installation", platform: str, admin: str | None) -> tuple["Installation", str]:
    """Save a chat service's tokens and its admin. Return the installation with those tokens, and the admin."""
    from relay.cli.commands import init_chat
    from relay.config import addresses
    from relay.config.edit import add_admin_and_default

    had_tokens = platform in installation.services_on
    installation = init_chat.with_tokens(installation, platform)
    if not admin:
        admins = installation.config.settings.admins
        admin = next((each for each in admins if addresses.platform_of(each) == platform), None)
    if not admin:
        if had_tokens and installation.state.is_served():
            raise RelayError("The running relay would take the code for a message. Stop it, or give --admin.")
        admin = init_chat.learn_admin(installation, platform)
    add_admin_and_default(installation.config.path, admin, None)
    output.say(f"The admin is {describe_person(installation, admin)}.")
    return installation, admin


def _attach(
    installation: "Installation",
    listing: "Listing",
    platform: str,
    *,
    owner: str | None,
    channel: str | None,
    session: str,
) -> None:
    """Ask for a channel and a session where they were not given, and attach them. The channel becomes the default."""
    import asyncio

    from relay.cli.attaching import steps
    from relay.cli.attaching.options import AttachOptions
    from relay.cli.commands import init_chat
    from relay.config import addresses
    from relay.config.edit import add_admin_and_default
    from relay.hub.bindings import bindings
    from relay.installation import channel_lookup

    wants_none = session.lower() == "none"
    can_attach = not wants_none and bool(session or listing.sessions)
    if not (can_attach or wants_none):
        output.say("There is no session yet. Give your agent a prompt, and type `!relay attach --here` there.")
    if not (channel or can_attach) and (wants_none or (owner and not prompts.can_ask())):
        return
    if not channel:
        channel = init_chat.choose_channel(installation, platform, owner) if owner else "room:main"
    written = addresses.with_platform(channel, platform)
    info = asyncio.run(channel_lookup.find(installation, written)).channel
    if can_attach:
        with open_store(installation) as store:
            agents = store.run_now(bindings.attached_in, info.id)
        if agents:
            output.say(f"{agents[0].name} is attached to {info.name or info.id} already, and stays.")
        elif session := session or _choose_session(listing):
            steps.run(load(), AttachOptions(channel=info.id, owner=owner or "", session=session))
    add_admin_and_default(installation.config.path, None, info.id)
    default = installation.config.settings.default_channel or info.id
    if default == info.id:
        output.say(f"In a new directory, `relay attach --here` uses {info.name or info.id}.")
    else:
        output.say(f"In a new directory, `relay attach --here` still uses {default}, the config's `default_channel`.")


def _choose_session(listing: "Listing") -> str:
    """Return the id of the session that the person picks, or an empty string for none."""
    choices = {}
    for each in listing.sessions[:_MAX_SESSIONS]:
        age = duration(time.time() - each.updated_at)
        where = f"{each.runtime} in {output.short_path(each.directory)}"
        choices[f"{where}, {age} ago: {excerpt(each.first_prompt, 40)} ({each.id[-6:]})"] = each.id
    return prompts.choose("Which session?", choices | {"none for now": ""}, "--session")
