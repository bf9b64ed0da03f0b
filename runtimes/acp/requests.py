"""What an ACP agent asks of a person, and how it takes their answers."""

import json

from runtimes.base import Answer, Request
from runtimes.process import Json
from runtimes.turns import diff_of

# An option's id and name are the agent's own; only its kind is the protocol's.
_KINDS = {"allow": "allow_once", "allow_session": "allow_always", "decline": "reject_once"}


def _option(asked: Json, verdict: str) -> Json | None:
    return next((option for option in asked["options"] if option["kind"] == _KINDS[verdict]), None)


def describe(call: Json, directory: str) -> Request:
    given = call["rawInput"] if isinstance(call.get("rawInput"), dict) else {}
    diffs = [each for each in call.get("content") or () if each["type"] == "diff"]
    if isinstance(given.get("diff"), str) or diffs:
        detail = given.get("diff") or "\n".join(
            diff_of(each["path"], each.get("oldText") or "", each["newText"]) for each in diffs
        )
        return Request("approval", "to change files", detail, "diff", directory)
    if call.get("kind") == "execute" and isinstance(given.get("command"), str):
        where = given.get("workdir") or given.get("cwd") or directory
        return Request(
            "approval", "to run a command", given["command"], "sh", str(where), str(given.get("description") or "")
        )
    texts = [each["content"].get("text") for each in call.get("content") or () if each["type"] == "content"]
    parts = [call.get("title"), *texts, given and json.dumps(given, indent=1, ensure_ascii=False)]
    detail = "\n".join(part for part in parts if isinstance(part, str))
    if call.get("kind") == "switch_mode":
        return Request("plan", "to change its mode and carry out this plan", detail)
    return Request("approval", "to use a tool", detail, directory=directory)


def scope_of(asked: Json) -> str:
    option = _option(asked, "allow_session")
    return f"what the agent calls “{option.get('name', 'always')}”, for as long as it keeps that" if option else ""


def can_be_allowed_once(asked: Json) -> bool:
    return bool(_option(asked, "allow"))


def outcome_of(asked: Json, answer: Answer) -> Json:
    option = _option(asked, answer.verdict)
    return {"outcome": {"outcome": "selected", "optionId": option["optionId"]} if option else {"outcome": "cancelled"}}
