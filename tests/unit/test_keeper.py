"""The real keeper, with a small program in place of an agent."""

import asyncio
import errno
import json
import sys

import pytest

from runtimes.keeper.keepers import Keepers, turn_goes_on
from runtimes.keeper.program import Log, lock_directory
from runtimes.keeper.rejoining import json_rpc_request, json_rpc_response
from runtimes.process import Unreadable
from runtimes.system import identity_of, is_alive
from tests.support.loopback import until

# It says each message of `say`, after `fill` lines of filler. Any other line comes back inside `heard`.
AGENT = """
import json, subprocess, sys
for line in sys.stdin:
    order = json.loads(line)
    for number in range(order.get("fill", 0)):
        print(json.dumps({"filler": number}))
    if "spawn" in order:
        print(json.dumps({"pid": subprocess.Popen(["sleep", "600"], start_new_session=True).pid}))
    for message in order.get("say", [{"heard": order}]):
        print(json.dumps(message), flush=True)
"""
END = {"the": "end"}


@pytest.fixture
async def keepers(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)})
    keepers = Keepers(tmp_path / ("long-" * 25), unattended_seconds=600)  # Too long for a socket's address.
    yield keepers
    await keepers.kill_all()


async def begin(keepers, *say, **order):
    """Start a turn, and return the agent's process and its output once it has said the last of these messages."""
    process = await keepers.start("Agent", [sys.executable, "-c", AGENT], directory="/", environment={}, session="s")
    process.begin_turn("tag", "s", {"first": 1}).await_end("run", END)
    process.send({"say": say, **order})
    output = process.messages()
    return process, output, await read_until(output, say[-1])


async def read_until(output, last):
    messages = [await anext(output)]
    while messages[-1] != last:
        messages.append(await anext(output))
    return messages


async def rejoin(keepers):
    process = await Keepers(keepers.folder).rejoin("tag")
    process.replay(json_rpc_request, json_rpc_response)
    return process, process.messages()


async def test_a_replay_leaves_out_a_request_that_was_answered_even_if_its_id_is_used_again(keepers):
    first, second = ({"id": 1, "method": "ask", "params": number} for number in (1, 2))
    process, output, _ = await begin(keepers, {"step": 1}, first)
    process.send({"id": 1, "result": "yes", "say": [second]})
    await read_until(output, second)
    keepers.let_go()

    _, output = await rejoin(keepers)

    assert await read_until(output, second) == [{"step": 1}, second]


async def test_a_log_stays_within_its_bound_and_keeps_the_turns_start_and_end(keepers):
    keepers.log_bytes = 20_000
    await begin(keepers, {"latest": True}, fill=10_000)
    keepers.let_go()

    process, output = await rejoin(keepers)
    replayed = await read_until(output, {"latest": True})

    assert keepers.log_of("tag").stat().st_size <= 20_000
    assert (process.has_gap, process.note, len(process.sent)) == (True, {"first": 1}, 1)
    assert (replayed[0], replayed[-2], Unreadable(b"") in replayed) == ({"filler": 0}, {"filler": 9999}, True)
    assert turn_goes_on(keepers.log_of("tag"))


def test_a_log_that_cannot_be_shortened_leaves_no_draft(tmp_path, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    log = Log(tmp_path / "tag.log", most_bytes=10)
    monkeypatch.setattr("pathlib.Path.replace", fail)

    log.add(b"<more than ten bytes\n")
    log.close()

    assert [file.name for file in tmp_path.iterdir()] == ["tag.log"]


async def test_a_finished_turns_processes_end_and_its_log_is_still_replayed(keepers):
    keepers.linger_seconds = 0
    process, _, messages = await begin(keepers, END, spawn=True)
    processes = [identity_of(process.pid), identity_of(messages[0]["pid"])]

    keepers.let_go()

    await until(lambda: not any(map(is_alive, processes)) and not list(keepers.folder.glob("*.sock")))
    _, output = await rejoin(keepers)
    assert [message async for message in output] == messages


async def test_an_agent_with_no_turn_ends_with_its_relay(keepers):
    process = await keepers.start("Agent", [sys.executable, "-c", AGENT], directory="/", environment={}, session="s")
    agent = identity_of(process.pid)

    process.let_go()

    await until(lambda: not is_alive(agent))


async def test_the_keeper_locks_the_directory_while_no_relay_follows_the_turn(keepers, tmp_path):
    def is_locked():
        if locks := lock_directory(str(tmp_path)):
            locks.close()
        return not locks

    await begin(keepers, {"step": 1})
    keepers.log_of("tag").with_suffix(".json").write_text(json.dumps({"guard": str(tmp_path)}))

    keepers.let_go()
    await until(is_locked)
    await rejoin(keepers)
    await until(lambda: not is_locked())


async def test_the_keeper_answers_only_the_lines_that_it_was_told_to(keepers):
    process, output, _ = await begin(keepers, {"step": 1})
    process.always_reply({"kind": "hook", "id": None}, "id", '{"reply": %s}')

    process.send({"say": [{"kind": "approval", "id": "a", "text": {"kind": "hook"}}, {"kind": "hook", "id": "b"}]})

    assert len(await read_until(output, {"heard": {"reply": "b"}})) == 3


async def test_a_program_that_cannot_start_raises_its_own_error_and_leaves_no_socket(keepers):
    with pytest.raises(FileNotFoundError):
        await keepers.start("Agent", ["/nowhere/agent"], directory="/", environment={}, session="s")

    await until(lambda: not list(keepers.folder.iterdir()))


async def test_there_is_no_keeper_if_systemd_gives_it_no_scope(keepers, monkeypatch, caplog):
    monkeypatch.setenv("MANAGERPID", "1")
    monkeypatch.setattr("runtimes.keeper.keepers._IN_OWN_SCOPE", ("false",))

    process = await asyncio.wait_for(keepers.start("Agent", ["true"], directory="/", environment={}, session="s"), 30)

    assert (process, "will not outlive the relay" in caplog.text) == (None, True)
