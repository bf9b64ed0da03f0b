"""Set the demo up and run it, apart from the user's own config, state and tokens."""

import contextlib
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import tomlkit

from platforms.base import ChannelInfo, Outgoing, Part, Place
from relay.demo import project, sessions
from relay.hub.admin import attaching
from relay.hub.core.access import LOCAL_OPERATOR, Policy
from relay.installation import session_lookup
from relay.installation.installation import Installation
from relay.protocol.http import Attach
from relay.protocol.messages import LOCAL_BRIDGE
from relay.room import messages
from relay.service.hub import serve
from relay.store.database import Store, Transaction
from runtimes.base import SessionInfo

_ROOM = "room:demo"
_SESSION = "scripted"
_NAME = "scripted-demo"
_WELCOME = (
    "**This is a demo.** The agent here follows a script, with no model and no login, in a scratch project that is "
    "deleted when you stop it. Two messages have been sent for you: the first will ask for your approval, and the "
    "second waits in the queue behind it."
)


def _open_the_room(tx: Transaction, policy: Policy, info: SessionInfo) -> None:
    wanted = Attach(_NAME, info, mode="dedicated")
    attaching.attach(tx, policy, LOCAL_OPERATOR, LOCAL_BRIDGE, ChannelInfo(_ROOM, "#demo"), wanted)
    messages.post(tx, Outgoing("welcome", Place(_ROOM), "relay", Part(_WELCOME), tx.now))
    for number, text in enumerate(("Fix the failing check in prices.py.", "Then write me a report.")):
        messages.write(tx, _ROOM, str(number), text, None)  # Catch-up queues them when the hub starts.


async def run(folder: Path, port: int, on_ready: Callable[[str], object]) -> None:
    """Run a relay whose project, config and state are all in `folder`."""
    directory = folder / project.PROJECT
    project.create(directory)
    sessions.save(folder, sessions.Session(_SESSION, str(directory)))
    os.environ["XDG_DATA_HOME"] = str(folder / "data")  # Worktrees are made there, and must go with the demo.
    settings = {
        "state_dir": str(folder / "state"),
        "web": {"port": port},
        "queue": {"progress_after": "500ms"},
        "runtimes": {_NAME: {"protocol": "acp", "command": [sys.executable, "-m", "relay.demo.agent", str(folder)]}},
    }
    config = folder / "config.toml"
    config.write_text(tomlkit.dumps(settings), encoding="utf-8")
    loaded = Installation.load(config)
    # The demo gets only the scripted runtime, and none of the secrets in the environment.
    installation = Installation(replace(loaded.config, runtimes={_NAME: loaded.config.runtimes[_NAME]}), {})
    _, info = await session_lookup.choose(installation.runtimes(), _SESSION)
    installation.state.create()
    with contextlib.closing(Store(installation.state.database)) as store:
        store.run_now(_open_the_room, installation.policy, info)
    await serve(installation, on_ready, leaves_agents_running=False)
