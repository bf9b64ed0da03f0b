"""What the contract tests need to know about one agent program."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import NoReturn

import pytest

from runtimes.base import Runtime, SessionInfo
from runtimes.testing.model import Model


class AgentDriver(ABC):
    """Sets up the real program in a scratch home, and uses it as a person in a terminal would.

    A subclass adds to `env`, or writes settings under `home`, so that the program calls `model.url` with a dummy key.
    Only the abstract methods are required. A test that needs one of the others is skipped until you write it.
    """

    retried_statuses: tuple[int, ...] = ()  # which of 429 and 500 the agent retries by itself
    lists_titles = False  # whether it lists a session by a title from the model, and not by its first prompt

    def __init__(self, root: Path, model: Model) -> None:
        self.model = model
        self.home = root / "home"
        self.project = root / "project"
        self.home.mkdir(exist_ok=True)
        self.project.mkdir(exist_ok=True)
        # The whole environment of the test and the agent. Nothing is inherited, so no real login can be used.
        self.env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}

    @abstractmethod
    def create_runtime(self) -> Runtime:
        """Return the runtime under test, usually `adapter.create(adapter.settings())`."""

    @abstractmethod
    async def start_session(self, prompt: str) -> str:
        """Run the first turn of a session in `project` with the agent's own program. Return the reference."""

    @abstractmethod
    async def continue_session(self, reference: str, prompt: str) -> None:
        """Run another turn with the agent's own program. Raise an error if it cannot open the session."""

    async def start_session_that_never_asks(self, prompt: str) -> str:
        """Start a session that runs shell commands without asking."""
        return await self.start_session(prompt)

    async def start_sessions_of_every_permission(self) -> list[str]:
        """Start one session for each set of permissions that the agent has."""
        return [await self.start_session("hello")]

    def cannot_change_files(self, info: SessionInfo) -> bool:
        """Return whether a session has the narrow permissions that replace those of a lost one."""
        return info.read_only

    def enable_retries(self) -> None:
        """Turn on the agent's own retries and the pauses between them, if the setup turned them off."""
        return

    async def start_session_that_asks(self) -> str:
        """Start a session that asks before each shell command."""
        self._skip("start_session_that_asks")

    async def start_session_elsewhere(self, prompt: str, directory: Path) -> str:
        """Start a session in this directory that never asks, with another model than the default."""
        self._skip("start_session_elsewhere")

    def hold_session(self, reference: str) -> AbstractAsyncContextManager[object]:
        """Keep the session open in another process, so that the adapter must refuse to open it."""
        self._skip("hold_session")

    def create_runtime_with_program(self, program: Path) -> Runtime:
        """Return a runtime that is configured to start this file in place of the agent."""
        self._skip("create_runtime_with_program")

    def add_instructions(self, text: str) -> None:
        """Write the project's standing instructions, as in AGENTS.md."""
        self._skip("add_instructions")

    def add_skill(self, name: str, description: str, text: str) -> None:
        """Install a skill for the user."""
        self._skip("add_skill")

    def settings_files(self) -> list[Path]:
        """Return the user's settings files, which the adapter must never change."""
        self._skip("settings_files")

    def _skip(self, method: str) -> NoReturn:
        pytest.skip(f"{type(self).__name__} has no `{method}`")
