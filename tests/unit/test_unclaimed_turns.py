"""A bridge ends the turns of its earlier run only once the hub has really said which of them it wants."""

import asyncio

import pytest

from relay.bridge.execution.turn import Timing
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.worker import Bridge
from relay.bridge.workspace.roots import Workspace
from relay.protocol.messages import Work
from runtimes.keeper.keepers import Keepers


@pytest.mark.parametrize("is_complete", [False, True])
async def test_a_turns_log_is_dropped_only_if_the_hub_was_handing_out_work(tmp_path, is_complete):
    keepers = Keepers(tmp_path)
    keepers.log_of("tag").touch()
    sessions = SessionPool({}, Workspace([], trusts_attached=True), 0, 1, {}, keepers)
    bridge = Bridge(None, "", "holder", sessions, Timing(600, 10), tmp_path / "terminals", None)

    bridge._handle_work(Work(is_complete=is_complete))
    await asyncio.gather(*bridge._hub_client.background_tasks)

    assert keepers.log_of("tag").exists() != is_complete
