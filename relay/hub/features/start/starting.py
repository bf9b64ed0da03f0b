"""`/start`: an admin starts an agent from chat, and it is bound once its bridge has made the session."""

import shlex
from dataclasses import asdict, dataclass

from sqlmodel import select

from platforms.base import ChannelInfo, Place
from relay.errors import RelayError, UsageError
from relay.hub import outbox
from relay.hub.bindings import agent_names, bindings, lifecycle
from relay.hub.core import audit, notices, threads
from relay.hub.core.access import LOCAL_OPERATOR, NotAllowed, Policy
from relay.protocol.messages import LOCAL_BRIDGE, Access, ErrandResult, SessionSpec
from relay.store.database import Topic, Transaction
from relay.store.tables import Bridge, Channel, Inquiry, Token
from runtimes.base import SessionInfo

USAGE = "start RUNTIME DIRECTORY [--worktree] [--read-only] [--name NAME] [--bridge NAME]"
_MOST_UNDER_WAY, _MOST_CHARS = 10, 5_000


@dataclass(frozen=True, slots=True)
class Wanted:
    channel: str
    thread: str | None
    author: str
    name: str
    directory: str
    read_only: bool
    worktree: str


def spec_of(inquiry: Inquiry) -> SessionSpec | None:
    if not (wanted := inquiry.start and Wanted(**inquiry.start)):
        return None
    access: Access = "read-only" if wanted.read_only else "workspace"
    return SessionSpec(inquiry.runtime, wanted.directory, None, access=access, worktree=wanted.worktree)


def under_way(tx: Transaction, channel: str) -> list[Wanted]:
    every = (Wanted(**each.start) for each in tx.exec(select(Inquiry)) if each.start)
    return [each for each in every if each.channel == channel]


def _parse(args: str) -> tuple[list[str], dict[str, str]]:
    """Phones turn quotes and double dashes into their printed forms."""
    wrong = UsageError(f"Nothing was started. Write `/{USAGE}`. Full access cannot be chosen from chat.")
    try:
        words = iter(
            shlex.split(args[:_MOST_CHARS].translate(str.maketrans({"“": '"', "”": '"', "`": '"', "—": "--"})))
        )
    except ValueError:
        raise wrong from None
    plain, options = [], {}
    for word in words:
        flag, equals, value = word.partition("=")
        if flag.lower() in ("--name", "--bridge"):
            options[flag.lower()] = value if equals else next(words, "")
        elif word.lower() in ("--worktree", "--read-only"):
            options[word.lower()] = "on"
        else:
            plain.append(word)
    if len(plain) != 2 or not all([*plain, *options.values()]) or plain[1].startswith("--"):
        raise wrong
    return plain, options


def _bridge(tx: Transaction, written: str, channel: str, author: str) -> str:
    if written == LOCAL_BRIDGE:
        return written
    token, bridge = tx.get(Token, written.lower()), tx.get(Bridge, written.lower())
    if not (token and bridge and channel in token.channels and token.person in (author, LOCAL_OPERATOR)):
        raise RelayError("Nothing was started: you have no bridge of that name to which this channel is open.")
    if bridge.offline_since is not None:
        raise RelayError("Nothing was started: that bridge is offline.")
    return token.name


def ask(tx: Transaction, policy: Policy, place: Place, author: str, args: str) -> str:
    if author not in policy.admins:
        raise NotAllowed("Only an admin may start an agent. `admins` in the relay's config names them.")
    (runtime, directory), options = _parse(args)
    agent_names.check_valid(runtime := runtime.lower())
    agent_names.check_valid(name := options.get("--name", runtime).removeprefix("@"))
    starting = under_way(tx, place.channel)
    if any(each.name.lower() == name.lower() for each in starting) or bindings.by_name(
        bindings.attached_in(tx, place.channel), name
    ):
        raise RelayError(f"Nothing was started: there is an agent named {name} here. Add `--name` and another name.")
    if len(starting) >= _MOST_UNDER_WAY:
        raise RelayError("Nothing was started: too many are starting already. Try again in a moment.")
    bridge = _bridge(tx, options.get("--bridge", LOCAL_BRIDGE), place.channel, author)
    worktree = threads.worktree_name(name) if "--worktree" in options else ""
    wanted = Wanted(place.channel, place.thread, author, name, directory, "--read-only" in options, worktree)
    tx.add(Inquiry(bridge=bridge, runtime=runtime, start=asdict(wanted), created_at=tx.now))
    audit.record(tx, author, "control start", place.channel)
    tx.wake(Topic.QUEUE)
    return "Starting. The outcome will be posted here."


def finish(tx: Transaction, inquiry: Inquiry, result: ErrandResult) -> None:
    wanted = Wanted(**inquiry.start or {})
    tx.delete(inquiry)
    place, known = Place(wanted.channel, wanted.thread), tx.get(Channel, wanted.channel)
    try:
        if result.outcome != "done" or not result.found:
            raise RelayError(result.text)
        info = SessionInfo(result.found[0].reference, result.found[0].directory, result.found[0].permissions)
        channel = ChannelInfo(wanted.channel, known.name if known else "")
        lifecycle.attach(
            tx,
            wanted.author,
            channel,
            runtime=inquiry.runtime,
            info=info,
            name=wanted.name,
            owner=wanted.author,
            bridge=inquiry.bridge,
        )
    except RelayError as error:
        outbox.say(tx, place, notices.NOBODYS_LABEL, f"Nothing was started. {error}")
        return
    said = f"{notices.person(wanted.author)} has started and owns `@{wanted.name}`. It may: {info.permissions}."
    outbox.say(tx, place, wanted.name, notices.paragraphs(said, result.text))
