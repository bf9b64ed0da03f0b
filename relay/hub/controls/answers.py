"""The controls that answer a request. Its buttons are these, with the request's key."""

from relay.errors import RelayError, UsageError
from relay.hub import queue
from relay.hub.controls.registry import Call, control
from relay.hub.core import access, clocks, notices
from relay.hub.core.access import NotAllowed
from relay.hub.queue import approvals
from relay.store.tables import Request, Role
from runtimes.base import Answer

_SHOWN_CHARS = 150


def _request(call: Call, *kinds: str, allowing: bool = True) -> Request:
    waiting = [each for each in approvals.open_in(call.tx, call.binding.channel) if call.token in (None, each.key)]
    waiting = [each for each in waiting if call.token or queue.is_under(call.binding, each.command)]
    waiting = [each for each in waiting if call.token or call.in_reach([each.command])]
    if not waiting:
        closed = "That request has been answered, or is no longer open, so nothing was done."
        raise RelayError(closed if call.token else "No request is waiting, so nothing was done.")
    if waiting[1:]:
        raise RelayError("Several requests are waiting. Use the buttons of the one that you mean.")
    _check_role(call, request := waiting[0], Role.OPERATOR, "answer a request")
    if kinds and (kind := approvals.asked_in(request).kind) not in kinds:
        how = "`/answer TEXT` or `/choose NUMBER`" if kind == "question" else "`/approve` or `/decline`"
        raise RelayError(f"Nothing was done: what is waiting takes {how}.")
    written_at = call.tx.now
    if call.message:
        written_at = clocks.by_our_clock(call.tx, call.message.channel, call.message.written_at)
    if allowing and (why := approvals.why_unseen(call.tx, request, clicked=bool(call.token), written_at=written_at)):
        raise RelayError(why)
    return request


def _check_role(call: Call, request: Request, needed: Role, what: str) -> None:
    """In the request's own binding, which may since have made way for another."""
    binding = request.command.binding
    if not access.at_least(access.role_of(call.tx, call.policy, binding, call.actor), needed):
        raise NotAllowed(notices.needs_role(binding, what, needed))


def _decide(call: Call, request: Request, answer: Answer, verb: str, words: str = "") -> str:
    if answer.text:
        queue.check_size(answer.text)
    quoted = f": {notices.short_code(words, _SHOWN_CHARS)}" if words else "."
    approvals.decide(call.tx, request, call.actor, answer, f"**{verb}** by {notices.person(call.actor)}{quoted}")
    return call.unless_in_a_message(f"{verb}.")


@control("approve [session]", Role.OPERATOR, "allow the waiting request once, or for this session", after_detach=True)
def approve(call: Call) -> str:
    if call.args.lower() not in ("", "session"):
        raise UsageError("Nothing was done: `/approve` takes nothing after it, or `session`.")
    request = _request(call, "approval", "plan")
    asked = approvals.asked_in(request)
    if not call.args:
        return _decide(call, request, Answer("allow"), "Approved" if asked.kind == "plan" else "Allowed once")
    _check_role(call, request, Role.OWNER, "allow something for the session")
    if not asked.for_session:
        raise RelayError(
            "Nothing was done: the agent offers no such thing for this request. `/approve` allows it once."
        )
    return _decide(call, request, Answer("allow_session"), "Allowed for this session")


@control("decline [REASON]", Role.OPERATOR, "refuse the waiting request; the agent is told why", after_detach=True)
def decline(call: Call) -> str:
    request = _request(call, allowing=False)
    verb = "Sent back for revision" if approvals.asked_in(request).kind == "plan" else "Declined"
    return _decide(call, request, Answer("decline", text=call.args), verb, call.args)


@control(
    "answer TEXT", Role.OPERATOR, "answer the waiting question, or say what a plan should change", after_detach=True
)
def answer(call: Call) -> str:
    request = _request(call, "question", "plan")
    if (asked := approvals.asked_in(request)).kind == "plan":
        return decline(call)
    if not asked.free_text:
        raise RelayError("Nothing was done: this question takes one of its options. Use a button, or `/choose NUMBER`.")
    return _decide(call, request, Answer("allow", text=call.args), "Answered", call.args)


@control("choose NUMBER|done", Role.OPERATOR, "pick an option of the waiting question", after_detach=True, rare=True)
def choose(call: Call) -> str:
    request = _request(call, "question")
    asked, choices = approvals.asked_in(request), request.chosen
    numbers = {str(number + 1): number for number in range(len(asked.options))}
    if call.args in numbers and asked.multiple:
        approvals.toggle(call.tx, request, numbers[call.args])
        return call.unless_in_a_message(
            f"Chosen: {', '.join(str(at + 1) for at in request.chosen) or 'none'}. Then Done."
        )
    if call.args in numbers:
        choices = [numbers[call.args]]
    elif call.args.lower() != "done" or not choices:
        raise UsageError("Nothing was done: choose one of the question's options first, by its number.")
    chosen = Answer("allow", tuple(choices))
    return _decide(call, request, chosen, "Answered", ", ".join(asked.words_of(chosen)))
