"""What an ACP agent asks of a person, and how it takes their answers."""

import json

from runtimes.base import Answer, Request
from runtimes.records import Json
from runtimes.turns import diff_of

# An option's id and name are the agent's own; only its kind is the protocol's.
_KINDS = {"allow": "allow_once", "allow_session": "allow_always", "decline": "reject_once"}


def _option(asked: Json, verdict: str) -> Json | None:
    return next((option for option in asked["options"] if option["kind"] == _KINDS[verdict]), None)


def describe(call: Json, directory: str) -> Request:
    """Whatever is not shown in a form of its own follows as JSON."""
    given = dict(call["rawInput"]) if isinstance(call.get("rawInput"), dict) else {}
    content = call.get("content") or ()

    def take(key: str) -> str:
        return given.pop(key) if isinstance(given.get(key), str) else ""

    def with_the_rest(*parts: str | None) -> str:
        rest = json.dumps(given, indent=1, ensure_ascii=False) if given else None
        return "\n".join(filter(None, [*parts, rest]))

    if call.get("kind") == "execute" and (command := take("command")):
        where, reason = take("workdir") or take("cwd") or directory, take("description")
        return Request("approval", "to run a command", with_the_rest(command), "sh", where, reason)
    diffs = [diff_of(c["path"], c.get("oldText") or "", c["newText"]) for c in content if c["type"] == "diff"]
    if call.get("kind") != "execute" and (diff := take("diff") or "\n".join(diffs)):
        given = {key: value for key, value in given.items() if not (isinstance(value, str) and value in diff)}
        return Request("approval", "to change files", with_the_rest(diff), "diff", directory)
    texts = [each["content"].get("text") for each in content if each["type"] == "content"]
    paths = [each["path"] for each in call.get("locations") or ()]
    detail = with_the_rest(call.get("title"), *paths, *texts, *diffs)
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
