"""What a runtime supplies, so that the shared code can drive its agent's terminal."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from runtimes.base import Blocked, Cause, Event, Extras, Finding, Finished
from runtimes.plugins.messages import ChatTurn, Report
from runtimes.plugins.terminal import ConnectedTerminal
from runtimes.records import Json
from runtimes.turns import Advice, Ask, answer_of, cause_in


class PluginAgent(ABC):
    """The part of sharing a terminal that is particular to one agent."""

    name: str  # the runtime's name, which names the socket
    advice: Advice
    sees_images = True
    can_steer = True
    needs_claim_file = False  # the agent keeps no record of its sessions' processes, so its plugin must write one

    @abstractmethod
    async def has_session(self, pid: int, report: Report) -> bool:
        """Return whether this process is a terminal of the agent, and has the reported session open.

        The pid comes from the kernel. The report is only the caller's claim.
        """

    @abstractmethod
    async def check(self, terminal: ConnectedTerminal) -> None:
        """Raise `Blocked` if chat may not use the terminal now, above all if it allows more than the last turn did."""

    @abstractmethod
    async def look_up(self, reference: str, tag: str) -> Finding:
        """Return what the stored history says about the turn with this tag, as if no process had the session."""

    @abstractmethod
    async def decide(self, terminal: ConnectedTerminal, request: Json, ask: Ask) -> Json | None:
        """Put a request to a person, and return the answer for the plugin. None leaves the request to the terminal."""

    @abstractmethod
    def progress_reader(self, emit: Callable[[Event], None]) -> Callable[[Json], None]:
        """Return a function that turns each of one turn's progress items into events. It may raise `Malformed`."""

    def reference_of(self, report: Report) -> str:
        """Return the reported session's reference, in the form that `validate` returns."""
        return report.session

    def take_over_remark(self, pid: int) -> str:
        """Return a sentence on the commands that would end with the terminal, if there are any."""
        return ""

    def busy(self, terminal: ConnectedTerminal, reason: str) -> Blocked:
        """Return the error that keeps a message queued, and offers its owner to take over or to fork."""
        return Blocked(Cause.BUSY, f"{reason} {self.take_over_remark(terminal.pid)}".strip(), terminal.as_terminal())

    async def prepare(self, terminal: ConnectedTerminal, extras: Extras) -> Json | Finished:
        """Return the `data` of a prompt's order, or a failed result if the terminal cannot honour these extras."""
        return {}

    async def turns_left_out(self, reference: str, tag: str) -> int:
        """Return how many turns of another process the terminal did not know of when it ran the turn with this tag."""
        return 0

    async def result_of(self, terminal: ConnectedTerminal, turn: ChatTurn) -> Finished:
        """Return the result of a turn that has ended."""
        answer = answer_of(turn.texts)
        if turn.state == "failed":
            return Finished("failed", answer, self.advice.problem(cause_in(turn.error), turn.error))
        return Finished("interrupted" if turn.state == "interrupted" else "completed", answer)
