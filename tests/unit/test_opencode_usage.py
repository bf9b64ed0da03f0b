"""Reading a turn's tokens from OpenCode's stored messages."""

from runtimes.acp.opencode.history import History
from runtimes.acp.opencode.http import Api


class StoredSessions(Api):
    def __init__(self, answers):
        self._answers = answers

    async def call(self, method, path, body=None, **query):
        return self._answers.get(path)


def reply(name, *, second, tokens):
    counts = {"input": tokens, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
    info = {"id": name, "role": "assistant", "time": {"created": second * 1000}, "tokens": counts, "cost": 0}
    return {"info": info, "parts": []}


async def test_a_sub_agents_tokens_count_for_the_turn_in_which_it_used_them():
    child = {"id": "child", "directory": "/project", "title": "Job", "time": {"updated": 12_000}}
    stored = {
        "/session/main/message": [reply("own", second=11, tokens=5)],
        "/session/main/children": [child],
        "/session/child/message": [reply("earlier", second=9, tokens=1), reply("delegated", second=12, tokens=700)],
    }

    usages = await History(StoredSessions(stored), "main", "/project").usage_since(10)

    assert {name: usage.input_tokens for name, usage in usages.items()} == {"own": 5, "delegated": 700}
