"""The tables of the permissions feature: what is allowed for a session, and the modes that turns run in."""

from sqlmodel import Field, SQLModel

from relay.store.columns import choice, free_text, json_list
from runtimes.base import PermissionMode


class Allowance(SQLModel, table=True):
    """Something that an owner has allowed one agent to do in one session without asking again."""

    __table_args__ = ({"sqlite_autoincrement": True},)  # People quote these ids, so none is used again.

    id: int = Field(default=None, primary_key=True)
    binding_id: int = Field(foreign_key="binding.id", index=True)
    session_id: int = Field(foreign_key="session.id")
    digest: str  # It covers a request with this digest,
    files: list[str] = json_list()  # or any change to these files.
    subject: str = free_text()  # This describes it for people.
    granted_by: str
    granted_at: float


class AllowanceUse(SQLModel, table=True):
    """A request that an allowance answered. The row outlasts the allowance."""

    __tablename__ = "allowance_use"

    request_key: str = Field(primary_key=True)
    command_id: int = Field(foreign_key="command.id", index=True)
    tag: str  # This is the tag of the command's attempt.
    subject: str = free_text()
    granted_by: str
    used_at: float


class ModeChoice(SQLModel, table=True):
    """The mode that an owner has chosen for an agent, or for a thread that has its own session."""

    __tablename__ = "mode_choice"

    binding_id: int = Field(foreign_key="binding.id", primary_key=True)
    thread: str = Field(primary_key=True)  # This is empty in the agent's own row.
    mode: PermissionMode = choice(PermissionMode)
    widens_from: str = free_text()  # If the mode allowed more than the session's own permissions, these were they.
    own_permissions: str = free_text()  # The session's own when the mode was chosen, which `mode default` brings back.
    chosen_by: str


class TurnPermissions(SQLModel, table=True):
    """What the agent was allowed to do when one attempt at a command started."""

    __tablename__ = "turn_permissions"

    command_id: int = Field(foreign_key="command.id", primary_key=True)
    tag: str = Field(primary_key=True)
    permissions: str = free_text()  # This is empty if the mode was refused, so that the turn did not run.
    mode: PermissionMode | None = choice(PermissionMode, default=None)
    is_narrowed: bool = False  # The message itself was read-only.
