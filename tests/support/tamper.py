"""Runs the real agent, and spoils chosen lines on the way: `tamper.py RULES PROGRAM ARGS...`.

RULES is a JSON file, read anew for each line. Each rule names a text that a line must hold.

    drop_in, drop_out   the line to or from the agent is lost
    replace_out         [text, line]: the agent's line is replaced; THREAD stands for its thread, HUGE for 40 MB
    before_out          [text, line]: an extra line comes before the agent's
    rewrite_out         [old, new]
    exit_in             the agent is killed instead of being given the line
    outlive             the agent keeps working when its client dies

Every line to the agent is appended to RULES.log.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

rules_file = Path(sys.argv[1])
agent = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def rule(name, line):
    value = json.loads(rules_file.read_text()).get(name)
    return value if value and (value[0] if isinstance(value, list) else value) in line else None


def pass_input():
    for line in sys.stdin:
        with rules_file.with_suffix(".log").open("a") as log:
            log.write(line)
        if rule("exit_in", line):
            agent.kill()
        elif not rule("drop_in", line):
            agent.stdin.write(line.encode())
            agent.stdin.flush()
    if not json.loads(rules_file.read_text()).get("outlive"):
        agent.stdin.close()


def spoiled(line):
    def expand(template):
        thread = re.search(r'"threadId":"([^"]*)"', line)
        return template.replace("THREAD", thread[1] if thread else "").replace("HUGE", "x" * 40_000_000) + "\n"

    if rule("drop_out", line):
        return ""
    if found := rule("replace_out", line):
        return expand(found[1])
    if found := rule("before_out", line):
        return expand(found[1]) + line
    return line.replace(*found) if (found := rule("rewrite_out", line)) else line


threading.Thread(target=pass_input, daemon=True).start()
for output in agent.stdout:
    with contextlib.suppress(BrokenPipeError):
        data = spoiled(output.decode()).encode()
        while data:
            data = data[os.write(1, data) :]
os._exit(agent.wait() & 0xFF)
