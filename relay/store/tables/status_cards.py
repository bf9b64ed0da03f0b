"""The table of pinned status cards."""

from sqlmodel import Field, SQLModel

from relay.store.columns import free_text


class StatusCard(SQLModel, table=True):
    """A post that shows the state of a channel's agents. A channel has at most one that has not ended."""

    __tablename__ = "status_card"

    post_key: str = Field(primary_key=True)
    channel: str
    asked_by: str  # This person is told if something goes wrong with the card.
    message_id: str | None = None  # This is copied from the post, which retention deletes sooner or later.
    shown: str = free_text()  # This is the card's text without its time, or "" if that is not known for sure.
    is_pin_tried: bool = False
    has_ended: bool = False  # The row is deleted once the card says so, and has been unpinned.
