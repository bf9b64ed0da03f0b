"""Passes a job's settings to its turn, and collects what its caller gets besides the answer."""

from collections.abc import Iterator
from dataclasses import replace

from relay.hub.core.access import Policy
from relay.hub.core.sections import Section
from relay.protocol.messages import Order, Remark, Report
from relay.store.database import Transaction
from relay.store.tables import Command, Job, Origin
from runtimes.base import Cause, Finished, Problem

_NO_IMAGE = Problem(Cause.OTHER, "No image from the runtime itself was saved. Use an agent that can generate images.")


def _job_of(tx: Transaction, command: Command) -> Job | None:
    return tx.get_one(Job, command.id) if command.origin is Origin.JOB else None


def add_to_order(tx: Transaction, command: Command, order: Order) -> Order:
    """Add the job's model, effort and image folder."""
    job = _job_of(tx, command)
    if not job:
        return order
    if job.model:  # Another model may not have the effort that was chosen in chat.
        order = replace(order, model=job.model, effort="")
    return replace(order, effort=job.effort or order.effort, image_folder=job.image_folder)


def sections(tx: Transaction, policy: Policy, command: Command) -> Iterator[Section]:
    job = _job_of(tx, command)
    if job and job.image_folder:
        yield Section("Make the image with your own image generation. The relay saves it.")


def record_report(tx: Transaction, policy: Policy, command: Command, report: Report) -> None:
    """Store the files that the job has changed, and the images that it has made."""
    job = _job_of(tx, command)
    if not job:
        return
    if report.activity and report.activity.changed:
        job.changed = list(report.activity.changed)
    if isinstance(report.event, Remark) and report.event.saved_as and report.event.saved_as not in job.images:
        job.images = [*job.images, report.event.saved_as]


def check_result(tx: Transaction, command: Command, result: Finished) -> Finished:
    """Fail an image job that made no image, and store why a job failed."""
    job = _job_of(tx, command)
    if not job:
        return result
    if job.image_folder and not job.images and result.status == "completed":
        result = replace(result, status="failed", problem=_NO_IMAGE)
    job.problem = result.problem.message if result.problem else ""
    return result
