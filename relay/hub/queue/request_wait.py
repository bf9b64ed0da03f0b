"""Tells people whose messages wait behind a request who can answer it, and where its card is."""

from sqlmodel import col, select

from relay.hub import outbox
from relay.hub.core import access, notices
from relay.hub.core.access import Policy
from relay.hub.queue import cards, commands
from relay.store.database import Transaction
from relay.store.tables import Command, Post, Request, Role, State
from runtimes import base


def _who(answerer: str | None) -> str:
    return notices.person(answerer) if answerer else "the agent's owner"


def waits_for(answerer: str | None) -> str:
    """Return the line for a card whose turn was started by someone who may not answer it."""
    return f"This waits for {_who(answerer)}, who may answer it."


def blocks(request: Request, waiting: Command) -> bool:
    """Return whether `waiting` cannot run until the request is answered."""
    asking = request.command
    return asking.thread == waiting.thread if waiting.binding.per_thread else commands.is_under(waiting.binding, asking)


def concerns(tx: Transaction, request: Request, thread: str) -> bool:
    """Return whether the request was made in this thread, or keeps one of its messages waiting."""
    if request.command.thread == thread:
        return True
    waiting = commands.commands_in(tx, request.command.channel, commands.WAITING)
    return any(each.thread == thread and blocks(request, each) for each in waiting)


def is_elsewhere(request: Request) -> str:
    card = notices.link_to_post("the request in another thread", cards.key_of(request.key))
    return f"Nothing was done: the agent has asked nothing in this thread. If you mean {card}, answer it there."


def tell(tx: Transaction, policy: Policy, request: Request, waiting: Command) -> None:
    """Post the notice in the waiting command's thread. A person gets it once in each thread for each request."""
    card = notices.link_to_post("its request", cards.key_of(request.key))
    if access.at_least(access.role_of(tx, policy, request.command.binding, waiting.author), Role.OPERATOR):
        way_on = f"you or someone else answers {card}. Use the buttons there: a message does not answer it."
    else:
        way_on = f"{_who(access.who_can_decide(tx, policy, request.command, Role.OPERATOR))} answers {card}."
    text = f"Queued behind #{request.command_id}, which cannot go on until {way_on}"
    outbox.reply(tx, waiting, text, once=f"behind-{request.key}-{waiting.author}-{waiting.thread}")


def how_to_answer(tx: Transaction, policy: Policy, request: Request, asked: base.Request, person: str) -> str:
    """Return what to tell a person who has tried to answer the request with an ordinary message."""
    card = notices.link_to_post("the request", cards.key_of(request.key))
    if not access.at_least(access.role_of(tx, policy, request.command.binding, person), Role.OPERATOR):
        answerer = _who(access.who_can_decide(tx, policy, request.command, Role.OPERATOR))
        return f"Nothing was done: {card} waits for {answerer}, who may answer it."
    if asked.kind == "question":
        ways = ["`/choose NUMBER`"] if asked.options else []
        ways += ["`/answer TEXT`"] if asked.free_text else []
    else:
        ways = ["`/approve`", "`/decline`"]
    typed = " or ".join(ways) or "`/decline`"
    return f"That does not answer {card}, so nothing was done. Use its buttons, or reply {typed}."


def tell_those_queued(tx: Transaction, policy: Policy, request: Request) -> None:
    """Tell other people whose messages were queued before a new request. Each is told only once."""
    asking = request.command
    for waiting in commands.commands_in(tx, asking.channel, [State.QUEUED]):
        is_news = waiting.author != asking.author and waiting.thread != asking.thread
        if is_news and blocks(request, waiting) and not waiting.origin.is_automatic and not _was_told(tx, waiting):
            tell(tx, policy, request, waiting)


def _was_told(tx: Transaction, waiting: Command) -> bool:
    told = select(Post.id).where(Post.command_id == waiting.id, col(Post.key).startswith("behind-"))
    return tx.exec(told).first() is not None
