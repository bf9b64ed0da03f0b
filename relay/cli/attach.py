"""`relay attach`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, app, describe_person, load, open_store
from relay.errors import RelayError, UsageError
from relay.text import count, excerpt

if TYPE_CHECKING:
    from platforms.base import ChannelInfo
    from relay.attaching import FoundChannel
    from relay.installation import Installation
    from runtimes.base import SessionInfo


@dataclass
class _Bound:
    name: str
    replayed: list[str]
    people: dict[str, str]
    shared_with: list[str]
    standing_orders: str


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
    owner: Annotated[
        str | None, typer.Option(help="The id of the person who controls the agent, such as U0123. A room needs none.")
    ] = None,
    runtime: Annotated[
        str | None,
        typer.Option(help="The kind of agent, such as claude.  [default: codex if it has a match, else any]"),
    ] = None,
    session: Annotated[str | None, typer.Option(help="The session's id, or a unique beginning of it.")] = None,
    last: Annotated[bool, typer.Option("--last", help="The newest session in this directory.")] = False,
    name: Annotated[str | None, typer.Option(help="The label on its replies.  [default: the runtime]")] = None,
    mode: Annotated[
        Literal["mention", "dedicated"] | None,
        typer.Option(help="With dedicated, top-level messages need no mention.  [default: mention]"),
    ] = None,
    take_over_idle: Annotated[
        bool | None, typer.Option(help="End an idle Claude Code terminal when a message waits for it.")
    ] = None,
    replay_existing: Annotated[
        bool, typer.Option("--replay-existing", help="Also run what was written in the channel before now.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Replay without asking.")] = False,
    config: ConfigOption = None,
) -> None:
    """Bind a channel to an existing session."""
    import asyncio

    from platforms.base import Place
    from relay import addresses, attaching
    from relay.cli import here as by_itself
    from relay.hub import access, bindings, desk, leaving, notices, outbox, replay
    from relay.store.database import Transaction
    from relay.store.tables import Mode

    session = session.strip() if session else None
    if (session and last) or not (session or last or here):
        raise UsageError("Give either --session ID or --last, or use --here. `relay sessions` lists the ids.")
    if not (channel or here):
        raise UsageError("Name the channel, such as slack:C0123 or room:name, or use --here.")
    installation = load()
    runtimes, policy = installation.runtimes(runtime), installation.policy
    if name:
        bindings.check_name(name)
    if here:
        by_itself.check_unconfined(installation, runtimes)
    elif channel:
        addresses.parse_owner(owner, installation.parse_channel(channel)[0])  # before any agent is started
    kind, info = asyncio.run(
        attaching.choose(runtimes, session) if session or last else attaching.choose_here(runtimes)
    )
    if here:
        channel, owner, was_dedicated = by_itself.destination(installation, info.directory, channel, owner)
        mode = mode or ("dedicated" if was_dedicated else None)
    assert channel
    person, mode = addresses.parse_owner(owner, installation.parse_channel(channel)[0]), mode or "mention"
    turns = by_itself.last_turns(installation.runtime(kind), info.reference) if here else []
    label = name or kind
    found = find_channel(installation, channel, with_history=replay_existing)

    def bind(tx: Transaction, *, trial: bool) -> _Bound:
        binding = leaving.take_the_place_of(tx, found.channel, person, kind, info) if here else None
        binding = binding or bindings.attach(
            tx, access.LOCAL_OPERATOR, found.channel, kind, info, label, person, Mode(mode)
        )
        binding.name, binding.mode = name or binding.name, Mode(mode)
        binding.takes_over_idle = binding.takes_over_idle if take_over_idle is None else take_over_idle
        if here:
            text = f"A session in {notices.code(Path(info.directory).name)} has come from the desk. Its last turns:"
            outbox.say(tx, Place(binding.channel), binding.name, notices.paragraphs(text, desk.recap_of(turns, tx.now)))
        queued = replay.replay(tx, policy, binding, found.earlier, found.prefix)
        bound = _Bound(
            binding.name,
            [f"{each.author}: {excerpt(each.text)}" for each in queued],
            access.who_can_reach(tx, policy, binding),
            bindings.sharing_session(tx, binding),
            desk.standing_orders(binding),
        )
        if trial:
            tx.rollback()
        return bound

    if replay_existing:
        with open_store(installation) as store:
            _confirm_replay(store.run_now(bind, trial=True).replayed, asking=not yes)
    with open_store(installation, create=True) as store:
        bound = store.run_now(bind, trial=False)
    _report(installation, bound, found.channel, kind, info, needs_mention=mode == "mention")


def _report(
    installation: "Installation",
    bound: _Bound,
    place: "ChannelInfo",
    kind: str,
    info: "SessionInfo",
    *,
    needs_mention: bool,
) -> None:
    output.say(f"Attached {bound.name} to {f'{place.name} ({place.id})' if place.name else place.id}.")
    output.say(f"  Session:    {info.reference} ({kind})")
    output.say(f"  Directory:  {info.directory}")
    output.say(f"  It may:     {info.permissions}")
    for each, role in bound.people.items():
        output.say(f"  {role.capitalize() + ':':11} {describe_person(installation, each)}")
    lines = [
        "Nobody else can prompt it." + ("" if place.direct else " Everyone in the channel can read its answers."),
        bound.shared_with
        and f"This session is also attached to {', '.join(bound.shared_with)}: they share its history.",
        bound.standing_orders,
        place.warning,
        info.warning,
        "Mention the bot to prompt it." if needs_mention and not place.direct else "Messages there need no mention.",
        not installation.state.ring() and "The relay is not running: start `relay serve`.",
    ]
    output.say("\n".join(line for line in lines if isinstance(line, str) and line))


def find_channel(installation: "Installation", written: str, *, with_history: bool = False) -> "FoundChannel":
    import asyncio

    return asyncio.run(_find(installation, written, with_history=with_history))


async def _find(installation: "Installation", written: str, *, with_history: bool) -> "FoundChannel":
    from relay import attaching

    name, rest, known = installation.parse_channel(written)
    if known and not with_history and name not in installation.platforms_on:
        return await attaching.find_channel(None, written, rest, known)
    async with installation.platform(name) as platform:
        return await attaching.find_channel(platform, written, rest, known, with_history=with_history)


def _confirm_replay(messages: list[str], *, asking: bool) -> None:
    output.say(f"{count(len(messages), 'earlier message')} would run" + (":" if messages else "."))
    for message in messages:
        output.say(f"  {message}")
    if messages and asking:
        print("Run them? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise RelayError("Nothing was attached. Answer y, or add --yes.")
