"""Works out which of a channel's agents a prompt is for: by name, by its thread, or by default."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import select

from relay.common.keyboards import GAP, plain
from relay.config import addresses
from relay.errors import UsageError
from relay.hub.bindings import bindings, written_names
from relay.hub.bindings.written_names import WrittenName
from relay.hub.core import access, directories, notices
from relay.hub.core.access import Policy
from relay.store.database import Transaction
from relay.store.queries import bindings as binding_queries
from relay.store.queries import threads as thread_queries
from relay.store.tables import Binding, Mode, Role

_GAPS = re.compile(f"{GAP}*")
_AFTER_A_NAME = re.compile(f"[,:\uff0c\uff1a\u3001\u060c]?{GAP}*")  # Other scripts have their own commas and colons.
_CODE_OR_QUOTE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|^>[^\n]*", re.DOTALL | re.MULTILINE)
_NOBODY_IS_THERE = "No agent here works in its directory. Its owner can attach one with `relay attach`."
_EVERYONE = ("here", "channel", "everyone")
_REPEATED_CHARS = 200


@dataclass(frozen=True, slots=True)
class Asker:
    """The author of a prompt."""

    policy: Policy
    person: str
    how_to_resend: str  # This begins a sentence that ends with what to send, such as "Reply here with".

    def usable(self, tx: Transaction, agents: Sequence[Binding]) -> list[Binding]:
        """Return the agents that this person may prompt."""
        return [each for each in agents if access.role_of(tx, self.policy, each, self.person)]


def _names_at(text: str, position: int) -> list[WrittenName]:
    """Return the names that could stand here. The mention of a person, such as @slack:U0123, is not one."""
    return [] if addresses.mention_at(text, position) else written_names.at(text, position)


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position


def opening_name(text: str) -> str:
    """Return the `@name` that the text begins with, whether or not any agent has it."""
    return written_names.likeliest(_names_at(text, 0))


def _called(agents: Sequence[Binding], names: Sequence[str]) -> list[Binding]:
    lowered = {name.lower() for name in names}
    if "all" in lowered and len(agents) > 1:
        return list(agents)
    return [each for each in agents if plain(each.name).lower() in lowered]


def _longest_known(agents: Sequence[Binding], names: Sequence[WrittenName]) -> WrittenName | None:
    return next((each for each in reversed(names) if _called(agents, [each.name])), None)


def own_words(text: str) -> str:
    """Return the text without its code and its quotations."""
    return _CODE_OR_QUOTE.sub(" ", text)


def named_in(agents: Sequence[Binding], text: str) -> list[Binding]:
    """Return the agents that the text names anywhere outside code and quotations."""
    if "@" not in text and "\N{FULLWIDTH COMMERCIAL AT}" not in text:
        return []
    words = addresses.replace_mentions(own_words(text), lambda mention: " ")
    known = [_longest_known(agents, names) for names in written_names.anywhere(words)]
    return _called(agents, [each.name for each in known if each])


def split_opening(agents: Sequence[Binding], text: str) -> tuple[list[Binding], str]:
    """Return the agents whose names the text begins with, and the rest of the text."""
    names, position = [], _skip(_GAPS, text, 0)
    while found := _longest_known(agents, _names_at(text, position)):
        names.append(found.name)
        position = _skip(_AFTER_A_NAME, text, found.end)
    return _called(agents, names), text[position:] if names else text


def unknown(agents: Sequence[Binding], name: str) -> UsageError:
    """Return the error for a name that no agent here has."""
    return UsageError(f"No agent here is named {notices.short_code(name, 40)}. There is {listed(agents, 'and')}.")


def listed(agents: Sequence[Binding], conjunction: str, before: str = "", after: str = "") -> str:
    """List the agents' names in a sentence. Each stands between `before` and `after`, as it would be typed."""
    *others, last = [notices.hint(f"{before}@{each.name} {after}".rstrip()) for each in agents]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def can_be_repeated(text: str) -> bool:
    """Return whether the text still works when it is copied from a hint. A mention would be only a name there."""
    is_one_short_line = len(text) <= _REPEATED_CHARS and len(text.splitlines()) <= 1
    return is_one_short_line and "`" not in text and not any(addresses.mentions_in(text))


def _how_to_choose(asker: Asker, agents: Sequence[Binding], text: str) -> str:
    if can_be_repeated(text):
        return f"{asker.how_to_resend} {listed(agents, 'or', after=text)}."
    return f"{asker.how_to_resend} your whole message, and put {listed(agents, 'or')} before it."


def successor_or_self(agents: Sequence[Binding], binding: Binding) -> Binding:
    """Return the agent that was attached in a detached one's place, and so carries on its threads."""
    return next((each for each in agents if each.id == binding.successor_id), binding)


def takes_top_level(agents: Sequence[Binding]) -> Binding | None:
    """Return the agent that gets a message which is in no thread and mentions nobody."""
    dedicated = [each for each in agents if each.mode is Mode.DEDICATED]
    if len(dedicated) == 1:
        return dedicated[0]
    return next((each for each in dedicated if each.is_default), None)


def of_prompt(
    tx: Transaction, asker: Asker, agents: Sequence[Binding], text: str, thread: str | None, *, mentioned: bool
) -> list[Binding]:
    """Return the agents that a prompt is for. If that is unclear, raise a `UsageError` that says how to choose."""
    _check_opening_name(tx, agents, text)
    chosen = named_in(agents, text) or _of_thread(tx, agents, thread)
    chosen = chosen or [_by_default(tx, asker, agents, text, mentioned=mentioned)]
    return _within_its_directory(tx, asker, agents, thread, text, chosen) if thread else chosen


def _check_opening_name(tx: Transaction, agents: Sequence[Binding], text: str) -> None:
    """Raise if the text begins with an unknown name. With only one agent, that needs to be a former agent's name."""
    name = opening_name(text)
    if not name or split_opening(agents, text)[0] or name.lower() in _EVERYONE:
        return
    every_binding = select(Binding).where(Binding.channel == agents[0].channel)
    if len(agents) > 1 or bindings.by_name(tx.exec(every_binding), name):
        raise unknown(agents, name)


def _addressed(tx: Transaction, channel: str, thread: str, *, at_first: bool) -> Sequence[Binding]:
    """Return the agents that a person's first or last message in the thread went to."""
    binding_ids = thread_queries.bindings_addressed(tx, channel, thread, first=at_first)
    if not binding_ids:
        binding_ids = binding_queries.ids_known_to_thread(tx, channel, thread)
    return [tx.get_one(Binding, binding_id) for binding_id in binding_ids]


def _of_thread(tx: Transaction, agents: Sequence[Binding], thread: str | None) -> list[Binding]:
    """Return the agents that the thread last spoke to. Raise if they have all been detached."""
    earlier = _addressed(tx, agents[0].channel, thread, at_first=False) if thread else ()
    last = [successor_or_self(agents, each) for each in earlier]
    last_ids = {each.id for each in last}
    attached = [each for each in agents if each.id in last_ids]
    if attached or not last:
        return attached
    gone = last[0]
    if bindings.by_name(agents, gone.name):  # An agent of the same name works in another directory.
        raise UsageError(f"Not run: {directories.belongs_elsewhere(gone.directory, gone.name)}")
    beside = [each for each in agents if bindings.works_in(each, gone.session.bridge, gone.directory)]
    way_on = f"Begin with {listed(beside, 'or')} to go on." if beside else _NOBODY_IS_THERE
    raise UsageError(f"Not run: {gone.name} has been detached. {way_on}")


def _by_default(tx: Transaction, asker: Asker, agents: Sequence[Binding], text: str, *, mentioned: bool) -> Binding:
    if len(agents) == 1:
        return agents[0]
    default = next((each for each in agents if each.is_default), None) if mentioned else None
    if chosen := default or takes_top_level(agents):
        return chosen
    usable = asker.usable(tx, agents) or agents
    if len(usable) == 1 and (mentioned or usable[0].mode is Mode.DEDICATED):
        return usable[0]
    refusal = f"Not run: which agent? {_how_to_choose(asker, usable, text)}"
    if own := [each for each in usable if access.role_of(tx, asker.policy, each, asker.person) is Role.OWNER]:
        refusal += f" To have one take every message that names no agent, write {listed(own, 'or', '/default ', 'on')}."
    raise UsageError(refusal)


def _within_its_directory(
    tx: Transaction, asker: Asker, agents: Sequence[Binding], thread: str, text: str, chosen: list[Binding]
) -> list[Binding]:
    """Keep the chosen agents that work in the thread's directory, or whose names the message begins with."""
    first = _addressed(tx, agents[0].channel, thread, at_first=True)
    if not all(each.directory for each in first):
        return chosen
    projects = {(each.session.bridge, each.directory) for each in agents if each.directory}
    if not first and (len(projects) < 2 or named_in(agents, text)):
        return chosen
    of_thread = {(each.session.bridge, each.directory) for each in first}
    at_home = [each for each in agents if not each.directory or (each.session.bridge, each.directory) in of_thread]
    called, _ = split_opening(agents, text)
    allowed_ids = {each.id for each in (*at_home, *called)}
    if kept := [each for each in chosen if each.id in allowed_ids]:
        return kept
    usable = asker.usable(tx, agents) or agents
    if not first and len(usable) == 1:
        return chosen
    why = f"this thread belongs to {directories.shown(first[0].directory)}" if first else "several projects are here"
    raise UsageError(f"Not run: {why}. Which agent do you mean? {_how_to_choose(asker, usable, text)}")
