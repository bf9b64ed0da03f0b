"""Takes a turn's second checkpoint while no relay runs, so that what a person edits afterwards is not the turn's.

A keeper runs this file, perhaps for an older release. So keep its name and its arguments.
"""

import asyncio
import sys
from pathlib import Path

from pydantic import BaseModel

from relay.bridge.checkpoints.store import CheckpointStore
from relay.config.checkpoint_limits import CheckpointLimits

_UNGUARDED = "The relay was stopped during this turn, so it cannot tell whether another turn's changes are mixed in."


class _Order(BaseModel):
    folder: Path
    limits: CheckpointLimits
    places_to_skip: set[Path]
    directory: Path
    change_id: str
    doubt: str


def command(store: CheckpointStore, directory: Path, change_id: str, *, is_guarded: bool) -> list[str]:
    """Return the command that takes the checkpoint. The keeper adds the time of the turn's end to it."""
    order = _Order(
        folder=store.folder.absolute(),
        limits=store.limits,
        places_to_skip=store.places_to_skip,
        directory=directory,
        change_id=change_id,
        doubt="" if is_guarded else _UNGUARDED,
    )
    return [sys.executable, "-P", "-m", __name__, order.model_dump_json()]


async def _take(order: _Order, ended_at: float) -> None:
    store = CheckpointStore(order.folder, order.limits, order.places_to_skip)
    await store.end_unseen(order.directory, order.change_id, ended_at, order.doubt)


if __name__ == "__main__":
    asyncio.run(_take(_Order.model_validate_json(sys.argv[1]), float(sys.argv[2])))
