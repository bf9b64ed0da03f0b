"""Turning a command's order into what its session takes."""

import re
from dataclasses import dataclass

from relay.bridge import attachments
from relay.bridge.errands import catalogue_of
from relay.bridge.job import Job
from relay.bridge.open_sessions import OpenSessions
from relay.protocol import Remark
from runtimes.base import Catalogue, Cause, Extras, Finished, FullSession, OpenSession, Problem


@dataclass(frozen=True, slots=True)
class Prepared:
    prompt: str
    extras: Extras


async def catalogue_for(job: Job, sessions: OpenSessions) -> Catalogue:
    """Apart from the rest, so that a failure here comes before the command counts as running."""
    return await catalogue_of(sessions, job.spec) if job.assignment.order.skill else Catalogue()


def _refusal(job: Job, session: OpenSession, catalogue: Catalogue, prompt: str) -> str | None:
    order = job.assignment.order
    if order.compact and not isinstance(session, FullSession):
        return "This agent cannot be told to compact. `/new` starts a fresh session."
    if order.skill and order.skill not in (skill.label for skill in catalogue.skills):
        return f"`{order.skill}` is not one of your own skills for this agent. `/skill` lists them."
    if order.skill and catalogue.expands and (found := re.search(catalogue.expands, prompt)):
        sign = found[0].strip().replace("`", "") or "a backquote"
        return f"The agent would expand or run part of those arguments (at {sign}). Write them without it."
    return None


async def prepare(job: Job, session: OpenSession, catalogue: Catalogue, prompt: str) -> Prepared | Finished:
    if refusal := _refusal(job, session, catalogue, prompt):
        return Finished("failed", problem=Problem(Cause.OTHER, refusal))
    order, sees_images = job.assignment.order, isinstance(session, FullSession) and session.sees_images
    handed = await attachments.hand_over(job, session.info.directory, sees_images=sees_images)
    if handed.remarks:
        await job.report(Remark("\n".join(handed.remarks)))
    extras = Extras(None, tuple(handed.images), order.model, order.effort, order.skill, order.compact)
    return Prepared("\n".join([prompt, *handed.lines]), extras)
