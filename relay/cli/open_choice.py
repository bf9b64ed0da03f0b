"""Work out which session `relay open` means, from its argument and the directory that it is run in."""

import re
import shlex
from pathlib import Path

from relay.bridge.workspace import worktrees
from relay.cli.app import open_store
from relay.cli.clients import remote_hub
from relay.config import addresses
from relay.errors import RelayError, UsageError
from relay.hub.admin import opening
from relay.installation.installation import Installation
from relay.protocol.http import FindOpenable, Openable
from relay.protocol.messages import LOCAL_BRIDGE


def choose(installation: Installation, written: str | None) -> Openable:
    """Return the session that the person means, or raise an error that lists the choices."""
    wanted = (written or "").strip().lower()
    number = re.fullmatch(r"#?([0-9]{1,15})", wanted)
    every_worktree = worktrees.every()
    named = next((each for each in every_worktree if wanted in _names_of_worktree(each)), None)
    worktree = named or next((each for each in every_worktree if Path.cwd().is_relative_to(each.path)), None)
    query = FindOpenable(command=int(number[1]) if number else 0, worktree=Path(worktree.path).name if worktree else "")
    found = _find(installation, query)

    agents = [each for each in found if each.kind in ("agent", "thread_only")]
    matches = [each for each in agents if not wanted or wanted in _names_of(each)]
    if number and not matches:
        return _of_command(found, query.command)
    if worktree:
        in_worktree = [each for each in agents if Path(each.directory).is_relative_to(worktree.path)]
        in_worktree = [each for each in found if each.kind == "of_worktree"] or in_worktree
        if named or not wanted:
            return _only_one(_of_worktree(in_worktree, worktree), agents)
        matches = [each for each in in_worktree if wanted in _names_of(each)] or matches
    if not (agents or matches):
        raise RelayError("No session of this machine's is attached. `relay sessions` lists them.")
    matches = [each for each in matches if Path.cwd().is_relative_to(each.directory)] or matches
    return _only_one([each for each in matches if each.kind != "thread_only"] or matches, agents)


def _find(installation: Installation, query: FindOpenable) -> list[Openable]:
    if installation.hub_addresses:
        return remote_hub.call(installation, "openable", query, list[Openable])
    with open_store(installation) as store:
        return store.run_now(opening.find, LOCAL_BRIDGE, query)


def _of_command(found: list[Openable], number: int) -> Openable:
    if chosen := next((each for each in found if each.kind == "of_command"), None):
        return chosen
    raise UsageError(
        f"No session on this machine has a message #{number}. The number is in the label of the agent's reply."
    )


def _of_worktree(sessions: list[Openable], worktree: worktrees.Worktree) -> list[Openable]:
    if sessions:
        return sessions
    raise RelayError(
        f"The relay knows no session for the worktree {worktree.branch}. `relay sessions` lists this machine's."
    )


def _only_one(matches: list[Openable], agents: list[Openable]) -> Openable:
    if len({(each.runtime, each.session) for each in matches}) == 1:
        return matches[0]
    lines = ["Several agents fit. Run one of:" if matches else "No agent has that name. Run one of:"]
    for agent in matches or agents:
        shares_channel = sum(each.channel == agent.channel for each in agents) > 1
        argument = f"{agent.channel}/{agent.name}" if shares_channel else agent.channel
        lines.append(f"  relay open {shlex.quote(argument)}   # {agent.name} in {agent.directory}")
    raise UsageError("\n".join(lines))


def _names_of(agent: Openable) -> list[str]:
    """Return every way in which a person may refer to this agent, in lower case."""
    platform = addresses.platform_of(agent.channel)
    short = agent.channel_name
    names = [
        agent.name,
        agent.channel,
        short,
        short.removeprefix("#"),
        f"{platform}:{short}",
        f"{agent.channel}/{agent.name}",
    ]
    return [name.lower() for name in names]


def _names_of_worktree(worktree: worktrees.Worktree) -> list[str]:
    return [worktree.branch.lower(), Path(worktree.path).name.lower()]
