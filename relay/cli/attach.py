"""`relay attach`."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, app, describe_person, load, open_store
from relay.errors import RelayError, UsageError
from relay.text import count, excerpt

if TYPE_CHECKING:
    from relay.attaching import FoundChannel
    from relay.installation import Installation


@dataclass
class _Bound:
    replayed: list[str]
    people: dict[str, str]
    shared_with: list[str]


@app.command()
def attach(
    channel: Annotated[
        str,
        typer.Argument(
            help="room:NAME, slack:C0123, 'discord:#name', a channel's link, or a person's id for direct messages."
        ),
    ],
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
        Literal["mention", "dedicated"], typer.Option(help="With dedicated, top-level messages need no mention.")
    ] = "mention",
    replay_existing: Annotated[
        bool, typer.Option("--replay-existing", help="Also run what was written in the channel before now.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Replay without asking.")] = False,
    config: ConfigOption = None,
) -> None:
    """Bind a channel to an existing session."""
    import asyncio

    from relay import addresses, attaching
    from relay.hub import access, bindings, replay
    from relay.store.database import Transaction
    from relay.store.tables import Mode

    session = session.strip() if session else None
    if bool(session) == last:
        raise UsageError("Give either --session ID or --last. `relay sessions` lists the ids.")
    installation = load()
    runtimes, policy = installation.runtimes(runtime), installation.policy
    if name:
        bindings.check_name(name)
    person = addresses.parse_owner(owner, installation.parse_channel(channel)[0])
    kind, info = asyncio.run(attaching.choose(runtimes, session))
    label = name or kind
    found = asyncio.run(_find(installation, channel, with_history=replay_existing))

    def bind(tx: Transaction, *, trial: bool) -> _Bound:
        binding = bindings.attach(tx, access.LOCAL_OPERATOR, found.channel, kind, info, label, person, Mode(mode))
        queued = replay.replay(tx, policy, binding, found.earlier, found.prefix)
        bound = _Bound(
            [f"{each.author}: {excerpt(each.text)}" for each in queued],
            access.who_can_reach(tx, policy, binding),
            bindings.sharing_session(tx, binding),
        )
        if trial:
            tx.rollback()
        return bound

    if replay_existing:
        with open_store(installation) as store:
            _confirm_replay(store.run_now(bind, trial=True).replayed, asking=not yes)
    with open_store(installation, create=True) as store:
        bound = store.run_now(bind, trial=False)
    place = found.channel
    output.say(f"Attached {label} to {f'{place.name} ({place.id})' if place.name else place.id}.")
    output.say(f"  Session:    {info.reference} ({kind})")
    output.say(f"  Directory:  {info.directory}")
    output.say(f"  It may:     {info.permissions}")
    for each, role in bound.people.items():
        output.say(f"  {role.capitalize() + ':':11} {describe_person(installation, each)}")
    lines = [
        "Nobody else can prompt it." + ("" if place.direct else " Everyone in the channel can read its answers."),
        bound.shared_with
        and f"This session is also attached to {', '.join(bound.shared_with)}: they share its history.",
        place.warning,
        info.warning,
        "Mention the bot to prompt it."
        if mode == "mention" and not place.direct
        else "Messages there need no mention.",
        not installation.state.ring() and "The relay is not running: start `relay serve`.",
    ]
    output.say("\n".join(line for line in lines if isinstance(line, str) and line))


async def _find(installation: "Installation", written: str, *, with_history: bool) -> "FoundChannel":
    from relay.attaching import find_channel

    name, rest, known = installation.parse_channel(written)
    if known and not with_history and name not in installation.platforms_on:
        return await find_channel(None, written, rest, known)
    async with installation.platform(name) as platform:
        return await find_channel(platform, written, rest, known, with_history=with_history)


def _confirm_replay(messages: list[str], *, asking: bool) -> None:
    output.say(f"{count(len(messages), 'earlier message')} would run" + (":" if messages else "."))
    for message in messages:
        output.say(f"  {message}")
    if messages and asking:
        print("Run them? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise RelayError("Nothing was attached. Answer y, or add --yes.")
