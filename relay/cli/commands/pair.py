"""`relay pair` and `relay invite` make a link that signs one browser in. `relay uninvite` ends a person's access."""

import shlex
import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from relay.cli import output, prompts
from relay.cli.app import ConfigOption, app, load, open_store
from relay.errors import RelayError, UsageError

if TYPE_CHECKING:
    from relay.installation.installation import Installation
    from relay.room.people import Person

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The person's name, such as ann.")]
TailscaleOption = Annotated[
    bool | None,
    typer.Option(
        "--tailscale/--no-tailscale",
        help="Whether to offer the page to your tailnet, with `tailscale serve`.  [default: ask]",
        show_default=False,
    ),
]

_NOT_HTTPS = (
    "`public_url` does not begin with https://, so the sign-in travels unencrypted, "
    "and a phone can neither install the page nor get its notifications."
)


@app.command()
def pair(tailscale: TailscaleOption = None, config: ConfigOption = None) -> None:
    """Print a QR code and a link that sign your phone in to the page, once."""
    from relay.config.room_notation import ROOM_USER

    installation = _with_an_address(_load_hub(), tailscale)
    _show_link(installation, ROOM_USER, "It gives all of your own access, so keep it to yourself.")


@app.command()
def invite(
    name: NameArgument,
    rooms: Annotated[
        list[str] | None, typer.Option("--room", metavar="ROOM", help="A room to let them into. It can be repeated.")
    ] = None,
    role: Annotated[
        Literal["reader", "member", "operator"] | None,
        typer.Option(help="Their role in those rooms. A reader cannot prompt.  [default: member]"),
    ] = None,
    tailscale: TailscaleOption = None,
    config: ConfigOption = None,
) -> None:
    """Print a one-time link for another person, who sees only the rooms that you grant."""
    from relay.hub.core.access import LOCAL_OPERATOR
    from relay.room import people

    if role and not rooms:
        raise UsageError("--role needs a room to apply to. Add --room ROOM.")
    person, channels = people.guest_named(name), [people.room_named(each) for each in rooms or ()]
    installation = _with_an_address(_load_hub(), tailscale)
    installation.page_access.origin()  # This raises if no link can be made, before anything is granted.
    with open_store(installation) as store:
        invited = store.run_now(people.invite, installation.policy, LOCAL_OPERATOR, person, channels, role)
    _show_link(installation, person, _what_they_get(invited))


@app.command()
def uninvite(name: NameArgument, config: ConfigOption = None) -> None:
    """Sign an invited person out everywhere, and take away their links and grants."""
    from relay.hub.core.access import LOCAL_OPERATOR
    from relay.room import people

    person = people.guest_named(name)
    installation = _load_hub()
    signed_out = installation.page_access.devices.revoke_person(person)
    with open_store(installation) as store:
        output.say(store.run_now(people.remove, installation.policy, LOCAL_OPERATOR, person, signed_out))


def _load_hub() -> "Installation":
    installation = load()
    if installation.hub_addresses:
        raise RelayError("This is a bridge's machine, which has no page. Run this on the hub's.")
    return installation


def _what_they_get(person: "Person") -> str:
    if person.is_admin:
        return f"The config names {person.id} as an admin, so they can do all that you can."
    if not person.rooms:
        return f"They see no room yet. To give them one: relay grant room:ROOM {person.name} --role member"
    return f"They see: {', '.join(f'{room} (as {role})' for room, role in person.rooms.items())}."


def _with_an_address(installation: "Installation", wants_tailscale: bool | None) -> "Installation":
    """Set Tailscale up if there is no public address and the person agrees. Return the installation as it then is."""
    from relay.cli.clients import tailscale
    from relay.config import edit
    from relay.config.page_token import local_address

    web = installation.config.settings.web
    if web.public_url and not wants_tailscale:
        return installation
    may_ask = wants_tailscale is None and prompts.can_ask() and tailscale.is_installed()
    if not (wants_tailscale or may_ask):
        return installation
    try:
        if not tailscale.is_installed():
            raise RelayError("`tailscale` is not on the PATH. Install it from https://tailscale.com/download.")
        if not web.port:
            raise RelayError("Tailscale needs a port that stays the same. Set `port` under [web] to one other than 0.")
        plan = tailscale.plan_for(local_address(web.host, web.port))
    except RelayError as error:
        if wants_tailscale:
            raise
        output.say(f"{error}\n")
        return installation
    if web.public_url not in (None, plan.url):
        raise RelayError(f"`public_url` under [web] is {web.public_url} already. To use Tailscale, remove it first.")
    steps = "" if plan.is_in_place else f"run `{shlex.join(plan.command)}`, and "
    output.say(f"Tailscale can offer the page at {plan.url}, to the devices of your tailnet and no others.")
    output.say(f"For that I would {steps}set `public_url` in {installation.config.path}.")
    if not (wants_tailscale or prompts.agrees("Do that?")):
        return installation
    if not plan.is_in_place:
        tailscale.carry_out(plan, lambda line: print(output.harmless(line), flush=True))
    edit.set_in_table(installation.config.path, "web", "public_url", plan.url)
    output.say(f"Done. To undo it, run `{plan.command_to_end_it}` and remove `public_url`.\n")
    web.public_url = plan.url
    return installation


def _show_link(installation: "Installation", person: str, about_access: str) -> None:
    from relay.cli import qr
    from relay.config import pairing_codes

    page_access = installation.page_access
    origin = page_access.origin()
    code = page_access.new_code(person)
    page_access.note_public_url()
    link = pairing_codes.link_for(origin, code)
    qr.show(link)
    output.say(f"\n  {link}\n\nIt signs one browser in as {person}. It works once, within ten minutes.\n{about_access}")
    output.say(f"Where the page asks for a code, type {code}.")
    if advice := _advice_on(installation, origin):
        output.say(f"\n{advice}")
    if not installation.state.wake_service():
        print("relay: the link works once you start `relay serve`.", file=sys.stderr)


def _advice_on(installation: "Installation", origin: str) -> str:
    """Say what a phone still needs in order to use this address."""
    from relay.cli.clients import tailscale

    if installation.config.settings.web.public_url:
        return "" if origin.startswith("https://") else _NOT_HTTPS
    address = origin.removeprefix("http://")
    how = "run" if tailscale.is_installed() else "install it here and on the phone, and run"
    return (
        "That link has no HTTPS address, which a phone needs. You have these choices:\n"
        f"  - Tailscale: {how} this again with --tailscale.\n"
        "  - Your own HTTPS proxy: put its address in `public_url` under [web], and run this again.\n"
        f"  - SSH, from another computer: run `ssh -L {address.rpartition(':')[2]}:{address} HOST`, and open the link."
    )
