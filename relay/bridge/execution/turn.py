"""Supervises one running turn: reports its events and progress, checks its silences, and enforces its interrupt."""

import asyncio
import mimetypes
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path

from relay.bridge.execution import attachments, evidence, findings
from relay.bridge.execution.activity import ActivityRecorder
from relay.bridge.execution.approvals import ApprovalAsker
from relay.bridge.execution.attempt import Attempt
from relay.bridge.execution.prepare import TurnInput
from relay.common import tasks
from relay.protocol.messages import Activity, Notice, Quiet, Remark, Working
from runtimes.base import (
    AgentLost,
    Alive,
    Branched,
    Cause,
    Changed,
    Cut,
    Declined,
    Event,
    Extras,
    Finished,
    FollowUp,
    FullSession,
    Image,
    Noted,
    OpenSession,
    OutputLost,
    Ran,
    Retrying,
    SharedSession,
    Step,
    Unread,
)
from runtimes.keeper.rejoining import KeptSession

_LOOK_UP_SECONDS = 5
# Before a shared process is ended, other sessions' turns in it get this many times `interrupt_grace` to finish.
_SHARED_PROCESS_GRACES = 6
_MAX_EVIDENCE = 50
_BETWEEN_REPORTS_SECONDS = 0.4
# Progress is reported this often even when nothing happens, so that the elapsed time in chat moves on.
_REFRESH_SECONDS = 10
_REFRESH_WHILE_ASKING_SECONDS = 60
_ASKED_AGAIN_SECONDS = 5  # By then, a turn that was rejoined has repeated each request that is still open.


@dataclass(slots=True)
class Timing:
    """The settings of the same names under [queue], in seconds. A reload changes them."""

    quiet_after: float
    interrupt_grace: float
    progress_after: float = 3


class Turn:
    """One turn in an open session. `run` starts it, together with the tasks that watch over it."""

    def __init__(self, attempt: Attempt, session: OpenSession, timing: Timing) -> None:
        self._attempt = attempt
        self._session = session
        self._timing = timing
        self._asker = ApprovalAsker(attempt)
        attempt.recorder = attempt.recorder or ActivityRecorder(session.info.directory, attempt.assignment.recorded)
        self._recorder = attempt.recorder
        self._notices: asyncio.Queue[Notice | Working | Image | None] = asyncio.Queue()  # None ends the queue.
        self._check_history_now = asyncio.Event()
        self._has_new_step = asyncio.Event()
        self._last_sign_of_life = time.monotonic()
        self._reported_retry_causes: set[Cause] = set()
        self._is_forcing_stop = False

    async def run(self, prepared: TurnInput | None) -> Finished | Cut:
        """Run the turn to its end. With None, rejoin a turn whose prompt was sent earlier."""
        directory = Path(self._session.info.directory).resolve()
        self._attempt.secrets.begin(str(directory))
        turn = asyncio.create_task(self._run_in_session(prepared))
        lost_end = asyncio.create_task(self._watch_for_lost_end())
        force_stop = asyncio.create_task(self._enforce_interrupt())
        notices = asyncio.create_task(self._send_notices())
        progress = asyncio.create_task(self._show_progress())
        try:
            await asyncio.wait([turn, lost_end], return_when=asyncio.FIRST_COMPLETED)
            self._asker.turn_has_ended = True
            self._notices.put_nowait(None)
            await notices
            if self._is_forcing_stop:
                await force_stop
            # The attempt keeps the activity, so that it is reported even if the turn has raised.
            activity = await self._final_activity(directory)
            self._attempt.activity = activity
            result = turn.result() if turn.done() else lost_end.result()
            if self._attempt.assignment.order.wants_evidence and isinstance(result, Finished):
                found = await asyncio.to_thread(findings.cited_in, result.answer, directory)
                if result.status == "failed" and result.problem:
                    found.append(evidence.of_failure(result.problem.message))
                self._attempt.activity = replace(activity, evidence=(*activity.evidence, *found))
            return result
        finally:
            await tasks.cancel([turn, lost_end, force_stop, notices, progress])

    async def _run_in_session(self, prepared: TurnInput | None) -> Finished:
        attempt, session = self._attempt, self._session
        if attempt.steering.done():  # The attempt has had a `Turn` before, whose agent was lost.
            attempt.steering = asyncio.Future()
        attempt.steering.set_result(self._steer)
        tag = attempt.assignment.tag
        if not prepared:
            return await self._rejoin()
        if isinstance(session, FullSession):
            extras = replace(prepared.extras, ask=self._asker.ask)
            return await session.turn(prepared.prompt, tag, self._on_event, attempt.interrupt, extras)
        return await session.turn(prepared.prompt, tag, self._on_event, attempt.interrupt)

    async def _rejoin(self) -> Finished:
        attempt, session = self._attempt, self._session
        extras = Extras(ask=self._asker.ask)
        self._recorder.rejoin(is_replayed=not attempt.is_in_a_terminal)

        async def close_stale_cards() -> None:
            if attempt.replayed:  # An open request comes last, and a long log takes many seconds.
                await attempt.replayed.wait()
            await asyncio.sleep(_ASKED_AGAIN_SECONDS)
            await attempt.withdraw_earlier_requests()

        closing = asyncio.create_task(close_stale_cards())
        try:
            if isinstance(session, SharedSession):
                return await session.rejoin(attempt.assignment.tag, self._on_event, attempt.interrupt, extras)
            assert isinstance(session, KeptSession)
            return await session.follow(self._on_event, attempt.interrupt, extras)
        finally:
            closing.cancel()

    async def _steer(self, text: str) -> str:
        """Add a text to the running turn. Return "joined", "ended" or "unable"."""
        if self._asker.turn_has_ended or self._attempt.interrupt.is_set():
            return "ended"
        return await self._session.steer(text) if isinstance(self._session, FullSession) else "unable"

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Step | Ran | Changed | FollowUp):  # A tool may have written a new secret.
            self._attempt.secrets.is_stale = True
        if isinstance(event, Step | Ran):
            self._has_new_step.set()
        # A provider's retry is no sign of life. Neither is unreadable output, or work that follows the turn.
        if not isinstance(event, OutputLost | FollowUp | Retrying):
            self._last_sign_of_life = time.monotonic()
        match event:
            case Alive():
                pass
            case OutputLost():
                self._check_history_now.set()
            case FollowUp():
                self._attempt.report_afterwards(event.event)
            case Retrying():
                if event.problem.cause not in self._reported_retry_causes:
                    self._reported_retry_causes.add(event.problem.cause)
                    self._notices.put_nowait(event)
            case Declined() | Branched() | Image() | Unread():
                self._notices.put_nowait(event)
            case Noted():
                self._notices.put_nowait(Remark(event.text))
            case _:
                self._recorder.record(event)

    async def _send_notices(self) -> None:
        """Report the queued notices in order, until the queue gives None."""
        while notice := await self._notices.get():
            if isinstance(notice, Image):
                await self._send_image(notice)
            elif isinstance(notice, Working):
                await self._attempt.secrets.catch_up()  # The recorder masks the steps, so it must know the secrets.
                await self._attempt.report(notice, await self._recorder.since_last_report())
            else:
                await self._attempt.report(notice)

    async def _send_image(self, image: Image) -> None:
        """Post an image that the agent made, and save it if the order names a folder."""
        fingerprint = evidence.fingerprint("image", image.data)
        self._recorder.add_evidence(fingerprint)
        name = f"image{mimetypes.guess_extension(image.media_type) or ''}"
        text = "The agent made this."
        saved_as = ""
        if folder := self._attempt.image_folder:
            try:
                # A replay of the turn comes to the same name, and so saves no second copy.
                unique_name = f"{evidence.fingerprint(self._attempt.assignment.tag, fingerprint)[:8]}-{name}"
                saved_as = await asyncio.to_thread(attachments.save_into, folder, unique_name, image.data)
            except OSError as error:
                text += f" It could not be saved in the output folder: {error.strerror}."
        file = await self._attempt.hub_client.put_file(name, image.data)
        await self._attempt.report(Remark(text, file, saved_as), about=fingerprint)

    async def _show_progress(self) -> None:
        """Once the turn has run long enough to show, queue a progress report whenever there is something new."""
        show_at = time.monotonic() + self._timing.progress_after - self._attempt.assignment.recorded.seconds
        # A terminal's turn has no log to replay after a restart, so the hub gets its early steps too.
        while self._attempt.is_in_a_terminal and time.monotonic() < show_at:
            if await tasks.wait_for(self._has_new_step, show_at - time.monotonic()):
                self._has_new_step.clear()
                self._notices.put_nowait(Working(is_shown=False))
        await asyncio.sleep(show_at - time.monotonic())
        while True:
            self._recorder.updated.clear()
            if self._notices.empty():  # Otherwise a slow hub would fall further and further behind.
                self._notices.put_nowait(Working())
            await asyncio.sleep(_BETWEEN_REPORTS_SECONDS)
            refresh = _REFRESH_WHILE_ASKING_SECONDS if self._asker.is_waiting else _REFRESH_SECONDS
            await tasks.wait_for(self._recorder.updated, refresh)

    async def _final_activity(self, directory: Path) -> Activity:
        """Return the activity to report with the outcome. What the checkpoints show is added to it later."""
        recorder, attempt = self._recorder, self._attempt
        recorder.changed_files = {os.path.realpath(directory / path) for path in recorder.changed_files}
        attempt.files_named_by_tools |= recorder.changed_files
        await attempt.secrets.catch_up()
        found = recorder.evidence[-_MAX_EVIDENCE:] if attempt.assignment.order.wants_evidence else []
        activity = replace(await recorder.since_last_report(), evidence=tuple(found))
        if ended_at := attempt.unseen_end:  # The replayed steps have the time of the replay.
            length = max(ended_at - recorder.began_at, 0)
            steps = tuple((min(seconds, length), text) for seconds, text in activity.steps)
            return replace(activity, steps=steps, ended_seconds_ago=max(time.time() - ended_at, 0))
        return activity

    async def _watch_for_lost_end(self) -> Finished | Cut:
        """Return the turn's ending if the history shows one that no event has reported.

        An end event can be lost, so the history is checked after each long silence, and after unreadable output.
        A silence by itself never ends a turn. It is only reported.
        """
        quiet_after = self._timing.quiet_after
        checked_at = 0.0
        while True:
            seconds_left = max(self._last_sign_of_life, checked_at) + quiet_after - time.monotonic()
            was_asked_to_check = await tasks.wait_for(self._check_history_now, seconds_left)
            self._check_history_now.clear()
            if self._asker.is_waiting:  # The agent is waiting for a person, which does not count as silence.
                self._last_sign_of_life = time.monotonic()
                continue
            silence = time.monotonic() - self._last_sign_of_life
            if not was_asked_to_check and silence < quiet_after:
                continue
            if ending := await self._ending_in_history():
                return ending
            checked_at = time.monotonic()
            if silence >= quiet_after:
                self._notices.put_nowait(Quiet(silence))

    async def _ending_in_history(self) -> Finished | Cut | None:
        try:
            async with asyncio.timeout(_LOOK_UP_SECONDS):
                finding = await self._session.look_up(self._attempt.assignment.tag)
        except (AgentLost, TimeoutError):
            return None
        if not isinstance(finding, Finished | Cut):
            return None
        # The turn's own end event knows more, such as which shell commands to end, so it gets a moment to arrive.
        await asyncio.sleep(1)
        return finding

    async def _enforce_interrupt(self) -> None:
        """Stop the agent by force if the turn outlasts an interrupt's grace. Check the history half-way through it."""
        grace = self._timing.interrupt_grace
        await self._attempt.interrupt.wait()
        await asyncio.sleep(grace / 2)
        self._check_history_now.set()
        await asyncio.sleep(grace / 2)
        self._is_forcing_stop = True
        self._attempt.note = await self._session.force_stop(grace * _SHARED_PROCESS_GRACES)
