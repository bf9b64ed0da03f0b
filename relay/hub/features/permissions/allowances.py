"""Keeps what an owner has allowed for a session, and answers the requests that it covers.

The agent is only ever told "allow once". It therefore holds no rule of its own, and clearing one works at once.
"""

import hashlib
import json

from sqlmodel import col, delete, select

from relay.hub.core import access, audit, threads
from relay.hub.core.access import RELAY, Policy
from relay.hub.queue import approvals
from relay.protocol.messages import Asked
from relay.store.database import Transaction
from relay.store.tables import Allowance, AllowanceUse, Binding, Command, Request, Role, TurnPermissions
from runtimes import base
from runtimes.base import PermissionMode

LIFETIME = 24 * 3600
_CLOCK_SLACK = 60  # If the clock has gone back further than this, an allowance's age is unknown.


def _digest(asked: base.Request) -> str:
    """Return a digest of all that the request would do. The agent's reason is left out, since it changes nothing."""
    return hashlib.sha256(json.dumps([asked.what, asked.detail, asked.language, asked.directory]).encode()).hexdigest()


def _subject(asked: base.Request) -> str:
    return f"change {', '.join(asked.files)}" if asked.files else asked.detail


def is_in_current_session(tx: Transaction, command: Command) -> bool:
    """Return whether later messages to the command's agent and thread still go to its session."""
    binding = command.binding
    holder = threads.with_own_session(tx, binding, command.thread) or binding
    return binding.detached_at is None and holder.session_id == command.session_id


def grant(tx: Transaction, request: Request, owner: str) -> None:
    """Allow what the request's card describes, for the request's agent and session."""
    asked, command = approvals.asked_in(request), request.command
    allowance = Allowance(
        binding_id=command.binding_id,
        session_id=command.session_id,
        digest=_digest(asked),
        files=list(asked.files),
        subject=_subject(asked),
        granted_by=owner,
        granted_at=tx.now,
    )
    tx.add(allowance)
    tx.flush()
    audit.record(tx, owner, "allowance granted", command.channel, command.id, f"number {allowance.id}")


def stored_for(tx: Transaction, binding: Binding) -> list[Allowance]:
    """Return the agent's allowances in all of its sessions, oldest first. Some may have ended."""
    return list(tx.exec(select(Allowance).filter_by(binding_id=binding.id).order_by(col(Allowance.id))))


def is_in_force(tx: Transaction, policy: Policy, binding: Binding, allowance: Allowance) -> bool:
    """Return whether the allowance is less than a day old, and whoever granted it could still do so."""
    is_fresh = -_CLOCK_SLACK <= tx.now - allowance.granted_at < LIFETIME
    return is_fresh and access.role_of(tx, policy, binding, allowance.granted_by) is Role.OWNER


def _covers(allowance: Allowance, asked: base.Request) -> bool:
    if asked.files:
        return set(asked.files) <= set(allowance.files)
    return not allowance.files and allowance.digest == _digest(asked)


def _must_change_nothing(tx: Transaction, command: Command) -> bool:
    """Return whether the turn is read-only, or in plan mode with no approved plan."""
    turn = tx.get(TurnPermissions, (command.id, command.tag))
    if turn and turn.mode is PermissionMode.PLAN:
        allowed = tx.exec(select(Request).filter_by(command_id=command.id, verdict="allow"))
        return not any(approvals.asked_in(each).kind == "plan" for each in allowed)
    return bool(turn and turn.mode is PermissionMode.READ_ONLY)


def answer(tx: Transaction, policy: Policy, command: Command, event: Asked) -> bool:
    """Return whether an allowance covers the request. If one does, record its use."""
    if not (approvals.can_be_allowed_for_session(event) and is_in_current_session(tx, command)):
        return False
    for allowance in stored_for(tx, command.binding):
        is_for_this = allowance.session_id == command.session_id and _covers(allowance, event.request)
        if is_for_this and is_in_force(tx, policy, command.binding, allowance):
            if _must_change_nothing(tx, command):
                return False
            _record_use(tx, command, event, allowance)
            return True
    return False


def _record_use(tx: Transaction, command: Command, event: Asked, allowance: Allowance) -> None:
    use = AllowanceUse(
        request_key=event.key,
        command_id=command.id,
        tag=command.tag,
        subject=_subject(event.request),
        granted_by=allowance.granted_by,
        used_at=tx.now,
    )
    tx.add(use)
    detail = f"number {allowance.id}, granted by {allowance.granted_by}"
    audit.record(tx, RELAY, "allowance used", command.channel, command.id, detail)


def prune(tx: Transaction, before: float) -> None:
    """Delete the allowances that have expired, and the texts of old uses. The audit keeps its entries for both."""
    tx.exec(delete(Allowance).where(col(Allowance.granted_at) < tx.now - LIFETIME))
    tx.exec(delete(AllowanceUse).where(col(AllowanceUse.used_at) < before))
