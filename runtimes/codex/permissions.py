"""What a Codex session may do. Codex forgets some of it on resume, so the last turn's record is the truth."""

import json
import mmap
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from runtimes.base import Blocked, Cause
from runtimes.jsonrpc import Json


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


@dataclass(frozen=True, slots=True)
class Permissions:
    level: Level = Level.READ_ONLY
    network: bool = False
    roots: frozenset[str] = frozenset()  # writable, besides the session's directory
    slash_tmp: bool = False
    tmpdir: bool = False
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
        files = profile.get("file_system", {})
        level = Level.FULL
        if files.get("type") == "restricted":
            writes = any(entry["access"] == "write" for entry in files["entries"])
            level = Level.WORKSPACE if writes else Level.READ_ONLY
        sandbox = self
        if level < self.level:
            name = (applied.get("active_permission_profile") or {}).get("id")
            sandbox = Permissions(level, slash_tmp=bool(level), tmpdir=bool(level), profile=name)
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

    def describe(self) -> str:
        also = "".join(f" and in {Path(root).name}" for root in sorted(self.roots))
        reach = {
            Level.READ_ONLY: "read files but not change them",
            Level.WORKSPACE: f"read files, and write in its directory{also}",
            Level.EXTERNAL: "do whatever its outside sandbox allows",
            Level.FULL: "run any command and change any file, with no sandbox",
        }[self.level]
        asks = ("asks before most commands", "asks to do more", "never asks")[_freedom(self.approval)]
        if self.reviewer != "user" and self.approval != "never":
            asks += ", and Codex's own reviewer answers"
        parts = [reach, "network on" if self.network else "no network", asks]
        return "; ".join(parts + ["plan mode"] * self.plan_mode)


def _unspelled(record: Json) -> Json:
    return {key.replace("_", "").lower(): value for key, value in record.items()}


@dataclass(frozen=True, slots=True)
class LastTurn:
    directory: str
    permissions: Permissions


def read_last_turn(rollout: str) -> LastTurn:
    """Read the session's file from its end, so that a long history costs no more than a short one."""
    try:
        with Path(rollout).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            at, context = _last_record(data, "turn_context", 0)
            permissions = Permissions.parse(context)
            _, applied = _last_record(data, "thread_settings_applied", at)
            if applied:
                permissions = permissions.narrowed_by(applied["thread_settings"])
            return LastTurn(context["cwd"], permissions)
    except (OSError, ValueError, LookupError, TypeError):
        message = "The session's file does not show what it was allowed to do. Run one turn of it in a terminal."
        raise Blocked(Cause.PERMISSIONS, message) from None


def _last_record(data: mmap.mmap, kind: str, start: int) -> tuple[int, Json]:
    end = data.rfind(b"\n")  # a line after the last line end is still being written
    while (found := data.rfind(f'"type":"{kind}"'.encode(), start, max(end, 0))) >= 0:
        end = data.rfind(b"\n", 0, found) + 1
        try:
            record = json.loads(data[end : data.find(b"\n", found)])
        except ValueError:  # cut short by a crash
            continue
        # The same bytes can stand deep inside a tool's output.
        if kind in (record["type"], record["payload"].get("type")):
            return found, record["payload"]
    return 0, {}
