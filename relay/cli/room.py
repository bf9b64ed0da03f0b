"""`relay url`, `relay chat` and `relay post`: ways into the room."""

import sys
from typing import Annotated

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, app, load
from relay.errors import RelayError, UsageError

RoomArgument = Annotated[str, typer.Argument(help="The room's name.")]


@app.command()
def url(
    rotate: Annotated[bool, typer.Option("--rotate", help="Make a new token, and sign every browser out.")] = False,
    config: ConfigOption = None,
) -> None:
    """Print the page's private address."""
    installation = load()
    if rotate:
        installation.entrance.rotate()
    print(installation.entrance.url())
    if not installation.state.ring():  # the ring also has the service close the old token's sockets
        print("relay: the address works once you start `relay serve`.", file=sys.stderr)


@app.command()
def chat(room: RoomArgument, config: ConfigOption = None) -> None:
    """Talk to a room's agent in this terminal."""
    import asyncio

    from relay.cli.seat import take_seat
    from relay.cli.terminal_chat import Chat

    async def run() -> None:
        async with take_seat(load().entrance, room) as seat:
            await Chat(seat).run()

    asyncio.run(run())


@app.command()
def post(
    room: RoomArgument,
    text: Annotated[str, typer.Argument(help="The message, or - to read it from standard input.")],
    wait: Annotated[bool, typer.Option("--wait", help="Print the answer, and exit 1 if there is none.")] = False,
    key: Annotated[str | None, typer.Option(help="Posting again with the same key sends nothing new.")] = None,
    config: ConfigOption = None,
) -> None:
    """Send one message to a room's agent."""
    import asyncio

    from relay.cli.seat import take_seat
    from relay.text import storable

    async def run(message: str) -> dict[str, str] | None:
        async with take_seat(load().entrance, room) as seat:
            sent = await seat.send(message, key)
            outcome = await seat.outcome(sent["id"]) if wait else sent["outcome"]
            return dict(outcome) if outcome else None

    try:
        outcome = asyncio.run(run(sys.stdin.buffer.read().decode("utf-8-sig") if text == "-" else storable(text)))
    except UnicodeDecodeError:
        raise UsageError("The input is not UTF-8 text. Convert it to UTF-8.") from None
    if outcome and outcome["state"] not in ("completed", "control"):
        raise RelayError(output.harmless(outcome["text"]))
    if outcome and (wait or outcome["state"] == "control"):
        (output.say if sys.stdout.isatty() else print)(outcome["text"])
