"""Parses the ids of people and channels. No other module in the relay takes an id apart.

An id is a platform's name, a colon, and the service's own id, which only that platform's notation understands. The
service's id may itself contain colons and other signs, as in `matrix:@ann:example.org` and `telegram:-1001234`.
In a text, `@` before a person's id or `#` before a channel's id makes a mention.
"""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from platforms.base import Notation, PlatformAdapter
from relay.config import adapters
from relay.config.room_notation import NOTATION, ROOM, ROOM_USER
from relay.errors import UsageError

_PLATFORM = r"[a-z][a-z0-9_-]{0,31}"
_ID = re.compile(rf"{_PLATFORM}:\S+")
_MENTION_START = re.compile(rf"([@#])({_PLATFORM}):")
_ID_CHARACTERS = re.compile(r"[\w@!#$%+=/.:-]{1,255}")
_POSSIBLE_END = re.compile(r"[\w=-](?!\w)")  # A full stop or colon after an id belongs to the sentence.
_MOST_ENDS_TRIED = 16  # so that a hostile text cannot make the search slow


@dataclass(frozen=True, slots=True)
class Mention:
    """A person or channel that a text mentions, and where the mention stands in that text."""

    sign: str  # "@" or "#"
    id: str
    start: int
    end: int


def platform_adapters() -> dict[str, PlatformAdapter]:
    """Return the adapter of each installed chat service, by its name."""
    return {name: adapters.load(adapters.PLATFORMS, name) for name in adapters.installed(adapters.PLATFORMS)}


def notations() -> dict[str, Notation]:
    """Return the notation of each platform by its name, including the room's."""
    return {name: adapter.notation for name, adapter in platform_adapters().items()} | {ROOM: NOTATION}


def platform_of(person_or_channel: str) -> str:
    """Return the name of the platform that an id belongs to."""
    return person_or_channel.partition(":")[0]


def without_platform(person_or_channel: str) -> str:
    """Return the service's own part of an id."""
    return person_or_channel.partition(":")[2]


def prefix_of(platform: str) -> str:
    """Return what every id of this platform begins with."""
    return f"{platform}:"


def is_id(text: str) -> bool:
    """Return whether the text has the form of an id, unlike a bot's name or an actor such as "local operator"."""
    return bool(_ID.fullmatch(text))


def split_platform(written: str) -> tuple[str | None, str]:
    """Split what someone typed into a known platform and the rest. If it names none, the platform is None."""
    written = written.strip()
    if ":" in written and platform_of(written) in notations():
        return platform_of(written), without_platform(written)
    return None, written


def with_platform(written: str, platform: str) -> str:
    """Put the platform before a channel that was typed without one. A link is left as it is."""
    named, rest = split_platform(written)
    return written if named or "://" in rest else prefix_of(platform) + rest


def parse_person(written: str, platform: str | None = None) -> str:
    """Return the id of a person who was typed as an id or a mention. If `platform` is given, it may be left out."""
    typed = written.strip()
    named, rest = split_platform(typed.removeprefix("@"))
    notation = notations().get(platform or named or "")
    if not notation:
        raise UsageError(
            f"'{written}' is not a person's id. Write it with its platform, as slack:U0123 or discord:4567."
        )
    candidates = []
    if named and platform in (None, named):
        candidates.append(rest)
    # A service's own id can look like a mention on another platform, as Matrix's @slack:example.org does.
    if platform and not split_platform(typed)[0]:
        candidates += [typed, typed.removeprefix("@")]
    for candidate in candidates:
        if person := notation.parse_person(candidate):
            return person
    raise UsageError(f"'{written}' is not a person's id. {notation.person_help}")


def parse_owner(written: str | None, platform: str) -> str:
    """Return the id of an agent's owner. In a room, it is the operator unless someone else is named."""
    if written:
        return parse_person(written, platform)
    if platform != ROOM:
        raise UsageError(f"Name the agent's owner (--owner). {notations()[platform].person_help}")
    return ROOM_USER


def parse_channel(written: str, services: Sequence[str] = ()) -> tuple[str, str, str | None]:
    """Return a typed channel's platform, the text after that prefix, and its id if that needs no look-up.

    A bare `#name` or `@person` is taken to be on the one service in `services`, if there is only one.
    """
    platform, rest = split_platform(written)
    if platform:
        return platform, rest, notations()[platform].parse_channel(rest)
    # A number could be an id on several platforms, so those that are on come first.
    for name, notation in sorted(notations().items(), key=lambda each: (each[0] not in services, each[0])):
        if not notation.has_plain_ids and (channel := notation.parse_channel(rest)):
            return name, without_platform(channel), channel
    if len(services) == 1 and rest.startswith(("#", "@")):
        return services[0], rest, None
    raise UsageError(
        f"'{rest}' is not a channel. Write it with its platform, as slack:C0123, 'discord:#name' or room:name, "
        "or paste the channel's link."
    )


def mention_at(text: str, position: int) -> Mention | None:
    """Return the mention that begins at this position, if one does. It has the longest id that its platform accepts."""
    start = _MENTION_START.match(text, position)
    if not start:
        return None
    sign, platform = start.groups()
    notation = notations().get(platform)
    characters = _ID_CHARACTERS.match(text, start.end())
    if not (notation and characters):
        return None
    ends = [end.end() for end in itertools.islice(_POSSIBLE_END.finditer(characters[0]), _MOST_ENDS_TRIED)]
    for end in reversed(ends):
        own_id = characters[0][:end]
        whole_id = prefix_of(platform) + own_id
        if whole_id in (notation.parse_person(own_id), notation.parse_channel(own_id)):
            return Mention(sign, whole_id, position, start.end() + end)
    return None


def mentions_in(text: str) -> Iterator[Mention]:
    """Yield the mentions of people and channels in a text, in order."""
    position = 0
    while start := _MENTION_START.search(text, position):
        mention = mention_at(text, start.start())
        if mention:
            yield mention
        position = mention.end if mention else start.end()


def replace_mentions(text: str, replacement: Callable[[Mention], str]) -> str:
    """Return the text with each mention replaced by what `replacement` makes of it."""
    pieces = []
    position = 0
    for mention in mentions_in(text):
        pieces += [text[position : mention.start], replacement(mention)]
        position = mention.end
    return "".join([*pieces, text[position:]])
