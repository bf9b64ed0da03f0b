"""What runs after a turn that was cut, and how soon after one that the model's provider refused."""

import pytest

from relay.hub.bindings import status
from relay.hub.core import access
from relay.hub.dispatch import prompt, reports, starts
from relay.protocol.messages import Activity, Report, Returned, Start
from relay.store.tables import Command, Post, Session
from runtimes.base import Cause, Cut, Finished, Problem
from tests.support.hub import POLICY

MEMBER = "slack:UMEMBER"
MIGRATED = Activity(steps=((1, "$ ./migrate.sh"),))
LIMITED = Finished("failed", problem=Problem(Cause.USAGE_LIMIT, "Too many requests."))
CUTS = {
    "a crash": (Cut("It was received.", steps=("$ ./migrate.sh",)), None),
    "a crash that the history missed": (Cut("It was received.", steps=()), MIGRATED),
    "a shutdown": (Finished("interrupted"), MIGRATED),
    "a failure": (Finished("failed", problem=Problem(Cause.PROVIDER, "Overloaded.")), MIGRATED),
    "a failure found in the history": (Finished("failed", steps=("$ ./migrate.sh",)), None),
}


def run(hub, outcome=None, activity=None, *, interrupted=False):
    """Runs the next command, and returns its prompt, or None if none can run."""
    if not (claimed := hub.claim()):
        return None

    def begin(tx):
        command = starts.start(tx, POLICY, Start(claimed[0].lease, "/project", "read"))
        return prompt.build(prompt.gather(tx, POLICY, command), {})

    given = hub.run(begin)
    if interrupted:
        hub.slash("interrupt")
    report = Report(claimed[0].lease, outcome or Finished("completed", "Done."), activity=activity)
    hub.run(reports.apply, POLICY, report)
    return given.partition("\n")[2]


def send(hub, text, **fields):
    hub.now += 1
    hub.receive(text, text, **fields)


@pytest.fixture
def queued(hub):
    hub.slash("grant UMEMBER")
    send(hub, "migrate")
    send(hub, "now deploy it")
    return hub


@pytest.fixture(params=CUTS)
def cut(queued, request):
    run(queued, *CUTS[request.param])
    return queued


def test_the_authors_next_message_waits_and_is_told_why(cut):
    assert run(cut) is None
    notice, waiting = cut.all(Post.text)[-2:]
    assert "$ ./migrate.sh" in notice
    assert waiting.startswith("Waiting for #1, which stopped early")
    assert [[label for label, *_ in each] for each in cut.all(Post.buttons)[-2:]] == [
        ["Retry", "Skip"],
        ["Retry #1", "Skip #1"],
    ]
    assert cut.all(Post.ping)[-2] == "slack:UOWNER"
    assert [each.state for each in cut.run(status.of_attached)] == ["Waiting"]


def test_other_peoples_messages_go_on(cut):
    send(cut, "what is the time?", author=MEMBER)
    assert [run(cut), run(cut)] == ["what is the time?", None]


def test_skip_lets_the_authors_messages_go_on(cut):
    cut.slash("skip 1")
    assert run(cut) == "now deploy it"


def test_a_bare_skip_in_the_cut_turns_thread_skips_that_turn(cut):
    send(cut, "skip", thread="migrate")
    assert run(cut) == "now deploy it"


def test_retry_runs_first_and_tells_the_agent_that_it_was_cut(cut):
    cut.slash("retry 1")
    retried = run(cut)
    assert retried.startswith("migrate") and "first attempt at this message was cut" in retried
    assert "> It had begun: $ ./migrate.sh" in retried
    assert run(cut) == "now deploy it"


def test_a_retry_that_is_cut_before_any_step_still_holds_them(cut):
    cut.slash("retry 1")
    run(cut, Cut("It was received.", steps=()))
    assert run(cut) is None


def test_a_fresh_session_in_the_same_directory_does_not_get_round_it(cut):
    cut.slash("cancel 2")
    cut.slash("new")
    send(cut, "deploy it anyway")
    assert run(cut) is None


def test_a_detached_agents_cut_turn_holds_nothing(cut):
    cut.slash("detach")
    cut.attach()
    send(cut, "start again")
    assert run(cut) == "start again"


def test_a_turn_that_is_cut_after_its_agent_was_detached_holds_nothing(queued):
    queued.start(*(claimed := queued.claim()))
    queued.slash("detach")
    queued.attach()
    send(queued, "start again")
    queued.run(reports.apply, POLICY, Report(claimed[0].lease, Cut("It was received.", steps=("$ make",))))
    assert run(queued) == "start again"


def test_the_owner_is_pinged_for_a_cut_turn_whose_author_is_not_in_chat(queued):
    queued.start(*(claimed := queued.claim()))
    queued.run(lambda tx: setattr(tx.get(Command, 1), "author", access.LOCAL_OPERATOR))
    queued.run(reports.apply, POLICY, Report(claimed[0].lease, Cut("It was received.", steps=("$ make",))))
    assert queued.all(Post.ping)[-1] == "slack:UOWNER"


def test_a_turn_whose_steps_are_unknown_holds_them_too(queued):
    run(queued, Cut("The agent's history could not be read."))
    assert run(queued) is None


@pytest.mark.parametrize("outcome", [Cut("It was received.", steps=()), Finished("interrupted"), Finished("failed")])
def test_everything_goes_on_if_no_step_had_run(queued, outcome):
    run(queued, outcome, Activity())
    assert run(queued) == "now deploy it"


def test_everything_goes_on_after_a_persons_interrupt(queued):
    run(queued, Finished("interrupted"), MIGRATED, interrupted=True)
    assert run(queued) == "now deploy it"


def pass_the_probe(hub):
    """Returns how long the relay waited for it."""
    (probe_at,) = hub.all(Session.probe_at)
    waited, hub.now = probe_at - hub.now, probe_at - 1
    assert hub.claim() == ()
    hub.now += 1
    hub.run(reports.apply, POLICY, Report(hub.claim()[0].lease, Returned()))
    return waited


def test_each_real_turn_that_meets_the_same_limit_waits_longer(hub):
    waits = []
    for number in range(4):
        send(hub, f"message {number}")
        run(hub, LIMITED)
        waits.append(pass_the_probe(hub))
    assert waits == [10, 60, 300, 900]
    assert "The next try is in 15m" in hub.all(Post.text)[-1]

    for outcome in (None, LIMITED):
        send(hub, f"then {outcome}")
        run(hub, outcome)
    assert pass_the_probe(hub) == 10


def test_a_new_message_does_not_cut_the_wait_short_once_a_probe_has_misled(hub):
    for number in range(2):
        send(hub, f"message {number}")
        run(hub, LIMITED)
        if not number:
            pass_the_probe(hub)
    send(hub, "another")
    assert hub.claim() == ()
    hub.slash("resume")
    assert [each.task for each in hub.claim()] == ["probe"]
