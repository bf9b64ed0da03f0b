"""Whether Claude Code is logged in, and by the login that its user would expect."""

import contextlib
import json
import os

from runtimes.base import Blocked
from runtimes.claude.history import ADVICE, config_folder
from runtimes.program import Program

_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")


def _has_subscription() -> bool:
    with contextlib.suppress(OSError, ValueError):
        return "claudeAiOauth" in json.loads((config_folder() / ".credentials.json").read_text())
    return False


async def diagnose(program: Program) -> dict[str, str]:
    logged_in = False
    with contextlib.suppress(Blocked, ValueError):  # without a login it exits 1
        logged_in = json.loads(await program.output("auth", "status", "--json")).get("loggedIn")
    overriding = [name for name in _KEYS if os.environ.get(name) and _has_subscription()]
    billed = f"{' and '.join(overriding)} would be billed in place of your subscription. Unset it where the relay runs."
    return {
        "login": "" if logged_in else f"Claude Code is not logged in. {ADVICE.to_log_in}",
        "inherited key": billed * bool(overriding),
    }
