"""The operations on jobs."""

from sqlmodel import col, select

from relay.api import jobs as api
from relay.errors import CallRefused, Conflict
from relay.hub import queue
from relay.hub.api import job_starts
from relay.hub.api.callers import Caller, not_found
from relay.hub.api.handling import NothingYet, handles, page
from relay.hub.core import turn_log
from relay.hub.dispatch import leases
from relay.hub.features.teams import chains
from relay.hub.queue import cut_turns, presence
from relay.store.database import Transaction
from relay.store.queries import waits
from relay.store.tables import Command, Job, State

_MOST_COMMANDS_RUN = 500


def _waits_for(tx: Transaction, command: Command) -> str:
    """Return why the command is not going on, or "" if nothing is in its way."""
    reason = waits.of(tx, command.id).reason
    if command.state in (State.HELD, State.UNCERTAIN):
        return f"{reason} A person can decide in its thread.".strip()
    if reason or command.state is not State.QUEUED:
        return reason
    if away := presence.absent(tx, command.session):
        return presence.is_away(away)
    if command.binding.paused_by:
        return "A person has paused the agent."
    ahead = leases.active_command(tx, command.session)
    return command.session.pause_reason or (f"It waits behind #{ahead.id}." if ahead else "")


def _result(tx: Transaction, job: Job) -> api.JobResult:
    turn = turn_log.latest_of(tx, job.command)
    steps = [step.text for step in turn_log.steps_of(tx, turn)] if turn else []
    return api.JobResult(
        answer=job.command.answer,
        problem="It is so old that its texts have been deleted." if job.command.expired else job.problem,
        changed_files=job.changed,
        commands_run=[step.removeprefix("$ ") for step in steps if step.startswith("$ ")][:_MOST_COMMANDS_RUN],
        images=job.images,
        usage=api.Usage(**{name: getattr(turn, name, None) for name in api.Usage.model_fields}),
    )


def _shown(tx: Transaction, job: Job, *, with_result: bool = False) -> api.Job:
    command = job.command
    return api.Job(
        id=command.id,
        channel=command.channel,
        agent=command.binding.name,
        state=command.state.value,
        waits_for=_waits_for(tx, command),
        created_at=command.written_at,
        result=_result(tx, job) if with_result and command.state not in queue.UNFINISHED else None,
    )


def _own(caller: Caller, number: int) -> Job:
    if not (job := caller.tx.get(Job, number)) or job.caller != caller.id or job.command.channel not in caller.channels:
        raise not_found("job")
    return job


@handles(api.StartJob, api.StartImageJob)
def start(caller: Caller, wanted: api.StartJob) -> api.Job:
    return _shown(caller.tx, job_starts.add(caller, job_starts.receiver_of(caller, wanted), wanted))


@handles(api.FollowUp)
def follow_up(caller: Caller, wanted: api.FollowUp) -> api.Job:
    earlier = _own(caller, wanted.job)
    job = job_starts.add(caller, earlier.command.binding, wanted, earlier.command)
    if not job.model:
        job.model, job.effort = earlier.model, job.effort or earlier.effort
    return _shown(caller.tx, job)


@handles(api.JobStatus)
def status(caller: Caller, wanted: api.JobStatus) -> api.Job:
    return _shown(caller.tx, _own(caller, wanted.job))


@handles(api.GetJobResult)
def result(caller: Caller, wanted: api.GetJobResult) -> api.Job:
    if not (shown := _shown(caller.tx, _own(caller, wanted.job), with_result=True)).result:
        raise CallRefused(
            "not_finished", f"The job is {shown.state}. jobs.wait waits for it. {shown.waits_for}".strip()
        )
    return shown


def _depends_on(tx: Transaction, waiting: Command, turn: Command) -> bool:
    """Return whether the waiting command cannot go on until this turn has ended."""
    seen, ahead = set[int](), waiting
    while ahead.id not in seen and ahead is not turn:
        seen.add(ahead.id)
        if ahead.state is State.QUEUED:
            ahead = leases.active_command(tx, ahead.session) or ahead
        elif behind := waits.of(tx, ahead.id).behind:
            ahead = tx.get_one(Command, behind)
    return ahead is turn


@handles(api.WaitForJob)
def wait(caller: Caller, wanted: api.WaitForJob) -> api.Job | NothingYet:
    tx, job = caller.tx, _own(caller, wanted.job)
    shown = _shown(tx, job, with_result=True)
    if job.command.state not in (State.QUEUED, *queue.ACTIVE):
        return shown
    if caller.turn:
        if _depends_on(tx, job.command, caller.turn):
            fix = "End your turn. The job then runs, and its result comes to you in a turn of its own."
            raise CallRefused("would_deadlock", f"The job waits for your own turn, or for its directory. {fix}")
        waits.save(tx, caller.turn.id, waits.of(tx, caller.turn.id)._replace(behind=job.command_id))
    elif waits.of(tx, job.command_id).behind:
        shown.waits_for += " If that turn is your own, end it, and collect the result later."
    return NothingYet(shown)


@handles(api.CancelJob)
def cancel(caller: Caller, wanted: api.CancelJob) -> api.Job:
    tx, job = caller.tx, _own(caller, wanted.job)
    command = job.command
    if command.state is State.RUNNING:
        queue.interrupt(tx, command, caller.actor)
    elif command.state in queue.CANCELLABLE or cut_turns.holds_others(tx, command):
        queue.skip(tx, command, caller.actor)
    elif command.state is not State.CANCELLED:
        raise Conflict(f"The job is already {command.state}.")
    if not chains.parent_of(tx, command):  # Otherwise the chain is that of the calling agent, which goes on.
        chains.stop_the_rest(tx, command, caller.actor)
    return _shown(tx, job)


@handles(api.ListJobs)
def list_jobs(caller: Caller, wanted: api.ListJobs) -> api.Jobs:
    query = select(Job).join(Command).where(Job.caller == caller.id, col(Command.channel).in_(caller.channels))
    query = query if wanted.before is None else query.where(Job.command_id < wanted.before)
    found, more = page(
        caller.tx.exec(query.order_by(col(Job.command_id).desc()).limit(wanted.limit + 1)).all(), wanted.limit
    )
    return api.Jobs(jobs=[_shown(caller.tx, job) for job in found], more=more)
