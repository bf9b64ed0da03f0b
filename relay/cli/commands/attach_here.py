"""What `relay attach --here` works out by itself."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import replace

from relay.bridge.terminal_calls import RECAP_TURNS
from relay.bridge.workspace import project_secrets
from relay.cli.app import open_store
from relay.common.redact import hide_session, redact
from relay.config import addresses
from relay.errors import RelayError, UsageError
from relay.hub.admin import attaching
from relay.hub.bindings import bindings
from relay.installation.installation import Installation
from relay.protocol.http import Attach
from relay.protocol.messages import LOCAL_BRIDGE
from runtimes.base import AtTheDesk, PastTurn, Runtime, SessionInfo, abilities_of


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


def with_destination(installation: Installation, wanted: Attach) -> Attach:
    """With its channel, its owner and its mode."""
    settings, channel = installation.config.settings, wanted.channel
    with open_store(installation) as store:
        last = None if channel else store.run_now(attaching.last_binding_for, LOCAL_BRIDGE, wanted.info.directory)
        if not (channel := channel or (last and last.channel) or settings.default_channel or ""):
            raise UsageError(
                "No channel has been used for this directory. Name one, as in `relay attach --here slack:C0123 "
                "--owner U0123`, or set `default_channel` in the config."
            )
        platform, _, known = installation.parse_channel(channel)
        last = last or store.run_now(bindings.latest, known or store.run_now(bindings.named_channel, channel) or "")
    admins = [admin for admin in settings.admins if addresses.platform_of(admin) == platform]
    owner = wanted.owner or (last.owner if last else admins[0] if len(admins) == 1 else "")
    return replace(wanted, channel=channel, owner=owner, mode=wanted.mode or (last.mode.value if last else None))


def last_turns(runtime: Runtime, info: SessionInfo) -> list[PastTurn]:
    hide_session(reference := info.reference)
    project_secrets.learn_variables(os.environ)
    project_secrets.learn(info.directory)
    turns = asyncio.run(runtime.recent(reference, RECAP_TURNS - 1)) if isinstance(runtime, AtTheDesk) else []
    return [replace(turn, prompt=redact(turn.prompt), answer=redact(turn.answer)) for turn in turns]
