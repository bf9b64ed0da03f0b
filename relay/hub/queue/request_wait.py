"""Tells people whose messages wait behind a request who can answer it, and where its card is."""

from sqlmodel import col, select

from relay.hub import outbox
from relay.hub.core import access, notices
from relay.hub.core.access import Policy
from relay.hub.queue import cards, commands
from relay.store.database import Transaction
from relay.store.tables import Channel, Command, Post, Request, Role, State
from runtimes import base

_REPEATED_CHARS = 200


def may_answer(tx: Transaction, policy: Policy, request: Request, person: str) -> bool:
    return access.may_operate(tx, policy, request.command.binding, person)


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
    if may_answer(tx, policy, request, waiting.author):
        way_on = f"you or someone else answers {card}."
    else:
        way_on = f"{_who(access.who_can_decide(tx, policy, request.command, Role.OPERATOR))} answers {card}."
    text = f"Queued behind #{request.command_id}, which cannot go on until {way_on}"
    text += f" To drop your message, write `/cancel {waiting.id}`."
    is_a_reply = waiting.message_id not in (None, waiting.thread)
    if is_a_reply and tx.get_one(Channel, waiting.channel).name.startswith("#"):  # It is no direct conversation.
        text += " To talk to people here without prompting the agent, write `/mute`."
    outbox.reply(tx, waiting, text, once=f"behind-{request.key}-{waiting.author}-{waiting.thread}")


def is_for_another(tx: Transaction, policy: Policy, request: Request) -> str:
    """Return what to tell a person who has tried to answer the request, and may not."""
    card = notices.link_to_post("the request", cards.key_of(request.key))
    answerer = _who(access.who_can_decide(tx, policy, request.command, Role.OPERATOR))
    return (
        f"Nothing was done: {card} waits for {answerer}, who may answer it. "
        f"The owner can let you answer too, {notices.BY_A_GRANT}"
    )


def how_to_answer(request: Request, asked: base.Request, *, why_not_allowed: str = "", words: str = "") -> str:
    """Return what to tell a person who has tried to answer the request with an ordinary message.

    `words` is that message, if it could be sent as the answer, or as the reason for declining an approval.
    """
    card = notices.link_to_post("the request", cards.key_of(request.key))
    opening = f"That does not answer {card}, so nothing was done."
    if why_not_allowed:
        return f"{opening} {why_not_allowed} To refuse it, reply `/decline`."
    can_be_repeated = 0 < len(words) <= _REPEATED_CHARS and words.isprintable() and not set(words) & set("`@<")
    answer = notices.hint(f"/answer {words}") if can_be_repeated else "`/answer TEXT`"
    if asked.kind == "question":
        ways = ["`/choose NUMBER`"] if asked.options else []
        ways += [answer] if asked.free_text else []
    elif asked.kind == "approval" and words:
        ways = [notices.hint(f"/decline {words}") if can_be_repeated else "`/decline REASON`"]
    else:
        ways = ["`/approve`", "`/decline`"]
    typed = " or ".join(ways) or "`/decline`"
    revising = f" To have the plan changed, reply {answer}." if asked.kind == "plan" else ""
    return f"{opening} Pick one of its choices, or reply {typed}.{revising}"


def tell_those_queued(tx: Transaction, policy: Policy, request: Request) -> None:
    """Tell other people whose messages were queued before a new request. Each is told only once."""
    asking = request.command
    for waiting in commands.commands_in(tx, asking.channel, [State.QUEUED]):
        is_news = waiting.author != asking.author and waiting.thread != asking.thread
        if is_news and blocks(request, waiting) and not waiting.origin.is_automatic and not was_told(tx, waiting):
            tell(tx, policy, request, waiting)


def was_told(tx: Transaction, waiting: Command) -> bool:
    told = select(Post.id).where(Post.command_id == waiting.id, col(Post.key).startswith("behind-"))
    return tx.exec(told).first() is not None
