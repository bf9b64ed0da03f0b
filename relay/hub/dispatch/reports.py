"""What a bridge says about its work under a lease."""

from relay.hub import outbox, queue
from relay.hub.core import access, audit, directories, notices, threads, turn_log
from relay.hub.core.access import RELAY, Policy
from relay.hub.dispatch import leases, prompt, results
from relay.hub.features.jobs import job_results
from relay.hub.features.teams import brakes
from relay.hub.queue import approvals
from relay.protocol.messages import (
    Afterwards,
    Asked,
    Created,
    Following,
    Lease,
    Notice,
    Quiet,
    Remark,
    Report,
    Start,
    Waiting,
    Withdrawn,
    Working,
)
from relay.store.database import Topic, Transaction
from relay.store.queries import commands
from relay.store.tables import HAND_OFF, JOB, Command, Session, State
from runtimes.base import Branched, Cut, Declined, Finished, Retrying, Unread


def _leased(tx: Transaction, lease: Lease) -> tuple[Session, Command | None]:
    number = commands.id_under_lease(tx, lease.session, lease.fence)
    command = queue.load(tx, number) if number else None
    return tx.get_one(Session, lease.session), command


def start(tx: Transaction, policy: Policy, started: Start, *, claiming: bool = True) -> Command | None:
    """The command to send, now `running`. Access is checked again here, since it may have been revoked."""
    session, command = _leased(tx, started.lease)
    if session.fence != started.lease.fence or not session.lease_holder:
        return None
    if command and command.state is State.CLAIMED:
        if command.binding.detached_at is not None:
            queue.cancel(tx, command, RELAY, "the agent was detached")
        elif not access.role_of(tx, policy, command.binding, command.author):
            queue.cancel(tx, command, RELAY, "its author no longer has access")
        elif command.origin in (HAND_OFF, JOB) and not command.binding.takes_hand_offs:
            queue.cancel(tx, command, RELAY, "the agent no longer takes hand-offs")
        elif moved := directories.session_refusal(command.binding, session, started.directory):
            queue.cancel(tx, command, RELAY, moved)
        elif (
            command.gate
            or threads.is_paused(tx, command)
            or not claiming
            or tx.now - command.wanted_at > policy.stale_after
        ):  # its message may have changed during a gap since the claim
            queue.move(tx, command, State.QUEUED, RELAY)
        else:
            queue.move(tx, command, State.RUNNING, RELAY, started_at=tx.now, holder=session.lease_holder, given_up_to=0)
            if started.directory and not (command.binding.directory or session.worktree):
                command.binding.directory = started.directory
            if started.permissions != session.permissions:
                audit.record(tx, RELAY, "permissions changed", command.channel, command.id, started.permissions)
                outbox.reply(tx, command, notices.permissions_now(session.permissions, started.permissions))
            digest = started.token_digest if command.binding.gets_token else None
            session.directory, session.permissions = started.directory, started.permissions
            session.token_digest = digest
    if command and command.state is State.RUNNING:
        return command
    leases.end(tx, session)
    return None


def apply(tx: Transaction, policy: Policy, report: Report) -> bool:
    event = report.event
    if isinstance(event, Withdrawn):
        approvals.withdraw(tx, event.key)
        return True
    if isinstance(event, Afterwards | Asked):
        return _about_a_command(tx, policy, event, report)
    session, command = _leased(tx, report.lease)
    if session.fence != report.lease.fence:
        if not (command and command.state in (State.COMPLETED, State.FAILED, State.INTERRUPTED)):  # not a mere repeat
            audit.record(tx, RELAY, "fenced out", command.channel if command else None, detail=report.event.kind)
        return False
    if report.activity and command and command.state is State.RUNNING:
        turn_log.record(tx, command, report.activity, show=isinstance(event, Working))
    if command and command.state is State.RUNNING:
        job_results.note(tx, command, report)
    if isinstance(event, Working):
        return True
    if isinstance(event, Created):
        if not session.reference:
            session.reference, session.directory = event.reference, event.directory or session.directory
            if command and event.remark:
                outbox.reply(tx, command, event.remark)
    elif isinstance(event, Waiting):
        if command and command.state in queue.ACTIVE:
            _wait_for_directory(tx, command, event)
    elif isinstance(event, Notice):
        if command and command.state is State.RUNNING:
            _progress(tx, command, event, f"{command.tag}-{event.kind}", report.sequence)
    elif session.lease_holder:
        if command and command.state is State.RUNNING and isinstance(event, Finished | Cut):
            brakes.note_turn(tx, command, report.activity)
        results.settle(tx, policy, session, command, event, report.note)
        leases.end(tx, session)
    elif command and command.state is State.UNCERTAIN and isinstance(event, Finished) and event.status != "interrupted":
        results.finish(tx, policy, command, event, report.note)  # late, but no newer claim has fenced it out
    return True


def _wait_for_directory(tx: Transaction, command: Command, event: Waiting) -> None:
    ahead = tx.get(Command, event.command) if event.command else None
    is_here = ahead and ahead.channel == command.channel
    whose = f"#{ahead.id} of {ahead.binding.name}" if ahead and is_here else "a turn from elsewhere"
    command.waits_behind = event.command
    command.waits_for = f"Waiting for {whose}, which can write in an overlapping directory."
    outbox.reply(tx, command, f"{command.waits_for} This goes on by itself, in turn.", once=f"{command.tag}-waiting")
    tx.wake(Topic.VIEWS)


def _progress(tx: Transaction, command: Command, event: Notice, key: str, sequence: int) -> None:
    stop = [notices.button("Stop", "interrupt", command)]
    match event:
        case Declined():
            outbox.reply(tx, command, notices.declined(event), once=f"{key}-{sequence}")
        case Remark(file=None):
            outbox.reply(tx, command, event.text, once=f"{key}-{sequence}")
        case Remark(file=file) if file:
            outbox.upload(
                tx, outbox.place_of(command), outbox.label_of(command), event.text, file, once=f"{key}-{sequence}"
            )
        case Unread(text=text):
            outbox.reply(tx, command, notices.not_delivered(prompt.as_steered(text)), once=f"{key}-{sequence}")
        case Branched(turns=turns):
            outbox.reply(tx, command, notices.branched(turns), once=key)
        case Retrying(problem=problem):
            outbox.reply(tx, command, notices.retrying(problem), stop, once=f"{key}-{problem.cause}")
        case Quiet(seconds=seconds):
            outbox.reply(tx, command, notices.quiet(seconds), stop, once=key)
        case Following():
            outbox.reply(tx, command, notices.FOLLOWING, stop, once=key)


def _about_a_command(tx: Transaction, policy: Policy, event: Afterwards | Asked, report: Report) -> bool:
    """These can come after its lease has ended. They move no command, so no fence applies."""
    command, lease = tx.get(Command, event.command), report.lease
    if not command or command.session_id != lease.session:
        return False
    if isinstance(event, Asked):
        alive = event.late or (command.state is State.RUNNING and command.fence == lease.fence)
        approvals.add(tx, policy, command, event, alive=alive)
        return True
    text = notices.declined(event.event) if isinstance(event.event, Declined) else notices.own_turn(event.event)
    outbox.reply(tx, command, text, once=f"afterwards-{lease.session}-{lease.fence}-{report.sequence}")
    return True
