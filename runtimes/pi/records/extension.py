"""What the relay's extension reports about a pi terminal."""

from pydantic import Field

from runtimes.records import Record


class Details(Record):
    is_stored: bool  # pi stores nothing before a session's first prompt
    arguments: list[str]  # the terminal's command line, which pi hides from other processes
    tools: list[str]
    typed_tools: list[str]  # the tools of the last turn that was typed in this terminal
    sees_images: bool
    enforced_modes: list[str] = Field(default_factory=list)  # chat's modes; an older extension has none


class ModelCall(Record):
    """pi is about to call the model."""

    context_size: int | None = None
