"""`relay post` sends one message to an agent, for a script."""

import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, NameOption, app, load, open_store, resolve_channel
from relay.common.text import storable
from relay.errors import RelayError, UsageError

if TYPE_CHECKING:
    from relay.installation.installation import Installation

_CHECK_SECONDS = 0.25


@app.command()
def post(
    channel: Annotated[str, typer.Argument(help="A room's name, or a channel: slack:C0123, 'discord:#name', a link.")],
    text: Annotated[str, typer.Argument(help="The message, or - to read it from standard input.")],
    *,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the answer and print it. Exit 1 if it fails.")] = False,
    key: Annotated[str | None, typer.Option(help="An idempotency key: a second post with it sends nothing.")] = None,
    name: NameOption = None,
    config: ConfigOption = None,
) -> None:
    """Send one message to the agent of a room or a channel."""
    from relay.config.room_notation import ROOM

    try:
        message = sys.stdin.buffer.read().decode("utf-8-sig") if text == "-" else storable(text)
    except UnicodeDecodeError:
        raise UsageError("The input is not UTF-8 text. Convert it to UTF-8.") from None
    installation = load()
    if ":" in channel and installation.parse_channel(channel)[0] != ROOM:
        outcome = _post_in_channel(installation, channel, message, agent=name, key=key, wait=wait)
    else:
        addressed = f"@{name.removeprefix('@')} {message}" if name else message
        outcome = _post_in_room(installation, channel, addressed, key=key, wait=wait)
    if not outcome:
        return
    if outcome["state"] not in ("completed", "control"):
        raise RelayError(output.harmless(outcome["text"]))
    if wait or outcome["state"] == "control":
        output.say_verbatim(outcome["text"])


def _post_in_room(
    installation: "Installation", room: str, message: str, *, key: str | None, wait: bool
) -> dict[str, str] | None:
    import asyncio

    from relay.cli.clients.room import connect

    async def send() -> dict[str, str] | None:
        async with connect(installation.page_access, room) as client:
            sent = await client.send(message, key)
            outcome = await client.outcome(sent["id"]) if wait else sent["outcome"]
            return dict(outcome) if outcome else None

    return asyncio.run(send())


def _post_in_channel(
    installation: "Installation", written: str, message: str, *, agent: str | None, key: str | None, wait: bool
) -> dict[str, str] | None:
    from relay.hub.admin import posting

    with open_store(installation) as store:
        channel = resolve_channel(installation, store, written)
        command = store.run_now(posting.post, installation.policy, channel, message, agent=agent, key=key)
        if not installation.wake_hub(store):
            print(f"relay: it is queued as #{command}, and runs once you start `relay serve`.", file=sys.stderr)
        while not (outcome := store.run_now(posting.outcome_of, command)) and wait:
            time.sleep(_CHECK_SECONDS)
    return {"state": outcome.state, "text": outcome.text} if outcome else None
