"""Takes a turn's second checkpoint while no relay runs, so that what a person edits afterwards is not the turn's.

A keeper runs this file, perhaps for an older release. So keep its name and its arguments.
"""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

from relay.bridge.checkpoints.store import CheckpointStore
from relay.config.checkpoint_limits import CheckpointLimits

_UNGUARDED = "The relay was stopped during this turn, so it cannot tell whether another turn's changes are mixed in."


def command(store: CheckpointStore, directory: Path, change_id: str, *, is_guarded: bool) -> list[str]:
    """Return the command that takes the checkpoint. The keeper adds the time of the turn's end to it."""
    order = {
        "folder": str(store.folder.absolute()),
        "limits": store.limits.model_dump(exclude={"keep"}),
        "places_to_skip": [str(place) for place in store.places_to_skip],
        "directory": str(directory),
        "change_id": change_id,
        "doubt": "" if is_guarded else _UNGUARDED,
    }
    return [sys.executable, "-P", "-m", __name__, json.dumps(order)]


async def _take(order: dict[str, Any], ended_at: float) -> None:
    limits = CheckpointLimits(**order["limits"])
    store = CheckpointStore(Path(order["folder"]), limits, map(Path, order["places_to_skip"]))
    await store.end_unseen(Path(order["directory"]), order["change_id"], ended_at, order["doubt"])


if __name__ == "__main__":
    asyncio.run(_take(json.loads(sys.argv[1]), float(sys.argv[2])))
