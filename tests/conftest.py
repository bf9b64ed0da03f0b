import pytest

from tests.support.postgres import running_server
from tests.support.quick_store import sharing_compiled_queries
from tests.support.rig import Rig, open_rig
from tests.support.synapse import running_synapse
from tests.support.team import BridgedRig

# `make test` runs these end-to-end tests, with real Codex. The others count as slow.
QUICK_END_TO_END = {f"tests/e2e/test_{name}.py" for name in ("main_job", "input", "outbox", "discord", "requests")}
PI_AND_OPENCODE_IN_CI = {
    "test_a_terminal_session_is_continued_in_chat_and_taken_back",
    "test_an_open_request_keeps_its_card_through_a_restart",
    "test_a_message_is_answered_in_the_terminal_after_chat_has_allowed_its_command",
    "test_the_agent_runs_what_is_allowed_and_is_told_why_the_rest_is_declined",
    "test_a_turn_goes_on_through_a_restart_during_a_shell_command",
    "test_opencode_keeps_its_permission_variable",
}
# These test rules more than queries, so CI runs them on SQLite alone.
NOT_ON_POSTGRES_IN_CI = {f"tests/unit/test_{name}.py" for name in ("cut_turns", "directories", "teams")}


def _is_left_to_the_full_run(item, file):
    """Starting pi or OpenCode is costly. CI runs pi's own tests, and a few of those that every agent has."""
    if file.startswith(("tests/unit/", "tests/hub/")) or item.originalname in PI_AND_OPENCODE_IN_CI:
        return False
    if "opencode" in (item.nodeid if file.startswith("tests/contract/") else item.name):
        return True
    return "pi" in item.name.partition("[")[2].removesuffix("]").split("-") and "/test_pi" not in file


@pytest.hookimpl(tryfirst=True)  # The markers must be in place before `-m` selects by them.
def pytest_collection_modifyitems(items):
    for item in items:
        file = item.nodeid.partition("::")[0]
        if file.startswith(("tests/e2e/", "tests/browser/")) and file not in QUICK_END_TO_END:
            item.add_marker(pytest.mark.slow)
        if _is_left_to_the_full_run(item, file):
            item.add_marker(pytest.mark.exhaustive)
        if file in NOT_ON_POSTGRES_IN_CI and "postgres" in item.name:
            item.add_marker(pytest.mark.exhaustive)
        if item.get_closest_marker("exhaustive"):
            item.add_marker(pytest.mark.slow)
    # The tests with a timeout of their own are the longest. Started last, they would leave the other workers idle.
    items.sort(key=lambda item: not item.get_closest_marker("timeout"))


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_ways"):
        bridged = pytest.param(BridgedRig, id="bridged", marks=pytest.mark.slow)
        metafunc.parametrize("rig", [pytest.param(Rig, id="alone"), bridged], indirect=True)


@pytest.fixture(scope="session", autouse=True)
def compiled_queries():
    with sharing_compiled_queries():
        yield


@pytest.fixture(scope="session")
def postgres():
    with running_server() as server:
        yield server


@pytest.fixture(scope="session")
def synapse():
    with running_synapse() as url:
        yield url


@pytest.fixture
async def rig(tmp_path, request):
    async with open_rig(tmp_path, getattr(request, "param", Rig)) as rig:
        yield rig
    for service in rig.services:
        print(service.log)  # shown when the test fails
    rig.check_promises()
