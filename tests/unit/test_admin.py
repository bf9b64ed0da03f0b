"""The operator's actions, which the CLI, the page and a bridge's routes share."""

import uuid
from dataclasses import replace

import pytest

from platforms.base import ChannelInfo
from relay.errors import CallRefused, Conflict, RelayError, UsageError
from relay.hub.admin import attach_defaults, attaching, bridges, grants, tokens
from relay.hub.bindings import bindings, lifecycle
from relay.hub.controls import operator
from relay.hub.core.access import LOCAL_OPERATOR
from relay.protocol.http import Attach, Traits, digest_of
from relay.protocol.messages import LOCAL_BRIDGE
from relay.store.database import Topic
from runtimes.base import SessionInfo
from tests.support.hub import POLICY

# The `hub` fixture has `codex` attached to slack:C1, from /project on the hub's machine.
DEV, TEAM = ChannelInfo("slack:C1", "#dev"), ChannelInfo("slack:C2", "#team")
ANN, BOB, ADMIN = "slack:UANN", "slack:UBOB", "slack:UADMIN"
WITH_ADMIN = replace(POLICY, admins=frozenset([ADMIN]))


def request(directory="/shop", **fields):
    return Attach("codex", SessionInfo(uuid.uuid4().hex, directory, "read"), **fields)


def attach(hub, bridge, wanted, channel=TEAM, policy=POLICY):
    """Attach, and return the binding."""
    hub.now += 1
    attached = hub.run(attaching.attach, policy, LOCAL_OPERATOR, bridge, channel, wanted)
    return hub.run(bindings.require, channel.id, attached.name)


@pytest.fixture
def ann(hub):
    """Return the digest of the token of Ann's bridge, which has both channels."""
    return digest_of(hub.run(tokens.create, LOCAL_OPERATOR, "ann", "bridge", ANN, [DEV.id, TEAM.id]))


@pytest.fixture(params=[LOCAL_BRIDGE, "ann"])
def machine(request, ann):
    return request.param


def test_the_directorys_last_channel_comes_before_the_default_channel(hub, machine):
    attach(hub, machine, request(owner=BOB))
    assert hub.run(attach_defaults.choose_channel, machine, request(default_channel="slack:C9")) == TEAM.id


def test_a_new_directory_goes_to_the_default_channel(hub, machine):
    attach(hub, machine, request(owner=BOB))
    assert hub.run(attach_defaults.choose_channel, machine, request("/blog", default_channel="slack:C9")) == "slack:C9"


def test_a_bridge_with_one_open_channel_need_not_name_it(hub, ann):
    with pytest.raises(UsageError, match="Open to this bridge: slack:C1, slack:C2"):
        hub.run(attach_defaults.choose_channel, "ann", request())
    hub.run(tokens.set_channel, LOCAL_OPERATOR, "ann", DEV.id, is_open=False)
    assert hub.run(attach_defaults.choose_channel, "ann", request()) == TEAM.id


def test_here_keeps_the_directorys_owner_and_mode_though_another_agent_is_newer(hub, machine):
    first = attach(hub, machine, request(owner=BOB, mode="dedicated"))
    attach(hub, machine, request("/blog", owner="slack:UOTHER"))
    again = attach(hub, machine, request(here=True))
    assert (again.id, again.owner, again.mode) == (first.id, BOB, "dedicated")


def test_here_gives_a_second_project_the_owner_of_this_machines_first(hub):
    assert attach(hub, LOCAL_BRIDGE, request(here=True), DEV).owner == "slack:UOWNER"


def test_here_never_gives_a_session_to_the_owner_of_another_machines_agent(hub, ann):
    attach(hub, "ann", request())
    with pytest.raises(UsageError, match="--owner"):
        attach(hub, LOCAL_BRIDGE, request("/blog", here=True))
    assert attach(hub, LOCAL_BRIDGE, request("/blog", here=True), policy=WITH_ADMIN).owner == ADMIN


def test_a_bridges_person_owns_what_it_attaches(hub, ann):
    attach(hub, "ann", request(owner=BOB))
    assert attach(hub, "ann", request("/blog", here=True), policy=WITH_ADMIN).owner == ANN


def test_without_here_the_hubs_machine_must_name_an_owner(hub):
    with pytest.raises(UsageError, match="--owner"):
        attach(hub, LOCAL_BRIDGE, request(), DEV, WITH_ADMIN)


def test_a_bridge_cannot_attach_to_a_channel_that_was_just_closed(hub, ann):
    hub.run(tokens.set_channel, LOCAL_OPERATOR, "ann", TEAM.id, is_open=False)
    with pytest.raises(CallRefused, match="relay token open ann slack:C2"):
        hub.run(bridges.attach, POLICY, ann, TEAM, request())


def test_a_bridge_cannot_take_the_default_from_another_machines_agent(hub, ann):
    attach(hub, LOCAL_BRIDGE, request(owner=BOB, traits=Traits(default=True)))
    with pytest.raises(Conflict, match="without --default"):
        hub.run(bridges.attach, POLICY, ann, TEAM, request("/blog", traits=Traits(default=True)))


def test_a_bridge_detaches_by_the_name_as_it_is_written_in_chat(hub, ann):
    attach(hub, "ann", request(name="shop"), DEV)
    result = hub.run(operator.detach_for_bridge, POLICY, ann, DEV.id, "@Shop")
    assert str(result).startswith("shop in slack:C1: Detached by ")
    assert [each.name for each in hub.run(bindings.attached)] == ["codex"]


def test_a_bridge_cannot_detach_another_machines_agent(hub, ann):
    with pytest.raises(CallRefused, match="no such binding"):
        hub.run(operator.detach_for_bridge, POLICY, ann, DEV.id, "codex")


def test_a_commands_id_finds_its_agent_among_several(hub):
    hub.receive("1")
    attach(hub, LOCAL_BRIDGE, request(owner=BOB), DEV)
    assert hub.run(operator.run, POLICY, "cancel", channel=DEV.id, command="1").agent == "codex"


def test_a_control_needs_the_channel_once_there_are_two(hub):
    assert hub.run(operator.run, POLICY, "pause").channel == DEV.id
    attach(hub, LOCAL_BRIDGE, request(owner=BOB))
    with pytest.raises(RelayError, match="2 channels are attached"):
        hub.run(operator.run, POLICY, "resume")


@pytest.mark.parametrize(("person", "answer"), [(BOB, "can no longer reach codex"), (ADMIN, "can still reach codex")])
def test_revoking_says_whether_the_person_still_has_access(hub, person, answer):
    hub.run(grants.set_role, WITH_ADMIN, channel=DEV.id, agent=None, person=person, role="member")
    assert answer in hub.run(grants.set_role, WITH_ADMIN, channel=DEV.id, agent=None, person=person, role=None)


@pytest.mark.parametrize(
    "action",
    [
        lambda tx: lifecycle.detach(tx, ANN, bindings.require(tx, TEAM.id)),
        lambda tx: attaching.attach(tx, POLICY, ANN, "ann", TEAM, request(here=True)),
        lambda tx: tokens.rotate(tx, LOCAL_OPERATOR, "ann", 0, None),
        lambda tx: tokens.revoke(tx, LOCAL_OPERATOR, "ann"),
    ],
    ids=["detach", "replace the session", "rotate", "revoke"],
)
def test_a_change_to_one_bridge_wakes_no_other(hub, ann, action):
    attach(hub, "ann", request())

    def woken_by_the_action(tx):
        action(tx)
        return {bridge for topic, bridge in tx.woken if topic is Topic.QUEUE}

    assert hub.run(woken_by_the_action) == {"ann"}
