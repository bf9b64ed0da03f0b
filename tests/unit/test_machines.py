"""A bridge's person reaches the unattached sessions of their own machine, and of no other."""

import uuid
from dataclasses import replace

import pytest

from platforms.base import ChannelInfo, Invocation, Place
from relay.errors import CallRefused
from relay.hub.admin import tokens
from relay.hub.bindings import bindings, lifecycle, sessions
from relay.hub.features.terminal import alerts
from relay.hub.inbound import intake, invocations
from relay.hub.queue import presence
from relay.protocol.messages import Poll
from relay.store.tables import PendingCall, TokenKind
from runtimes.base import SessionInfo
from tests.support.hub import POLICY

WITH_AN_ADMIN = replace(POLICY, admins=frozenset(["slack:UADMIN", "room:operator"]))


@pytest.fixture(autouse=True)
def laptops(hub):
    for name in ("ann", "bob"):
        hub.run(tokens.create, "test", name, TokenKind.BRIDGE, f"slack:U{name.upper()}", ["slack:C1"], None)
        hub.run(presence.arrive, POLICY, Poll(name, "holder", life="one"))


def send(hub, person, text, *, direct=True):
    invocation = Invocation(str(uuid.uuid4()), Place("slack:D1" if direct else "slack:C1"), person, text, direct=direct)
    return hub.run(invocations.invoke, WITH_AN_ADMIN, invocation, intake.Arrival()).text


@pytest.mark.parametrize("text", ["sessions", "start codex shop"])
@pytest.mark.parametrize(("person", "bridge"), [("slack:UANN", "ann"), ("slack:UADMIN", "local")])
def test_a_control_goes_to_the_persons_own_machine(hub, person, bridge, text):
    send(hub, person, text)
    assert hub.all(PendingCall.bridge) == [bridge]


@pytest.mark.parametrize("bridge", ["bob", "local"])
def test_a_bridges_person_cannot_start_an_agent_on_another_machine(hub, bridge):
    assert send(hub, "slack:UANN", f"start codex shop --bridge {bridge}").startswith("Nothing was started")
    assert hub.all(PendingCall.id) == []


def test_a_bridges_person_cannot_start_an_agent_in_a_shared_channel(hub):
    assert send(hub, "slack:UANN", "start codex shop", direct=False).startswith("Only an admin")


def test_an_offline_machine_is_named_and_not_asked(hub):
    hub.run(presence.leave, "ann", "one")
    assert send(hub, "slack:UANN", "sessions").startswith("`ann` is offline.")
    assert hub.all(PendingCall.id) == []


@pytest.mark.parametrize("recipient", ["slack:UBOB", "slack:UADMIN", "room:inbox"])
def test_a_bridge_can_alert_only_its_own_person(hub, recipient):
    hub.run(alerts.check_recipient, WITH_AN_ADMIN, "ann", "slack:UANN")
    with pytest.raises(CallRefused, match="the person of this bridge's token"):
        hub.run(alerts.check_recipient, WITH_AN_ADMIN, "ann", recipient)


@pytest.mark.parametrize(("owner", "keeps_it"), [("slack:UANN", True), ("slack:UFORMER", False)])
def test_only_the_person_of_a_bridge_keeps_its_unattached_sessions(hub, owner, keeps_it):
    def continue_it(tx):
        session = sessions.session_for(tx, "codex", SessionInfo("other", "/shop", "read"), "ann")
        lifecycle.attach_for_threads(tx, owner, ChannelInfo("slack:D1", ""), session, owner)

    hub.run(continue_it)

    hub.run(alerts.end_former_access, WITH_AN_ADMIN, "slack:UFORMER")

    assert bool(hub.run(bindings.thread_only_in, "slack:D1")) == keeps_it
