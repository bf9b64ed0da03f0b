"""`image` starts a turn that fails unless the runtime itself makes an image. The image is posted in its thread."""

from collections.abc import Iterator
from dataclasses import replace

from sqlmodel import col, select

from relay.errors import RelayError
from relay.hub.control_kit import AlreadyShown, ArgKind, ControlCall, control, enqueue, required
from relay.hub.core.access import Policy
from relay.hub.core.sections import Section
from relay.store.database import Transaction
from relay.store.tables import Command, Origin, Post, PostKind, Role
from runtimes.base import Cause, Finished, Problem

_NO_IMAGE = Problem(
    Cause.OTHER, "The agent made no image that could be posted. Use one that can generate images, such as Codex."
)


@control("image", Role.MEMBER, "have the agent make an image", args=required(ArgKind.PROMPT, "TEXT"), rare=True)
def image(call: ControlCall) -> str:
    call.check_not_external()
    if call.message and call.message.files:
        raise RelayError("Nothing was done: this control takes no files. Send them to the agent first, in a message.")
    command = enqueue(call, Origin.IMAGE, call.args, shown=f"/image {call.args}")
    return call.unless_in_a_message(AlreadyShown(f"Queued as #{command.id}."))


def sections(tx: Transaction, policy: Policy, command: Command) -> Iterator[Section]:
    if command.origin is Origin.IMAGE:
        yield Section("The message describes an image. Make it with your own image generation. The relay posts it.")


def check_result(tx: Transaction, command: Command, result: Finished) -> Finished:
    if command.origin is not Origin.IMAGE or result.status != "completed":
        return result
    of_this_attempt = col(Post.key).startswith(f"{command.tag}-remark-")
    posted = tx.exec(select(Post.id).where(of_this_attempt, Post.kind == PostKind.UPLOAD)).first()
    return result if posted else replace(result, status="failed", problem=_NO_IMAGE)
