"""The sessions on this machine. Listing resumes none."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from relay.common.text import without_header
from relay.errors import RelayError
from runtimes.base import AgentLost, Blocked, Runtime


@dataclass(frozen=True, slots=True)
class FoundSession:
    runtime: str
    id: str
    directory: str
    first_prompt: str
    updated_at: float


@dataclass(frozen=True, slots=True)
class Listing:
    sessions: list[FoundSession] = field(default_factory=list)  # newest first
    missing: dict[str, str] = field(default_factory=dict)  # runtime -> how to install it
    broken: dict[str, str] = field(default_factory=dict)  # runtime -> why it could not be asked

    def check_any_was_asked(self, runtimes: Mapping[str, Runtime]) -> None:
        if len(self.missing) + len(self.broken) == len(runtimes):
            raise RelayError("\n".join((self.broken or self.missing).values()))


def missing_runtimes(runtimes: Mapping[str, Runtime]) -> dict[str, str]:
    missing = {}
    for name, runtime in runtimes.items():
        try:
            runtime.check_installed()
        except Blocked as blocked:
            missing[name] = str(blocked)
    return missing


async def list_sessions(runtimes: Mapping[str, Runtime]) -> Listing:
    listing = Listing(missing=missing_runtimes(runtimes))

    async def add(name: str) -> None:
        try:
            for each in await runtimes[name].list_sessions():
                prompt = without_header(each.first_prompt)
                listing.sessions.append(FoundSession(name, each.reference, each.directory, prompt, each.updated_at))
        except (Blocked, AgentLost) as error:
            listing.broken[name] = str(error) if isinstance(error, Blocked) else f"{name} stopped: {error}"

    await asyncio.gather(*(add(name) for name in runtimes if name not in listing.missing))
    listing.sessions.sort(key=lambda session: session.updated_at, reverse=True)
    return listing
