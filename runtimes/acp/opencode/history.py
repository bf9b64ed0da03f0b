"""Read an OpenCode session's stored messages. Unlike ACP's replay, they say how each turn ended."""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from runtimes.acp.opencode.advice import ADVICE
from runtimes.acp.opencode.http import Api
from runtimes.acp.opencode.records import PARSER, Message, MessageError, ReplyInfo, Session, ToolPart
from runtimes.base import Cause, Finding, Finished, PastTurn, Problem, Usage, mark
from runtimes.past import HistoryMessage, turns_in
from runtimes.turns import (
    answer_of,
    cause_in,
    cut_after,
    finding_without_mark,
    latest_steps,
    no_turn_to_rewind,
    step_of,
)


def _as_history_message(message: Message) -> HistoryMessage | None:
    info = message.info
    if message.is_prompt:
        return HistoryMessage(message.text, message.created_at, prompt_id=info.id)
    if not isinstance(info, ReplyInfo) or info.summary:
        return None
    ends_turn = bool(info.time.completed and (info.finish == "stop" or info.error))
    return HistoryMessage(message.text, (info.time.completed or info.time.created) / 1000, ends_turn=ends_turn)


def _problem_of(error: MessageError) -> Problem:
    message = (error.data.message if error.data else None) or error.name
    if error.name == "ProviderAuthError":
        return ADVICE.problem(Cause.LOGIN, message)
    status = error.data.status_code if error.data else None
    return ADVICE.problem(cause_in(f"{error.name} {status} {message}"), message)


@dataclass(frozen=True, slots=True)
class History:
    """The stored messages of one session."""

    http: Api
    session: str
    directory: str

    async def _latest(self, is_enough: Callable[[list[Message]], bool]) -> list[Message]:
        """Return the latest messages, oldest first. Fetch more until there are enough, or no more."""
        limit, path = 20, f"/session/{self.session}/message"
        while True:
            data = await self.http.call("GET", path, directory=self.directory, limit=limit)
            messages = [] if data is None else PARSER.parse_list(Message, data, "GET /session/ID/message")
            if len(messages) < limit or is_enough(messages):
                return messages
            limit *= 10

    async def from_last(self, is_wanted: Callable[[Message], bool]) -> list[Message]:
        """Return the last prompt that is wanted, and every message after it."""

        def indexes(messages: list[Message]) -> list[int]:
            return [index for index, message in enumerate(messages) if message.is_prompt and is_wanted(message)]

        messages = await self._latest(lambda messages: bool(indexes(messages)))
        wanted = indexes(messages)
        return messages[wanted[-1] :] if wanted else []

    async def last_turn(self, as_of: float = math.inf) -> list[Message]:
        return await self.from_last(lambda prompt: prompt.created_at <= as_of)

    async def recent(self, count: int) -> list[PastTurn]:
        session = await self.http.get(f"/session/{self.session}", Session, directory=self.directory)
        # Undone messages are deleted only at the next prompt.
        undone_from = session.revert.message_id if session and session.revert else None

        def kept(messages: list[Message]) -> list[Message]:
            return [message for message in messages if not undone_from or message.info.id < undone_from]

        messages = await self._latest(lambda messages: sum(message.is_prompt for message in kept(messages)) >= count)
        return turns_in(filter(None, map(_as_history_message, reversed(kept(messages)))), count)

    async def start_of_turn(self, tag: str) -> tuple[str, bool]:
        """Return the id of the prompt that began the turn with this tag, and whether any message precedes it."""
        messages = await self._latest(lambda messages: False)
        for index, message in enumerate(messages):  # steering has the mark too, so the oldest counts
            if message.is_prompt and mark(tag) in message.text:
                return message.info.id, index > 0
        raise no_turn_to_rewind()

    async def usage_since(self, time: float) -> dict[str, Usage]:
        """Return the usage of each reply since the given time, by its id. One that is under way has no tokens yet.

        A sub-agent's replies are stored in a child session, and count too.
        """
        usages = {}
        for message in await self._latest(lambda messages: messages[0].created_at < time):
            if isinstance(message.info, ReplyInfo) and message.created_at >= time:
                tokens = message.info.tokens
                usage = Usage(
                    input_tokens=tokens.input + tokens.cache.read + tokens.cache.write,
                    output_tokens=tokens.output + tokens.reasoning,
                    cost=message.info.cost or None,
                )
                usages[message.info.id] = usage
        children = await self.http.call("GET", f"/session/{self.session}/children", directory=self.directory)
        for child in PARSER.parse_list(Session, children or [], "GET /session/ID/children"):
            if child.time.updated / 1000 >= time:
                usages |= await replace(self, session=child.id).usage_since(time)
        return usages

    async def look_up(self, tag: str) -> Finding:
        messages = await self.from_last(lambda prompt: mark(tag) in prompt.text)
        if not messages:
            last = await self.last_turn()  # OpenCode stores a prompt before it calls the model
            return finding_without_mark(last[0].text if last else None)
        return _outcome_of(itertools.takewhile(lambda message: not message.is_prompt, messages[1:]))


def _outcome_of(after_prompt: Iterable[Message]) -> Finding:
    texts, steps, last = [], [], None
    for message in after_prompt:
        if isinstance(message.info, ReplyInfo) and not message.info.summary:
            last = message.info
            texts.append(message.text)
            steps += [step_of(part.tool, part.state.input) for part in message.parts if isinstance(part, ToolPart)]
    if last and last.error and last.error.name != "MessageAbortedError":
        return Finished("failed", answer_of(texts), _problem_of(last.error), steps=latest_steps(steps))
    if last and not last.error and last.finish == "stop" and last.time.completed:
        return Finished("completed", answer_of(texts))
    return cut_after(steps, texts)
