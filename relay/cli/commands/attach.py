"""`relay attach`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from relay.cli import output, prompts
from relay.cli.app import ConfigOption, HubOption, app, describe_person, known_channel, load, open_store
from relay.common.text import count, excerpt
from relay.errors import RelayError, UsageError

if TYPE_CHECKING:
    from relay.installation.attach_lookup import FoundChannel
    from relay.installation.installation import Installation
    from relay.protocol.http import Attach, Attached, Traits
    from runtimes.base import Runtime, SessionInfo


@app.command()
def attach(
    channel: Annotated[
        str | None,
        typer.Argument(
            help="room:NAME, slack:C0123, 'discord:#name', a channel's link, or a person's id for direct messages."
        ),
    ] = None,
    here: Annotated[
        bool,
        typer.Option("--here", help="The session that this is run from, to the channel last used for its directory."),
    ] = False,
    recap: Annotated[
        bool | None,
        typer.Option(help="Post the session's last two turns.  [default: with --here, in a room or direct messages]"),
    ] = None,
    owner: Annotated[
        str | None, typer.Option(help="The id of the person who controls the agent, such as U0123. A room needs none.")
    ] = None,
    runtime: Annotated[
        str | None,
        typer.Option(help="The kind of agent, such as claude.  [default: codex if it has a match, else any]"),
    ] = None,
    session: Annotated[str | None, typer.Option(help="The session's id, or a unique beginning of it.")] = None,
    last: Annotated[bool, typer.Option("--last", help="The newest session in this directory.")] = False,
    name: Annotated[
        str | None,
        typer.Option(help="What people call it, as @NAME.  [default: the runtime, or a second project's directory]"),
    ] = None,
    mode: Annotated[
        Literal["mention", "dedicated"] | None,
        typer.Option(help="With dedicated, top-level messages need no mention.  [default: mention]"),
    ] = None,
    take_over_idle: Annotated[
        bool | None, typer.Option(help="End an idle Claude Code terminal when a message waits for it.")
    ] = None,
    terminal_options: Annotated[
        str | None, typer.Option(help="For pi, which hides them: the options that its terminal was started with.")
    ] = None,
    replay_existing: Annotated[
        bool, typer.Option("--replay-existing", help="Also run what was written in the channel before now.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Replay without asking.")] = False,
    bridge: Annotated[str | None, typer.Option(help="On the hub: the bridge whose machine has the session.")] = None,
    worker: Annotated[
        str | None, typer.Option(help="With --runtime external: the agent token that works its queue.")
    ] = None,
    api_token: Annotated[
        bool | None, typer.Option(help="Give the agent an API token of its own.  [default: off]")
    ] = None,
    role: Annotated[str, typer.Option(help="Its job, which it and the channel's other agents are told.")] = "",
    default: Annotated[bool, typer.Option("--default", help="Messages that name no agent go to this one.")] = False,
    hand_offs: Annotated[
        bool | None, typer.Option("--handoffs/--no-handoffs", help="Let other agents hand it work.")
    ] = None,
    guard: Annotated[
        bool | None, typer.Option(help="Take turns with other writers in its directory.  [default: on]")
    ] = None,
    per_thread: Annotated[
        Literal["new", "fork"] | None, typer.Option(help="Give each thread a session like this one, or a copy of it.")
    ] = None,
    worktree: Annotated[bool, typer.Option("--worktree", help="And a git worktree of its own.")] = False,
    parallel: Annotated[
        int | None, typer.Option(min=1, max=64, help="How many threads run at once.  [default: 4]")
    ] = None,
    hub: HubOption = None,
    config: ConfigOption = None,
) -> None:
    """Bind a channel to an existing session."""
    import asyncio

    from relay.cli.clients import bridge_calls
    from relay.cli.commands import attach_here as by_itself
    from relay.config import addresses
    from relay.hub.bindings import agent_names
    from relay.installation import attach_lookup
    from relay.protocol import http
    from relay.protocol.messages import LOCAL_BRIDGE
    from relay.store.tables import EXTERNAL

    session = session.strip() if session else None
    if (runtime == EXTERNAL and (last or here or worktree or api_token or bridge)) or (worker and runtime != EXTERNAL):
        raise UsageError(f"--runtime {EXTERNAL} goes with --worker, and takes no session, bridge, worktree or token.")
    if (session and last) or not (session or last or here or runtime == EXTERNAL):
        raise UsageError("Give either --session ID or --last, or use --here. `relay sessions` lists the ids.")
    if not (channel or here):
        raise UsageError("Name the channel, such as slack:C0123 or room:name, or use --here.")
    if (worktree or parallel) and not per_thread:
        raise UsageError("--worktree and --parallel go with --per-thread new or --per-thread fork.")
    traits = http.Traits(
        role, default, hand_offs, guard, per_thread, worktree, parallel or http.Traits().parallel, api_token
    )
    installation = load()
    is_remote, bridge = bool(installation.hub_addresses), None if bridge == LOCAL_BRIDGE else bridge
    if (bridge and (here or is_remote)) or (is_remote and replay_existing):
        raise UsageError("--bridge and --replay-existing are for the hub's machine, and --here for the session's.")
    if recap and (bridge or runtime == EXTERNAL):
        raise UsageError("--recap needs a session on this machine. In chat, `/recap` posts its last turns.")
    if terminal_options is not None and (bridge or runtime == EXTERNAL):
        raise UsageError("--terminal-options needs a session on this machine.")
    if name:
        agent_names.check_valid(name)
    if bridge:
        token = bridge_calls.token_of(installation, bridge)
        is_there = addresses.platform_of(token.person) == installation.parse_channel(channel or "")[0]
        bridge, owner = token.name, owner or (token.person if is_there else None)
    if channel and not (here or is_remote):
        addresses.parse_owner(owner, installation.parse_channel(channel)[0])  # before any agent is started
    if runtime == EXTERNAL:
        kind, (bridge, info) = runtime, _worker(installation, channel or "", worker)
    elif bridge:
        kind, info = bridge_calls.choose(installation, bridge, runtime, session)
    else:
        runtimes = installation.runtimes(runtime)
        if here:
            by_itself.check_unconfined(installation, runtimes)
        kind, info = asyncio.run(
            attach_lookup.choose(runtimes, session) if session or last else attach_lookup.choose_here(runtimes)
        )
        _check_per_thread(runtimes[kind], kind, info, traits)
        if terminal_options is not None:
            info = asyncio.run(attach_lookup.with_stated_options(installation.runtime(kind), info, terminal_options))
    wants_turns = here if recap is None else recap
    turns = tuple(by_itself.last_turns(installation.runtime(kind), info)) if wants_turns else ()
    wanted = http.Attach(
        kind, info, channel or "", owner or "", name or "", mode, take_over_idle, traits, here, turns, recap
    )
    if is_remote:
        attached = _through_the_hub(installation, wanted)
    else:
        wanted = by_itself.with_destination(installation, wanted) if here else wanted
        attached = _in_the_store(installation, bridge or LOCAL_BRIDGE, wanted, replay_existing, asking=not yes)
    _report(attached, kind, info)


def _worker(installation: "Installation", channel: str, name: str | None) -> tuple[str, "SessionInfo"]:
    import secrets

    from relay.hub.admin import tokens
    from runtimes.base import SessionInfo

    with open_store(installation) as store:
        token = store.run_now(tokens.worker_for, known_channel(installation, store, channel), name)
    advice = f"Its messages wait until a worker claims them with the token {token.name}."
    return token.name, SessionInfo(secrets.token_hex(4), "", "whatever its worker does", advice)


def _check_per_thread(runtime: "Runtime", kind: str, info: "SessionInfo", traits: "Traits") -> None:
    import asyncio
    from pathlib import Path

    from relay.bridge.workspace import worktrees
    from runtimes.base import AtTheDesk, ForksElsewhere

    if traits.per_thread == "fork" and not isinstance(runtime, ForksElsewhere if traits.worktree else AtTheDesk):
        raise RelayError(f"{kind} cannot make such a copy of a session. Use --per-thread new.")
    if traits.worktree:
        asyncio.run(worktrees.head_of(Path(info.directory)))


def _through_the_hub(installation: "Installation", wanted: "Attach") -> "Attached":
    from relay.cli.clients import remote_hub
    from relay.protocol.http import Attached

    installation.bridge_workspace().check(wanted.info.directory, "")
    wanted = replace(wanted, channel=wanted.channel or installation.config.settings.default_channel or "")
    return remote_hub.call(installation, "attach", wanted, Attached)


def _in_the_store(
    installation: "Installation", bridge: str, wanted: "Attach", replaying: bool, *, asking: bool
) -> "Attached":
    from relay.config import addresses
    from relay.hub.admin import attaching
    from relay.hub.core import access
    from relay.hub.inbound import replay
    from relay.store.database import Transaction

    policy, platform = installation.policy, installation.parse_channel(wanted.channel)[0]
    wanted = replace(wanted, owner=addresses.parse_owner(wanted.owner, platform))
    found = find_channel(installation, wanted.channel, with_history=replaying)

    def bind(tx: Transaction, *, trial: bool) -> tuple["Attached", list[str]]:
        joined = attaching.place(tx, access.LOCAL_OPERATOR, bridge, found.channel, wanted)
        queued = replay.replay(tx, policy, joined.binding, found.earlier, found.prefix)
        outcome = (
            attaching.describe(tx, policy, joined, found.channel),
            [f"{each.author}: {excerpt(each.text)}" for each in queued],
        )
        if trial:
            tx.rollback()
        return outcome

    if replaying:
        with open_store(installation) as store:
            _confirm_replay(store.run_now(bind, trial=True)[1], asking=asking)
    with open_store(installation, create=True) as store:
        store.platform_clocks[platform] = found.clock
        attached, _ = store.run_now(bind, trial=False)
        stopped = ["The relay is not running: start `relay serve`."] * (not installation.ring(store))
    people = {describe_person(installation, each): role for each, role in attached.people.items()}
    return replace(attached, people=people, remarks=(*attached.remarks, *stopped))


def _report(attached: "Attached", kind: str, info: "SessionInfo") -> None:
    where = f"{attached.channel_name} ({attached.channel})" if attached.channel_name else attached.channel
    output.say(f"Attached {attached.name} to {where}.")
    output.say(f"  Session:    {info.reference} ({kind})")
    output.say(f"  Directory:  {info.directory or 'not known yet'}")
    output.say(f"  It may:     {info.permissions}")
    for each, role in attached.people.items():
        output.say(f"  {role.capitalize() + ':':11} {each}")
    output.say("\n".join(filter(None, [info.warning, *attached.remarks])))


def find_channel(installation: "Installation", written: str, *, with_history: bool = False) -> "FoundChannel":
    import asyncio

    return asyncio.run(_find(installation, written, with_history=with_history))


async def _find(installation: "Installation", written: str, *, with_history: bool) -> "FoundChannel":
    from relay.installation import attach_lookup

    name, rest, known = installation.parse_channel(written)
    if known and not with_history and name not in installation.platforms_on:
        return await attach_lookup.find_channel(None, written, rest, known)
    async with installation.platform(name) as platform:
        return await attach_lookup.find_channel(platform, written, rest, known, with_history=with_history)


def _confirm_replay(messages: list[str], *, asking: bool) -> None:
    output.say(f"{count(len(messages), 'earlier message')} would run" + (":" if messages else "."))
    for message in messages:
        output.say(f"  {message}")
    if messages and asking and not prompts.agrees("Run them?"):
        raise RelayError("Nothing was attached. Answer y, or add --yes.")
