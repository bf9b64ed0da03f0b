"""The text of the user unit."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from relay.errors import RelayError
from relay.systemd.notify import BAD_SET_UP, RESTART

NAME, BRIDGE = "agent-relay.service", "agent-relay-bridge.service"
_STEPS_SINCE = 254
_TEXT = """\
[Unit]
Description={description}
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={relay} {command}
# A reload restarts it, but only once the config has passed.
ExecReload={relay} service check
ExecReload=kill -HUP $MAINPID
{settings}
Restart=on-failure
{back_off}
# {bad_set_up}: the config or the tokens are wrong. {restart}: after a reload.
RestartPreventExitStatus={bad_set_up}
SuccessExitStatus={restart}
RestartForceExitStatus={restart}
WatchdogSec=90
TimeoutStartSec=10min
# Only the relay gets SIGTERM, and it lets running turns finish.
KillMode=mixed
TimeoutStopSec={stop_seconds}
OOMPolicy=continue
# A core dump would hold the tokens. Stricter settings would bind the agents too: see docs/how-to/run-as-a-service.md.
LimitCORE=0

[Install]
WantedBy=default.target
"""


def _escaped(text: str) -> str:
    if re.search(r"[\x00-\x1f\ud800-\udfff]", text):
        raise RelayError(f"{text!r} cannot stand in a systemd unit. Use a path with no control characters.")
    return text.replace("%", "%%")


def _quoted(text: str) -> str:
    return json.dumps(_escaped(text), ensure_ascii=False)


def _filled(name: str, relay: str, settings: Sequence[str], version: int, shutdown_grace: float) -> str:
    growing = ["RestartSec=1", "RestartSteps=6", "RestartMaxDelaySec=30"]
    return _TEXT.format(
        description="Agent Relay" + " bridge" * (name == BRIDGE),
        command="bridge" if name == BRIDGE else "serve",
        relay=relay,
        settings="\n".join(settings),
        back_off="\n".join(growing if version >= _STEPS_SINCE else ["RestartSec=10"]),
        bad_set_up=BAD_SET_UP,
        restart=RESTART,
        stop_seconds=round(shutdown_grace) + 30,
    )


def generic(name: str = NAME) -> str:
    """As it is checked in."""
    return _filled(name, "env relay", ["Environment=PATH=%h/.local/bin:/usr/local/bin:/usr/bin:/bin"], 0, 30)


def for_this_shell(
    command: Sequence[str],
    environment: Mapping[str, str],
    sealed: Sequence[Path],
    version: int,
    shutdown_grace: float,
    name: str = NAME,
) -> str:
    settings = [f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()]
    settings += [f"LoadCredentialEncrypted={file.stem}:{_escaped(str(file))}" for file in sealed]
    program, *arguments = map(_quoted, command)
    return _filled(
        name, " ".join([program, *(each.replace("$", "$$") for each in arguments)]), settings, version, shutdown_grace
    )


def environment_in(text: str) -> dict[str, str]:
    found = {}
    for written in re.findall(r"^Environment=(.*)", text, re.MULTILINE):
        for setting in shlex.split(written):
            name, _, value = re.sub("%([%h])", lambda it: "%" if it[1] == "%" else str(Path.home()), setting).partition(
                "="
            )
            found[name] = value
    return found
