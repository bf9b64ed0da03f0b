"""Finds the requests, take-overs and brakes whose ping has gone unanswered, and pings again.

It needs no table: a post that waits for a person has a ping and buttons, and loses the buttons once it is settled.
A request's card may have no ping, because its person had just answered another. It gets a reminder too.
"""

from collections.abc import Sequence

from sqlmodel import col, select

from relay.common.text import duration
from relay.hub import outbox
from relay.hub.core import access, notices
from relay.hub.core.access import Policy
from relay.hub.queue import approvals, cards
from relay.store.database import Transaction
from relay.store.tables import BudgetHold, Command, CommandWait, Post, PostState, Request, Role, Session, State


def _blocked(tx: Transaction, requests: Sequence[Request]) -> list[tuple[Command, str]]:
    """Return the commands that wait for a person, each with the name of what that person is to answer."""
    # A terminal's request is left out. Its alert has already waited, and is the one message about that event.
    asking = [each.command for each in requests if each.command.origin.is_run_by_the_relay]
    held = select(Command).join(CommandWait).where(Command.state == State.HELD, col(CommandWait.until).is_(None))
    at_a_terminal = select(Command).join(Session, col(Command.session_id) == Session.id)
    at_a_terminal = at_a_terminal.where(Command.state == State.QUEUED, col(Session.pause_cause).is_not(None))
    return [
        *((command, "the request") for command in asking),
        *(
            (command, "the budget" if tx.get(BudgetHold, command.id) else "the brake")
            for command in tx.exec(held).all()
        ),
        *((command, "the choice about the terminal") for command in tx.exec(at_a_terminal).all()),
    ]


def remind(tx: Transaction, policy: Policy) -> None:
    requests = approvals.open_anywhere(tx)
    open_cards = [cards.key_of(each.key) for each in requests]
    waits_for_someone = col(Post.ping).is_not(None) | col(Post.key).in_(open_cards)
    for command, what in _blocked(tx, requests):
        sent = select(Post).where(Post.command_id == command.id, Post.state == PostState.SENT)
        for post in tx.exec(sent.where(waits_for_someone)).all():
            waited = tx.now - post.created_at
            if not (post.buttons and waited >= policy.remind_after):
                continue
            person = post.ping or access.who_can_decide(tx, policy, command, Role.OPERATOR)
            if person and access.role_of(tx, policy, command.binding, person):
                text = (
                    f"After {duration(waited)}, this still waits for you. See {notices.link_to_post(what, post.key)}."
                )
                outbox.reply(tx, command, text, once=f"remind-{post.key}", ping=person)
