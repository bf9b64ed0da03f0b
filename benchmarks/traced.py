"""Runs `relay`, and records the time at each step of a message's way: `traced.py OUTPUT_FILE ARGUMENTS...`."""

import functools
import os
import pkgutil
import sys
import time

# For each function, the steps that end when it is called and when it returns.
STEPS = {
    "relay.hub.inbound.inbox:HubInbox.message": ("Slack's library", None),
    "relay.bridge.worker:run_attempt": ("Store and claim", None),
    "runtimes.codex.server:AppServer.start": ("Lock the session", "Start Codex"),
    "runtimes.codex.runtime:CodexRuntime.open": (None, "Check and resume"),
    "relay.bridge.execution.attempt:Attempt.start": ("Guard, checks and checkpoint", None),
    "runtimes.codex.run:Run.follow": ("Record the start", "Codex's turn"),
    "relay.bridge.execution.attempt:Attempt.report": ("Wind up, with a checkpoint", None),
    "relay.hub.delivery.sending:send": ("Record the result, take the post", None),
}


def trace(file, name, called, returned):
    path, _, attribute = name.rpartition("." if "." in name.partition(":")[2] else ":")
    owner = pkgutil.resolve_name(path)
    function = getattr(owner, attribute)

    def note(step):
        if step:
            os.write(file, f"{time.perf_counter()} {step}\n".encode())

    @functools.wraps(function)
    async def traced(*arguments, **options):
        note(called)
        result = await function(*arguments, **options)
        note(returned)
        return result

    setattr(owner, attribute, traced)


if __name__ == "__main__":
    file = os.open(sys.argv.pop(1), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for name, steps in STEPS.items():
        trace(file, name, *steps)
    pkgutil.resolve_name("relay.cli:main")()
