"""The tests of `HasModes`, which an adapter may leave out."""

import os
import time

from runtimes.base import AtTheDesk, HasModes, OpenSession, PermissionMode, mark
from runtimes.testing.bench import Bench, UsesBench, run
from runtimes.testing.steps import say, shell


async def open_in_mode(bench: Bench, reference: str, mode: PermissionMode) -> OpenSession:
    assert isinstance(bench.runtime, HasModes)
    session = await bench.runtime.open_in_mode(reference, mode, lambda directory: None)
    assert session.info.mode == mode
    return session


async def can_create(bench: Bench, session: OpenSession, name: str) -> bool:
    """Run a turn that tries to create a file with a command. Nobody is asked, so any request is declined."""
    tag = os.urandom(6).hex()
    bench.model.on(f"create {name}", shell(f"touch {name}"), say("Tried."))
    await run(session, f"{mark(tag)} From a test.\ncreate {name}", tag)
    assert bench.model.turns(f"create {name}")
    return (bench.driver.project / name).exists()


class ModesContract(UsesBench):
    """Tests that read-only mode is enforced, and that a session has its own permissions again afterwards."""

    async def test_a_read_only_turn_changes_nothing_and_the_next_turn_can(self, bench: Bench) -> None:
        assert isinstance(bench.runtime, HasModes)
        reference = await bench.driver.start_session_that_never_asks("hello")
        offered = {each.mode: each for each in await bench.runtime.modes(reference)}[PermissionMode.READ_ONLY]
        session = await open_in_mode(bench, reference, PermissionMode.READ_ONLY)

        assert (session.info.permissions, session.info.read_only, offered.widens) == (offered.permissions, True, False)
        assert not await can_create(bench, session, "narrowed")
        await session.release()
        assert await can_create(bench, await bench.open(reference), "afterwards")

    async def test_a_session_and_those_made_from_it_keep_its_permissions_after_a_crash_in_a_mode(
        self, bench: Bench
    ) -> None:
        reference = await bench.driver.start_session_that_never_asks("hello")
        own = (await bench.runtime.validate(reference)).permissions
        await can_create(bench, await open_in_mode(bench, reference, PermissionMode.READ_ONLY), "narrowed")
        bench.agent.kill()
        await bench.runtime.close()
        runtime = bench.runtime = bench.driver.create_runtime()

        related = [await runtime.new(reference, time.time(), str(bench.driver.project))]
        if isinstance(runtime, AtTheDesk):
            related.append(await runtime.fork(reference))
        assert [(await runtime.validate(each)).permissions for each in related] == [own] * len(related)
        assert await can_create(bench, await bench.open(reference), "afterwards")
