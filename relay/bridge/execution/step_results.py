"""Pairs each shell command's end with its step, and limits how much output one turn keeps."""

import asyncio
from dataclasses import replace
from pathlib import Path

from relay.bridge.execution import command_output, evidence
from relay.protocol.steps import StepResult
from runtimes.base import Ran

_CHARS_IN_A_TURN = 200_000  # Commands that failed have this much to themselves, and so do the others.
_LARGEST_STATUS = 2**32
_NO_ROOM = "(The output is not kept, because this turn has printed so much.)"


def digest_of(call: str) -> str:
    """Return what the hub stores of an agent's id for a step. The id itself could be any text."""
    return evidence.fingerprint(call) if call else ""


class StepResults:
    """Collects how one turn's commands have ended. Several may run at once, and end in any order."""

    def __init__(self, directory: str) -> None:
        self._directory = Path(directory)
        self._running: dict[str, list[int]] = {}  # Steps' numbers, by the call's digest or else by the text.
        self._unreported: list[tuple[str, StepResult]] = []  # Each has its command, and is not masked yet.
        self._room = {True: _CHARS_IN_A_TURN, False: _CHARS_IN_A_TURN}  # By whether the command failed.

    def begin(self, digest_or_text: str, number: int) -> None:
        self._running.setdefault(digest_or_text, []).append(number)

    def end(self, ran: Ran) -> None:
        """Note a command's end. It is ignored if the command's step is not known."""
        running = self._running.get(digest_of(ran.call)) or self._running.get(f"$ {ran.command}")
        if not running:
            return
        is_plausible = ran.exit_status is not None and abs(ran.exit_status) <= _LARGEST_STATUS
        result = StepResult(
            step=running.pop(0),
            failed=ran.failed,
            exit_status=ran.exit_status if is_plausible else None,
            output=self._to_keep(ran),
        )
        self._unreported.append((ran.command, result))

    async def since_last_report(self) -> tuple[StepResult, ...]:
        """Return the new results. They are masked only now, when the secrets that the commands wrote are known."""
        results, self._unreported = self._unreported, []
        return await asyncio.to_thread(self._masked, results) if results else ()

    def _masked(self, results: list[tuple[str, StepResult]]) -> tuple[StepResult, ...]:
        return tuple(
            replace(result, output=command_output.for_chat(command, result.output, self._directory))
            for command, result in results
        )

    def _to_keep(self, ran: Ran) -> str:
        if ran.output and self._room[ran.failed] <= 0:
            return _NO_ROOM
        self._room[ran.failed] -= min(len(ran.output), command_output.KEPT_CHARS)
        return command_output.shortened(ran.output)
