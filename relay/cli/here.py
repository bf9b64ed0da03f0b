"""What `relay attach --here` works out by itself."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import replace

from relay import addresses
from relay.bridge.desk_errands import RECAP_TURNS
from relay.cli.app import open_store
from relay.errors import RelayError, UsageError
from relay.hub import bindings, leaving
from relay.installation import Installation
from relay.redact import hide_session, redact
from runtimes.base import AtTheDesk, PastTurn, Runtime, abilities_of


def check_unconfined(installation: Installation, runtimes: Mapping[str, Runtime]) -> None:
    """An agent's sandbox keeps the state folder, and the agent's own, from being written."""
    folder = installation.state.nearest_existing()
    if not os.access(folder, os.W_OK):
        own = next(
            filter(None, (os.environ.get(abilities_of(each).session_variable) for each in runtimes.values())), ""
        )
        raise RelayError(
            f"This shell cannot write {folder}, perhaps because of the agent's sandbox. In another terminal, run:\n"
            f"  relay attach --here{own and f' --session {own}'}"
        )


def destination(
    installation: Installation, directory: str, channel: str | None, owner: str | None
) -> tuple[str, str | None, bool]:
    """The channel, its owner, and whether it was a dedicated one."""
    settings = installation.config.settings
    with open_store(installation) as store:
        last = None if channel else store.run_now(leaving.last_binding_for, directory)
        if not (channel := channel or (last and last.channel) or settings.default_channel):
            raise UsageError(
                "No channel has been used for this directory. Name one, as in `relay attach --here slack:C0123 "
                "--owner U0123`, or set `default_channel` in the config."
            )
        platform, _, known = installation.parse_channel(channel)
        last = last or store.run_now(bindings.latest, known or store.run_now(bindings.named_channel, channel) or "")
    admins = [admin for admin in settings.admins if addresses.platform_of(admin) == platform]
    owner = owner or (last.owner if last else admins[0] if len(admins) == 1 else None)
    return channel, owner, bool(last and last.mode == "dedicated")


def last_turns(runtime: Runtime, reference: str) -> list[PastTurn]:
    hide_session(reference)
    turns = asyncio.run(runtime.recent(reference, RECAP_TURNS - 1)) if isinstance(runtime, AtTheDesk) else []
    return [replace(turn, prompt=redact(turn.prompt), answer=redact(turn.answer)) for turn in turns]
