"""A session's permission settings. Checked against Codex 0.173.0.

The app-server spells their keys in camelCase, and the session's file in snake_case. These records accept both.
"""

from typing import Literal

from pydantic import AliasChoices, ConfigDict, Field, field_validator

from runtimes.records import CamelRecord, Json, Record

SandboxType = Literal["readonly", "workspacewrite", "externalsandbox", "dangerfullaccess"]


class Sandbox(CamelRecord):
    type: SandboxType
    network_access: bool | Literal["enabled", "restricted"] = False
    writable_roots: list[str] = Field(default_factory=list)
    exclude_slash_tmp: bool = False
    exclude_tmpdir_env_var: bool = False

    @field_validator("type", mode="before")
    @classmethod
    def _use_one_spelling(cls, value: object) -> object:
        return value.replace("-", "").lower() if isinstance(value, str) else value


class ProfilePath(Record):
    """A path in a permission profile. Unknown fields are kept, because hidden paths are compared in full."""

    model_config = ConfigDict(extra="allow")

    type: str
    path: str | None = None
    value: Json | None = None  # for a special path, such as {"kind": "tmpdir"}


class ProfileEntry(Record):
    path: ProfilePath
    access: str


class FileSystem(Record):
    type: str | None = None
    entries: list[ProfileEntry] = Field(default_factory=list)


class PermissionProfile(Record):
    file_system: FileSystem = Field(default_factory=FileSystem)
    network: str | None = None


class ActiveProfile(Record):
    id: str | None = None


class CollaborationMode(Record):
    mode: str | None = None


class _Settings(CamelRecord):
    cwd: str
    approval_policy: str | Json
    approvals_reviewer: str | None = None
    active_permission_profile: ActiveProfile | None = None
    collaboration_mode: CollaborationMode | None = None

    @property
    def profile_id(self) -> str | None:
        return self.active_permission_profile.id if self.active_permission_profile else None

    @property
    def in_plan_mode(self) -> bool:
        return self.collaboration_mode is not None and self.collaboration_mode.mode == "plan"


class TurnSettings(_Settings):
    """The settings that a turn ran with, or that a resumed session has."""

    sandbox: Sandbox = Field(validation_alias=AliasChoices("sandbox", "sandbox_policy"))
    permission_profile: PermissionProfile | None = None


class AppliedSettings(_Settings):
    """The settings that were changed between turns."""

    permission_profile: PermissionProfile
