"""How a bridge checks a session that its hub wants to bind."""

import pytest

from relay.bridge.sessions import choosing
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.workspace.roots import Workspace
from relay.protocol.messages import BridgeCall
from relay.protocol.tasks import CheckSession
from runtimes.base import Blocked, SessionInfo


class RestrictedRuntime:
    """A runtime whose one session has a terminal with a restriction, which shows once it has been recorded."""

    def __init__(self, directory):
        self.directory, self.calls = directory, []

    async def note_terminal(self, reference, *, is_attaching):
        self.calls.append("note_terminal")
        return ""

    def pass_restrictions(self, original, other):
        self.calls.append("pass_restrictions")

    async def validate(self, reference):
        self.calls.append("validate")
        return SessionInfo(reference, str(self.directory), "restricted" if "note_terminal" in self.calls else "free")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


async def check(runtime, root, reference="one"):
    sessions = SessionPool({"agent": runtime}, Workspace([root], trusts_attached=False), 0, 1)
    return await choosing.validated(BridgeCall(1, CheckSession(reference)), sessions, "agent", reference)


async def test_one_validation_gives_the_permissions_with_the_terminals_restrictions(root):
    runtime = RestrictedRuntime(root)
    result = await check(runtime, root)
    assert result.found[0].permissions == "restricted"
    assert runtime.calls.count("validate") == 1


async def test_a_session_outside_the_roots_is_refused(root):
    with pytest.raises(Blocked, match="allowed_roots"):
        await check(RestrictedRuntime(root.parent), root)


async def test_a_reference_that_names_a_directory_outside_the_roots_never_reaches_the_runtime(root):
    runtime = RestrictedRuntime(root)
    with pytest.raises(Blocked, match="allowed_roots"):
        await check(runtime, root, f"one@{root.parent}")
    assert runtime.calls == []
