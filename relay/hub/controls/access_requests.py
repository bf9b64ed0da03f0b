"""Lets someone without access ask an agent's owner for it, and lets the owner answer with one click."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from sqlmodel import col, select

from platforms.base import Button, Place
from relay.config import addresses
from relay.config.room_notation import ROOM
from relay.errors import RelayError
from relay.hub import outbox
from relay.hub.admin import grants
from relay.hub.bindings import bindings
from relay.hub.control_kit import ArgKind, Audience, ChannelCall, channel_control, optional
from relay.hub.controls import people
from relay.hub.core import access, buttons, notices
from relay.hub.core.access import NotAllowed
from relay.hub.queue import receipts
from relay.store.database import Transaction
from relay.store.tables import Binding, Post, Receipt, Role

_DAY = 24 * 3600
_NO = "no"
_ANSWERS = (Role.MEMBER, Role.OPERATOR, _NO)
_KEY_PREFIX = "access-"
_ANYONE = Audience("anyone", lambda call: True, "")


@dataclass(frozen=True)
class ForAccess(buttons.Action):
    """The button asks for access to this agent. With a `person`, it answers what that person asked on that `day`."""

    binding_id: int
    day: int = 0
    person: str = ""  # This is without its platform, since some platforms take no colon in a token.

    def token(self) -> str:
        return f"{self.binding_id} {self.day} {self.person}"

    @classmethod
    def from_token(cls, token: str) -> Self:
        binding_id, day, person = token.split(" ", 2)
        return cls(buttons.number_in(binding_id), buttons.number_in(day), person)

    @property
    def post_key(self) -> str:
        return f"{_KEY_PREFIX}{self.binding_id}-{self.day}-{self.person}"


def button(binding: Binding) -> Button:
    return buttons.make("Ask for access", "access", ForAccess(binding.id))


def _person_of(binding: Binding, asked: ForAccess) -> str:
    return addresses.prefix_of(addresses.platform_of(binding.channel)) + asked.person


def unanswered(tx: Transaction) -> Iterator[tuple[Binding, str, Post]]:
    """Yield each request that still has its buttons, as the agent, the person who asks, and the card."""
    cards = select(Post).where(col(Post.command_id).is_(None), col(Post.key).startswith(_KEY_PREFIX))
    for card in tx.exec(cards.order_by(col(Post.created_at))).all():
        if card.buttons:
            asked = _asked_on(card)
            if (binding := tx.get(Binding, asked.binding_id)) and binding.detached_at is None:
                yield binding, _person_of(binding, asked), card


@channel_control(
    "access",
    _ANYONE,
    "ask an agent's owner for access",
    args=optional(ArgKind.WORDS, "AGENT"),
    button=ForAccess,
    for_strangers=True,
    shows_itself=lambda args: args in _ANSWERS,  # The owner's answer changes the card.
    rare=True,
)
def ask_or_answer(call: ChannelCall) -> str:
    if isinstance(call.action, ForAccess) and call.action.person:
        return _answer(call, _agent_of(call, call.action), call.action)
    if not call.action and call.args in _ANSWERS and (meant := _request_meant(call)):
        return _answer(call, *meant)
    return _ask(call, _agent_of(call, call.action) if isinstance(call.action, ForAccess) else _agent_named(call))


def _request_meant(call: ChannelCall) -> tuple[Binding, ForAccess] | None:
    """Return the request that a typed answer is for: the one in whose thread it stands, or the channel's only one."""
    thread = call.message.thread if call.message else None
    here = [(binding, card) for binding, _, card in unanswered(call.tx) if card.channel == call.channel]
    meant = [(binding, card) for binding, card in here if thread and card.message_id == thread] or here
    if len(meant) > 1:
        raise NotAllowed("Several people have asked for access. Reply to one's request, or write `/grant PERSON`.")
    if not meant:
        return None
    binding, card = meant[0]
    if thread and card.message_id != thread:  # It may be a late reply to another person's request.
        raise NotAllowed("No request for access is open in this thread, so nothing was done.")
    return binding, _asked_on(card)


def _asked_on(card: Post) -> ForAccess:
    _, _, token = card.buttons[0]
    return ForAccess.from_token(token)


def _agent_of(call: ChannelCall, action: ForAccess) -> Binding:
    """Return the button's agent. A private notice may be in a direct conversation, and not in the agent's channel."""
    binding = call.tx.get(Binding, action.binding_id)
    is_on_this_platform = binding and addresses.platform_of(binding.channel) == addresses.platform_of(call.actor)
    # In a room, a caller can make up a button, and must learn nothing of other rooms by that.
    is_in_a_room = addresses.platform_of(call.channel) == ROOM
    is_out_of_sight = is_in_a_room and binding not in bindings.attached_in(call.tx, call.channel)
    if not (binding and is_on_this_platform and binding.detached_at is None) or is_out_of_sight:
        raise NotAllowed("That agent is no longer attached, so nothing was done.")
    return binding


def _refused_in(call: ChannelCall) -> str:
    """In a direct conversation, return the channel where the person was last refused. Discord's refusals are DMs."""
    told = select(Receipt.channel).filter_by(author=call.actor, reason=receipts.NO_ACCESS)
    latest = told.where(col(Receipt.told_at).is_not(None)).order_by(col(Receipt.told_at).desc()).limit(1)
    return (call.tx.exec(latest).first() or "") if call.is_direct else ""


def _agent_named(call: ChannelCall) -> Binding:
    """Return the agent that a typed request means. Refusals are private, so a stranger cannot make the bot post."""
    agents = bindings.attached_in(call.tx, call.channel) or bindings.attached_in(call.tx, _refused_in(call))
    if not agents:
        raise NotAllowed(notices.no_agent(call.channel, call.actor))
    if not call.args:
        barred = [each for each in agents if not access.role_of(call.tx, call.policy, each, call.actor)]
        return next((each for each in barred if each.is_default), (barred or agents)[0])
    if not (binding := bindings.by_name(agents, call.args)):
        raise NotAllowed("No agent here has that name. `/access` asks for this channel's agent.")
    return binding


def _ask(call: ChannelCall, binding: Binding) -> str:
    owner = notices.person(binding.owner)
    if role := access.role_of(call.tx, call.policy, binding, call.actor):
        raise RelayError(f"You already have access to {binding.name}, as {role}. `/help` says how to use it.")
    asked = ForAccess(binding.id, int(call.tx.now // _DAY), addresses.without_platform(call.actor))
    if card := outbox.first_part(call.tx, asked.post_key):
        return _asked_again(call, owner, card)
    text = (
        f"{notices.person(call.actor)} asks {owner} for access to {binding.name}, which may: "
        f"{binding.session.permissions}. A member can give it tasks. An operator can also approve what it asks to do."
    )
    offered = [
        buttons.make("Add as member", f"access {Role.MEMBER}", asked),
        buttons.make("Add as operator", f"access {Role.OPERATOR}", asked),
        buttons.make("Not now", f"access {_NO}", asked),
    ]
    ping = binding.owner if addresses.is_id(binding.owner) else None
    outbox.say(call.tx, Place(binding.channel), binding.name, text, buttons=offered, once=asked.post_key, ping=ping)
    return f"I have asked {owner}. You will be pinged with the answer."


def _asked_again(call: ChannelCall, owner: str, card: Post) -> str:
    """Refuse a second request in one day. The first such refusal is sent whatever the hourly limit on notices says."""
    if card.buttons:
        notice = f"You have already asked {owner} today, who has not answered yet. You will be pinged with the answer."
    else:
        notice = f"{owner} has answered today's request, and you do not have access. Talk to them if you need it."
    key = f"again-{card.key}-{'open' if card.buttons else 'answered'}"
    if not call.message or outbox.first_part(call.tx, key):
        raise NotAllowed(notice)
    outbox.whisper(call.tx, Place(call.channel, call.message.thread), call.actor, notice, once=key, in_public=notice)
    return ""


def _answer(call: ChannelCall, binding: Binding, asked: ForAccess) -> str:
    tx = call.tx
    if access.role_of(tx, call.policy, binding, call.actor) is not Role.OWNER:
        raise NotAllowed(notices.needs_role(binding, "give access", Role.OWNER))
    card = outbox.first_part(tx, asked.post_key)
    if not (card and card.buttons and card.channel == call.channel and call.args in _ANSWERS):
        raise RelayError("That request has been answered, so nothing was done. `/grant PERSON` gives access.")
    person = _person_of(binding, asked)
    who, actor = notices.person(person), notices.person(call.actor)
    if call.args == _NO:
        outcome = f"{who} asked for access to {binding.name}, and {actor} has not given it."
        news = f"{actor} has not given you access. Talk to them if you need it."
        place = Place(binding.channel, card.message_id)
    else:
        grants.grant(tx, call.actor, binding, person, Role(call.args))
        outcome = f"{who} asked for access to {binding.name}, and {actor} added them as {call.args}."
        news = (
            f"You can now use {binding.name}. {people.WHAT_A_ROLE_MAY_DO[Role(call.args)]} "
            f"Your earlier messages did not run. {people.how_to_prompt(tx, binding)}"
        )
        place = Place(binding.channel)  # In the card's thread, they would take it that a plain reply is heard.
    outbox.rewrite(tx, asked.post_key, outcome)
    outbox.say(tx, place, binding.name, news, ping=person)
    return outcome
