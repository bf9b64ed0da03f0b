"""Starts a job. A job is an ordinary command, with a thread of its own."""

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
from relay.hub.core import access, audit, clocks, notices, profiles, read_only, threads
from relay.hub.features.teams import chains, hand_offs
from relay.protocol.messages import LOCAL_BRIDGE
from relay.store.tables import EXTERNAL, Binding, Command, Grant, Job, Mode, Origin, Role, Session

_NOT_ON_ITSELF = "An agent cannot start a job on itself. Name another."


def _real_path_inside(path: str, folders: Iterable[str | Path], description: str) -> str:
    """Return the real path of a directory, and refuse it unless it is inside one of the folders."""
    real = Path(os.path.realpath(path))
    if not (Path(path).is_absolute() and any(map(real.is_relative_to, folders))):
        raise CallRefused(
            "forbidden", f"Give a full path that is inside {description}, once links and `..` are followed."
        )
    if not os.path.isdir(real):  # noqa: PTH112 (Path.is_dir raises for a long name)
        raise CallRefused("refused", "There is no such directory. Check its spelling, or create it.")
    return str(real)


def _real_path_in_roots(caller: Caller, path: str) -> str:
    return _real_path_inside(path, (root.resolve() for root in caller.roots), "`allowed_roots`")


def _bind_new_session(caller: Caller, channel: str, request: api.NewSession) -> Binding:
    """Make a confined session, and a binding that only this job and its follow-ups use."""
    if not (token := caller.token) or not token.directories:
        fix = "An admin allows that with --directory and --access on `relay token create`."
        raise CallRefused("forbidden", f"This token may start no sessions. {fix}")
    if request.access not in ("read-only", token.access):
        raise CallRefused("forbidden", "This token may start only read-only sessions.")
    directory = _real_path_inside(request.directory, token.directories, "this token's directories")
    directory = _real_path_in_roots(caller, directory)
    session = Session(bridge=LOCAL_BRIDGE, runtime=request.runtime, directory=directory, access=request.access)
    caller.tx.add(session)
    caller.tx.flush()
    binding = Binding(
        channel=channel,
        name=f"{request.runtime[:20]}-{secrets.token_hex(4)}",
        owner=access.LOCAL_OPERATOR,  # An owner could approve or switch their way past an admin's limits.
        mode=Mode.MENTION,
        session_id=session.id,
        takes_hand_offs=True,
        thread_only=True,
    )
    clocks.listen_from_now(caller.tx, binding)
    caller.tx.add(binding)
    caller.tx.flush()
    caller.tx.add(Grant(binding_id=binding.id, person=caller.person, role=Role.MEMBER))
    audit.record(caller.tx, caller.actor, "session started", channel, detail=f"{binding.name} ({request.access})")
    return binding


def receiver_of(caller: Caller, request: api.StartJob) -> Binding:
    """Return the binding that the job is for."""
    caller.require_channel(request.channel)
    if request.new_session and request.agent:
        raise UsageError("Give either `agent` or `new_session`.")
    if request.new_session:
        return _bind_new_session(caller, request.channel, request.new_session)
    attached = bindings.attached_in(caller.tx, request.channel)
    if not request.agent and len(attached) == 1:
        return attached[0]
    if not (named := bindings.by_name(attached, request.agent or "")):
        names = ", ".join(each.name for each in attached) or "none"
        code = "not_found" if request.agent or not attached else "malformed"
        raise CallRefused(code, f"Name an `agent` there: {names}.")
    return named


def _with_profile(caller: Caller, session: Session, request: api.Prompting) -> api.Prompting:
    if not request.profile:
        return request
    choice = profiles.choice_of(caller.policy, request.profile, session.runtime)
    return request.model_copy(
        update={"model": request.model or choice.model, "effort": request.effort or choice.effort}
    )


def _check(caller: Caller, binding: Binding, request: api.Prompting) -> None:
    """Refuse the job unless the binding takes it, the caller may ask for it, and there is room for it."""
    tx = caller.tx
    if binding.detached_at is not None:
        raise Conflict(f"{binding.name} has been detached. Start another job.")
    if caller.turn and binding is caller.turn.binding:
        raise CallRefused("forbidden", _NOT_ON_ITSELF)
    if why := hand_offs.refusal(tx, caller.policy, binding, caller.person):
        raise CallRefused("forbidden", why)
    role = access.role_of(tx, caller.policy, binding, caller.person)
    if (request.model or request.effort) and not (binding.thread_only or access.at_least(role, Role.OPERATOR)):
        raise CallRefused("forbidden", notices.needs_role(binding, "choose the model or the effort", Role.OPERATOR))
    if not request.prompt.strip():
        raise UsageError("The prompt is empty.")
    queue.check_size(request.prompt)  # A long text is refused before any time is spent on masking it.
    outbox.refuse_if_behind(tx, binding.channel)


def _image_folder(caller: Caller, session: Session, request: api.Prompting) -> str:
    """Return where an image job saves its images. The bridge checks that again, and only it can on another machine."""
    if not isinstance(request, api.StartImageJob):
        return ""
    if caller.turn and read_only.applies_to(caller.tx, caller.turn):
        raise CallRefused("forbidden", "This turn is read-only, and an image job saves files. Ask in a later turn.")
    if session.runtime == EXTERNAL:
        raise CallRefused("refused", "An external agent cannot take an image job. Name another.")
    if session.bridge == LOCAL_BRIDGE:
        return _real_path_in_roots(caller, request.output_folder)
    return request.output_folder


def _announcement(caller: Caller, request: api.Prompting, text: str) -> str:
    """Return the post that shows the job in its channel."""
    heading = f"A job from the {caller.actor}, for {notices.person(caller.person)}"
    if request.model:
        heading += f", with the model {notices.code(request.model)}"
    if request.effort:
        heading += f", with the effort {notices.code(request.effort)}"
    return f"{heading}:\n{notices.block(text)}"


def _thread_for(caller: Caller, binding: Binding, after: Command | None) -> str:
    """Return the job's thread. What a webhook has started stays out of the sessions that other work uses."""
    tx, thread = caller.tx, after.thread if after else outbox.unopened_thread()
    if caller.turn and chains.began_with_a_webhook(tx, caller.turn):
        if after and not chains.began_with_a_webhook(tx, after):
            raise CallRefused("forbidden", "A webhook started this turn, but not that job. Start a new job.")
        threads.give_fresh_session(tx, binding, thread)
    return thread


def add(caller: Caller, binding: Binding, request: api.Prompting, after: Command | None = None) -> Job:
    """Queue a job in a new thread or, as a follow-up, in the thread and the session of the job `after`.

    A refusal here undoes the whole operation, so it can come after the command has been stored.
    """
    tx = caller.tx
    request = _with_profile(caller, after.session if after else binding.session, request)
    _check(caller, binding, request)
    text = redact(request.prompt)
    announcement = _announcement(caller, request, text)
    new = queue.NewCommand(
        origin=Origin.JOB,
        binding=binding,
        author=caller.person,
        source_key=f"{Origin.JOB}-{secrets.token_hex(8)}",
        text=text,
        thread=_thread_for(caller, binding, after),
        session_id=after.session_id if after else None,
        opening="" if after else announcement,
        audit_detail=f"{Origin.JOB} from {caller.name}" + (f", {caller.on_behalf}" if caller.turn else ""),
    )
    command = queue.enqueue(tx, caller.policy, new)
    if caller.turn and command.session is caller.turn.session:
        raise CallRefused("forbidden", _NOT_ON_ITSELF)
    if after:
        outbox.reply(tx, command, announcement)
    chains.record(tx, command, caller.name, caller.turn)
    command.files = [file.name for file in take_files(caller, request.files, command)]
    job = Job(command_id=command.id, caller=caller.id, model=request.model, effort=request.effort)
    job.image_folder = _image_folder(caller, command.session, request)
    tx.add(job)
    tx.flush()
    return job
