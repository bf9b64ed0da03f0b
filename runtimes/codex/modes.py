"""Work out a Codex session's permissions in each of chat's modes, and find its own again afterwards."""

import math
from dataclasses import replace
from functools import partial

from runtimes.base import OfferedMode, PermissionMode, SessionInfo
from runtimes.codex import rollout
from runtimes.codex.permissions import Level, Permissions
from runtimes.codex.rollout import LastTurn
from runtimes.own_permissions import OwnPermissions, Period
from runtimes.records import Json

OWN = OwnPermissions("codex", Period[Permissions])
# A command that one of the user's rules allows runs outside the sandbox, even a read-only one. Codex does not do that
# under a profile that hides a path, so this profile hides one that does not exist.
_READ_ONLY_PROFILE = "agent-relay-read-only"
_READ_ONLY_CONFIG = {"extends": ":read-only", "filesystem": {"/agent-relay-hides-nothing": "deny"}}


def read_own(reference: str, file: str, as_of: float = math.inf) -> LastTurn:
    """Return the settings of the session's last turn. If that ran in a mode, use the session's own permissions."""
    last = rollout.read_last_turn(file, as_of)
    period = OWN.in_force(reference, partial(rollout.recent, file), as_of)
    if not period:
        return last
    # Settings that were applied during the period are the mode's. Later ones may be a person's, who tightened them.
    if last.applied and period.until and last.applied.at > period.until:
        return replace(last, permissions=period.own.narrowed_by(last.applied.thread_settings))
    return replace(last, permissions=period.own)


def permissions_in(mode: PermissionMode, own: Permissions) -> Permissions:
    """Return what the session may do in the mode. Requests always go to a person, and never to Codex's reviewer."""
    approval = "untrusted" if own.approval == "untrusted" else "on-request"
    if mode is PermissionMode.READ_ONLY:
        return Permissions(profile=_READ_ONLY_PROFILE, approval=approval, plan_mode=own.plan_mode)
    if mode is not PermissionMode.ACCEPT_EDITS:
        return Permissions(approval=approval, plan_mode=mode is PermissionMode.PLAN)
    sandbox = own if own.level is Level.WORKSPACE else Permissions(Level.WORKSPACE)
    return replace(sandbox, approval="on-request", reviewer="user", plan_mode=False)


def config_for(permissions: Permissions) -> Json:
    """Return the settings that define the profile which these permissions name, if it is the relay's."""
    is_ours = permissions.profile == _READ_ONLY_PROFILE
    return {f"permissions.{_READ_ONLY_PROFILE}": _READ_ONLY_CONFIG} if is_ours else {}


def widens(mode: PermissionMode, own: Permissions) -> bool:
    """Return whether the mode lets the agent do, or ask for, something that its own permissions rule out."""
    if mode is PermissionMode.READ_ONLY:
        return False
    # A session that never asks cannot leave its sandbox, but one that asks can.
    gains_requests = own.approval == "never" and own.level is not Level.FULL
    return gains_requests or permissions_in(mode, own).wider_than(own)


def describe(mode: PermissionMode, permissions: Permissions) -> str:
    if mode is PermissionMode.READ_ONLY:
        return "read files but not change them; no network; requests for more are declined"
    return f"{permissions.describe()}; commands that its own rules allow still run"


def offered(own: Permissions, restricted: str) -> list[OfferedMode]:
    """Return the session's modes. `restricted` describes its terminal's restrictions."""
    if own.denied or own.level is Level.EXTERNAL:  # a mode's sandbox would take the place of that protection
        return []
    return [
        OfferedMode(mode, describe(mode, permissions_in(mode, own)) + restricted, widens(mode, own))
        for mode in PermissionMode
    ]


def info_in(mode: PermissionMode, permissions: Permissions, reference: str, directory: str) -> SessionInfo:
    return replace(permissions.info(reference, directory), permissions=describe(mode, permissions), mode=mode)
