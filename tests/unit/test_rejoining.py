"""What a bridge reports after it has rejoined a turn, given what the hub has recorded."""

from relay.bridge.execution.activity import ActivityRecorder
from relay.bridge.execution.attempt import Attempt
from relay.bridge.execution.step_results import digest_of
from relay.protocol.messages import Assignment, Lease, Recorded, Remark, SessionSpec
from runtimes.base import Ran, Step, Task, Usage

RECORDED = Recorded(seconds=60, calls=(digest_of("a"),), plan=(Task("Test", "pending"),), usage=Usage(100, 10))


async def report_after(*events, is_replayed):
    recorder = ActivityRecorder("/project", RECORDED)
    recorder.rejoin(is_replayed=is_replayed)
    for event in events:
        recorder.record(event)
    return await recorder.since_last_report()


async def test_a_step_that_is_emitted_again_is_not_counted_again():
    activity = await report_after(Step("$ one", "a"), Step("$ two", "b"), is_replayed=True)

    ((seconds, text),) = activity.steps
    assert (activity.earlier_steps, text, seconds >= 60, activity.plan) == (1, "$ two", True, RECORDED.plan)


async def test_a_command_that_began_before_the_restart_gets_its_result():
    activity = await report_after(Step("$ two", "b"), Ran("one", True, "", 2, "a"), is_replayed=False)

    assert [(result.step, result.exit_status) for result in activity.step_results] == [(1, 2)]


async def test_tokens_are_counted_once_whether_or_not_the_turn_is_replayed():
    replayed = await report_after(Usage(100, 10), Usage(50, 5), is_replayed=True)
    continued = await report_after(Usage(50, 5), is_replayed=False)
    not_caught_up = await report_after(Usage(40, 4), is_replayed=True)

    assert [replayed.usage, continued.usage, not_caught_up.usage] == [Usage(150, 15), Usage(150, 15), Usage(100, 10)]


async def sequences_of(*texts, fence, kept):
    class Hub:
        async def report(self, report):
            sequences.append(report.sequence)

    sequences = []
    attempt = Attempt(Hub(), Assignment("run", Lease(1, fence), SessionSpec("codex", "/project", "s"), 1, "tag"))
    attempt.kept = kept
    for text in texts:
        await attempt.report(Remark(text))
    return sequences


async def test_a_replayed_notice_keeps_its_number_and_an_equal_later_one_gets_another():
    (before,) = await sequences_of("again", fence=1, kept=True)
    other, replayed, later = await sequences_of("other", "again", "again", fence=2, kept=True)

    assert (replayed == before, len({other, replayed, later})) == (True, 3)


async def test_a_notice_from_a_terminals_turn_is_never_taken_for_an_earlier_one():
    assert await sequences_of("again", fence=1, kept=None) != await sequences_of("again", fence=2, kept=None)
