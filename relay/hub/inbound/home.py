"""Builds a person's home page: what waits for them, and then their agents.

The page leads to each card, and does not repeat it. A request must be read whole, where it is answered.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlmodel import col, select

from platforms.base import HomeEntry, HomeSection, Place
from relay.common.redact import redact
from relay.common.text import excerpt
from relay.config.addresses import platform_of, without_platform
from relay.hub import outbox, queue
from relay.hub.bindings import bindings, status
from relay.hub.controls import access_requests
from relay.hub.core import access
from relay.hub.core.access import LOCAL_OPERATOR, Policy
from relay.hub.queue import approvals, cards, cut_turns
from relay.store.database import Transaction
from relay.store.queries import waits
from relay.store.tables import Binding, Command, CutTurn, Post, Role, Session, State

_MOST_WAITING = 15
_MOST_AGENTS = 20

FAILED = HomeSection(
    "This page could not be made", (HomeEntry("The relay itself failed. Its log has the details for whoever runs it."),)
)


@dataclass(frozen=True, slots=True)
class _Viewer:
    """The person whose page it is."""

    tx: Transaction
    policy: Policy
    person: str

    def role_for(self, binding: Binding) -> Role | None:
        """Return their role, or None for an agent that is on another platform or in someone else's conversation."""
        is_someone_elses = binding.thread_only and binding.owner not in (self.person, LOCAL_OPERATOR)
        if is_someone_elses or platform_of(binding.channel) != platform_of(self.person):
            return None
        return access.role_of(self.tx, self.policy, binding, self.person)


def sections(tx: Transaction, policy: Policy, person: str, prefix: str) -> list[HomeSection]:
    """Return the page. `prefix` is the platform's slash command."""
    viewer = _Viewer(tx, policy, person)
    waiting = [*_requests(viewer), *_undecided(viewer), *_behind_terminals(viewer), *_asking_for_access(viewer)]
    agents = [each for each in bindings.attached(tx) if viewer.role_for(each)]
    found = []
    if waiting or agents:
        shown = waiting[:_MOST_WAITING] + _more(len(waiting) - _MOST_WAITING, f"{prefix} queue")
        found.append(HomeSection("Waiting for you", tuple(shown) or (HomeEntry("Nothing waits for you."),)))
    if agents:
        entries = [
            HomeEntry(each.name, status.in_brief(tx, each), Place(each.channel)) for each in agents[:_MOST_AGENTS]
        ]
        found.append(HomeSection("Your agents", (*entries, *_more(len(agents) - _MOST_AGENTS, f"{prefix} status"))))
    else:
        found.append(HomeSection("How to begin", _how_to_begin(person, prefix)))
    refresh = HomeEntry("This page does not update by itself.", "Leave it and open it again to see what has changed.")
    return [*found, HomeSection(f"As of {status.time_now(tx, person)}", (refresh,))]


def _more(left_out: int, control: str) -> list[HomeEntry]:
    return [HomeEntry(f"And {left_out} more", f"In a channel, {control} lists its own.")] if left_out > 0 else []


def _how_to_begin(person: str, prefix: str) -> tuple[HomeEntry, ...]:
    attach = f"relay attach '#CHANNEL' --last --owner {without_platform(person)}"
    return (
        HomeEntry("Use a teammate's agent", f"In its channel, write {prefix} access to ask its owner."),
        HomeEntry(
            "Bring your own",
            f"Invite the bot to a channel. Then, on an agent's machine that is set up for this relay, run: {attach}",
        ),
    )


def _entry(command: Command, title: str, text: str, card: Post | None) -> HomeEntry:
    """Return an entry that leads to the card or, until that has been posted, to the command's message."""
    if card and card.message_id:
        return HomeEntry(title, text, Place(card.channel, outbox.real_thread(card.thread)), card.message_id)
    return HomeEntry(title, text, Place(command.channel, outbox.real_thread(command.thread)), command.message_id)


def _subject(viewer: _Viewer, command: Command) -> str:
    """Describe the command. Only its author sees its words, since another person may not be in its channel."""
    if not command.origin.is_run_by_the_relay:
        return "A turn that was typed at its terminal."
    words = excerpt(redact(command.text[:1000])) if command.author == viewer.person else ""
    return f"#{command.id}: {words}" if words else f"#{command.id}"


def _latest_card(tx: Transaction, command: Command) -> Post | None:
    posts = tx.exec(select(Post).filter_by(command_id=command.id).order_by(col(Post.id).desc()))
    return next((each for each in posts.all() if each.buttons), None)


def _requests(viewer: _Viewer) -> Iterator[HomeEntry]:
    for request in approvals.open_anywhere(viewer.tx):
        command = request.command
        if access.at_least(viewer.role_for(command.binding), Role.OPERATOR):
            asks = {"approval": "asks for approval", "question": "has a question", "plan": "proposes a plan"}
            title = f"{command.binding.name} {asks[approvals.asked_in(request).kind]}"
            yield _entry(
                command, title, _subject(viewer, command), outbox.first_part(viewer.tx, cards.key_of(request.key))
            )


def _asking_for_access(viewer: _Viewer) -> Iterator[HomeEntry]:
    latest = {
        (binding.id, person): (binding, person, card) for binding, person, card in access_requests.unanswered(viewer.tx)
    }
    for binding, person, card in latest.values():
        if viewer.role_for(binding) is Role.OWNER and not access.role_of(viewer.tx, viewer.policy, binding, person):
            title = f"Someone asks for access to {binding.name}"
            yield HomeEntry(
                title, "Open the request to see who it is, and to answer.", Place(card.channel), card.message_id
            )


def _needing_a_choice(tx: Transaction) -> Sequence[Command]:
    """Return the held and the cut commands, except for those that will go on by themselves."""
    stuck = queue.commands_of(tx, None, (State.HELD, State.UNCERTAIN))
    found = {each.id: each for each in stuck if waits.of(tx, each.id).until is None}
    holding = tx.exec(select(Command).join(CutTurn).where(col(CutTurn.holds))).all()
    found |= {each.id: each for each in holding if cut_turns.holds_others(tx, each)}
    return [found[each] for each in sorted(found)]


def _undecided(viewer: _Viewer) -> Iterator[HomeEntry]:
    for command in _needing_a_choice(viewer.tx):
        role = viewer.role_for(command.binding)
        if role and access.may_act_on(role, viewer.person, command):
            name = command.binding.name
            if command.state is State.HELD:
                title = f"A message to {name} is held until someone runs or skips it"
            else:
                title = f"A turn of {name} may be half done: retry it or skip it"
            yield _entry(command, title, _subject(viewer, command), _latest_card(viewer.tx, command))


def _behind_terminals(viewer: _Viewer) -> Iterator[HomeEntry]:
    """Yield one entry for each session that the person could take over or fork."""
    blocked = select(Command).join(Session, col(Command.session_id) == Session.id)
    blocked = blocked.where(Command.state == State.QUEUED, col(Session.pause_cause).is_not(None))
    seen = set()
    for command in viewer.tx.exec(blocked.order_by(*queue.WRITTEN_ORDER)).all():
        session = command.session
        ways = [way for way, works in (("take over", session.terminal), ("fork", session.can_fork)) if works]
        if ways and session.id not in seen and viewer.role_for(command.binding) is Role.OWNER:
            seen.add(session.id)
            title = f"A message to {command.binding.name} waits for a terminal: you can {' or '.join(ways)}"
            yield _entry(command, title, _subject(viewer, command), _latest_card(viewer.tx, command))
