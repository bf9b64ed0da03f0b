"""Attaches instant agents with the last release's code: `attach_in_last_release.py DATABASE DIRECTORY...`.

That release's Python runs this file. Each directory is named after its Slack channel.
"""

import contextlib
import sys
from pathlib import Path

from platforms.base import ChannelInfo
from relay.hub import bindings
from relay.store.database import Store
from relay.store.tables import Mode
from runtimes.base import SessionInfo

with contextlib.closing(Store(Path(sys.argv[1]))) as store:
    for directory in sys.argv[2:]:
        where, info = ChannelInfo(f"slack:{Path(directory).name}", ""), SessionInfo(directory, directory, "anything")
        store.run_now(bindings.attach, "", where, "instant", info, "instant", "slack:UOWNER", Mode.MENTION, "local")
