"""Buttons stay in chat for good, so their tokens must keep their format, and a stale one must do nothing."""

import pytest

from relay.hub.core.buttons import ForAttempt, ForRequest, ForSession, ForTerminal
from relay.hub.features.project_files.unchecked_files import ForFile
from relay.store.tables import Binding, Command, State


@pytest.mark.parametrize(
    ("token", "action"),
    [
        ("0", ForAttempt(0)),
        ("1234567890123456", ForRequest("1234567890123456")),
        ("3", ForSession(3)),
        ("3 812.40", ForTerminal(3, "812.40")),
        ("3 ", ForTerminal(3, "")),
        ("unchecked-4-1000", ForFile(4, 1000)),
    ],
)
def test_a_token_keeps_its_format(token, action):
    assert (action.token(), type(action).from_token(token)) == (token, action)


@pytest.mark.parametrize(
    ("control", "token"),
    [("cancel 1", "abc"), ("cancel 1", ""), ("new", "9" * 30), ("detach", "1"), ("gone", ""), ("get a", "unchecked")],
)
def test_a_button_that_cannot_be_read_says_that_it_is_out_of_date(hub, control, token):
    hub.receive("a")

    assert hub.slash(control, token).startswith("That button is out of date, so nothing was done.")

    assert (hub.all(Command.state), hub.all(Binding.session_id), hub.all(Binding.detached_at)) == (
        [State.QUEUED],
        [1],
        [None],
    )


def test_a_button_with_no_token_works_as_if_its_control_had_been_typed(hub):
    assert hub.slash("pause", "").startswith("Paused by")


def test_a_button_for_a_session_that_has_been_replaced_does_nothing(hub):
    assert hub.slash("new", "1").startswith("Later messages go to a fresh session")
    assert hub.slash("new", "1") == "That session has already been replaced, so nothing was done."
