"""The table of the skills feature."""

from sqlmodel import Field, SQLModel

from relay.store.columns import free_text


class SkillRun(SQLModel, table=True):
    """The skill that a command runs. The command's text is the skill's arguments."""

    __tablename__ = "skill_run"

    command_id: int = Field(foreign_key="command.id", primary_key=True)
    name: str = free_text()
