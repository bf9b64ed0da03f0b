"""An OpenCode session's stored messages. Unlike ACP's replay, they say how each turn ended."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from runtimes.acp.opencode.port import Port
from runtimes.base import Cause, Finding, Finished, PastTurn, Problem, Usage, mark
from runtimes.past import HistoryMessage, turns_in
from runtimes.records import Json
from runtimes.turns import Advice, answer_of, cause_in, cut_after, finding_without_mark, latest_steps, step_of

ADVICE = Advice("OpenCode", "Run `opencode auth login` on the agent's machine.")


def text_of(message: Json) -> str:
    return "".join(part["text"] for part in message["parts"] if part["type"] == "text")


def is_prompt(message: Json) -> bool:
    """OpenCode also writes as the user, to compact and to go on afterwards."""
    typed = (part["type"] in ("text", "file") and not part.get("synthetic") for part in message["parts"])
    return message["info"]["role"] == "user" and any(typed)


def _said(message: Json) -> HistoryMessage | None:
    info, times = message["info"], message["info"]["time"]
    if info["role"] == "user":
        return HistoryMessage(text_of(message), times["created"] / 1000, info["id"]) if is_prompt(message) else None
    ends = bool(times.get("completed") and (info.get("finish") == "stop" or info.get("error")))
    at = (times.get("completed") or times["created"]) / 1000
    return None if info.get("summary") else HistoryMessage(text_of(message), at, ends_turn=ends)


def problem_of(error: Json) -> Problem:
    data = error.get("data") or {}
    message = data.get("message") or error["name"]
    is_login = error["name"] == "ProviderAuthError"
    return ADVICE.problem(
        Cause.LOGIN if is_login else cause_in(f"{error['name']} {data.get('statusCode')} {message}"), message
    )


@dataclass(frozen=True, slots=True)
class History:
    port: Port
    session: str
    directory: str

    async def _latest(self, suffice: Callable[[list[Json]], bool]) -> list[Json]:
        """The latest messages: enough of them, or all."""
        limit, path = 20, f"/session/{self.session}/message"
        while True:
            messages: list[Json] = await self.port.call("GET", path, directory=self.directory, limit=limit) or []
            if len(messages) < limit or suffice(messages):
                return messages
            limit *= 10

    async def from_last(self, wanted: Callable[[Json], bool]) -> list[Json]:
        """The last prompt that is wanted, and all that follows it."""

        def places(messages: list[Json]) -> list[int]:
            return [at for at, each in enumerate(messages) if is_prompt(each) and wanted(each)]

        messages = await self._latest(lambda messages: bool(places(messages)))
        return messages[found[-1] :] if (found := places(messages)) else []

    async def last_turn(self, as_of: float = float("inf")) -> list[Json]:
        return await self.from_last(lambda prompt: prompt["info"]["time"]["created"] / 1000 <= as_of)

    async def recent(self, count: int) -> list[PastTurn]:
        record = await self.port.call("GET", f"/session/{self.session}", directory=self.directory) or {}
        undone_from = (record.get("revert") or {}).get("messageID")  # they are deleted only at the next prompt

        def kept(messages: list[Json]) -> list[Json]:
            return [each for each in messages if not undone_from or each["info"]["id"] < undone_from]

        messages = await self._latest(lambda messages: sum(map(is_prompt, kept(messages))) >= count)
        return turns_in(filter(None, map(_said, reversed(kept(messages)))), count)

    async def usage_since(self, time: float) -> list[Usage]:
        def is_earlier(message: Json) -> bool:
            return bool(message["info"]["time"]["created"] / 1000 < time)

        messages = await self._latest(lambda messages: is_earlier(messages[0]))
        replies = [each["info"] for each in messages if each["info"]["role"] == "assistant" and not is_earlier(each)]
        return [
            Usage(
                (tokens := each["tokens"])["input"] + tokens["cache"]["read"] + tokens["cache"]["write"],
                tokens["output"] + tokens["reasoning"],
                each["cost"] or None,
            )
            for each in replies
        ]

    async def look_up(self, tag: str) -> Finding:
        if not (messages := await self.from_last(lambda prompt: mark(tag) in text_of(prompt))):
            last = await self.last_turn()  # OpenCode stores a prompt before it calls the model
            return finding_without_mark(text_of(last[0]) if last else None)
        end = next((at for at, each in enumerate(messages) if at and is_prompt(each)), len(messages))
        return finding_of(messages[:end])


def finding_of(turn: Sequence[Json]) -> Finding:
    replies = [each for each in turn if each["info"]["role"] == "assistant" and not each["info"].get("summary")]
    texts, last = [text_of(reply) for reply in replies], replies[-1]["info"] if replies else {}
    calls = [part for reply in replies for part in reply["parts"] if part["type"] == "tool"]
    steps = [step_of(call["tool"], call["state"].get("input")) for call in calls]
    if (error := last.get("error")) and error["name"] != "MessageAbortedError":
        return Finished("failed", answer_of(texts), problem_of(error), steps=latest_steps(steps))
    if not error and last.get("finish") == "stop" and last["time"].get("completed"):
        return Finished("completed", answer_of(texts))
    return cut_after(steps, texts)
