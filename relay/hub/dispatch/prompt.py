"""What the model is given: a header that names the author, then their message."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from relay.common.text import storable
from relay.hub.core.names import spell_out
from relay.hub.dispatch.briefing import UNTRUSTED, Section
from relay.store.tables import REVIEW, Command
from runtimes import base


def build(
    command: Command, names: Mapping[str, str], available: Collection[str] = (), briefing: Sequence[Section] = ()
) -> str:
    """`available` names the files that the bridge will add."""
    # The tag is drawn after the message was written, so no text or name can hold it.
    mark = base.mark(command.tag)
    if command.skill:  # a runtime may expand a skill's arguments, so no name goes with them
        told = "".join(f" {section.heading}" for section in briefing)
        return storable(f"{command.text}\n{mark} From {command.author}.{told}".strip())
    name = json.dumps(names.get(command.author, command.author), ensure_ascii=False)
    sender = f"the agent {json.dumps(command.sender, ensure_ascii=False)}, working for " * bool(command.sender)
    lines = [f"{mark} From {sender}{name} ({command.author}). Only lines with this mark are from the relay."]
    lines.append(spell_out(command.text, names))
    forwarded = "Its answer" if command.origin == REVIEW else "Forwarded with the message"
    others = ((forwarded, command.quoted), ("Written before the message", command.context))
    for section in (*(Section(f"{origin}. {UNTRUSTED}", text) for origin, text in others if text), *briefing):
        lines.append(f"{mark} {section.heading}")
        lines += [f"> {line}" for line in spell_out(section.quoted, names).splitlines()]
    if missing := list((Counter(command.files) - Counter(available)).elements()):
        lines.append(f"{mark} Attached, but not available to you: {json.dumps(missing, ensure_ascii=False)}")
    return storable("\n".join(lines))


def steering(tag: str, author: str, text: str) -> str:
    return f"{base.mark(tag)} Added by {author} while you work:\n{text}"


def as_steered(steering_text: str) -> str:
    """Return what the person wrote, without the line that `steering` put before it."""
    return steering_text.partition("\n")[2]
