"""`relay token` manages the tokens of bridges and of the API."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from relay.cli import output
from relay.cli.app import ChannelArgument, ConfigOption, JsonOption, app, load, open_store, resolve_channel
from relay.common.text import parse_duration
from relay.errors import UsageError

_CENTURY_SECONDS = 100 * 365 * 86400

token_app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Manage the tokens of bridges and of the API."
)
app.add_typer(token_app, name="token")
NameArgument = Annotated[str, typer.Argument(help="The token's name. Its bridge or API participant has the same name.")]
ExpiresOption = Annotated[str | None, typer.Option(help="How long the token lasts, such as 90d.")]


def _seconds(flag: str, written: str, *, may_be_zero: bool = False) -> float:
    """Parse the duration that was given for an option."""
    try:
        seconds = parse_duration(written)
        if seconds > _CENTURY_SECONDS or (seconds == 0 and not may_be_zero):
            raise ValueError("it must be more than nothing, and less than a century")
    except ValueError as error:
        raise UsageError(f"{flag} is wrong: {error}.") from None
    return seconds


def _show_secret(secret: str, advice: str) -> None:
    """Print the secret alone on stdout, so that a script can capture it."""
    print(secret)
    print(f"relay: it is shown only this once. {advice}", file=sys.stderr)


@token_app.command()
def create(
    name: NameArgument,
    kind: Annotated[
        Literal["bridge", "agent"],
        typer.Option(help="A bridge token is for `relay bridge`, an agent token for the API."),
    ] = "bridge",
    person: Annotated[
        str | None, typer.Option(help="Whose token it is, such as slack:U0123.  [default: the local operator]")
    ] = None,
    channel: Annotated[list[str] | None, typer.Option(help="A channel that it may use. Repeat it for more.")] = None,
    directory: Annotated[
        list[Path] | None, typer.Option(help="A directory where its jobs may start sessions. Repeat it for more.")
    ] = None,
    access: Annotated[
        Literal["read-only", "workspace"] | None,
        typer.Option(help="The most that those sessions may do.  [default: read-only]"),
    ] = None,
    expires: ExpiresOption = None,
    config: ConfigOption = None,
) -> None:
    """Create a token, and print its secret."""
    from relay.bridge.workspace.roots import Workspace
    from relay.config import addresses
    from relay.hub.admin import tokens
    from relay.hub.core.access import LOCAL_OPERATOR

    installation = load()
    lifetime = _seconds("--expires", expires) if expires else None
    owner = addresses.parse_person(person) if person else LOCAL_OPERATOR
    if (directory and kind != "agent") or (access and not directory):
        raise UsageError("--access goes with --directory, and that with --kind agent.")
    workspace = Workspace(installation.config.settings.allowed_roots, trusts_attached=False)
    folders = [workspace.folder_in_roots(str(each.expanduser().absolute())) for each in directory or ()]
    if None in folders:
        raise UsageError(f"Each --directory must exist inside `allowed_roots`, which {installation.config.path} sets.")
    session_access = (access or "read-only") if folders else ""
    with open_store(installation, create=True) as store:
        channels = [resolve_channel(installation, store, each) for each in channel or ()]
        secret = store.run_now(
            tokens.create,
            LOCAL_OPERATOR,
            name,
            kind=kind,
            person=owner,
            channels=channels,
            lifetime=lifetime,
            directories=[str(folder) for folder in folders],
            access=session_access,
        )
        _show_secret(secret, "Set it as RELAY_TOKEN where it is used.")


@token_app.command("list")
def list_tokens(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Show the tokens, and which bridges are online."""
    from relay.hub.admin import tokens

    installation = load()
    with open_store(installation) as store:
        statuses = store.run_now(tokens.listed, serving=installation.wake_hub(store))
    if as_json:
        output.show_json(statuses)
        return
    output.show_table(
        ["NAME", "KIND", "PERSON", "STATE", "LAST SEEN", "EXPIRES", "CHANNELS"],
        [
            [
                each.name,
                each.kind,
                each.person,
                each.state,
                output.clock_time(each.seen_at) if each.seen_at else "never",
                output.clock_time(each.expires_at) if each.expires_at else "never",
                " ".join(each.channels),
            ]
            for each in statuses
        ],
        "There are no tokens. `relay token create NAME` makes one.",
    )


@token_app.command()
def rotate(
    name: NameArgument,
    overlap: Annotated[str, typer.Option(help="How long the old secret still works.")] = "24h",
    expires: ExpiresOption = None,
    config: ConfigOption = None,
) -> None:
    """Give a token a new secret, and print it. The old secret works until the overlap ends."""
    from relay.hub.admin import tokens
    from relay.hub.core.access import LOCAL_OPERATOR

    overlap_seconds = _seconds("--overlap", overlap, may_be_zero=True)
    lifetime = _seconds("--expires", expires) if expires else None
    with open_store(load()) as store:
        secret = store.run_now(tokens.rotate, LOCAL_OPERATOR, name, overlap_seconds, lifetime)
        _show_secret(secret, f"Put it to use within {overlap}. A bridge reads its secrets.env again by itself.")


@token_app.command()
def revoke(name: NameArgument, config: ConfigOption = None) -> None:
    """Revoke a token at once. Its agents stay attached, but offline, until they are detached."""
    from relay.hub.admin import tokens
    from relay.hub.core.access import LOCAL_OPERATOR

    with open_store(load()) as store:
        store.run_now(tokens.revoke, LOCAL_OPERATOR, name)
    output.say(f"The token {name} is revoked.")


@token_app.command("open")
def open_channel(name: NameArgument, channel: ChannelArgument, config: ConfigOption = None) -> None:
    """Open a channel to a token. An agent token can then use it, and a bridge's person can attach sessions to it."""
    _set_channel(name, channel, is_open=True)


@token_app.command("close")
def close_channel(name: NameArgument, channel: ChannelArgument, config: ConfigOption = None) -> None:
    """Close a channel to a token. Agents that are attached there stay until `relay detach`."""
    _set_channel(name, channel, is_open=False)


def _set_channel(name: str, written: str, *, is_open: bool) -> None:
    from relay.hub.admin import tokens
    from relay.hub.core.access import LOCAL_OPERATOR

    installation = load()
    with open_store(installation) as store:
        channel = resolve_channel(installation, store, written)
        token = store.run_now(tokens.set_channel, LOCAL_OPERATOR, name, channel, is_open=is_open)
    output.say(f"Open to {token.name}: {', '.join(token.channels) or 'no channel'}.")
