"""Reading Codex's account of a turn: its answer, its failure, or how far it got."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace

from runtimes.base import Cause, Cut, Finding, Finished, MayBeRunning, NeverReceived, Problem
from runtimes.codex import rollout
from runtimes.codex.server import AppServer
from runtimes.records import Json
from runtimes.turns import Advice, answer_with_commentary, cut_after, latest_steps

ADVICE = Advice("Codex", "Run `codex login` on the agent's machine.", "Codex compacts the context on its next turn.")


def _words(items: Iterable[Json]) -> list[Json]:
    return [item for item in items if item["type"] in ("agentMessage", "plan") and item["text"].strip()]


def result_of(turn: Json, items: Iterable[Json]) -> Finished:
    said = _words(items)
    final = [item for item in said if item["type"] == "plan" or item.get("phase") in ("final_answer", "partial_answer")]
    closing = final or said[-1:]
    commentary = [item["text"] for item in said if item not in closing]
    answer = answer_with_commentary(commentary, "\n\n".join(item["text"] for item in closing))
    if turn["status"] in ("completed", "interrupted"):
        return Finished(turn["status"], answer)
    return Finished("failed", answer, problem_of(turn.get("error") or {}))


def problem_of(error: Json) -> Problem:
    info = error.get("codexErrorInfo")
    message = str(error.get("message", ""))
    code = next(iter(info.values())).get("httpStatusCode") if isinstance(info, dict) else info
    if code in (401, "unauthorized") or message.startswith("Missing environment variable"):
        cause = Cause.LOGIN
    elif code in (429, "usageLimitExceeded", "rateLimitExceeded"):
        cause = Cause.USAGE_LIMIT
    elif code in ("internalServerError", "serverOverloaded") or (isinstance(info, dict) and (code or 500) >= 500):
        cause = Cause.PROVIDER
    else:
        cause = Cause.CONTEXT if code == "contextWindowExceeded" else Cause.OTHER
    return ADVICE.problem(cause, message)


async def find(server: AppServer, thread: str, tag: str) -> tuple[Json, bool] | None:
    """The latest turn under the tag, and whether it is the session's newest."""
    cursor, newest = None, True
    while True:
        page = await server.call("thread/turns/list", threadId=thread, itemsView="full", limit=10, cursor=cursor)
        for turn in page["data"]:
            if any(item.get("clientId") == tag for item in turn["items"]):
                return turn, newest
            newest = False
        if not (cursor := page.get("nextCursor")):
            return None


async def file_of(server: AppServer, thread: str) -> str:
    return str((await server.call("thread/read", threadId=thread))["thread"]["path"])


async def look_up(server: AppServer, thread: str, tag: str, *, resumed: bool) -> Finding:
    """Before a resume the history can lag, and a turn that runs in another process reads as killed."""
    if found := await find(server, thread, tag):
        turn, newest = found
        if turn["status"] in ("completed", "failed"):
            return replace(result_of(turn, turn["items"]), steps=latest_steps(_steps(turn["items"])))
        if not (turn["status"] == "interrupted" and (resumed or not newest or turn.get("completedAt"))):
            return MayBeRunning()
        calls = await asyncio.to_thread(rollout.calls_in, await file_of(server, thread), turn["id"])
        recorded = {item["id"] for item in turn["items"]}
        unfinished = [f"Began: {what}" for call, what in calls.items() if call not in recorded]
        return cut_after(_steps(turn["items"]) + unfinished, [item["text"] for item in _words(turn["items"])])
    if not resumed:
        return MayBeRunning()
    if await asyncio.to_thread(rollout.ever_held, await file_of(server, thread), thread, tag):
        return Cut(
            "The message is in the session's files, but not in its history. It may have been undone at the desk."
        )
    return NeverReceived()


def _steps(items: list[Json]) -> list[str]:
    steps = []
    for item in items:
        if item["type"] == "commandExecution" and item["status"] != "declined":
            steps.append(f"Ran: {item['command']}")
        elif item["type"] == "fileChange" and item["status"] == "completed":
            steps += [f"Changed: {change['path']}" for change in item["changes"]]
        elif item["type"] == "mcpToolCall":
            steps.append(f"Called: {item['server']} {item['tool']}")
    return steps
