"""The table of the channels' project summaries."""

from sqlmodel import Field, SQLModel

from relay.store.columns import free_text


class ProjectSummary(SQLModel, table=True):
    """A short description of a channel's project, which every agent there is given."""

    __tablename__ = "project_summary"

    channel: str = Field(primary_key=True)
    text: str = free_text()
    person: str
