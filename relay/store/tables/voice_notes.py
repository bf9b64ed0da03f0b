"""The table of the voice notes that wait to be transcribed."""

from sqlmodel import Field, SQLModel

from relay.store.columns import free_text


class VoiceNote(SQLModel, table=True):
    """A recording that a command's author sent with it. The row is deleted once the command has its words."""

    __tablename__ = "voice_note"

    command_id: int = Field(foreign_key="command.id", primary_key=True)
    file_id: str = Field(primary_key=True)
    name: str = free_text()
    seconds: float = 0  # This is 0 if the platform does not tell the length.
    platform_words: str = free_text()  # This is the platform's own transcript, if it has one.
    platform_words_are_cut: bool = False
