"""The cause that the relay gives to each of Codex's names for a failure."""

import pytest

from runtimes.base import Cause
from runtimes.codex.history import problem_of
from runtimes.codex.records.items import TurnError


@pytest.mark.parametrize(
    ("name", "cause", "advice"),
    [
        ("apiKeySpendLimitExceeded", Cause.USAGE_LIMIT, "raise it"),
        ("projectSpendLimitExceeded", Cause.USAGE_LIMIT, "raise it"),
        ("organizationSpendLimitExceeded", Cause.USAGE_LIMIT, "raise it"),
        ("sessionBudgetExceeded", Cause.USAGE_LIMIT, "start a new session"),
        ("flexUnavailable", Cause.PROVIDER, "Try again once"),
        ("policyCapacityUnavailable", Cause.PROVIDER, "Try again once"),
        ("aNameFromALaterVersion", Cause.OTHER, "works in a terminal"),
    ],
)
def test_a_failure_has_a_cause_and_advice_that_fits(name, cause, advice):
    problem = problem_of(TurnError(message="It failed.", codex_error_info=name))
    assert problem.cause is cause
    assert advice in problem.message
