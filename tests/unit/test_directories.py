"""Work goes to the directory that the person meant, whatever is attached, switched or restored meanwhile."""

import uuid

import pytest

from platforms.base import ChannelInfo, Message
from relay.hub.admin import attaching, restoring
from relay.hub.bindings import bindings, sessions
from relay.hub.core.access import LOCAL_OPERATOR
from relay.hub.dispatch import bridge_calls, reports, starts
from relay.hub.inbound import intake
from relay.hub.outbox import outcomes
from relay.protocol.http import Attach
from relay.protocol.messages import LOCAL_BRIDGE, CallResult, Found, Report, Start
from relay.protocol.tasks import GetFile
from relay.store.tables import Binding, Command, Grant, PendingCall, Post, PostKind, Session, State
from runtimes.base import Finished, PastTurn, SessionInfo
from tests.support.hub import POLICY

OWNER, DEV = "slack:UOWNER", ChannelInfo("slack:C1", "#dev")
PRIVATE = (PastTurn("1", "my manager is a fool", "Noted.", 1, 2),)


def attach(hub, directory, reference=None, channel=DEV, runtime="codex", **fields):
    """Returns what the CLI would print."""
    hub.now += 1
    wanted = Attach(runtime, SessionInfo(reference or uuid.uuid4().hex, directory, "read"), owner=OWNER, **fields)

    def place(tx):
        return attaching.describe(
            tx, POLICY, attaching.place(tx, LOCAL_OPERATOR, LOCAL_BRIDGE, channel, wanted), channel
        )

    return hub.run(place)


def say(hub, text, thread=None, author=OWNER):
    """Returns the directories that it would run in."""
    hub.now += 1
    message = Message("slack:C1", text, author, hub.now, text, thread, mentions_bot=True)
    hub.run(intake.receive, POLICY, message, intake.Arrival())
    sources = hub.all(Command.source_key)
    made = [number for number, source in enumerate(sources, 1) if source == text]
    return hub.run(lambda tx: [tx.get(Command, number).session.directory for number in made])


def answer_call(hub, **fields):
    hub.run(bridge_calls.finish, POLICY, CallResult(hub.all(PendingCall.id)[-1], "done", **fields))


def switch_to(hub, directory):
    hub.slash("sessions")
    found = (Found("codex", "listed", directory, permissions="read"),)
    answer_call(hub, found=found)
    hub.slash("switch 1")
    answer_call(hub, found=found)


@pytest.fixture
def shop(hub):
    """The thread "first" has had a turn in /project."""
    assert say(hub, "first") == ["/project"]
    hub.start(*(claimed := hub.claim()))
    hub.run(reports.apply, POLICY, Report(claimed[0].lease, Finished("completed", "Done.")))
    return hub


@pytest.mark.parametrize("way", ["attach --here", "attach", "switch"])
def test_a_session_from_another_directory_becomes_a_second_agent(shop, way):
    if way == "switch":
        switch_to(shop, "/work/blog")
    else:
        assert "`@blog` has joined" in attach(shop, "/work/blog", here=way != "attach").remarks[0]

    assert "still go to `@codex`" in shop.all(Post.text)[-1]
    assert say(shop, "a reply", "first") == ["/project"]
    assert say(shop, "for nobody in particular") == ["/project"]
    assert say(shop, "@blog go") == ["/work/blog"]
    assert say(shop, "and on", "@blog go") == ["/work/blog"]


def test_naming_another_projects_agent_in_passing_does_not_move_a_thread(shop):
    attach(shop, "/work/blog")
    assert say(shop, "make it look like the one @blog has", "first") == []
    assert "`@codex make it look like the one @blog has` or `@blog make it" in shop.all(Post.text)[-1]
    assert say(shop, "@codex make it look like the one @blog has", "first") == ["/project"]


def test_asking_another_projects_agent_once_does_not_move_a_thread(shop):
    attach(shop, "/work/blog")
    assert say(shop, "@blog how did you do it?", "first") == ["/work/blog"]
    assert say(shop, "now delete old.css", "first") == []


def test_a_detached_agents_thread_does_not_pass_to_the_only_agent_left(shop):
    attach(shop, "/work/blog")
    shop.slash("detach codex")
    assert say(shop, "@blog how did you do it?", "first") == ["/work/blog"]
    assert say(shop, "now delete old.css", "first") == []


def test_the_question_which_agent_repeats_the_controls_arguments(shop):
    attach(shop, "/work/blog")
    say(shop, "/get README.md")
    assert "`/get @codex README.md` or `/get @blog README.md`" in shop.all(Post.text)[-1]


def test_a_control_may_name_its_agent_last(shop):
    attach(shop, "/work/blog")
    say(shop, "/get README.md @blog")
    assert (shop.all(PendingCall.binding_id), shop.all(PendingCall.task)) == ([2], [GetFile("README.md")])


def test_with_two_projects_a_reply_in_an_unknown_thread_must_name_its_agent(shop):
    attach(shop, "/work/blog")
    assert say(shop, "revert that", "under the blog's diff") == []
    assert say(shop, "please @blog, revert that", "under the blog's diff") == ["/work/blog"]
    assert say(shop, "and the footer too", "under the blog's diff") == ["/work/blog"]


def test_grants_do_not_follow_a_switch_into_another_directory(shop):
    shop.slash("grant UMEMBER")
    switch_to(shop, "/work/blog")
    assert say(shop, "@blog go", author="slack:UMEMBER") == []
    assert shop.all(Grant.binding_id) == [1]


@pytest.mark.parametrize("here", [True, False])
def test_a_session_from_the_same_directory_replaces_the_old_one_and_says_so(shop, here):
    attached = attach(shop, "/project", "second", here=here)
    assert "replaces the one that `@codex` had in `project`" in attached.remarks[0]
    assert attached.remarks[0] in shop.all(Post.text)[-1]
    assert shop.run(lambda tx: [each.session.reference for each in bindings.attached(tx)]) == ["second"]


def test_attaching_the_same_session_again_claims_no_replacement(shop):
    assert "replaces" not in " ".join(attach(shop, "/project", "reference", here=True).remarks)


@pytest.mark.parametrize(
    ("directory", "name"),
    [("/a/My Blog!", "my-blog"), ("/a/all", "all-2"), ("/a/codex", "codex-2"), ("/", "project"), ("/a/.x.", "x")],
)
def test_any_directory_gives_a_name_that_can_be_addressed(shop, directory, name):
    assert attach(shop, directory, here=True).name == name
    assert say(shop, f"@{name} go") == [directory]


def test_a_reply_to_an_agents_arrival_reaches_that_agent(shop):
    attach(shop, "/work/blog", here=True)
    arrival = shop.all(Post.id)[-1]
    shop.run(lambda tx: outcomes.record_sent(tx, tx.get(Post, arrival), "arrival"))
    assert shop.all(Post.kind)[-1] is PostKind.OPENING
    assert say(shop, "carry on", "arrival") == ["/work/blog"]


@pytest.mark.parametrize("text", ["go on", "@codex go on", "/steer go on", "/skill deploy", "/diff", "/ask go on"])
def test_a_detached_agents_thread_does_not_pass_to_one_in_another_directory(shop, text):
    shop.slash("detach")
    attach(shop, "/work/blog")
    assert (say(shop, text, "first"), shop.all(PendingCall.id)) == ([], [])
    assert "belongs to `project`" in shop.all(Post.text)[-1] or "is detached" in shop.all(Post.text)[-1]


def test_a_detached_agents_thread_passes_to_its_successor_in_the_same_directory(shop):
    shop.slash("detach")
    attach(shop, "/project", runtime="claude")
    assert say(shop, "go on", "first") == ["/project"]


def test_a_thread_that_an_earlier_release_moved_is_refused(shop):
    def move(tx):
        binding = tx.get(Binding, 1)
        binding.session = sessions.session_for(tx, "codex", SessionInfo("other", "/work/blog", "read"))
        binding.directory = "/work/blog"

    shop.run(move)
    assert say(shop, "go on", "first") == []
    assert "this thread belongs to `project`" in shop.all(Post.text)[-1]


def test_a_session_that_was_moved_at_the_terminal_takes_no_thread_with_it(shop):
    say(shop, "go on", "first")
    (claimed,) = shop.claim()
    assert shop.run(starts.start, POLICY, Start(claimed.lease, "/work/blog", "read")) is None
    assert (shop.all(Command.state)[-1], shop.all(Session.directory)) == (State.CANCELLED, ["/project"])
    assert "the session has moved to `blog`" in shop.all(Post.text)[-1]


def test_a_restore_gives_no_agent_the_threads_of_a_detached_one(shop):
    attach(shop, "/project", name="builder")
    shop.slash("detach codex")
    shop.now += 100
    shop.run(restoring.hold_everything)
    assert say(shop, "go on", "first") == []
    assert "codex has been detached" in shop.all(Post.text)[-1]


@pytest.mark.parametrize(
    ("direct", "recap", "is_posted"),
    [(False, None, False), (False, True, True), (True, None, True), (True, False, False)],
)
def test_the_last_turns_are_posted_only_in_private_or_when_asked_for(hub, direct, recap, is_posted):
    attach(hub, "/project", channel=ChannelInfo("slack:C1", "", direct=direct), here=True, turns=PRIVATE, recap=recap)
    assert ("my manager" in "".join(hub.all(Post.text))) is is_posted


def test_only_the_owners_recap_shows_what_was_typed_at_the_desk(hub):
    hub.slash("grant UOPERATOR operator")
    say(hub, "/recap", author="slack:UOPERATOR")
    answer_call(hub, turns=PRIVATE)
    assert hub.all(Post.text)[-1] == "Left out: 1 turn from the desk. Only @slack:UOWNER may post those."
    say(hub, "recap")
    answer_call(hub, turns=PRIVATE)
    assert "my manager" in hub.all(Post.text)[-1]
