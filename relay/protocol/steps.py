"""What a bridge says about how a turn's steps ended."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class StepResult:
    """How a shell command ended. Its output has been masked."""

    step: int  # Steps are counted from 1.
    failed: bool
    exit_status: int | None = None
    output: str = ""  # This is only the end.
