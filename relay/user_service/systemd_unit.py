"""Write the text of the user unit, and read the environment back from one."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from relay.errors import RelayError
from relay.user_service.notify import BAD_SET_UP, RESTART

NAME = "agent-relay.service"
BRIDGE = "agent-relay-bridge.service"
_RESTART_STEPS_SINCE = 254  # This is the first version of systemd that has RestartSteps.
_TEXT = """\
[Unit]
Description={description}
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={relay} {command}
# A reload reaches the relay only once the config has passed.
ExecReload={relay} service check
ExecReload=kill -HUP $MAINPID
{settings}
Restart=on-failure
{back_off}
# {bad_set_up}: the config or the tokens are wrong. {restart}: a reload has found a change that needs a restart.
RestartPreventExitStatus={bad_set_up}
SuccessExitStatus={restart}
RestartForceExitStatus={restart}
WatchdogSec=90
TimeoutStartSec=10min
# Only the relay gets SIGTERM. The agents run in scopes of their own, in agentrelay.slice, and their turns go on.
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


def _render(name: str, *, relay: str, settings: Sequence[str], systemd_version: int, shutdown_grace: float) -> str:
    if systemd_version >= _RESTART_STEPS_SINCE:
        back_off = "RestartSec=1\nRestartSteps=6\nRestartMaxDelaySec=30"
    else:
        back_off = "RestartSec=10"
    return _TEXT.format(
        description="Agent Relay bridge" if name == BRIDGE else "Agent Relay",
        command="bridge" if name == BRIDGE else "serve",
        relay=relay,
        settings="\n".join(settings),
        back_off=back_off,
        bad_set_up=BAD_SET_UP,
        restart=RESTART,
        stop_seconds=round(shutdown_grace) + 30,
    )


def generic(name: str = NAME) -> str:
    """Return the unit as it is in the repository, which depends on no shell and no version of systemd."""
    path = "Environment=PATH=%h/.local/bin:/usr/local/bin:/usr/bin:/bin"
    return _render(name, relay="env relay", settings=[path], systemd_version=0, shutdown_grace=30)


def for_this_shell(
    name: str,
    *,
    command: Sequence[str],
    environment: Mapping[str, str],
    credentials: Sequence[Path],
    systemd_version: int,
    shutdown_grace: float,
) -> str:
    """Return a unit that runs `command` with this environment and these encrypted credentials."""
    settings = ["Environment=" + _quoted(f"{variable}={value}") for variable, value in environment.items()]
    settings += [f"LoadCredentialEncrypted={file.stem}:{_escaped(str(file))}" for file in credentials]
    program, *arguments = map(_quoted, command)
    # systemd expands $ in the arguments, but not in the program's path.
    relay = " ".join([program, *(argument.replace("$", "$$") for argument in arguments)])
    return _render(name, relay=relay, settings=settings, systemd_version=systemd_version, shutdown_grace=shutdown_grace)


def environment_in(text: str) -> dict[str, str]:
    """Return the variables that a unit's `Environment=` lines set, with `%%` and `%h` expanded."""
    specifiers = {"%%": "%", "%h": str(Path.home())}
    environment = {}
    for line in re.findall(r"^Environment=(.*)", text, re.MULTILINE):
        for setting in shlex.split(line):
            expanded = re.sub("%[%h]", lambda match: specifiers[match[0]], setting)
            name, _, value = expanded.partition("=")
            environment[name] = value
    return environment
