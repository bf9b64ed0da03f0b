"""`relay token`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from relay.cli import output
from relay.cli.app import ChannelArgument, ConfigOption, JsonOption, app, known_channel, load, open_store
from relay.common.text import parse_duration
from relay.errors import UsageError

token_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Tokens for bridges, and for the API.")
app.add_typer(token_app, name="token")
NameArgument = Annotated[str, typer.Argument(help="The token's name, which is also its bridge's or its participant's.")]
ExpiresOption = Annotated[str | None, typer.Option(help="How long it lasts, such as 90d.")]


def _seconds(flag: str, written: str, *, may_be_zero: bool = False) -> float:
    try:
        if (seconds := parse_duration(written)) > 100 * 365 * 86400 or not (seconds or may_be_zero):
            raise ValueError("it must be more than nothing, and less than a century")
    except ValueError as error:
        raise UsageError(f"{flag} is wrong: {error}.") from None
    return seconds


def _show(secret: str, advice: str) -> None:
    print(secret)
    print(f"relay: it is shown only this once. {advice}", file=sys.stderr)


@token_app.command()
def create(
    name: NameArgument,
    kind: Annotated[Literal["bridge", "agent"], typer.Option(help="An agent token is for the API.")] = "bridge",
    person: Annotated[
        str | None, typer.Option(help="Whose it is, such as slack:U0123.  [default: the local operator]")
    ] = None,
    channel: Annotated[list[str] | None, typer.Option(help="A channel to open to it. It can be repeated.")] = None,
    directory: Annotated[
        list[Path] | None, typer.Option(help="Where its jobs may start sessions. It can be repeated.")
    ] = None,
    access: Annotated[
        Literal["read-only", "workspace"] | None, typer.Option(help="The most that those may do.  [default: read-only]")
    ] = None,
    expires: ExpiresOption = None,
    config: ConfigOption = None,
) -> None:
    """Make a token, and print it alone."""
    from relay.bridge.workspace.roots import Workspace
    from relay.config import addresses
    from relay.hub.admin import tokens
    from relay.hub.core.access import LOCAL_OPERATOR

    installation, lasts = load(), _seconds("--expires", expires) if expires else None
    whose = addresses.parse_person(person) if person else LOCAL_OPERATOR
    if (directory and kind != "agent") or (access and not directory):
        raise UsageError("--access goes with --directory, and that with --kind agent.")
    workspace = Workspace(installation.config.settings.allowed_roots, trusts_attached=False)
    folders = [workspace.folder_in_roots(str(each.expanduser().absolute())) for each in directory or ()]
    if None in folders:
        raise UsageError(f"Each --directory must exist inside `allowed_roots`, which {installation.config.path} sets.")
    sessions = list(map(str, folders)), (access or "read-only") if folders else ""
    with open_store(installation, create=True) as store:
        channels = [known_channel(installation, store, each) for each in channel or ()]
        secret = store.run_now(tokens.create, LOCAL_OPERATOR, name, kind, whose, channels, lasts, *sessions)
        _show(secret, "Set it as RELAY_TOKEN where it is used.")


@token_app.command("list")
def list_tokens(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Show the tokens, and which bridges are online."""
    from relay.hub.admin import tokens

    with open_store(installation := load()) as store:
        found = store.run_now(tokens.listed, serving=installation.ring(store))
    if as_json:
        output.show_json(found)
        return
    output.show_table(
        ["NAME", "KIND", "PERSON", "STATE", "LAST SEEN", "EXPIRES", "CHANNELS"],
        [
            [
                *(each.name, each.kind, each.person, each.state),
                *(output.clock_time(at) if at else "never" for at in (each.seen_at, each.expires_at)),
                " ".join(each.channels),
            ]
            for each in found
        ],
        "There are no tokens. `relay token create NAME` makes one.",
    )


@token_app.command()
def rotate(
    name: NameArgument,
    overlap: Annotated[str, typer.Option(help="How long the old one still works.")] = "24h",
    expires: ExpiresOption = None,
    config: ConfigOption = None,
) -> None:
    """Give a token a new secret, and print it alone. The old one works a while longer."""
    from relay.hub.admin import tokens
    from relay.hub.core.access import LOCAL_OPERATOR

    old, lasts = _seconds("--overlap", overlap, may_be_zero=True), _seconds("--expires", expires) if expires else None
    with open_store(load()) as store:
        secret = store.run_now(tokens.rotate, LOCAL_OPERATOR, name, old, lasts)
        _show(secret, f"Put it to use within {overlap}. A bridge reads its secrets.env again by itself.")


@token_app.command()
def revoke(name: NameArgument, config: ConfigOption = None) -> None:
    """End a token at once. Its bindings stay, offline, until they are detached."""
    from relay.hub.admin import tokens
    from relay.hub.core.access import LOCAL_OPERATOR

    with open_store(load()) as store:
        store.run_now(tokens.revoke, LOCAL_OPERATOR, name)
    output.say(f"The token {name} is revoked.")


@token_app.command("open")
def open_channel(name: NameArgument, channel: ChannelArgument, config: ConfigOption = None) -> None:
    """Grant an agent token a channel, or let a bridge's person attach their own sessions there."""
    _set_channel(name, channel, is_open=True)


@token_app.command("close")
def close_channel(name: NameArgument, channel: ChannelArgument, config: ConfigOption = None) -> None:
    """Take a channel from a token. What is attached stays until `relay detach`."""
    _set_channel(name, channel, is_open=False)


def _set_channel(name: str, written: str, *, is_open: bool) -> None:
    from relay.hub.admin import tokens
    from relay.hub.core.access import LOCAL_OPERATOR

    with open_store(installation := load()) as store:
        channel = known_channel(installation, store, written)
        token = store.run_now(tokens.set_channel, LOCAL_OPERATOR, name, channel, is_open=is_open)
    output.say(f"Open to {token.name}: {', '.join(token.channels) or 'no channel'}.")
