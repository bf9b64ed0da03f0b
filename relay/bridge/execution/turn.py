"""Watching over one running turn: its events, its silences and its interrupt."""

import asyncio
import contextlib
import mimetypes
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path

from relay.bridge.execution import attachments, evidence
from relay.bridge.execution.activity import ActivityRecorder
from relay.bridge.execution.approvals import ApprovalAsker
from relay.bridge.execution.attempt import Attempt
from relay.bridge.execution.prepare import TurnInput
from relay.bridge.workspace import changes
from relay.common import tasks
from relay.protocol.messages import Notice, Quiet, Remark, Working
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

_LOOK_UP_SECONDS = 5
_PATIENCE_IN_GRACES = 6  # how long other sessions' turns get to finish before a shared process is ended
_MOST_NAMED, _MOST_EVIDENCE = 500, 50
_BETWEEN_REPORTS_SECONDS = 0.4
_CLOCK_SECONDS = 10  # so that the time shown moves on in a silence


@dataclass(frozen=True, slots=True)
class Timing:
    quiet_after: float
    interrupt_grace: float
    progress_after: float = 3


class Turn:
    def __init__(self, attempt: Attempt, session: OpenSession, timing: Timing) -> None:
        self._attempt, self._session, self._timing = attempt, session, timing
        self._last_sign = time.monotonic()
        self._doubt = asyncio.Event()
        self._notices: asyncio.Queue[Notice | Working | Image | None] = asyncio.Queue()
        self._forcing = self._shown = self._is_rejoined = False
        self._retried_for: set[Cause] = set()
        self._asker, self._recorder = ApprovalAsker(attempt), ActivityRecorder(session.info.directory)

    async def run(self, prepared: TurnInput | None) -> Finished | Cut:
        """With None it rejoins a turn that was sent earlier."""
        directory = Path(self._session.info.directory).resolve()
        self._is_rejoined = prepared is None
        self._attempt.secrets.begin(str(directory))
        baseline = await evidence.of_tree(directory) if self._attempt.assignment.order.wants_evidence else None
        turn, found = asyncio.create_task(self._take(prepared)), asyncio.create_task(self._find_lost_end())
        escalation, notices = asyncio.create_task(self._escalate()), asyncio.create_task(self._send_notices())
        progress = asyncio.create_task(self._show_progress())
        try:
            await asyncio.wait([turn, found], return_when=asyncio.FIRST_COMPLETED)
            self._asker.turn_has_ended = True
            self._notices.put_nowait(None)
            await notices
            if self._forcing:
                await escalation
            await self._sum_up(directory, baseline)
            result = turn.result() if turn.done() else found.result()
            if baseline and self._attempt.activity and isinstance(result, Finished) and result.problem:
                seen = (*self._attempt.activity.evidence, evidence.of_failure(result.problem.message))
                self._attempt.activity = replace(self._attempt.activity, evidence=seen)
            return result
        finally:
            await tasks.cancel([turn, found, escalation, notices, progress])

    async def _take(self, prepared: TurnInput | None) -> Finished:
        attempt, session = self._attempt, self._session
        attempt.outlives_the_relay = isinstance(session, SharedSession)
        attempt.steering = asyncio.Future() if attempt.steering.done() else attempt.steering
        attempt.steering.set_result(self._steer)
        if not prepared:
            assert isinstance(session, SharedSession)
            return await session.rejoin(attempt.assignment.tag, self._hear, attempt.interrupt, Extras(self._asker.ask))
        given = (prepared.prompt, attempt.assignment.tag, self._hear, attempt.interrupt)
        if isinstance(session, FullSession):
            return await session.turn(*given, replace(prepared.extras, ask=self._asker.ask))
        return await session.turn(*given)

    async def _steer(self, text: str) -> str:
        if self._asker.turn_has_ended or self._attempt.interrupt.is_set():
            return "ended"
        return await self._session.steer(text) if isinstance(self._session, FullSession) else "unable"

    def _hear(self, event: Event) -> None:
        self._attempt.secrets.is_behind |= isinstance(event, Step | Ran | Changed | FollowUp)
        if isinstance(event, OutputLost):
            self._doubt.set()
        elif isinstance(event, FollowUp):
            self._attempt.report_afterwards(event.event)
        elif isinstance(event, Retrying):  # which is no sign of life
            if event.problem.cause not in self._retried_for:
                self._retried_for.add(event.problem.cause)
                self._notices.put_nowait(event)
        else:
            self._last_sign = time.monotonic()
            if isinstance(event, Declined | Branched | Image | Unread):
                self._notices.put_nowait(event)
            elif isinstance(event, Noted):
                self._notices.put_nowait(Remark(event.text))
            elif not isinstance(event, Alive):
                self._recorder.hear(event)

    async def _send_notices(self) -> None:
        while notice := await self._notices.get():
            if isinstance(notice, Image):
                await self._pass_on(notice)
            else:
                await self._attempt.secrets.catch_up()
                await self._attempt.report(notice, self._recorder.since_last_report() if notice == Working() else None)

    async def _pass_on(self, image: Image) -> None:
        attempt, text, saved_as = self._attempt, "The agent made this.", ""
        self._recorder.evidence[evidence.fingerprint("image", image.data)] = None
        name = f"image{mimetypes.guess_extension(image.media_type) or ''}"
        try:
            if attempt.image_folder:
                saved_as = await asyncio.to_thread(attachments.save_into, attempt.image_folder, name, image.data)
        except OSError as error:
            text += f" It could not be saved in the output folder: {error.strerror}."
        await attempt.report(Remark(text, await attempt.hub_client.put_file(name, image.data), saved_as))

    async def _show_progress(self) -> None:
        await asyncio.sleep(self._timing.progress_after)
        while True:
            self._recorder.news.clear()
            self._shown = True
            if self._notices.empty():  # or a slow hub would be left ever further behind
                self._notices.put_nowait(Working())
            await asyncio.sleep(_BETWEEN_REPORTS_SECONDS)
            await tasks.wait_for(self._recorder.news, _CLOCK_SECONDS * (6 if self._asker.waiting else 1))

    async def _sum_up(self, directory: Path, baseline: str | None) -> None:
        recorder = self._recorder
        recorder.changed = {str((directory / path).resolve()) for path in recorder.changed}
        written = None
        if self._shown or baseline:  # a quick turn shows no count, and need not wait for one
            with contextlib.suppress(TimeoutError):
                written = await asyncio.wait_for(changes.written_since(directory, recorder.began_at), 2)
        recorder.changed |= written or set()
        await self._attempt.secrets.catch_up()
        # Git shows no trace of a command that discards an edit or deletes an untracked file.
        is_counted = written is not None and not self._is_rejoined and not recorder.has_used_the_shell
        self._attempt.activity = replace(recorder.since_last_report(), all_files_counted=is_counted)
        if baseline:
            changed = tuple(sorted(os.path.relpath(path, directory) for path in recorder.changed)[:_MOST_NAMED])
            seen = (await evidence.of_tree(directory), *list(recorder.evidence)[-_MOST_EVIDENCE:])
            self._attempt.activity = replace(self._attempt.activity, changed=changed, evidence=seen, baseline=baseline)

    async def _find_lost_end(self) -> Finished | Cut:
        """An end event can be lost, so a silence is checked against the history. It never ends a turn by itself."""
        quiet_after, checked_at = self._timing.quiet_after, 0.0
        while True:
            wait = max(self._last_sign, checked_at) + quiet_after - time.monotonic()
            doubted = await tasks.wait_for(self._doubt, wait)
            if self._asker.waiting:  # for a person, which is no silence of the agent's
                self._doubt.clear()
                self._last_sign = time.monotonic()
                continue
            silence = time.monotonic() - self._last_sign
            if not doubted and silence < quiet_after:
                continue
            self._doubt.clear()
            if ended := await self._ended_in_history():
                return ended
            checked_at = time.monotonic()
            if silence >= quiet_after:
                self._notices.put_nowait(Quiet(silence))

    async def _ended_in_history(self) -> Finished | Cut | None:
        with contextlib.suppress(AgentLost, TimeoutError):
            async with asyncio.timeout(_LOOK_UP_SECONDS):
                finding = await self._session.look_up(self._attempt.assignment.tag)
            # The turn's own ending knows more, such as which shell commands to end, so it gets a moment to come.
            if isinstance(finding, Finished | Cut):
                await asyncio.sleep(1)
                return finding
        return None

    async def _escalate(self) -> None:
        await self._attempt.interrupt.wait()
        await asyncio.sleep(self._timing.interrupt_grace / 2)
        self._doubt.set()
        await asyncio.sleep(self._timing.interrupt_grace / 2)
        self._forcing = True
        self._attempt.note = await self._session.force_stop(self._timing.interrupt_grace * _PATIENCE_IN_GRACES)
