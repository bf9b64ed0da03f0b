"""The table of pinned status cards."""

from sqlmodel import Field, SQLModel


class StatusCard(SQLModel, table=True):
    """The post that shows the state of a channel's agents."""

    __tablename__ = "status_card"

    channel: str = Field(primary_key=True)
    post_key: str
