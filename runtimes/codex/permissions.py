"""What a Codex session may do. Codex forgets some of it on resume, so the last turn's record is the truth."""

import json
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from runtimes.base import SessionInfo
from runtimes.records import Json


class Level(IntEnum):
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
    """How much runs without anyone being asked."""
    return 0 if approval == "untrusted" else 2 if approval == "never" else 1


def _entries(profile: Json, *accesses: str) -> list[Json]:
    return [entry["path"] for entry in profile.get("file_system", {}).get("entries", ()) if entry["access"] in accesses]


def denied_by(profile: Json) -> frozenset[str]:
    return frozenset(json.dumps(path, sort_keys=True) for path in _entries(profile, "deny", "none"))


@dataclass(frozen=True, slots=True)
class Permissions:
    level: Level = Level.READ_ONLY
    network: bool = False
    roots: frozenset[str] = frozenset()  # writable, besides the session's directory
    slash_tmp: bool = False
    tmpdir: bool = False
    denied: frozenset[str] = frozenset()  # what a profile hides; only the session's file shows this
    profile: str | None = None
    approval: str | Json = "on-request"
    reviewer: str = "user"
    plan_mode: bool = False

    @classmethod
    def parse(cls, settings: Json) -> "Permissions":
        """Read a turn's record or a resume's answer, which differ in how they spell their keys."""
        settings = _unspelled(settings)
        sandbox = _unspelled(settings.get("sandbox") or settings["sandboxpolicy"])
        level = _LEVELS[sandbox["type"].replace("-", "").lower()]
        in_workspace = level is Level.WORKSPACE
        return cls(
            level=level,
            network=level is Level.FULL or sandbox.get("networkaccess") in (True, "enabled"),
            roots=frozenset(sandbox.get("writableroots", ())) - {settings["cwd"]},
            slash_tmp=in_workspace and not sandbox.get("excludeslashtmp"),
            tmpdir=in_workspace and not sandbox.get("excludetmpdirenvvar"),
            denied=denied_by(settings.get("permissionprofile") or {}),
            profile=(settings.get("activepermissionprofile") or {}).get("id"),
            approval=settings["approvalpolicy"],
            reviewer=settings.get("approvalsreviewer") or "user",
            plan_mode=(settings.get("collaborationmode") or {}).get("mode") == "plan",
        )

    def wider_than(self, other: "Permissions") -> bool:
        reaches_further = other.level is not Level.FULL and (
            self.level > other.level
            or self.network > other.network
            or self.slash_tmp > other.slash_tmp
            or self.tmpdir > other.tmpdir
            or not self.roots <= other.roots
            or not self.denied >= other.denied
        )
        return (
            reaches_further
            or _freedom(self.approval) > _freedom(other.approval)
            or (other.reviewer == "user" and self.reviewer != "user")
            or self.plan_mode < other.plan_mode
        )

    def narrowed_by(self, applied: Json) -> "Permissions":
        """Keep what a person tightened at the desk after the last turn, and nothing that got looser."""
        profile = applied["permission_profile"]
        sandbox = self
        if profile.get("file_system", {}).get("type") == "restricted":
            writable = _entries(profile, "write")
            special = {path["value"]["kind"] for path in writable if path["type"] == "special"}
            tight = Permissions(
                level=Level.WORKSPACE if writable else Level.READ_ONLY,
                roots=frozenset(path["path"] for path in writable if path["type"] == "path") - {applied["cwd"]},
                slash_tmp="slash_tmp" in special,
                tmpdir="tmpdir" in special,
                denied=self.denied | denied_by(profile),
                profile=(applied.get("active_permission_profile") or {}).get("id"),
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
            network=sandbox.network and profile.get("network") != "restricted",
            approval=min(self.approval, applied["approval_policy"], key=_freedom),
            reviewer="user" if applied.get("approvals_reviewer") == "user" else self.reviewer,
            plan_mode=self.plan_mode or (applied.get("collaboration_mode") or {}).get("mode") == "plan",
        )

    def overrides(self) -> Json:
        """As a start or a resume takes them."""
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

    def terminal_options(self) -> list[str]:
        """For what a resume forgets. The rest would take `-c`, which keeps the terminal out of the daemon."""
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
        return "; ".join(parts + ["some paths hidden"] * bool(self.denied) + ["plan mode"] * self.plan_mode)


def _unspelled(record: Json) -> Json:
    return {key.replace("_", "").lower(): value for key, value in record.items()}
