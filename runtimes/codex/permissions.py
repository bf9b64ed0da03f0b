"""Describe and compare what a Codex session may do.

Codex forgets some permissions on resume, so the record of the last turn is the authority.
"""

import json
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from runtimes.base import SessionInfo
from runtimes.codex.records.settings import AppliedSettings, PermissionProfile, ProfilePath, TurnSettings
from runtimes.records import Json


class Level(IntEnum):
    """The kinds of sandbox, from the narrowest to the widest."""

    READ_ONLY = 0
    WORKSPACE = 1
    EXTERNAL = 2  # confined by something other than Codex
    FULL = 3


_LEVELS = {
    "readonly": Level.READ_ONLY,
    "workspacewrite": Level.WORKSPACE,
    "externalsandbox": Level.EXTERNAL,
    "dangerfullaccess": Level.FULL,
}
_MODES = {Level.READ_ONLY: "read-only", Level.WORKSPACE: "workspace-write", Level.FULL: "danger-full-access"}


def _freedom(approval: str | Json) -> int:
    """Rank an approval policy by how much runs without anyone being asked."""
    if approval == "untrusted":
        return 0
    return 2 if approval == "never" else 1


def _paths_with(profile: PermissionProfile, *accesses: str) -> list[ProfilePath]:
    return [entry.path for entry in profile.file_system.entries if entry.access in accesses]


def denied_by(profile: PermissionProfile | None) -> frozenset[str]:
    """Return the paths that a profile hides, in a form that can be compared."""
    paths = _paths_with(profile, "deny", "none") if profile else []
    return frozenset(json.dumps(path.model_dump(exclude_unset=True), sort_keys=True) for path in paths)


@dataclass(frozen=True, slots=True)
class Permissions:
    """A session's sandbox and approval settings. The defaults allow the least."""

    level: Level = Level.READ_ONLY
    network: bool = False
    roots: frozenset[str] = frozenset()  # the writable directories, besides the session's directory
    slash_tmp: bool = False
    tmpdir: bool = False
    denied: frozenset[str] = frozenset()  # the paths that a profile hides; only the session's file shows them
    profile: str | None = None
    approval: str | Json = "on-request"
    reviewer: str = "user"
    plan_mode: bool = False

    @classmethod
    def from_settings(cls, settings: TurnSettings) -> "Permissions":
        sandbox = settings.sandbox
        level = _LEVELS[sandbox.type]
        in_workspace = level is Level.WORKSPACE
        return cls(
            level=level,
            network=level is Level.FULL or sandbox.network_access in (True, "enabled"),
            roots=frozenset(sandbox.writable_roots) - {settings.cwd},
            slash_tmp=in_workspace and not sandbox.exclude_slash_tmp,
            tmpdir=in_workspace and not sandbox.exclude_tmpdir_env_var,
            denied=denied_by(settings.permission_profile),
            profile=settings.profile_id,
            approval=settings.approval_policy,
            reviewer=settings.approvals_reviewer or "user",
            plan_mode=settings.in_plan_mode,
        )

    def wider_than(self, other: "Permissions") -> bool:
        """Return whether these permissions allow anything that the others do not."""
        reaches_further = other.level is not Level.FULL and (
            self.level > other.level
            or (self.network and not other.network)
            or (self.slash_tmp and not other.slash_tmp)
            or (self.tmpdir and not other.tmpdir)
            or not self.roots <= other.roots
            or not self.denied >= other.denied
        )
        return (
            reaches_further
            or _freedom(self.approval) > _freedom(other.approval)
            or (other.reviewer == "user" and self.reviewer != "user")
            or (other.plan_mode and not self.plan_mode)
        )

    def narrowed_by(self, applied: AppliedSettings) -> "Permissions":
        """Apply what a person tightened in the terminal after the last turn, and nothing that became looser."""
        profile = applied.permission_profile
        sandbox = self
        if profile.file_system.type == "restricted":
            writable = _paths_with(profile, "write")
            special = [path.value.get("kind") for path in writable if path.type == "special" and path.value]
            tight = Permissions(
                level=Level.WORKSPACE if writable else Level.READ_ONLY,
                roots=frozenset(path.path for path in writable if path.type == "path" and path.path) - {applied.cwd},
                slash_tmp="slash_tmp" in special,
                tmpdir="tmpdir" in special,
                denied=self.denied | denied_by(profile),
                profile=applied.profile_id,
            )
            if tight.level < self.level:
                sandbox = tight
            elif tight.level == self.level:
                sandbox = replace(
                    self,
                    roots=self.roots & tight.roots,
                    slash_tmp=self.slash_tmp and tight.slash_tmp,
                    tmpdir=self.tmpdir and tight.tmpdir,
                    denied=tight.denied,
                )
        return replace(
            sandbox,
            network=sandbox.network and profile.network != "restricted",
            approval=min(self.approval, applied.approval_policy, key=_freedom),
            reviewer="user" if applied.approvals_reviewer == "user" else self.reviewer,
            plan_mode=self.plan_mode or applied.in_plan_mode,
        )

    def overrides(self) -> Json:
        """Return the permissions as parameters of `thread/start` or `thread/resume`."""
        overrides: Json = {"approvalPolicy": self.approval, "approvalsReviewer": self.reviewer}
        if self.profile:
            return overrides | {"permissions": self.profile}
        if self.level is Level.WORKSPACE:
            workspace = {
                "network_access": self.network,
                "writable_roots": sorted(self.roots),
                "exclude_slash_tmp": not self.slash_tmp,
                "exclude_tmpdir_env_var": not self.tmpdir,
            }
            overrides["config"] = {"sandbox_workspace_write": workspace}
        return overrides | {"sandbox": _MODES.get(self.level)}

    def as_update(self) -> Json:
        """Return the sandbox and the approval settings as parameters of `thread/settings/update`."""
        update: Json = {"approvalPolicy": self.approval, "approvalsReviewer": self.reviewer}
        if self.profile:
            return update | {"permissions": self.profile}
        sandboxes = {
            Level.READ_ONLY: {"type": "readOnly", "networkAccess": self.network},
            Level.WORKSPACE: {
                "type": "workspaceWrite",
                "networkAccess": self.network,
                "writableRoots": sorted(self.roots),
                "excludeSlashTmp": not self.slash_tmp,
                "excludeTmpdirEnvVar": not self.tmpdir,
            },
            Level.FULL: {"type": "dangerFullAccess"},
        }
        return update | {"sandboxPolicy": sandboxes[self.level]}

    def terminal_options(self) -> list[str]:
        """Return the `codex resume` options for what a resume forgets.

        The other settings would need `-c`, which keeps the terminal out of the daemon.
        """
        if self.profile or self.level is not Level.WORKSPACE:
            return []
        return ["--sandbox", _MODES[self.level], *(f"--add-dir={root}" for root in sorted(self.roots))]

    def info(self, reference: str, directory: str) -> SessionInfo:
        read_only = self.level is Level.READ_ONLY and (self.reviewer == "user" or self.approval == "never")
        return SessionInfo(reference, directory, self.describe(), read_only=read_only)

    def describe(self) -> str:
        also = "".join(f" and in {Path(root).name}" for root in sorted(self.roots))
        reach = {
            Level.READ_ONLY: "read files but not change them",
            Level.WORKSPACE: f"read files, and write in its directory{also}",
            Level.EXTERNAL: "do whatever its outside sandbox allows",
            Level.FULL: "run any command and change any file, with no sandbox",
        }[self.level]
        asks = ("most commands need approval", "anything more needs approval", "never asks")[_freedom(self.approval)]
        if self.reviewer != "user" and self.approval != "never":
            asks += ", and Codex's own reviewer answers"
        parts = [reach, "network on" if self.network else "no network", asks]
        if self.denied:
            parts.append("some paths hidden")
        if self.plan_mode:
            parts.append("plan mode")
        return "; ".join(parts)
