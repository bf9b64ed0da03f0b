"""Putting a session in a channel, for `relay attach` on the hub's machine or on a bridge's, and taking it back."""

from dataclasses import replace

from sqlmodel import col, select

from platforms.base import ChannelInfo, Place
from relay.errors import UsageError
from relay.hub import outbox
from relay.hub.bindings import bindings, directories, joining, lifecycle, status
from relay.hub.bindings.joining import Joined
from relay.hub.core import access, audit, notices, threads
from relay.hub.core.access import Policy
from relay.hub.features.terminal import desk
from relay.hub.queue import presence
from relay.protocol.http import Attach, Attached, Traits
from relay.store.database import Transaction
from relay.store.tables import Binding, Mode, Session

_ROLE_CHARS = 500
_NO_RECAP = "Its last turns were not posted, since others can read the channel. --recap posts them."
_AT_THE_DESK = "The session has gone to the desk. Chat carries on by itself once the terminal lets it."


def last_binding_for(tx: Transaction, bridge: str, directory: str) -> Binding | None:
    query = select(Binding).join(Session).where(Session.bridge == bridge, Binding.directory == directory)
    order = col(Binding.detached_at).is_not(None), col(Binding.chosen_at).desc(), col(Binding.id).desc()
    return tx.exec(query.order_by(*order)).first()


def checked_role(written: str) -> str:
    if len(role := " ".join(written.split())) > _ROLE_CHARS:
        raise UsageError(f"A role may have {_ROLE_CHARS} characters, and that has {len(role):,}.")
    return role


def _apply(tx: Transaction, binding: Binding, traits: Traits) -> None:
    binding.role = checked_role(traits.role) or binding.role
    binding.takes_hand_offs = binding.takes_hand_offs if traits.hand_offs is None else traits.hand_offs
    binding.guarded = binding.guarded if traits.guard is None else traits.guard
    binding.gets_token = binding.gets_token if traits.token is None else traits.token
    if traits.per_thread:
        binding.per_thread, binding.worktrees, binding.parallel = traits.per_thread, traits.worktree, traits.parallel
    if traits.default:
        lifecycle.make_default(tx, binding)
    lifecycle.review_channel(tx, binding.channel)


def place(tx: Transaction, actor: str, bridge: str, channel: ChannelInfo, wanted: Attach) -> Joined:
    """`wanted` has its owner's whole id by now."""
    joined = joining.join(tx, actor, bridge, channel, wanted)
    binding = joined.binding
    binding.takes_over_idle = binding.takes_over_idle if wanted.take_over_idle is None else wanted.take_over_idle
    _apply(tx, binding, wanted.traits)
    arrival = f"A session in {directories.shown(binding.directory)} has come from the desk." if wanted.here else ""
    # What was typed at the terminal is private, so a shared channel gets it only when the owner asks.
    shows_turns = channel.direct if wanted.recap is None else wanted.recap
    recap = f"Its last turns:\n\n{desk.recap_of(wanted.turns, tx.now)}" if wanted.turns and shows_turns else ""
    if text := notices.paragraphs(arrival, joined.news, recap):
        thread = threads.row(tx, binding, outbox.unopened_thread()).thread  # so that a reply to it reaches this agent
        outbox.say(tx, Place(channel.id, thread), binding.name, text, opens=True)
    if wanted.turns and not shows_turns and wanted.recap is None:
        return replace(joined, news=f"{joined.news}\n{_NO_RECAP}".strip())
    return joined


def describe(tx: Transaction, policy: Policy, joined: Joined, channel: ChannelInfo) -> Attached:
    binding = joined.binding
    shared_with, needs_mention = bindings.sharing_session(tx, binding), binding.mode is Mode.MENTION
    away = presence.absent(tx, binding.session)
    remarks = [
        joined.news,
        "Nobody else can prompt it." + ("" if channel.direct else " Everyone in the channel can read its answers."),
        f"This session is also attached to {', '.join(shared_with)}: they share its history." * bool(shared_with),
        desk.standing_orders(binding),
        *(f"It {trait}." for trait in status.traits_of(binding)),
        "Worktrees start at the last commit: uncommitted changes are not copied." * binding.worktrees,
        f"The channel has several agents: address this one as @{binding.name}."
        * bool(bindings.attached_in(tx, channel.id)[1:]),
        channel.warning,
        "Mention the bot to prompt it." if needs_mention and not channel.direct else "Messages there need no mention.",
        f"The bridge {away.name} is offline: start `relay bridge` on its machine." if away else "",
    ]
    people = access.who_can_reach(tx, policy, binding)
    return Attached(binding.name, channel.id, channel.name, people, tuple(filter(None, remarks)))


def announce_opened(tx: Transaction, actor: str, bridge: str, runtime: str, reference: str) -> None:
    for binding in bindings.attached(tx):
        if (binding.session.bridge, binding.session.runtime, binding.session.reference) == (bridge, runtime, reference):
            outbox.say(tx, Place(binding.channel), binding.name, _AT_THE_DESK)
            audit.record(tx, actor, "opened at the desk", binding.channel)
