"""A large text is masked in another process, with the same result."""

import sys

import pytest

from relay.common import redact
from relay.common.redact import known, large

TEXT = "An ordinary line.\n" * 10_000 + "It has plum-orchard-77, in session 0199-abcd-ef01.\n"
LAST_LINE = f"It has {redact.MASK}, in session {redact.SESSION_MASK}."


@pytest.fixture(autouse=True)
def known_secrets(monkeypatch):
    monkeypatch.setattr(known, "_secrets", {"plum-orchard-77": None})
    monkeypatch.setattr(known, "_sessions", {"0199-abcd-ef01": None})


async def test_the_other_process_knows_the_secrets(monkeypatch):
    monkeypatch.delattr(redact, "_mask")  # So this process cannot do the work.

    assert (await large.run(redact.redact, TEXT)).splitlines()[-1] == LAST_LINE


@pytest.mark.parametrize("python", ["/nowhere/python", "/bin/false"])
async def test_the_text_is_masked_here_if_that_process_fails(monkeypatch, python):
    monkeypatch.setattr(sys, "executable", python)

    assert (await large.run(redact.redact, TEXT)).splitlines()[-1] == LAST_LINE
