"""The controls that reach into the agent's work."""

import re

from sqlmodel import func, select

from relay.errors import RelayError, UsageError
from relay.hub import queue
from relay.hub.controls.commands import check_own, enqueue, only_one
from relay.hub.controls.registry import Call, control, refuse_if_external
from relay.hub.core import directories, notices
from relay.hub.core.access import NotAllowed
from relay.hub.dispatch import errands
from relay.hub.features.project_files import unchecked_files
from relay.hub.features.skills import runs
from relay.hub.queue import presence
from relay.store.database import Topic
from relay.store.tables import Command, Errand, Origin, Role

_MOST_ERRANDS = 10


def send_errand(call: Call, word: str, args: str = "", steering: Command | None = None, **columns: object) -> str:
    tx, binding = call.tx, call.binding
    refuse_if_external(binding, word)
    if word not in ("sessions", "switch"):  # which are the way out
        if elsewhere := directories.thread_refusal(tx, binding, call.thread):
            raise RelayError(f"Nothing was done: {elsewhere}")
        if moved := directories.session_refusal(binding, call.session, call.session.directory):
            raise RelayError(f"Nothing was done: {moved}.")
    if away := presence.absent(tx, binding.session):
        raise RelayError(f"Nothing was done. {presence.is_away(away)} Try again once it is back.")
    if tx.exec(select(func.count()).where(Errand.binding_id == binding.id)).one() >= _MOST_ERRANDS:
        raise RelayError(f"{_MOST_ERRANDS} controls are still waiting for the agent's machine. Try again in a moment.")
    if args:
        queue.check_size(args)
    errand = Errand(
        word=word,
        args=args,
        binding_id=binding.id,
        session_id=call.session.id,
        author=call.actor,
        thread=call.thread,
        source_key=call.key,
        message_id=call.message.id if call.message else None,
        mentions=call.mentions,
        created_at=tx.now,
    )
    errand.sqlmodel_update(columns)
    if steering:
        errand.command_id, errand.tag, errand.thread = steering.id, steering.tag, call.thread or steering.thread
    tx.add(errand)
    tx.wake(Topic.QUEUE)
    return call.unless_in_a_message("Under way. The answer will be posted here.")


@control("steer TEXT", Role.MEMBER, "add to the running turn; if it has ended, this runs next")
def steer(call: Call) -> str:
    if call.message and call.message.files:
        raise RelayError("Nothing was done: files cannot be added to a running turn. Send them as a message.")
    active = call.in_reach(queue.active_of(call.tx, call.binding))
    running = only_one(active if call.binding.per_thread else active[:1], "steer")
    if running and running.origin.can_be_steered:
        return send_errand(call, "steer", call.args, check_own(call, running, "steer"))
    return f"No turn is running, so this runs by itself, as #{enqueue(call, Origin.STEER, call.args, call.args).id}."


@control("compact", Role.OPERATOR, "have the agent compact its context, after what is queued", rare=True)
def compact(call: Call) -> str:
    return call.unless_in_a_message(f"Queued as #{enqueue(call, Origin.COMPACT, '/compact', '/compact').id}.")


@control("skill [NAME ARGS]", Role.OPERATOR, "list your own skills for the agent, or run one")
def skill(call: Call) -> str:
    if not call.args:
        return send_errand(call, "skill")
    name, args = [*call.args.split(None, 1), ""][:2]
    if not re.fullmatch(r"\w[\w.:-]{0,99}", name := name.lstrip("/$")):
        raise UsageError("Nothing was done: that is no skill's name. `/skill` lists them.")
    command = enqueue(call, Origin.SKILL, args, f"/skill {call.args}")
    runs.record(call.tx, command, name)
    return call.unless_in_a_message(f"Queued as #{command.id}.")


@control("diff", Role.OPERATOR, "post what has changed since the last commit, with the patch")
def diff(call: Call) -> str:
    return send_errand(call, "diff")


def _get_anyway(call: Call, number: int) -> str:
    if call.role is not Role.OWNER:
        raise NotAllowed(notices.needs_role(call.binding, "post a file that cannot be checked", Role.OWNER))
    file = unchecked_files.find(call.tx, call.binding, number, call.token)
    answer = send_errand(call, "get", file.path, session_id=file.session_id, thread=file.thread, tag=errands.INSISTS)
    unchecked_files.note_confirmed(call.tx, file, call.actor)
    return answer


@control("get PATH", Role.OPERATOR, "post a file from the session's directory")
def get(call: Call) -> str:
    if confirming := re.fullmatch(rf"(?i){errands.INSISTS} #?([0-9]{{1,15}})", call.args):
        return _get_anyway(call, int(confirming[1]))
    quoted = re.fullmatch(r"[`\"'“](.+)[`\"'”]", call.args)  # as it was copied from an answer
    return send_errand(call, "get", quoted[1] if quoted else call.args)
