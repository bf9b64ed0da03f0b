"""Which processes have a Claude Code session. It takes no lock, but it lists them."""

from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from runtimes.base import Blocked, Cause
from runtimes.process import is_leftover
from runtimes.program import Program


@dataclass(frozen=True, slots=True)
class Holder:
    pid: int | None = None  # a background session that is not running has none
    sessionId: str = ""
    cwd: str = ""
    status: str = ""

    @property
    def outlived_its_relay(self) -> bool:
        return bool(self.pid and is_leftover(self.pid, self.sessionId))


async def of(program: Program, reference: str) -> list[Holder]:
    printed = await program.output("agents", "--json")
    try:
        listed = TypeAdapter(list[Holder]).validate_json(printed)
    except ValidationError:
        raise program.broken(f"for `agents --json` it printed {printed.strip()[:80]!r}, which is no list") from None
    return [holder for holder in listed if holder.pid and holder.sessionId == reference]


def taken() -> Blocked:
    return Blocked(Cause.BUSY, "The session is open in another program, such as a terminal. Quit it there.")
