"""The agents' programs, and the sessions that are bound."""

import asyncio
import contextlib
import os
from collections.abc import Mapping, Sequence

from relay.bridge.sessions.discovery import missing_runtimes
from relay.bridge.workspace.roots import check_exists
from relay.common.redact import hide_session
from relay.doctor.check import Check, check, each_of
from relay.hub.bindings.status import BindingStatus
from relay.protocol.http import OwnBinding
from relay.protocol.messages import LOCAL_BRIDGE
from runtimes.base import AgentLost, Blocked, Diagnoses, Runtime


def places(runtimes: Mapping[str, Runtime]) -> dict[str, str]:
    """Where this process's environment finds each installed agent, and its settings."""
    found = {}
    for name, runtime in runtimes.items():
        with contextlib.suppress(Blocked):
            if isinstance(runtime, Diagnoses):
                found[name] = os.path.realpath(runtime.locate())
                found |= {variable: os.environ[variable] for variable in runtime.variables if os.environ.get(variable)}
    return found


async def of_hub(runtimes: Mapping[str, Runtime], attached: Sequence[BindingStatus], has_bridges: bool) -> list[Check]:
    """A team's hub needs no agent of its own."""
    own = [each for each in attached if each.bridge == LOCAL_BRIDGE]
    found = [
        check(f"{each.channel} bridge", each.reason * (each.state == "Offline"), each.bridge)
        for each in attached
        if each.bridge != LOCAL_BRIDGE
    ]
    return found if has_bridges and not own else found + await checks(runtimes, own)


async def checks(runtimes: Mapping[str, Runtime], attached: Sequence[BindingStatus | OwnBinding]) -> list[Check]:
    missing, needed = missing_runtimes(runtimes), {each.runtime for each in attached}
    if len(missing) == len(runtimes) and not needed:
        return [check("agents", f"No agent is installed. {next(iter(missing.values()), '')}")]
    agents = [_of_agent(name, each) for name, each in runtimes.items() if name in needed or name not in missing]
    found = [each for some in await asyncio.gather(*agents) for each in some]
    return found + [await _of_session(runtimes, each) for each in attached]


async def _of_agent(name: str, runtime: Runtime) -> list[Check]:
    try:
        runtime.check_installed()
        if not isinstance(runtime, Diagnoses):
            return [check(f"{name} program", "")]
        return [check(f"{name} program", "", runtime.locate()), *each_of(name, await runtime.diagnose())]
    except (Blocked, AgentLost) as error:
        return [check(f"{name} program", error)]


async def _of_session(runtimes: Mapping[str, Runtime], binding: BindingStatus | OwnBinding) -> Check:
    name = f"{binding.channel} session"
    if binding.runtime not in runtimes:
        return check(name, f"There is no runtime `{binding.runtime}` any more. Put its table back, or detach.")
    try:
        check_exists(binding.directory, binding.directory)
        if binding.session:
            hide_session(binding.session)
            await runtimes[binding.runtime].validate(binding.session)
    except (Blocked, AgentLost) as error:
        return check(name, error)
    return check(name, "", f"{binding.runtime} in {binding.directory}")
