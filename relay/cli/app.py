"""What the subcommands share: the app, its common options, and reaching the installation and its store."""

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
# `--config` may stand before the subcommand or after it.
ConfigOption = Annotated[Path | None, typer.Option("--config", callback=_note_config, help=_CONFIG_HELP)]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
ChannelArgument = Annotated[str, typer.Argument(help="room:NAME, slack:C0123, 'discord:#name', or a link.")]
HubOption = Annotated[
    list[str] | None,
    typer.Option("--hub", callback=_note_hub, metavar="URL", help="The hub's address, from another machine."),
]
TokenFileOption = Annotated[Path | None, typer.Option(help="Holds an agent token, for when RELAY_TOKEN is not set.")]
NameOption = Annotated[str | None, typer.Option(help="The agent's name in the channel.")]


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
    return _config_path[0] if _config_path else None


def hub_options() -> list[str]:
    return _hub_addresses


def load(*, may_be_missing: bool = False) -> "Installation":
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
    """A running service sees any change at once. Only `create` makes a database where there is none."""
    if installation.hub_addresses:
        raise RelayError(
            "This is a bridge's machine, which has no database. Use the controls in chat, or the hub's CLI."
        )
    with contextlib.closing(installation.open_store(create=create)) as store:
        yield store
        installation.ring(store)


def describe_person(installation: "Installation", person: str) -> str:
    """With their name where it can be had, so that a mistyped id shows before it matters."""
    import asyncio

    from platforms.base import PlatformError, Refused
    from relay.config.addresses import platform_of

    async def look_up() -> str:
        async with installation.platform(platform_of(person)) as connected, asyncio.timeout(5):
            return await connected.name(person)

    try:
        return f"{asyncio.run(look_up())} ({person})"
    except Refused:
        return f"{person} (nobody has this id: check it)"
    except (PlatformError, RelayError, TimeoutError):
        return person


def known_channel(installation: "Installation", store: "Store", written: str) -> str:
    """A name is tried among the attached channels first, which needs no token and no network."""
    import asyncio

    from relay.hub.bindings import bindings

    if "#" in written and (named := store.run_now(bindings.named_channel, written)):
        return named
    platform, rest, channel = installation.parse_channel(written)

    async def look_up() -> str:
        async with installation.platform(platform) as connected:
            return (await connected.find_channel(rest)).id

    return channel or store.run_now(bindings.named_channel, f"{platform}:{rest}") or asyncio.run(look_up())
