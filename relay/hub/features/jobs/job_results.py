"""What a job's caller gets besides its answer."""

from dataclasses import replace

from relay.protocol.messages import Remark, Report
from relay.store.database import Transaction
from relay.store.tables import JOB, Command, Job
from runtimes.base import Cause, Finished, Problem

_NO_IMAGE = Problem(Cause.OTHER, "No image from the runtime itself was saved. Use an agent that can generate images.")


def note(tx: Transaction, command: Command, report: Report) -> None:
    if command.origin != JOB:
        return
    job = tx.get_one(Job, command.id)
    if report.activity and report.activity.changed:
        job.changed = list(report.activity.changed)
    if isinstance(report.event, Remark) and report.event.saved_as not in ("", *job.images):
        job.images = [*job.images, report.event.saved_as]


def judge(tx: Transaction, command: Command, result: Finished) -> Finished:
    if command.origin != JOB:
        return result
    job = tx.get_one(Job, command.id)
    if job.image_folder and not job.images and result.status == "completed":
        result = replace(result, status="failed", problem=_NO_IMAGE)
    job.problem = result.problem.message if result.problem else ""
    return result
