import pytest

from relay.bridge.execution.approvals import wants_a_secret
from runtimes.acp.records import ToolCall
from runtimes.acp.requests import describe
from runtimes.base import Request
from runtimes.turns import cut_after

FOR_A_SECRET = ["Paste your GITHUB_TOKEN", "Password:", "What is the database password?", "Enter the API key for it."]
ORDINARY = [
    "Which type of token should the API use?",
    "What is the best place to store the token?",
    "Should I pin the version?",
    "What should the password reset page be called?",
    "What is the token format?",
]


@pytest.mark.parametrize("question", FOR_A_SECRET + ORDINARY)
def test_a_question_for_a_secret_is_told_from_one_about_secrets(question):
    assert wants_a_secret(Request("question", "a question", question)) == (question in FOR_A_SECRET)


@pytest.mark.parametrize(
    ("call", "shown"),
    [
        ({"kind": "execute", "rawInput": {"command": "git", "args": ["push", "--force"]}}, "--force"),
        ({"kind": "execute", "rawInput": {"command": "rm -rf x", "diff": "+a"}}, "rm -rf x"),
        ({"kind": "edit", "rawInput": {"diff": "+a", "then": "reboot"}}, "reboot"),
        ({"kind": "delete", "locations": [{"path": "/project/notes"}]}, "/project/notes"),
    ],
)
def test_an_acp_request_shows_all_that_it_holds(call, shown):
    assert shown in describe(ToolCall.model_validate(call), "/project").detail


def test_a_long_step_is_not_cut_inside_a_word_that_may_be_a_secret():
    assert "Sup3r" not in cut_after([f"{'x ' * 85}postgres://admin:Sup3rSecretPassword@db"], []).known
