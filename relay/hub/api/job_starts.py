"""Making a job: an ordinary command, with a thread of its own."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from relay.api import jobs as api
from relay.common.redact import redact
from relay.errors import CallRefused, Conflict, UsageError
from relay.hub import outbox, queue
from relay.hub.api.callers import Caller
from relay.hub.api.messages import take_files
from relay.hub.bindings import bindings
from relay.hub.core import access, audit, clocks, notices, threads
from relay.hub.features.teams import hand_offs
from relay.hub.queue import presence
from relay.protocol.messages import LOCAL_BRIDGE
from relay.store.tables import EXTERNAL, JOB, Binding, Command, Grant, Job, Mode, Role, Session


def _real_inside(written: str, folders: Iterable[str | Path], which: str) -> str:
    real = Path(os.path.realpath(written))
    if not (Path(written).is_absolute() and any(map(real.is_relative_to, folders))):
        raise CallRefused("forbidden", f"Give a full path that is inside {which}, once links and `..` are followed.")
    if not os.path.isdir(real):  # noqa: PTH112 (Path.is_dir raises for a long name)
        raise CallRefused("refused", "There is no such directory. Check its spelling, or create it.")
    return str(real)


def _in_the_roots(caller: Caller, written: str) -> str:
    return _real_inside(written, (root.resolve() for root in caller.roots), "`allowed_roots`")


def _on_a_new_session(caller: Caller, channel: str, wanted: api.NewSession) -> Binding:
    if not (token := caller.token) or not token.directories:
        fix = "An admin allows that with --directory and --access on `relay token create`."
        raise CallRefused("forbidden", f"This token may start no sessions. {fix}")
    if wanted.access not in ("read-only", token.access):
        raise CallRefused("forbidden", "This token may start only read-only sessions.")
    directory = _in_the_roots(caller, _real_inside(wanted.directory, token.directories, "this token's directories"))
    session = Session(bridge=LOCAL_BRIDGE, runtime=wanted.runtime, directory=directory, access=wanted.access)
    caller.tx.add(session)
    caller.tx.flush()
    binding = Binding(
        channel=channel,
        name=f"{wanted.runtime[:20]}-{secrets.token_hex(4)}",
        owner=access.LOCAL_OPERATOR,  # an owner could approve or switch their way out of what an admin named
        mode=Mode.MENTION,
        session_id=session.id,
        takes_hand_offs=True,
        for_jobs=True,
    )
    clocks.listen_from_now(caller.tx, binding)
    caller.tx.add(binding)
    caller.tx.flush()
    caller.tx.add(Grant(binding_id=binding.id, person=caller.person, role=Role.MEMBER))
    audit.record(caller.tx, caller.actor, "session started", channel, detail=f"{binding.name} ({wanted.access})")
    return binding


def receiver_of(caller: Caller, wanted: api.StartJob) -> Binding:
    caller.require(wanted.channel)
    if wanted.new_session and wanted.agent:
        raise UsageError("Give either `agent` or `new_session`.")
    if wanted.new_session:
        return _on_a_new_session(caller, wanted.channel, wanted.new_session)
    here = bindings.attached_in(caller.tx, wanted.channel)
    if not wanted.agent and len(here) == 1:
        return here[0]
    if not (named := bindings.by_name(here, wanted.agent or "")):
        names = ", ".join(each.name for each in here) or "none"
        raise CallRefused("not_found" if wanted.agent or not here else "malformed", f"Name an `agent` there: {names}.")
    return named


def _check(caller: Caller, binding: Binding, session: Session, wanted: api.Prompting) -> None:
    tx = caller.tx
    if binding.detached_at is not None:
        raise Conflict(f"{binding.name} has been detached. Start another job.")
    if caller.turn and (binding is caller.turn.binding or session is caller.turn.session):
        raise CallRefused("forbidden", "An agent cannot start a job on itself. Name another.")
    if why := hand_offs.refusal(tx, caller.policy, binding, caller.person):
        raise CallRefused("forbidden", why)
    role = access.role_of(tx, caller.policy, binding, caller.person)
    if (wanted.model or wanted.effort) and not (binding.for_jobs or access.at_least(role, Role.OPERATOR)):
        raise CallRefused("forbidden", notices.needs_role(binding, "choose the model or the effort", Role.OPERATOR))
    if not wanted.prompt.strip():
        raise UsageError("The prompt is empty.")
    if too_long := queue.size_refusal(wanted.prompt, ""):
        raise CallRefused("too_large", too_long)
    if full := queue.refusal_if_full(tx, binding):
        raise CallRefused("queue_full", full)
    outbox.refuse_if_behind(tx, binding.channel)


def _image_folder(caller: Caller, session: Session, wanted: api.Prompting) -> str:
    """A bridge checks it again, and on another machine it alone can."""
    if not isinstance(wanted, api.StartImageJob):
        return ""
    if session.runtime == EXTERNAL:
        raise CallRefused("refused", "An external agent cannot take an image job. Name another.")
    return _in_the_roots(caller, wanted.output_folder) if session.bridge == LOCAL_BRIDGE else wanted.output_folder


def add(caller: Caller, binding: Binding, wanted: api.Prompting, after: Command | None = None) -> Job:
    tx, turn, thread = caller.tx, caller.turn, after.thread if after else outbox.unopened_thread()
    session = after.session if after else tx.get_one(Session, threads.session_id_for(tx, binding, thread))
    _check(caller, binding, session, wanted)
    command = Command(
        binding_id=binding.id,
        session_id=session.id,
        source_key=f"{JOB}-{secrets.token_hex(8)}",
        origin=JOB,
        parent_id=turn.id if turn else None,
        root_id=(turn.root_id or turn.id) if turn else None,
        sender=caller.name,
        author=caller.person,
        channel=binding.channel,
        thread=thread,
        text=redact(wanted.prompt),
        written_at=clocks.now_in(tx, binding.channel),
        wanted_at=tx.now,
    )
    queue.add(tx, caller.policy, command)
    command.files = [file.name for file in take_files(caller, wanted.files, command)]
    job = Job(command_id=command.id, caller=caller.id, model=wanted.model, effort=wanted.effort)
    job.image_folder = _image_folder(caller, session, wanted)
    tx.add(job)
    tx.flush()
    chosen = "".join(
        f", with the {word} {notices.code(it)}" for word in ("model", "effort") if (it := getattr(job, word))
    )
    said = f"A job from the {caller.actor}, for {notices.person(caller.person)}{chosen}:\n{notices.block(command.text)}"
    (outbox.reply if after else outbox.open_thread)(tx, command, said)
    presence.tell(tx, command)
    return job
