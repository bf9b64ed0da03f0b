"""Which of a channel's agents a person means."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlmodel import select

from platforms.base import Message
from relay.config import addresses
from relay.errors import UsageError
from relay.hub.bindings import bindings
from relay.hub.core import directories, notices
from relay.store.database import Transaction
from relay.store.queries import bindings as binding_queries
from relay.store.queries import threads as thread_queries
from relay.store.tables import Binding, Mode

# A word of its own: not part of an address or a path.
_NAME = r"@(\w(?:[\w.-]{0,30}\w)?+)(?![\w@]|[./-]\w)"
_ANYWHERE, _OPENING = re.compile(rf"(?<![\w@/\\]){_NAME}"), re.compile(rf"{_NAME}[,:]?\s*")
_CODE_OR_QUOTE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|^>[^\n]*", re.DOTALL | re.MULTILINE)
_NOBODY_IS_THERE = "No agent here works in its directory. Its owner can attach one with `relay attach`."
_EVERYONE = ("here", "channel", "everyone")


def _name_at(text: str, position: int) -> re.Match[str] | None:
    """Match an agent's name. The mention of a person, such as @slack:U0123, is not one."""
    return None if addresses.mention_at(text, position) else _OPENING.match(text, position)


def opening_name(text: str) -> str:
    return found[1] if (found := _name_at(text, 0)) else ""


def _called(here: Sequence[Binding], names: Sequence[str]) -> list[Binding]:
    lowered = {name.lower() for name in names}
    return [each for each in here if each.name.lower() in lowered or ("all" in lowered and len(here) > 1)]


def named_in(here: Sequence[Binding], text: str) -> list[Binding]:
    if "@" not in text:
        return []
    own_words = addresses.replace_mentions(_CODE_OR_QUOTE.sub(" ", text), lambda mention: " ")
    return _called(here, _ANYWHERE.findall(own_words))


def split_opening(here: Sequence[Binding], text: str) -> tuple[list[Binding], str]:
    """The agents that it begins by calling, and the rest of it."""
    names, at = [], 0
    while (found := _name_at(text, at)) and _called(here, [found[1]]):
        names.append(found[1])
        at = found.end()
    return _called(here, names), text[at:]


def as_addressed(here: Sequence[Binding], message: Message) -> Message:
    """An agent's name does what the bot's mention does."""
    return replace(message, mentions_bot=True) if named_in(here, message.text) else message


def unknown(here: Sequence[Binding], name: str) -> UsageError:
    return UsageError(f"No agent here is named {notices.short_code(name, 40)}. There is {listed(here, 'and')}.")


def listed(here: Sequence[Binding], last: str, before: str = "", after: str = "") -> str:
    *others, final = [notices.code(f"{before}@{each.name} {after}".rstrip()) for each in here]
    return f"{', '.join(others)} {last} {final}" if others else final


def successor_or_self(here: Sequence[Binding], binding: Binding) -> Binding:
    """One that was attached in a detached one's place carries on its threads."""
    return next((each for each in here if each.id == binding.successor_id), binding)


def _addressed(tx: Transaction, channel: str, thread: str, *, at_first: bool) -> Sequence[Binding]:
    """Return the agents that a person's first or last message in the thread went to."""
    binding_ids = thread_queries.bindings_addressed(tx, channel, thread, first=at_first)
    if not binding_ids:
        binding_ids = binding_queries.ids_known_to_thread(tx, channel, thread)
    return [tx.get_one(Binding, binding_id) for binding_id in binding_ids]


def _within_its_directory(
    tx: Transaction, here: Sequence[Binding], thread: str, text: str, chosen: list[Binding]
) -> list[Binding]:
    """In a thread, an agent of another directory gets only a message that begins with its name."""
    first = _addressed(tx, here[0].channel, thread, at_first=True)
    places = {(each.session.bridge, each.directory) for each in here if each.directory}
    if not all(each.directory for each in first) or (not first and (len(places) < 2 or named_in(here, text))):
        return chosen
    own = {(each.session.bridge, each.directory) for each in first}
    at_home = [each for each in here if not each.directory or (each.session.bridge, each.directory) in own]
    allowed = [*at_home, *split_opening(here, text)[0]]
    if kept := [each for each in chosen if any(each is one for one in allowed)]:
        return kept
    why = f"this thread belongs to {directories.shown(first[0].directory)}" if first else "several projects are here"
    raise UsageError(f"Not run: {why}. Begin with {listed(here, 'or')} to say which agent you mean.")


def takes_top_level(here: Sequence[Binding]) -> Binding | None:
    """The one that a message with no mention goes to."""
    dedicated = [each for each in here if each.mode is Mode.DEDICATED]
    return next((each for each in dedicated if each.is_default), dedicated[0] if len(dedicated) == 1 else None)


def of_prompt(
    tx: Transaction, here: Sequence[Binding], text: str, thread: str | None, *, mentioned: bool
) -> list[Binding]:
    """Raises rather than give it to another agent than the one that was meant."""
    chosen = _meant_by(tx, here, text, thread, mentioned=mentioned)
    return _within_its_directory(tx, here, thread, text, chosen) if thread else chosen


def _meant_by(
    tx: Transaction, here: Sequence[Binding], text: str, thread: str | None, *, mentioned: bool
) -> list[Binding]:
    if (name := opening_name(text)) and not _called(here, [name]) and name.lower() not in _EVERYONE:
        earlier = select(Binding).where(Binding.channel == here[0].channel)
        if here[1:] or bindings.by_name(tx.exec(earlier), name):
            raise unknown(here, name)
    if named := named_in(here, text):
        return named
    earlier_agents = _addressed(tx, here[0].channel, thread, at_first=False) if thread else ()
    if last := [successor_or_self(here, each) for each in earlier_agents]:
        if attached := [each for each in here if any(each is one for one in last)]:
            return attached
        if bindings.by_name(here, last[0].name):  # which works somewhere else
            raise UsageError(f"Not run: {directories.belongs_elsewhere(last[0].directory, last[0].name)}")
        beside = [each for each in here if bindings.works_in(each, last[0].session.bridge, last[0].directory)]
        way_on = f"Begin with {listed(beside, 'or')} to go on." if beside else _NOBODY_IS_THERE
        raise UsageError(f"Not run: {last[0].name} has been detached. {way_on}")
    default = next((each for each in here if each.is_default), None) if mentioned else None
    if chosen := here[0] if not here[1:] else default or takes_top_level(here):
        return [chosen]
    raise UsageError(f"Not run: which agent? Begin with {listed(here, 'or')}, or with `@all`.")
