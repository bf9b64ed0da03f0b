"""Reads what a message's text says: whether it addresses the bot, and which control or prompt it holds."""

import re
from collections.abc import Sequence
from dataclasses import replace

from platforms.base import Message, Place
from relay.common import keyboards
from relay.config import addresses
from relay.hub import controls
from relay.hub.bindings import addressing, bindings
from relay.hub.controls import recognising, registry
from relay.store.tables import Binding

ControlWords = tuple[str, str]  # These are a control's word and its arguments.

# A hint that is copied as code has the bot's name in it as plain text, and not as a mention.
_COPIED_HINT = re.compile(r"(?P<name>@[^/\n]{1,80}?)\s(?P<control>/[a-z].*)", re.DOTALL)


def reply_place(message: Message) -> Place:
    return Place(message.channel, message.thread or message.id)


def shows_something(message: Message) -> bool:
    """Return whether the message has anything besides its text."""
    return bool(message.quoted or message.files or message.quoted_attachments or message.left_out)


def as_addressed(agents: Sequence[Binding], message: Message, prefix: str) -> Message:
    """Treat a message that names an agent, or begins with the platform's command, as one that mentions the bot."""
    message = _without_a_hints_marks(agents, message, prefix)
    if message.typed_name and bindings.by_name(agents, message.typed_name) and not registry.has_slash(message.text):
        message = replace(message, text=f"@{message.typed_name} {message.text}", typed_name="")
    if message.mentions_bot or not (
        registry.has_prefix(message.text, prefix) or addressing.named_in(agents, message.text)
    ):
        return message
    return replace(message, mentions_bot=True)


def _without_a_hints_marks(agents: Sequence[Binding], message: Message, prefix: str) -> Message:
    """If the whole message is a copied hint such as `@relay /approve`, return it as if it had been typed."""
    inside = keyboards.unwrapped(message.text) if "@" in message.text[:8] else ""
    hint = _COPIED_HINT.fullmatch(inside) if keyboards.inside_marks(message.text) else None
    if not (hint and controls.parse(hint["control"], prefix, mentioned=True)):
        return message
    if addressing.split_opening(agents, inside)[0]:
        return replace(message, text=inside)
    is_for_a_person = addresses.mention_at(inside, 0) and not message.mentions_bot
    return message if is_for_a_person else replace(message, text=hint["control"])


def _parsed(message: Message, prefix: str, *, in_a_thread: bool = False) -> tuple[str, str] | None:
    if message.unreadable or (not keyboards.trimmed(message.text) and shows_something(message)):
        return None
    return controls.parse(
        message.text, prefix, mentioned=message.mentions_bot, direct=message.direct, in_a_thread=in_a_thread
    )


def control_in(
    agents: Sequence[Binding], message: Message, prefix: str, *, in_a_thread: bool = False
) -> tuple[str, str] | None:
    """Return the word and the arguments if the message is a control. `ask TEXT` counts as a prompt."""
    called, rest = addressing.split_opening(agents, message.text)
    control = _parsed(replace(message, text=rest) if called else message, prefix, in_a_thread=in_a_thread)
    return None if control and control[0] == "ask" and control[1] else control


def prompt_in(message: Message, prefix: str) -> str:
    """Return the message's text, without a leading `ask`."""
    control = _parsed(message, prefix)
    return control[1] if control and control[0] == "ask" else message.text


def text_for(binding: Binding, message: Message, prefix: str) -> str:
    """Return the prompt for one agent. Its own name is dropped from the start, unless another name follows."""
    text = prompt_in(message, prefix)
    called, rest = addressing.split_opening([binding], text)
    return recognising.with_plain_option(rest if called and not addressing.opening_name(rest) else text)
