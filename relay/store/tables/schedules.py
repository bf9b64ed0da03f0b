"""The tables of schedules and their runs."""

from sqlmodel import Field, Relationship, SQLModel

from relay.store.columns import free_text
from relay.store.tables.bindings import Binding


class Schedule(SQLModel, table=True):
    """A prompt that runs at set times, for the person who made it."""

    __table_args__ = ({"sqlite_autoincrement": True},)  # People quote these ids, so none is used again.

    id: int = Field(default=None, primary_key=True)
    channel: str = Field(index=True)
    binding_id: int = Field(foreign_key="binding.id")
    author: str
    text: str = free_text()
    written_when: str = free_text()  # It is read relative to `created_at`.
    zone: str = free_text()  # This is empty until the author's platform has been asked.
    thread: str | None = None  # The schedule was made here, and is confirmed here.
    is_fresh: bool = False
    is_quiet: bool = False
    profile: str = free_text()
    created_at: float
    next_at: float | None = None  # This is None while it is paused, and once it has no run left.
    planned_at: float = 0  # `next_at` was worked out at this time.
    why_paused: str = free_text()
    failures: int = 0  # This many runs in a row have failed.
    last_command_id: int | None = None

    binding: Binding = Relationship()


class ScheduledRun(SQLModel, table=True):
    """What a command needs of the schedule that made it. The schedule may be removed before the command ends."""

    __tablename__ = "scheduled_run"

    command_id: int = Field(foreign_key="command.id", primary_key=True)
    schedule_id: int
    is_quiet: bool = False
    model: str = free_text()
    effort: str = free_text()
