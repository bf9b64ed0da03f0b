"""The reference of an ACP session. It is `ID@/directory`, because ACP needs the directory to load a session."""

from pathlib import Path

from runtimes.base import Blocked, Cause


def split_reference(reference: str) -> tuple[str, str | None]:
    """Return the session's id, and its directory if the reference has one."""
    session_id, separator, rest = reference.partition("@/")
    return session_id, f"/{rest}" if separator else None


def require_directory(directory: str) -> str:
    """Return the directory, or raise `Blocked` if it is gone."""
    if not Path(directory).is_dir():
        gone = f"The session's directory, `{Path(directory).name}`, no longer exists."
        raise Blocked(Cause.DIRECTORY, f"{gone} Put it back, or attach another session.")
    return directory
