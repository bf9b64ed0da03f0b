"""The table of what platforms' adapters remember."""

from sqlmodel import Field, SQLModel

from relay.store.columns import free_text


class PlatformRecord(SQLModel, table=True):
    """One text that an adapter has stored under a key of its own."""

    __tablename__ = "platform_record"

    platform: str = Field(primary_key=True)
    key: str = Field(primary_key=True)
    text: str = free_text()
    stored_at: float | None = Field(default=None, index=True)  # A record without a time never expires.
