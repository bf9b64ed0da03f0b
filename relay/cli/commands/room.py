"""`relay url`, `relay devices` and `relay chat` are the ways to reach the page and its rooms."""

import sys
import time
from typing import Annotated

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, JsonOption, app, load
from relay.common.text import duration

RoomArgument = Annotated[str, typer.Argument(help="The room's name.")]


@app.command()
def url(
    rotate: Annotated[bool, typer.Option("--rotate", help="Make a new token, and sign every browser out.")] = False,
    config: ConfigOption = None,
) -> None:
    """Print the private address of the relay's web page."""
    installation = load()
    if rotate:
        installation.page_access.rotate()
    print(installation.page_access.url())
    if not installation.state.wake_service():  # This also makes a running relay close the old token's sockets.
        print("relay: the address works once you start `relay serve`.", file=sys.stderr)


devices_app = typer.Typer(rich_markup_mode=None)
app.add_typer(devices_app, name="devices")


def _ago(at: float) -> str:
    return f"{duration(time.time() - at)} ago"


@devices_app.callback(invoke_without_command=True)
def devices(context: typer.Context, as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """List the browsers that are signed in to the page, or sign one out."""
    if context.invoked_subcommand:
        return
    browsers = load().page_access.devices.listed()
    if as_json:
        output.show_json(browsers)
        return
    output.show_table(
        ["ID", "PERSON", "BROWSER", "SIGNED IN", "LAST USED"],
        [[each.id, each.person, each.browser, _ago(each.signed_in_at), _ago(each.last_used_at)] for each in browsers],
        "No browser is signed in. `relay pair` prints a link that signs one in.",
    )


@devices_app.command("revoke")
def revoke_device(
    device: Annotated[str, typer.Argument(metavar="ID", help="The browser's id, from `relay devices`.")],
    config: ConfigOption = None,
) -> None:
    """Sign one browser out at once."""
    from relay.config.room_notation import ROOM_USER, local

    installation = load()
    revoked = installation.page_access.devices.revoke(device.strip().lower())
    installation.state.wake_service()  # This makes a running relay close the browser's sockets.
    if revoked.person == ROOM_USER:
        output.say("It is signed out. If its user may still have the page's address, run `relay url --rotate` too.")
    else:
        output.say(f"It is signed out. To end all access of its person, run `relay uninvite {local(revoked.person)}`.")


@app.command()
def chat(room: RoomArgument, config: ConfigOption = None) -> None:
    """Talk to a room's agent in this terminal."""
    import asyncio

    from relay.cli.clients.room import connect
    from relay.cli.terminal_chat import Chat

    async def run() -> None:
        async with connect(load().page_access, room) as client:
            await Chat(client).run()

    asyncio.run(run())
