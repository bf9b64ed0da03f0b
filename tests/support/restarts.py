"""What the tests of restarts share: a turn that waits in a shell command, and the ways to end a relay."""

import signal

from runtimes.testing.steps import say, shell
from tests.support.loopback import until

ENDINGS = {"killed": signal.SIGKILL, "stopped": signal.SIGTERM}
_WAITS = "touch waiting; until [ -e go ]; do sleep 0.05; done; echo went"


async def session_that_writes(desk):
    return await desk.exec(*(("-s", "workspace-write") if desk.name == "codex" else ()), "hello")


async def begin_long_turn(rig, chat=None, **where):
    """Begin a turn of three steps, and return its message once the second is running. `go_on` ends that step."""
    steps = shell("echo one >> ran"), shell(_WAITS, wait_ms=120_000), shell("echo three >> ran")
    rig.model.on("long job", *steps, say("All three are done."))
    asked = await (chat or rig.slack).mention("long job", **where)
    await until((rig.project / "waiting").exists, timeout=90)
    return asked


def go_on(rig):
    (rig.project / "go").touch()


async def check_long_turn(rig, asked):
    """Check that the turn ran once, was answered once, and has each of its steps once, with how it ended."""
    await asked.reply("All three are done.", timeout=90)
    await rig.settled()
    assert len([text for text in asked.texts if "All three" in text or "uncertain" in text]) == 1
    assert (rig.project / "ran").read_text() == "one\nthree\n"
    assert len(rig.model.turns("long job")) == 1
    steps = rig.query("SELECT number, text, failed FROM step ORDER BY number")
    assert steps == [(1, "$ echo one >> ran", 0), (2, f"$ {_WAITS}", 0), (3, "$ echo three >> ran", 0)]
