"""Handles the operations on jobs. `job_starts` has the rules for starting one."""

from sqlmodel import col, select

from relay.api import jobs as api
from relay.errors import CallRefused, Conflict
from relay.hub import queue
from relay.hub.api import job_starts
from relay.hub.api.callers import Caller, not_found
from relay.hub.api.handling import NothingYet, handles, take_page
from relay.hub.core import turn_log
from relay.hub.dispatch import leases
from relay.hub.features.teams import chains
from relay.hub.queue import cut_turns, presence
from relay.store.database import Transaction
from relay.store.queries import waits
from relay.store.tables import Command, Job, State

_MAX_COMMANDS_RUN = 500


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
        commands_run=[step.removeprefix("$ ") for step in steps if step.startswith("$ ")][:_MAX_COMMANDS_RUN],
        images=job.images,
        usage=api.Usage(**{name: getattr(turn, name, None) for name in api.Usage.model_fields}),
    )


def _describe(tx: Transaction, job: Job, *, with_result: bool = False) -> api.Job:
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


def _own_job(caller: Caller, job_id: int) -> Job:
    job = caller.tx.get(Job, job_id)
    if not job or job.caller != caller.id or job.command.channel not in caller.channels:
        raise not_found("job")
    return job


@handles(api.StartJob, api.StartImageJob)
def start(caller: Caller, request: api.StartJob) -> api.Job:
    binding = job_starts.receiver_of(caller, request)
    return _describe(caller.tx, job_starts.add(caller, binding, request))


@handles(api.FollowUp)
def follow_up(caller: Caller, request: api.FollowUp) -> api.Job:
    """Start a job after an earlier one. Unless it names a model, it keeps the earlier job's."""
    earlier = _own_job(caller, request.job)
    job = job_starts.add(caller, earlier.command.binding, request, after=earlier.command)
    if not job.model:
        job.model = earlier.model
        job.effort = job.effort or earlier.effort
    return _describe(caller.tx, job)


@handles(api.JobStatus)
def status(caller: Caller, request: api.JobStatus) -> api.Job:
    return _describe(caller.tx, _own_job(caller, request.job))


@handles(api.GetJobResult)
def result(caller: Caller, request: api.GetJobResult) -> api.Job:
    described = _describe(caller.tx, _own_job(caller, request.job), with_result=True)
    if not described.result:
        message = f"The job is {described.state}. jobs.wait waits for it. {described.waits_for}"
        raise CallRefused("not_finished", message.strip())
    return described


def _depends_on(tx: Transaction, waiting: Command, turn: Command) -> bool:
    """Return whether the waiting command cannot go on until this turn has ended."""
    seen: set[int] = set()
    ahead = waiting
    while ahead.id not in seen and ahead is not turn:
        seen.add(ahead.id)
        if ahead.state is State.QUEUED:
            ahead = leases.active_command(tx, ahead.session) or ahead
        elif behind := waits.of(tx, ahead.id).behind:
            ahead = tx.get_one(Command, behind)
    return ahead is turn


@handles(api.WaitForJob)
def wait(caller: Caller, request: api.WaitForJob) -> api.Job | NothingYet:
    """Return the job once it has ended or needs a person. Refuse an agent whose own turn is what the job waits for."""
    tx = caller.tx
    job = _own_job(caller, request.job)
    described = _describe(tx, job, with_result=True)
    if job.command.state not in (State.QUEUED, *queue.ACTIVE):
        return described
    if caller.turn:
        if _depends_on(tx, job.command, caller.turn):
            fix = "End your turn. The job then runs, and its result comes to you in a turn of its own."
            raise CallRefused("would_deadlock", f"The job waits for your own turn, or for its directory. {fix}")
        waits.save(tx, caller.turn.id, waits.of(tx, caller.turn.id)._replace(behind=job.command_id))
    elif waits.of(tx, job.command_id).behind:
        described.waits_for += " If that turn is your own, end it, and collect the result later."
    return NothingYet(described)


@handles(api.CancelJob)
def cancel(caller: Caller, request: api.CancelJob) -> api.Job:
    tx = caller.tx
    job = _own_job(caller, request.job)
    command = job.command
    if command.state is State.RUNNING:
        queue.interrupt(tx, command, caller.actor)
    elif command.state in queue.CANCELLABLE or cut_turns.holds_others(tx, command):
        queue.skip(tx, command, caller.actor)
    elif command.state is not State.CANCELLED:
        raise Conflict(f"The job is already {command.state}.")
    if not chains.parent_of(tx, command):  # Otherwise the chain is that of the calling agent, which goes on.
        chains.stop_the_rest(tx, command, caller.actor)
    return _describe(tx, job)


@handles(api.ListJobs)
def list_jobs(caller: Caller, request: api.ListJobs) -> api.Jobs:
    query = select(Job).join(Command).where(Job.caller == caller.id, col(Command.channel).in_(caller.channels))
    if request.before is not None:
        query = query.where(Job.command_id < request.before)
    rows = caller.tx.exec(query.order_by(col(Job.command_id).desc()).limit(request.limit + 1)).all()
    found, more = take_page(rows, request.limit)
    return api.Jobs(jobs=[_describe(caller.tx, job) for job in found], more=more)
