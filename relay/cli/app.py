"""Define what the subcommands share: the Typer app, common options, and access to the installation and its store."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli.help import INTRODUCTION, GroupedCommands
from relay.errors import RelayError, UsageError

if TYPE_CHECKING:
    from relay.installation.installation import Installation
    from relay.store.database import Store

app = typer.Typer(
    cls=GroupedCommands,
    help=INTRODUCTION,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    add_completion=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
# The callbacks of `--config` and `--hub` record their values here, so that no command has to pass them on.
_config_path: list[Path] = []
_hub_addresses: list[str] = []


def _note_config(path: Path | None) -> None:
    if path:
        _config_path[:] = [path]


def _note_hub(addresses: list[str] | None) -> None:
    _hub_addresses.extend(addresses or ())


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"relay {version('agent-relay')}")
        raise typer.Exit


_CONFIG_HELP = "The config file.  [default: ~/.config/agent-relay/config.toml]"
# `--config` may come before the subcommand or after it.
ConfigOption = Annotated[Path | None, typer.Option("--config", callback=_note_config, help=_CONFIG_HELP)]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
ChannelArgument = Annotated[
    str, typer.Argument(help="The channel: room:NAME, slack:C0123, 'discord:#name', or a link to it.")
]
HubOption = Annotated[
    list[str] | None,
    typer.Option("--hub", callback=_note_hub, metavar="URL", help="The hub's address, if it runs on another machine."),
]
TokenFileOption = Annotated[
    Path | None, typer.Option(help="A file that holds an agent token. RELAY_TOKEN takes precedence.")
]
NameOption = Annotated[str | None, typer.Option(help="The agent's name, if the channel has several agents.")]


@app.callback()
def relay(
    config: Annotated[
        Path | None, typer.Option(envvar="RELAY_CONFIG", callback=_note_config, help=_CONFIG_HELP)
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Declare the options that come before the subcommand. Their callbacks do the work."""


def config_path() -> Path | None:
    """Return the file given with `--config`, if any."""
    return _config_path[0] if _config_path else None


def hub_options() -> list[str]:
    """Return the addresses given with `--hub`."""
    return _hub_addresses


def load(*, may_be_missing: bool = False) -> "Installation":
    """Load the config and the secrets. With `may_be_missing`, a `--config` file that does not exist is created."""
    from relay.common.private_files import write_privately
    from relay.common.urls import hub_address
    from relay.installation.installation import Installation

    if may_be_missing and _config_path and not _config_path[0].expanduser().exists():
        write_privately(_config_path[0].expanduser(), "")
    installation = Installation.load(config_path())
    if _hub_addresses:
        try:
            installation.config.settings.bridge.hub = list(map(hub_address, _hub_addresses))
        except ValueError as error:
            raise UsageError(f"--hub is wrong: {error}.") from None
    return installation


@contextlib.contextmanager
def open_store(installation: "Installation", *, create: bool = False) -> Iterator["Store"]:
    """Open the hub's database, and afterwards wake a running hub, so that it sees any change at once.

    A missing database is created only with `create`.
    """
    if installation.hub_addresses:
        raise RelayError(
            "This is a bridge's machine, which has no database. Use the controls in chat, or the hub's CLI."
        )
    with contextlib.closing(installation.open_store(create=create)) as store:
        yield store
        installation.wake_hub(store)


def describe_person(installation: "Installation", person: str) -> str:
    """Return a person's name and id, so that a mistyped id is noticed. If the look-up fails, return only the id."""
    import asyncio

    from platforms.base import PlatformError, Refused
    from relay.config.addresses import platform_of

    async def look_up() -> str:
        async with installation.platform(platform_of(person)) as connected, asyncio.timeout(5):
            return await connected.name(person)

    try:
        return f"{asyncio.run(look_up())} ({person})"
    except Refused:
        return f"{person} (the bot knows nobody by this id: check it)"
    except (PlatformError, RelayError, TimeoutError):
        return person


def resolve_channel(installation: "Installation", store: "Store", written: str) -> str:
    """Return the id of a channel. A name is first looked for in the database, which needs no token and no network."""
    import asyncio

    from relay.hub.bindings import bindings

    is_a_bare_name = ":" not in written and not written.startswith("@")
    if ("#" in written or is_a_bare_name) and (named := store.run_now(bindings.named_channel, written)):
        return named
    platform, rest, channel = installation.parse_channel(written)

    async def look_up() -> str:
        async with installation.platform(platform) as connected:
            return (await connected.find_channel(rest)).id

    return channel or store.run_now(bindings.named_channel, f"{platform}:{rest}") or asyncio.run(look_up())
