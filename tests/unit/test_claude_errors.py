"""The causes of Claude Code's errors."""

import pytest

from runtimes.base import Cause
from runtimes.claude.history import problem_of


@pytest.mark.parametrize(
    ("kind", "fix"),
    [
        ("oauth_org_not_allowed", "an account that is allowed"),
        ("account_on_hold", "why it is on hold"),
        ("verification_required", "complete its verification"),
        ("cloud_credential_error", "Renew the cloud provider's credentials"),
    ],
)
def test_an_error_of_the_account_pauses_the_session_and_names_its_fix(kind, fix):
    in_a_process, in_a_terminal = problem_of(kind, 403, "No."), problem_of(None, None, f"No. ({kind})")
    for problem in (in_a_process, in_a_terminal):
        assert problem.cause is Cause.LOGIN
        assert fix in problem.message
